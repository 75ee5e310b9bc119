//! The map of the expected error of an interpolating filter.

use std::sync::Arc;

use ndarray::Array3;
use whorls_core::is_observed;
use whorls_kalman::interpolation::{ErrorModel, FlowState, Moments, Predictors};
use whorls_spectral::Stream;

use super::{Latest, LearnedAnalysis, Uncertainty};
use crate::model::Statistics;
use crate::{Model, Result};

/// The frames that the running mean of the increments remembers.
const INCREMENT_MEMORY: u64 = 6;

type Sampler = Box<dyn Fn(&mut Stream) -> whorls_core::Result<Array3<f32>> + Send + Sync>;

/// What a filter knows of the size of its errors.
pub(super) struct ErrorMap {
    /// Those of optimal interpolation alone, and of the whole filter. Training measures them last.
    linear: Option<Arc<ErrorModel>>,
    whole: Option<Arc<ErrorModel>>,
    /// Draws Gaussian errors of unit size.
    pub gaussian: Option<Sampler>,
    /// The archive's, whose pattern the errors of a forecast take on.
    anomalies: Arc<Moments>,
    /// See [`FlowState::increments`].
    pub increments: Array3<f32>,
    /// The deviation at the latest frame with observations, and the frames since.
    pub observed: Option<(Array3<f32>, usize)>,
}

impl ErrorMap {
    pub fn new(statistics: &Statistics, model: &Model) -> Result<Self> {
        let whole = statistics.whole_errors().cloned();
        let sampler = whole
            .as_ref()
            .map(|errors| errors.sampler(&model.domain))
            .transpose()?;
        Ok(Self {
            linear: statistics.linear_errors.clone(),
            gaussian: sampler.map(|sampler| Box::new(sampler) as Sampler),
            anomalies: statistics.anomalies.moments.clone(),
            increments: Array3::zeros(model.embedding().shape()),
            observed: None,
            whole,
        })
    }

    /// Takes in the `increment` of an analysis that came after so many `cycles`, in deviations of the data.
    pub fn note(&mut self, increment: &Array3<f32>, cycles: u64) {
        let share = 1.0 / cycles.saturating_add(1).min(INCREMENT_MEMORY) as f32;
        (self.increments).zip_mut_with(increment, |mean, x| {
            *mean += share * ((x * x).min(1e6) - *mean)
        });
    }

    /// The expected error of the `latest` analysis, which has these `predictors`.
    fn deviation(&mut self, latest: &Latest, predictors: &Predictors) -> Option<Array3<f32>> {
        let is_whole = latest.corrected || latest.linear.is_forecast;
        let errors = if is_whole { &self.whole } else { &self.linear }.as_ref()?;
        let (analysed, outlook) = (errors.deviation(predictors), &errors.outlook);
        // The frames to the next observations, if it has seen them.
        let ahead = latest
            .ahead
            .iter()
            .position(|frame| is_observed(frame))
            .map(|index| index + 1);
        let deviation = match &mut self.observed {
            observed if is_observed(&latest.observations) => {
                observed.insert((analysed, 0)).0.clone()
            }
            Some((before, lead)) => {
                *lead = lead.saturating_add(1);
                // Between two observed frames, a random walk has the variance of a bridge.
                let bridged = ahead.map_or(*lead, |ahead| {
                    lead.saturating_mul(ahead)
                        .div_ceil(lead.saturating_add(ahead))
                });
                outlook.of_forecast(before, bridged, &self.anomalies)
            }
            None => outlook.of_forecast(&analysed, usize::MAX, &self.anomalies),
        };
        // Each further frame brings about half of the gain that is left.
        let share = ahead.map_or(0.0, |_| 1.0 - 0.5_f32.powi(latest.ahead.len() as i32));
        Some(deviation * outlook.hindsight.min(1.0).powf(share))
    }
}

impl LearnedAnalysis {
    /// What the size of the error of the latest analysis, `mean`, is predicted from, if the model has a map.
    pub fn predictors(&self, latest: &Latest, mean: &Array3<f32>) -> Option<Predictors> {
        let Uncertainty::Mapped(map) = &self.uncertainty else {
            return None;
        };
        let (linear, climatology) = (&self.linear, &latest.linear.climatology);
        let anomaly = linear.departure(mean.view(), climatology.view());
        let change = linear.departure(
            mean.view(),
            self.previous.as_ref().unwrap_or(climatology).view(),
        );
        let flow = FlowState {
            anomaly: anomaly.view(),
            change: change.view(),
            increments: map.increments.view(),
            age: latest.age,
        };
        Some(Predictors::new(&linear.domain, &linear.coverage, flow))
    }

    /// Its expected error.
    pub(super) fn deviation(&mut self, latest: &Latest, mean: &Array3<f32>) -> Option<Array3<f32>> {
        let predictors = self.predictors(latest, mean)?;
        match &mut self.uncertainty {
            Uncertainty::Mapped(map) => map.deviation(latest, &predictors),
            Uncertainty::Sampled { .. } => None,
        }
    }
}
