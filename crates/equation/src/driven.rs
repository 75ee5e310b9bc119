//! Finding, in whole fields, a white noise on a few waves that the flow carries far within a frame.
//!
//! Its effect then lies on all modes, and biases a fit that ignores it. But the noise of the last moments
//! has not been carried yet, so its waves stand out in the innovations.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use whorls_nn::candle::{Device, Tensor};
use whorls_nn::ops::Fourier;
use whorls_nn::{Semilinear, values};

use crate::fit::Fit;
use crate::insertion::Insertion;
use crate::record::{Frame, Window};
use crate::search::{SHORT_RUN, Search};
use crate::wiener::HARMONICS;
use crate::{Equation, PathEstimate, Record, Result, Summand, Term, Wiener};

/// A wave is not driven if it has less than this part of the largest variance.
const WEAK: f64 = 0.1;
/// Where the other modes have less than this part of all the variance, the forcing has stayed on its own.
const CARRIED: f64 = 0.03;
/// The frames that give the variance of each mode's innovations, and those that give the size of a noise.
const PROMINENCE_FRAMES: usize = 96;
const PATH_FRAMES: usize = 16;
/// The times that the paths and the terms are fitted in turn, on the first grid. Each finer one adds another.
const ALTERNATIONS: usize = 2;
/// The price of one number of a path, in deviance: the log of the ratio of its prior's variance to its own.
const PRICE_IN_A_PATH: f64 = 10.0;
/// The most that a noise may leave of the variance on the modes that it does not drive. The first grid is too
/// coarse for it to explain all.
const UNEXPLAINED: f64 = 0.25;

impl<'a> Search<'a> {
    /// Drives the waves that stand out with white noise, if that explains the innovations of the other modes
    /// too, and by more than chance. A trial that fails takes nothing from the work for the finer grids.
    pub fn try_noise(&mut self, dictionary: &[Summand]) -> Result<()> {
        let fit = self.short_runs(PROMINENCE_FRAMES)?;
        let trial = fit.run(self.equation.clone(), &self.errors.unforced())?;
        let powers = trial.map_or(Vec::new(), |trial| trial.innovations.powers());
        let Some((waves, carried)) = prominent_waves(&fit.insertion, &powers) else {
            return Ok(());
        };
        let mut other = self.clone();
        other.work -= fit.frames() as f64 * self.equation.work_a_frame();
        other.equation.driven = waves;
        other.reweigh()?;
        for _ in 0..ALTERNATIONS {
            let numerics = (self.equation.grid, self.equation.dealiasing);
            other.refine(numerics, 1, dictionary)?;
        }
        other.reweigh()?;
        let trial = |search: &Self| {
            (search.short_runs(PATH_FRAMES)?).run(search.equation.clone(), &search.errors)
        };
        if let Some((own, driven)) = trial(self)?.zip(trial(&other)?) {
            let numbers = driven.innovations.0.len() * other.equation.path_len();
            if driven.innovations.unforced_power(&[]) < UNEXPLAINED * carried
                && driven.cost() + PRICE_IN_A_PATH * (numbers as f64) < own.cost()
            {
                *self = other;
            }
        }
        Ok(())
    }

    /// Fits the sizes of the driven waves, by one step of expectation and maximisation.
    pub fn reweigh(&mut self) -> Result<()> {
        let fit = self.short_runs(PATH_FRAMES)?;
        self.work -= fit.frames() as f64 * self.equation.work_a_path()?;
        self.equation.driven = fit.reweighed(&self.equation.driven);
        Ok(())
    }

    fn short_runs(&self, frames: usize) -> Result<Fit<'a>> {
        let windows = Window::sample(&self.record.training(), frames, SHORT_RUN);
        Fit::new(self.record, &self.equation, &windows)
    }
}

/// The waves of the few observed modes that stand out, where the innovations have these `powers`, and the
/// power of the others. There are none if the forcing has stayed on them, since the filter then infers it well.
fn prominent_waves(insertion: &Insertion, powers: &[f64]) -> Option<(Vec<Summand>, f64)> {
    let least = WEAK * powers.iter().copied().fold(0.0, f64::max);
    let modes: Vec<_> = (0..powers.len())
        .filter(|&mode| powers[mode] > least)
        .collect();
    let others: f64 = powers.iter().filter(|&&power| power <= least).sum();
    if 2 * modes.len() > Equation::MAX_DRIVEN || others <= CARRIED * powers.iter().sum::<f64>() {
        return None;
    }
    let waves = modes.into_iter().flat_map(|index| {
        let observed = &insertion.observed[index];
        let deviation = insertion.record.units[observed.channel].deviation;
        // A noise of `c` on both waves gives their mode the variance `c² / 2`, if half of it stays there.
        [Term::Cosine, Term::Sine].map(|wave| Summand {
            channel: observed.channel,
            term: wave([observed.mode.my, observed.mode.mx]),
            coefficient: 2.0 * powers[index].sqrt() * deviation,
        })
    });
    Some((waves.collect(), others))
}

/// Gives each frame of `runs` that follows another the path of the noise of `equation` between the two.
pub(crate) fn reveal(
    record: &Record,
    equation: &Equation,
    runs: &mut [Vec<Option<Frame>>],
) -> Result<()> {
    let stepper = |equation: &Equation| -> Result<_> {
        let wiener = equation.wiener(&record.units, &Device::Cpu)?;
        Ok(Some(equation.dynamics(&record.units, &Device::Cpu)?).zip(wiener))
    };
    if equation.driven.is_empty() {
        return Ok(());
    }
    let sketch = stepper(&equation.sketch(PathEstimate::COARSENING)?)?;
    let Some((sketch, exact)) = sketch.zip(stepper(equation)?) else {
        return Ok(());
    };
    let (fields, compared) = (Fourier::new(record.coarse), sketch.0.fourier());
    let on = |frame: &Frame, grid: &Fourier| -> Result<Tensor> {
        let [ky, kx] = record.coarse.spectrum_shape();
        let parts: &[f32] = bytemuck::cast_slice(&frame.spectra);
        let spectra = Tensor::from_slice(parts, (1, record.units.len(), ky, kx, 2), &Device::Cpu)?;
        Ok(fields.resize(&spectra, grid)?)
    };
    let path = |before: &Frame, after: &Frame| -> Result<_> {
        let target = on(after, compared)?;
        let innovations = |(dynamics, wiener): &(Semilinear, Wiener), paths: &DMatrix<f64>| {
            let own = dynamics.fourier();
            let forecasts = own.resize(
                &wiener.forecast(dynamics, &on(before, own)?, paths)?,
                compared,
            )?;
            let innovations = values::<f32>(&target.broadcast_sub(&forecasts)?)?;
            Result::Ok(DMatrix::from_vec(target.elem_count(), paths.ncols(), innovations).cast())
        };
        PathEstimate::posterior(
            equation.path_len(),
            &DVector::zeros(target.elem_count()),
            |paths| innovations(&sketch, paths),
            |paths| innovations(&exact, paths),
        )
    };
    runs.par_iter_mut().try_for_each(|run| {
        for time in 1..run.len() {
            if let [Some(before), Some(after)] = &mut run[time - 1..=time] {
                after.path = Some(path(before, after)?.paths());
            }
        }
        Ok(())
    })
}

impl Fit<'_> {
    /// The `waves` whose paths it has, with the sizes at which those have unit variance, less the weak ones.
    fn reweighed(&self, waves: &[Summand]) -> Vec<Summand> {
        let frames = self.runs.iter().flatten().flatten();
        let paths: Vec<_> = frames.filter_map(|frame| frame.path.as_ref()).collect();
        let reweighed = waves.iter().enumerate().map(|(index, wave)| {
            let own = (paths.iter()).flat_map(|path| path.iter().skip(index).step_by(waves.len()));
            let variance = own.map(|z| z * z).sum::<f64>() / (HARMONICS * paths.len()) as f64;
            Summand {
                coefficient: wave.coefficient * variance.sqrt(),
                ..*wave
            }
        });
        let variance =
            |wave: &Summand| (wave.coefficient * wave.scale(&self.insertion.record.units)).powi(2);
        let largest = reweighed
            .clone()
            .map(|wave| variance(&wave))
            .fold(0.0, f64::max);
        reweighed
            .filter(|wave| variance(wave) > WEAK * largest)
            .collect()
    }
}
