//! A local ensemble analysis that tunes itself by its innovations.

use std::ops::Range;

use ndarray::{Axis, Zip};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use whorls_core::{Domain, Error, Forecaster, Observations, Result, States, Time, Update};
use whorls_spectral::Seed;

use super::members::{anomalies, check_count, mean};
use super::neighbours::Neighbours;
use super::textbook::{Analysis, EnsembleAnalysis, FilterConfig, observe, places};
use super::weights::ObservationSpace;

/// The least error of an observation, over its instrument's RMS innovation. A few members cannot
/// represent the rest of an innovation, however exact it is.
const LEAST_ERROR: f64 = 0.1;
/// The factor by which the radius changes in one cycle, and that between it and the two radii tried.
/// The step is small because one frame's vote is noisy.
const RADIUS_STEP: f64 = 1.06;
const RADIUS_TRIAL: f64 = 1.2;
/// The most observations that vote on the radius in one cycle.
const VOTERS: usize = 400;
/// The relaxation at a cold start, and its change in one cycle for innovations that are `e` times too
/// large. The spread takes several cycles to answer, so a larger gain would overshoot.
const FIRST_RELAXATION: f64 = 0.7;
const RELAXATION_GAIN: f64 = 0.2;

/// The settings of an [`AdaptiveAnalysis`]. Those that are `None` follow the innovations.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Adaptation {
    /// The distance at which the taper of an observation ends, `2c`, in grid points along x.
    pub radius: Option<f64>,
    /// The part `α` of the way by which the spread returns to the background's after an analysis.
    pub relaxation: Option<f64>,
    /// A factor on the anomalies after each analysis, beside the relaxation. `None` is 1.
    pub inflation: Option<f64>,
}

impl Adaptation {
    /// Refuses values out of range.
    pub fn check(&self) -> Result<()> {
        Error::check("the radius", self.radius.unwrap_or(1.0), 1e-3..=1e9)?;
        Error::check("the relaxation", self.relaxation.unwrap_or(0.0), 0.0..=2.0)?;
        Error::check("the inflation", self.inflation.unwrap_or(1.0), 0.1..=10.0)
    }
}

/// The LETKF or the local perturbed-observation EnKF, with relaxation to the prior spread (Whitaker
/// and Hamill 2012), for any observations with places.
///
/// The radius moves towards the one that best predicts each innovation from the others, and the
/// relaxation towards the one at which the innovations are as large as the members expect.
pub struct AdaptiveAnalysis {
    domain: Domain,
    fixed: Adaptation,
    is_perturbed: bool,
    seed: Seed,
    /// Unknown until there are observations.
    radius: Option<f64>,
    relaxation: f64,
}

impl AdaptiveAnalysis {
    /// The LETKF on `domain`.
    pub fn letkf(domain: &Domain, fixed: Adaptation) -> Result<Self> {
        fixed.check()?;
        Ok(Self {
            domain: domain.clone(),
            fixed,
            is_perturbed: false,
            seed: Seed::default(),
            radius: fixed.radius,
            relaxation: fixed.relaxation.unwrap_or(FIRST_RELAXATION),
        })
    }

    /// The EnKF on `domain`, whose observations are perturbed from `seed`.
    pub fn enkf(domain: &Domain, fixed: Adaptation, seed: Seed) -> Result<Self> {
        Ok(Self {
            is_perturbed: true,
            seed,
            ..Self::letkf(domain, fixed)?
        })
    }

    /// The settings of the latest analysis.
    pub fn settings(&self) -> Adaptation {
        Adaptation {
            radius: self.radius,
            relaxation: Some(self.relaxation),
            ..self.fixed
        }
    }

    /// Goes on as the analysis did that had these [`settings`](Self::settings).
    pub fn go_on_from(&mut self, settings: Adaptation) -> Result<()> {
        settings.check()?;
        self.radius = settings.radius;
        self.relaxation = settings.relaxation.unwrap_or(FIRST_RELAXATION);
        Ok(())
    }

    fn adapt(&mut self, background: &States, observations: &[Observations]) -> Result<()> {
        check_count(background.len_of(Axis(0)))?;
        let (space, _) = observe(background, &with_least_errors(background, observations)?)?;
        if space.is_missing() {
            return Ok(());
        }
        if self.fixed.radius.is_none() {
            self.radius = Some(self.next_radius(&space, &places(observations)?));
        }
        if self.fixed.relaxation.is_none() {
            let excess = space.innovation_ratio().ln().clamp(-1.0, 1.0);
            self.relaxation = (self.relaxation + RELAXATION_GAIN * excess).clamp(0.0, 1.0);
        }
        Ok(())
    }

    /// One step towards the radius with the least leave-one-out error. The first is twice the mean
    /// spacing of the observations, and none is less than that spacing or more than the domain.
    fn next_radius(&self, space: &ObservationSpace, places: &[[f64; 2]]) -> f64 {
        let [y, x] = self.domain.axes();
        let aspect = y.spacing / x.spacing;
        let present: Vec<_> = space.present().collect();
        let points_each = f64::from(self.domain.sea().sum()) / present.len() as f64;
        let spacing = match (y.points, x.points) {
            (1, _) => points_each,
            (_, 1) => points_each * aspect,
            _ => (points_each * aspect).sqrt(),
        };
        let radius = self.radius.unwrap_or(2.0 * spacing);

        let left_out_error = |radius: f64| -> f64 {
            let placed = present.iter().map(|&index| (index, places[index]));
            let neighbours = Neighbours::new([y, x], [radius / aspect / 2.0, radius / 2.0], placed);
            let voters = present.par_iter().step_by(present.len().div_ceil(VOTERS));
            let errors = voters.map(|&index| {
                let mut tapers = neighbours.of(places[index]);
                // The field between the observations has none at its own place either.
                tapers.retain(|&(other, _)| places[other] != places[index]);
                space.residual(index, &tapers).powi(2)
            });
            errors.collect::<Vec<_>>().iter().sum()
        };
        let step =
            match left_out_error(radius * RADIUS_TRIAL) < left_out_error(radius / RADIUS_TRIAL) {
                true => RADIUS_STEP,
                false => RADIUS_STEP.recip(),
            };
        let extent = (y.points as f64 * aspect).max(x.points as f64);
        (radius * step).max(spacing).min(extent)
    }

    fn local(&self) -> Result<EnsembleAnalysis> {
        let half_width = self.radius.unwrap_or(1.0) / 2.0;
        // The weights vary over a half-width, so two nodes in each follow them.
        let stride = ((half_width / 2.0).round() as usize).max(1);
        let config = FilterConfig {
            analysis: match self.is_perturbed {
                true => Analysis::LocalPerturbed { half_width, stride },
                false => Analysis::Local { half_width, stride },
            },
            inflation: self.fixed.inflation.unwrap_or(1.0),
            rotate: false,
            seed: self.seed,
        };
        EnsembleAnalysis::new(&self.domain, config)
    }
}

impl whorls_core::Analysis for AdaptiveAnalysis {
    fn background(
        &mut self,
        forecaster: &mut dyn Forecaster,
        states: &mut States,
        span: Range<Time>,
        observations: &[Observations],
    ) -> Result<()> {
        if !span.is_empty() {
            forecaster.advance(states, span)?;
        }
        self.adapt(states, observations)
    }

    fn update(
        &mut self,
        background: States,
        time: Time,
        observations: &[Observations],
    ) -> Result<Update> {
        let observations = with_least_errors(&background, observations)?;
        let before = background.std_axis(Axis(0), 0.0);
        let mut update = self.local()?.update(background, time, &observations)?;

        // σᵃ ← σᵃ + α (σᵇ − σᵃ) at each point.
        let relaxation = self.relaxation as f32;
        let after = update.states.std_axis(Axis(0), 0.0);
        let growth = Zip::from(&before)
            .and(&after)
            .map_collect(|&before, &after| match after > 0.0 {
                true => relaxation * (before / after - 1.0).max(0.0),
                false => 0.0,
            });
        update.states += &(anomalies(&update.states) * growth);
        Ok(update)
    }

    fn revise(
        &mut self,
        past: &mut States,
        background: &States,
        time: Time,
        observations: &[Observations],
    ) -> Result<()> {
        let observations = with_least_errors(background, observations)?;
        self.local()?.revise(past, background, time, &observations)
    }
}

/// The `observations` with errors of at least [`LEAST_ERROR`] of their innovations.
fn with_least_errors(
    background: &States,
    observations: &[Observations],
) -> Result<Vec<Observations>> {
    let mean = mean(background);
    let floored = observations.iter().map(|each| {
        let squares = each.innovation(mean.view())?.mapv(|d| f64::from(d).powi(2));
        let sum: f64 = squares.iter().filter(|square| !square.is_nan()).sum();
        let least = LEAST_ERROR * (sum / each.count().max(1) as f64).sqrt();
        Ok(each
            .clone()
            .with_least_error((least as f32).clamp(f32::MIN_POSITIVE, f32::MAX)))
    });
    floored.collect()
}
