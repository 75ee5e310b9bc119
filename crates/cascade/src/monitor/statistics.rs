//! The running statistics of one trajectory's innovations.

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis, Zip};
use serde::{Deserialize, Serialize};
use whorls_core::missing::{mean_present, remember};
use whorls_core::{Footprints, Misfit, Observations};
use whorls_spectral::Filter;

use crate::corrector::half;
use crate::{Assessment, Model, Result, Scales};

/// The frames that a running mean remembers. One row has few modes, and often a single shock, so it
/// needs more.
const MEMORY: u32 = 4;
const MEMORY_OF_A_ROW: u32 = 16;
/// A change this many times the usual one, which the forecast does not explain, is a jump.
const JUMP: f64 = 3.0;
/// The innovation on all scales must then have this part of the observation's variance. An unrelated
/// state gives 2, and a shock that passes a sensor far less.
const JUMP_VARIANCE: f64 = 0.7;
/// The least number of values from which a frame's mean and deviation are taken.
const LEAST_VALUES: usize = 16;

/// Running means over the frames that could be compared with a forecast. See
/// [`Assessment`](super::Assessment) for the terms.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trend {
    /// Those frames, as far as they are remembered.
    pub count: u32,
    pub log_ratio: f64,
    pub slope: f64,
    /// Of the change with the one that was forecast.
    pub correlation: f64,
    /// The log of the size of the change, over the frames that it took.
    pub log_pace: f64,
}

/// What the observations so far show.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Statistics {
    /// The latest mean and standard deviation of each channel.
    pub moments: Vec<Option<[f64; 2]>>,
    pub trend: Option<Trend>,
    /// Whether the latest frame broke with the one before.
    pub jumped: bool,
    /// The frames since the filter last had to start again.
    pub age: usize,
    /// The part of the latest frame that was observed.
    pub coverage: f64,
    /// The frames for which unexpected gaps still excuse a poor forecast.
    pub set_back: u32,
    /// The frames since the last that had a value.
    idle: u64,
}

/// Watches the innovations of one trajectory, where they lie on the model's regular grid.
pub(crate) struct Monitor {
    /// The latest standardised value of each point, `[channel, y, x]`, or NaN.
    pub latest: Array3<f32>,
    pub statistics: Statistics,
    assessment: Option<Assessment>,
    finest_octave: Filter<f32>,
    footprints: Footprints,
    scales: Vec<Scales>,
}

impl Monitor {
    /// That of a filter which corrects forecasts.
    pub fn new(model: &Model) -> Result<Option<Self>> {
        let coarse = model.config.observation_grid()?;
        let half = half(coarse)?;
        Ok(model.makes_forecasts().then(|| Self {
            latest: Array3::from_elem((model.channels(), coarse.ny(), coarse.nx()), f32::NAN),
            statistics: Statistics::default(),
            assessment: model.assessment.clone(),
            finest_octave: Filter::new(coarse, |mode| {
                f64::from(coarse.resolves(mode) && !half.resolves(mode))
            }),
            footprints: Footprints::Grid(model.config.sensing.operator, model.config.observed),
            scales: model.scales.clone(),
        }))
    }

    /// Adds the `observations` of a frame with their `innovations`, and tests them.
    pub fn judge(
        &mut self,
        observations: &[Observations],
        innovations: &[Array2<f32>],
    ) -> Result<Option<Misfit>> {
        let mut values = Array3::from_elem(self.latest.dim(), f32::NAN);
        let mut departures = Array3::zeros(self.latest.dim());
        for (each, innovation) in observations.iter().zip(innovations) {
            if each.instrument.footprints() != Some(&self.footprints) {
                return Ok(None);
            }
            let channel = each.instrument.channels.start;
            let scales = &self.scales[channel];
            values
                .index_axis_mut(Axis(0), channel)
                .assign(&each.values.mapv(|y| scales.standardize(y)));
            let standard = innovation.mapv(|d| {
                if d.is_nan() {
                    0.0
                } else {
                    d / scales.deviation as f32
                }
            });
            departures
                .index_axis_mut(Axis(0), channel)
                .assign(&standard);
        }
        self.update(values.view(), departures.view())?;
        Ok(self
            .assessment
            .as_ref()
            .and_then(|assessment| assessment.judge(&mut self.statistics)))
    }

    /// Takes note that the filter has started again.
    pub fn restart(&mut self) {
        self.statistics.age = 0;
    }

    fn update(&mut self, observation: ArrayView3<f32>, innovation: ArrayView3<f32>) -> Result<()> {
        let Self {
            latest,
            statistics,
            finest_octave,
            ..
        } = self;
        // ⟨c, c⟩, ⟨c, d⟩ and ⟨d, d⟩, over the points that have been observed before.
        let [mut cc, mut cd, mut dd] = [0.0; 3];
        let changes = &observation - &*latest;
        for (change, innovation) in changes.outer_iter().zip(innovation.outer_iter()) {
            let mut octave = |values: ArrayView2<f32>| {
                let known = |change: &f32, value: &f32| if change.is_nan() { 0.0 } else { *value };
                finest_octave.apply(Zip::from(change).and(values).map_collect(known).view())
            };
            Zip::from(&octave(change)?)
                .and(&octave(innovation)?)
                .for_each(|&c, &d| {
                    let (c, d) = (f64::from(c), f64::from(d));
                    (cc, cd, dd) = (cc + c * c, cd + c * d, dd + d * d);
                });
        }
        remember(latest, &observation);
        statistics.moments.resize(latest.dim().0, None);
        for (known, values) in statistics.moments.iter_mut().zip(observation.outer_iter()) {
            *known = moments(values).or(*known);
        }
        (statistics.jumped, statistics.age) = (false, statistics.age.saturating_add(1));
        statistics.idle = statistics.idle.saturating_add(1);
        let compared = changes.iter().filter(|change| !change.is_nan()).count();
        let present = observation.iter().filter(|value| !value.is_nan()).count();
        if compared > 0 && (cc + dd).is_finite() {
            let sizes = statistics
                .moments
                .iter()
                .flatten()
                .map(|[_, size]| size * size);
            let variance = sizes.sum::<f64>() / statistics.moments.len() as f64;
            let is_broad =
                f64::from(innovation.pow2().sum()) / present as f64 > JUMP_VARIANCE * variance;
            let memory = if latest.dim().1 > 1 {
                MEMORY
            } else {
                MEMORY_OF_A_ROW
            };
            statistics.add(
                [cc, cd, dd].map(|sum| sum / compared as f64),
                memory,
                is_broad,
            );
        }
        statistics.coverage = present as f64 / observation.len() as f64;
        if present > 0 {
            statistics.idle = 0;
        }
        Ok(())
    }
}

impl Statistics {
    fn add(&mut self, [cc, cd, dd]: [f64; 3], memory: u32, is_broad: bool) {
        // Rounding is all that a steady flow leaves of either.
        let (cc, forecast) = (cc + 1e-12, (cc - 2.0 * cd + dd).max(0.0) + 1e-12);
        let log_ratio = (dd / cc).clamp(1e-12, 1e2).ln() / 2.0;
        let log_pace = cc.ln() / 2.0 - (self.idle as f64).ln();
        let trend = self.trend.get_or_insert_default();
        self.jumped = is_broad
            && trend.count >= MEMORY
            && log_pace > trend.log_pace + JUMP.ln()
            && log_ratio > 0.8f64.ln().max(trend.log_ratio + 2f64.ln());
        trend.count = trend.count.saturating_add(1).min(memory);
        let share = 1.0 / f64::from(trend.count);
        let renew = |mean: &mut f64, value: f64| *mean += share * (value - *mean);
        if !self.jumped {
            renew(&mut trend.log_ratio, log_ratio);
            renew(&mut trend.slope, ((cc - cd) / forecast).clamp(-10.0, 10.0));
            renew(&mut trend.correlation, (cc - cd) / (cc * forecast).sqrt());
        }
        renew(&mut trend.log_pace, log_pace);
    }
}

/// The mean and the standard deviation of what is not NaN, if there is enough.
fn moments(values: ArrayView2<f32>) -> Option<[f64; 2]> {
    let present = || {
        values
            .iter()
            .filter(|value| !value.is_nan())
            .map(|&value| f64::from(value))
    };
    let count = present().count();
    let mean = mean_present(&values)?;
    let variance = present().map(|value| (value - mean).powi(2)).sum::<f64>() / count as f64;
    (count >= LEAST_VALUES.min(values.len()) && variance.is_finite())
        .then_some([mean, variance.sqrt()])
}
