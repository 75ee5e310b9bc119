//! Training the default model. Each part is fitted in turn, and kept if it wins on held-out frames:
//! the linear analysis, the forecaster, and the corrector.

mod assessment;
mod choice;
mod closed_loop;
mod episode;
mod equation;
mod experiment;
mod folds;
mod forcing;
mod forecast_errors;
mod forecaster;
mod linear;
mod one_step;
mod outlook;
mod perturbation;
mod score;

use ndarray::Array3;
use whorls_core::{Domain, Error};
use whorls_kalman::interpolation::{Cycles, Weights};
use whorls_nn::{Budget, Symmetry, UnetConfig};

use self::closed_loop::ClosedLoop;
use self::experiment::Experiment;
pub(super) use self::experiment::effort;
use self::folds::Folds;
pub(super) use self::folds::spread;
use self::one_step::Skill;
use self::score::Score;
use super::{HeldOut, Preset, Run, Training};
use crate::forecast::Dynamics;
use crate::{BandNetworks, ForecastSource, InterpolationConfig, Model, Networks, Result};

/// The most points of the coarse grid, which sets the cost of the corrector.
const COARSE_POINTS: usize = 48 * 48;
/// The part of a budget in minutes that is set aside for the linear analysis, and its most minutes.
const LINEAR_SHARE: f64 = 0.4;
const LINEAR_MINUTES: f64 = 3.0;

/// The networks before any forecaster is chosen.
pub(super) fn untrained(corrector: &UnetConfig, sampler_steps: usize) -> BandNetworks {
    BandNetworks {
        equation: None,
        forecaster: None,
        forcing_inference: None,
        closure: None,
        corrector: corrector.clone(),
        sampler_steps,
    }
}

/// The grids of an interpolating model on `domain`, before anything is fitted.
pub(super) fn interpolation(domain: &Domain, observed: [usize; 2]) -> Result<InterpolationConfig> {
    let shape = domain.shape();
    let coarser = |ratio: usize, shape: [usize; 2]| shape.map(|n| n.div_ceil(ratio).max(n.min(2)));
    let mut ratios = (2..).map(|octaves| 1 << octaves);
    let ratio = ratios
        .find(|&ratio| coarser(ratio, shape).iter().product::<usize>() <= COARSE_POINTS)
        .unwrap_or(4);
    // The U-Net halves the first level twice.
    let network_grid = domain.embedding(|_| ratio, 2 * ratio)?;
    let is_coarse = (0..2).all(|axis| shape[axis] == 1 || 2 * observed[axis] <= shape[axis]);
    let is_own =
        network_grid.shape() == shape && is_coarse && observed[0] * observed[1] <= COARSE_POINTS;
    Ok(InterpolationConfig {
        axes: domain.axes(),
        network_grid,
        coarse: if is_own {
            observed
        } else {
            coarser(ratio, network_grid.shape())
        },
        cycles: Cycles::default(),
        anomalies: Weights::default(),
        forecast: None,
        corrected: false,
    })
}

/// Those of a `model` with a diagonal gain, which keeps its grids.
pub(super) fn interpolation_on_own_grids(model: &Model) -> Result<InterpolationConfig> {
    Ok(InterpolationConfig {
        network_grid: model.config.grid,
        coarse: model.config.observed,
        ..interpolation(&model.domain, model.config.observed)?
    })
}

/// Trains the run's model, or trains it further if it has been trained before.
pub(super) fn train(run: &mut Run, training: &Training) -> Result<()> {
    let Networks::Bands(mut networks) = run.model.config.networks.clone() else {
        return Ok(());
    };
    run.model.assessment = None;
    if let Some(statistics) = &mut run.model.statistics {
        (statistics.linear_errors, statistics.errors) = (None, None);
    }
    let mut experiment = Experiment::new(run.data, &run.model, training)?;
    let mut folds = Folds::new(run.data, &run.model);
    let mut linear = None;
    if run.model.config.interpolation.is_some() {
        if let Budget::Minutes(minutes) = run.budget {
            run.budget = Budget::Minutes(minutes - LINEAR_MINUTES.min(LINEAR_SHARE * minutes));
        }
        experiment.analysis_cost = linear::fit(&experiment, &mut folds, &mut run.model)?;
        linear = Some(assessment::Runs::of(
            &experiment,
            &folds,
            &run.model.linear()?,
        )?);
    }

    if let Some(linear) = linear.take_if(|_| training.is_linear) {
        return assessment::assess_interpolated(run, &experiment, &folds, linear);
    }

    let analysis_errors = linear.as_ref().map_or(&[][..], |linear| &linear.samples);
    let mut share = train_forecaster(run, training, &mut networks, analysis_errors)?;
    networks.forcing_inference = forcing::inference(run, &networks)?;
    run.model.config.networks = Networks::Bands(networks);
    let mut cycled = None;
    if let Some(linear) = &linear {
        let own = training.forecaster.as_ref().map(|_| ForecastSource::Own);
        let rival = (&linear.score, &mut share);
        cycled = choice::forecaster(&experiment, &folds, &mut run.model, own, rival)?;
    }
    if let Some(score) = cycled
        .as_ref()
        .filter(|_| run.model.ensemble_size().is_some())
        && let Some(linear) = linear.take()
    {
        run.held_out = Some(held_out(run, &linear.score, Some(score), score));
        return assessment::assess_interpolated(run, &experiment, &folds, linear);
    }

    let steps = train_corrector(run, &experiment, &folds, share)?;
    let Some(linear) = linear else {
        assessment::assess_diagonal(run, &experiment, &folds, steps)?;
        // A few frames cannot tell that nothing was learned.
        let assessed = run
            .model
            .assessment
            .as_ref()
            .filter(|assessment| assessment.ranges.is_some());
        let has_lost = assessed.is_some_and(|assessment| !assessment.beats_linear());
        if has_lost && training.start.is_none() && run.model.imposes_observations() {
            interpolate_instead(run, &mut experiment)?;
        }
        return Ok(());
    };
    let corrected = experiment.validate(&folds.held_out(&run.model))?;
    let uncorrected = cycled.as_ref().filter(|_| run.model.makes_forecasts());
    let best = uncorrected.filter(|cycled| cycled.beats(&linear.score));
    if !corrected.beats(best.unwrap_or(&linear.score)) {
        set_corrected(&mut run.model, false);
        run.model.weights.remove("corrector");
        if best.is_none() {
            choice::drop_forecaster(&mut run.model);
        }
    }
    run.held_out = Some(held_out(run, &linear.score, cycled.as_ref(), &corrected));
    assessment::assess_interpolated(run, &experiment, &folds, linear)
}

/// The errors of the three filters, on the frames of the `linear` one.
fn held_out(run: &Run, linear: &Score, cycled: Option<&Score>, corrected: &Score) -> HeldOut {
    let error = |score: &Score| score.beside(linear) * run.data.unit();
    HeldOut {
        frames: linear.frames(),
        linear: error(linear),
        forecast: cycled.map(error),
        corrected: error(corrected),
    }
}

/// Replaces a model with a diagonal gain, whose learned parts have not won, by optimal interpolation.
fn interpolate_instead(run: &mut Run, experiment: &mut Experiment) -> Result<()> {
    let model = &mut run.model;
    model.config.interpolation = Some(interpolation_on_own_grids(model)?);
    model.assessment = None;
    model.weights.clear();
    choice::drop_forecaster(model);
    let mut folds = Folds::new(run.data, model);
    experiment.analysis_cost = linear::fit(experiment, &mut folds, model)?;
    let linear = assessment::Runs::of(experiment, &folds, model)?;
    assessment::assess_interpolated(run, experiment, &folds, linear)
}

/// Trains a forecaster, unless there is one. Returns the part of the budget that is left.
fn train_forecaster(
    run: &mut Run,
    training: &Training,
    networks: &mut BandNetworks,
    analysis_errors: &[Array3<f32>],
) -> Result<f64> {
    if training.forecaster.is_some() {
        choice::drop_forecaster(&mut run.model);
        networks.drop_forecaster();
        run.symmetries = vec![Symmetry::default()];
        return Ok(1.0);
    }
    let earlier = networks.clone();
    let mut left = equation::find(run, training, networks)?;
    match (&run.recipe.preset, training.start) {
        (Preset::Bands { pairs, .. }, None) => {
            // What a driven equation misses is its noise, which no forecaster can learn.
            let is_given = training.equation.is_some() || networks.is_driven();
            left = forecaster::train(run, networks, (*pairs, is_given), left, analysis_errors)?;
        }
        _ if *networks != earlier || run.model.scales[0].forecast_error.is_empty() => {
            forcing::measure(run, networks)?;
        }
        _ => {}
    }
    if training.start.is_none() || *networks != earlier {
        let dynamics = Dynamics::new(&run.model, networks, run.data.backend)?;
        run.symmetries = Skill::new(run.data, &run.model)?.symmetries(&dynamics)?;
    }
    Error::check("the number of symmetries", run.symmetries.len(), 1..=16)?;
    Ok(left)
}

fn set_corrected(model: &mut Model, corrected: bool) {
    model
        .config
        .interpolation
        .iter_mut()
        .for_each(|config| config.corrected = corrected);
}

/// Trains the corrector for `share` of the budget, from those of the model's weights that fit. Returns
/// the steps of all training so far.
fn train_corrector(
    run: &mut Run,
    experiment: &Experiment,
    folds: &Folds,
    share: f64,
) -> Result<u64> {
    let Networks::Bands(networks) = &run.model.config.networks.clone() else {
        return Ok(0);
    };
    set_corrected(&mut run.model, true);
    let (recipe, model, symmetries) = (run.recipe, run.model.clone(), run.symmetries.clone());
    let start = || {
        let (objective, parameters) =
            ClosedLoop::new(experiment, folds, &model, networks, recipe, &symmetries)?;
        let mut weights = parameters.name(&parameters.flatten()?)?;
        for (name, earlier) in model.weights.get("corrector").into_iter().flatten() {
            if let Some(fresh) = weights
                .get_mut(name)
                .filter(|fresh| fresh.dim() == earlier.dim())
            {
                fresh.assign(earlier);
            }
        }
        parameters.load(&weights, experiment.data.backend)?;
        Ok((objective, parameters))
    };
    let progress = run.stage(("corrector", share, recipe.optimizer), start)?;
    let earlier = model
        .provenance
        .iter()
        .flat_map(|provenance| provenance.all_stages());
    Ok(earlier.fold(progress.steps, |steps, stage| {
        steps.saturating_add(stage.steps)
    }))
}
