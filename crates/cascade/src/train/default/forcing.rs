//! What the forecaster gets wrong in one frame: a steady forcing, and a random error.

use ndarray::{Array3, Array4, Axis, Zip, s};
use whorls_core::Instrument;
use whorls_nn::Symmetry;

use super::experiment::pooled;
use super::forecaster::WORTHWHILE;
use super::one_step::Skill;
use crate::analysis::{ForcedScales, LinearAnalysis};
use crate::embedding::download4;
use crate::forecast::Dynamics;
use crate::train::data::Pick;
use crate::train::{Run, survey, unforced};
use crate::{BandNetworks, LearnedForecaster, Model, Networks, Result};

/// The stretches of the data whose mean errors count as independent, and the frames of each.
const BATCHES: usize = 16;
const FRAMES: usize = 8;
/// A mode is forced if its mean error is this many standard errors from zero, squared. By chance
/// that happens to about one mode in a million.
const SIGNIFICANT: f32 = 25.0;
/// The least part of the error's variance that the forcing must explain.
const LEAST_SHARE: f32 = 0.02;
/// A cheaper first forecast may leave this many times the mean square error.
const NEARLY: f64 = 1.1;

/// Adds the forecaster's steady error to the model's forcing, and records the spectrum of the rest.
pub(super) fn measure(run: &mut Run, networks: &BandNetworks) -> Result<()> {
    let (data, grid) = (run.data, run.data.embedding.grid);
    let dynamics = Dynamics::new(&run.model, networks, data.backend)?;
    let pairs = data.split().pairs(BATCHES * FRAMES);
    let (mut means, mut power) = (Vec::new(), Array3::<f32>::zeros((0, 0, 0)));
    for batch in pairs.chunks(pairs.len().div_ceil(BATCHES)) {
        let picks: Vec<Pick> = batch.iter().map(|&at| at.into()).collect();
        let residuals = Skill::residuals(&dynamics, &data.pairs(&picks)?)?;
        let squares = download4(&residuals.sqr()?.sum(0)?)?.sum_axis(Axis(3)) / pairs.len() as f32;
        power = if means.is_empty() {
            squares
        } else {
            power + squares
        };
        means.push(download4(&residuals.mean(0)?)?);
    }

    let steady = significant(&means);
    let explained = steady.pow2().sum_axis(Axis(3));
    // An error in the mean over the domain alone is a bias of the forecaster, and no pattern.
    let pattern = explained.sum() - explained.slice(s![.., 0, 0]).sum();
    if means.len() > BATCHES / 2 && pattern > LEAST_SHARE * power.sum() {
        let mut forced = run.model.clone();
        let spectra = data.backend.upload(steady.view())?.unsqueeze(0)?;
        let forcing = download4(&dynamics.fine.inverse(&spectra)?)?.remove_axis(Axis(0));
        let mut fields = forced
            .static_fields
            .take()
            .unwrap_or_else(|| unforced(&run.model));
        fields.slice_mut(s![..-1, .., ..]).scaled_add(1.0, &forcing);
        forced.static_fields = Some(fields);
        // A pattern that only the training trajectories hold would pass the test too.
        let held_out = data.pairs(&data.held_out(Symmetry::default()))?;
        let error = |model: &Model| -> Result<f64> {
            let residuals =
                Skill::residuals(&Dynamics::new(model, networks, data.backend)?, &held_out)?;
            Ok(whorls_nn::scalar(&residuals.sqr()?.sum_all()?)?)
        };
        if error(&forced)? < error(&run.model)? {
            (run.model, power) = (forced, power - explained);
        }
    }
    for (scales, power) in run.model.scales.iter_mut().zip(power.outer_iter()) {
        let bounded = power.iter().map(|&power| {
            if power.is_nan() {
                1.0
            } else {
                f64::from(power).clamp(0.0, 1.0)
            }
        });
        scales.forecast_error = survey::by_shell(grid, bounded);
    }
    Ok(())
}

/// The coarsening of the first forecast with which inferring the forcing pays on held-out frames, if it
/// does. Under optimal interpolation it would take a second analysis, and is left out. An equation
/// that a noise drives needs none.
pub(super) fn inference(run: &Run, networks: &BandNetworks) -> Result<Option<usize>> {
    let (data, mut model) = (run.data, run.model.clone());
    if model.config.interpolation.is_some() || networks.equation.is_none() || networks.is_driven() {
        return Ok(None);
    }
    let mut error = |forcing_inference| -> Result<f64> {
        model.config.networks = Networks::Bands(BandNetworks {
            forcing_inference,
            ..networks.clone()
        });
        let mut forecaster = LearnedForecaster::new(&model, data.backend)?;
        let (mut forced, mut linear) = (
            ForcedScales::new(&model, data.backend)?,
            LinearAnalysis::new(&model)?,
        );
        let mut sum = 0.0;
        for pick in data.held_out(Symmetry::default()) {
            let next = data.state(Pick {
                time: pick.time + 1,
                ..pick
            })?;
            let read =
                |instrument: Instrument| Ok(instrument.reading(instrument.predict(next.view())?));
            let observations = model
                .instruments()?
                .into_iter()
                .map(read)
                .collect::<Result<Vec<_>>>()?;
            let mut states = data.state(pick)?.insert_axis(Axis(0));
            forced.forecast(
                (&mut forecaster, &mut linear),
                &mut states,
                0..1,
                [&observations[..]].into_iter(),
            )?;
            let update = linear.analyse(Some(states.remove_axis(Axis(0))), 1, &observations)?;
            sum += pooled(&data.errors(linear.analysis(&update)?.view(), next.view())).powi(2);
        }
        Ok(sum)
    };
    let (without, best) = (error(None)?, error(Some(1))?);
    for coarsening in [4, 2] {
        if error(Some(coarsening))? < (NEARLY * best).min(WORTHWHILE * without) {
            return Ok(Some(coarsening));
        }
    }
    Ok((best < WORTHWHILE * without).then_some(1))
}

/// The mean of the spectra `means`, `[channel, ky, kx, 2]`, on the modes where it is not chance.
fn significant(means: &[Array4<f32>]) -> Array4<f32> {
    let count = means.len() as f32;
    let sum = |term: &dyn Fn(&Array4<f32>) -> Array4<f32>| {
        means[1..]
            .iter()
            .fold(term(&means[0]), |sum, mean| sum + term(mean))
    };
    let mut mean = sum(&|mean| mean / count);
    let scatter = sum(&|own| (own - &mean).pow2()).sum_axis(Axis(3)) / (count * (count - 1.0));
    Zip::from(mean.lanes_mut(Axis(3)))
        .and(&scatter)
        .for_each(|mut mode, &scatter| {
            let is_steady = mode.pow2().sum() > SIGNIFICANT * scatter;
            mode *= f32::from(is_steady);
        });
    mean
}
