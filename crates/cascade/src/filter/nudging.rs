//! A cold start that has seen the frames after it: back and forth nudging (Auroux and Blum 2005).
//!
//! The filter runs over those frames, and what it has learned at their end is carried back to the
//! first. An equation is simply reversed. Under other quadratic dynamics, time runs backward in the flow of
//! the opposite sign,
//!
//! ```text
//! R(x) = 2 m − F(2 m − x)
//! ```
//!
//! except that this one is damped too, as the reversed equation is on the finest scales. So only
//! differences are carried, which keeps the small scales.
//! A start is kept only if the filter's innovations are then smaller, so other dynamics lose nothing.

use ndarray::{Array3, Axis, Ix3, stack};
use whorls_core::{Error, Estimate, Forecaster, Observations, Sampling, Time};

use super::Cascade;
use crate::analysis::{ForcedScales, LinearAnalysis};
use crate::{LearnedForecaster, OnMisfit, Result};

/// The most times that the filter goes back.
const ROUNDS: usize = 3;
/// The part of the innovations' size that a round must save.
const LEAST_GAIN: f64 = 0.02;

/// A run of the filter over the first frames.
struct Pass {
    /// `x̃` and `x̂` of each.
    backgrounds: Vec<Array3<f32>>,
    analyses: Vec<Array3<f32>>,
    /// The sum of the roots of the forecasts' χ².
    misfit: f64,
}

impl Cascade {
    /// The first cycle, at `time`, given the observations of the frames that come `later`.
    pub(super) fn start_nudged(
        &mut self,
        time: Time,
        observations: &[Observations],
        later: &[Vec<Observations>],
    ) -> Result<Estimate<Ix3>> {
        let mut estimate = self.cycle_ahead(time, observations, later)?;
        if later.is_empty()
            || !self.model.makes_forecasts()
            || estimate.misfit.is_some_and(|misfit| misfit.severe)
        {
            return Ok(estimate);
        }
        let frames = [&[observations.to_vec()], later].concat();
        let mut best = self.forth(None, time, &frames)?;
        let mut rounds = 0;
        while rounds < ROUNDS {
            let start = self.back(&best, time, &frames)?;
            let next = self.forth(Some(&start), time, &frames)?;
            if next.misfit > (1.0 - LEAST_GAIN) * best.misfit || next.misfit.is_nan() {
                break;
            }
            (best, rounds) = (next, rounds + 1);
        }
        if rounds > 0 {
            let shift = &best.analyses[0] - &self.filter.states.index_axis(Axis(0), 0);
            for field in estimate.members.iter_mut().chain([&mut estimate.mean]) {
                *field += &shift;
            }
            self.start_from(&best.analyses[0])?;
        }
        Ok(estimate)
    }

    /// Replaces the analysis of the first cycle.
    fn start_from(&mut self, start: &Array3<f32>) -> Result<()> {
        self.filter.states.assign(start);
        let analysis = self.filter.analysis.learned();
        if let Some(network) = analysis.and_then(|analysis| analysis.network.as_mut()) {
            // Its correction of that frame no longer tells what the error is.
            network.forget()?;
        }
        Ok(())
    }

    /// Runs a filter like this one over `frames`, from a cold start or else from the analysis `start`.
    fn forth(
        &mut self,
        start: Option<&Array3<f32>>,
        time: Time,
        frames: &[Vec<Observations>],
    ) -> Result<Pass> {
        let sampling = Sampling {
            members: 0,
            ..self.sampling
        };
        let mut trial = Self::drawing(&self.model, &self.backend.alone(), sampling)?
            .on_misfit(OnMisfit::Continue);
        std::mem::swap(&mut trial.filter.forecaster, &mut self.filter.forecaster);
        let pass = trial.record(start, time, frames);
        std::mem::swap(&mut trial.filter.forecaster, &mut self.filter.forecaster);
        pass
    }

    fn record(
        &mut self,
        start: Option<&Array3<f32>>,
        time: Time,
        frames: &[Vec<Observations>],
    ) -> Result<Pass> {
        let mut pass = Pass {
            backgrounds: Vec::new(),
            analyses: Vec::new(),
            misfit: 0.0,
        };
        for (index, observations) in frames.iter().enumerate() {
            self.cycle_ahead(
                time.saturating_add(index as Time),
                observations,
                &frames[index + 1..],
            )?;
            if let Some(start) = start.filter(|_| index == 0) {
                self.start_from(start)?;
            }
            pass.analyses
                .push(self.filter.states.index_axis(Axis(0), 0).to_owned());
            let analysis = self.filter.analysis.learned();
            if let Some(latest) = analysis.and_then(|analysis| analysis.latest.as_ref()) {
                pass.backgrounds.push(latest.linear.background.clone());
                pass.misfit += f64::from(index > 0) * latest.linear.chi_square.sqrt();
            }
        }
        Ok(pass)
    }

    /// The first state of `pass`, given its last: `xₜ = x̂ₜ + R(x̃ₜ₊₁ + δ) − R(x̃ₜ₊₁)`, where `δ` is the
    /// unforced part of `xₜ₊₁ − x̃ₜ₊₁`. Each is analysed again, so that it keeps to its observations.
    fn back(
        &mut self,
        pass: &Pass,
        time: Time,
        frames: &[Vec<Observations>],
    ) -> Result<Array3<f32>> {
        let (mut forced, mut linear) = (
            ForcedScales::new(&self.model, &self.backend.alone())?,
            LinearAnalysis::new(&self.model)?,
        );
        let twice_mean = self.model.embedding().level() * 2.0;
        let reversed = self
            .model
            .with_equation(|equation| Ok(equation.reversed()))?;
        let reversed =
            (reversed.equation()).map(|_| LearnedForecaster::new(&reversed, &self.backend.alone()));
        let mut reversed = reversed.transpose()?;
        let mut state = pass.analyses[frames.len() - 1].clone();
        for index in (0..frames.len() - 1).rev() {
            let (background, time) = (
                &pass.backgrounds[index + 1],
                time.saturating_add(index as Time),
            );
            let unforced = &state - forced.of(state.view(), background.view())?;
            let mut pair =
                stack(Axis(0), &[unforced.view(), background.view()]).map_err(Error::other)?;
            let span = time..time.saturating_add(1);
            if let Some(reversed) = &mut reversed {
                reversed.advance(&mut pair, span)?;
            } else {
                pair = &twice_mean - pair;
                self.filter.forecaster.advance(&mut pair, span)?;
                pair = &twice_mean - pair;
            }
            let carried = &pair.index_axis(Axis(0), 0) - &pair.index_axis(Axis(0), 1);
            let update =
                linear.analyse(Some(carried + &pass.analyses[index]), time, &frames[index])?;
            state = linear.analysis(&update)?;
        }
        Ok(state)
    }
}
