//! Covariances that follow the flow, from an ensemble around the filter's own state.
//!
//! Each member is forecast on a coarser grid, along a path that is drawn from what the observations leave
//! unknown of the driving noise. The members are then centred on the filter's background, and the increment
//! is that of their LETKF. This is the dual-resolution filter of Gao and Xue (2008).

use nalgebra::DMatrix;
use ndarray::{ArrayView3, Axis};
use whorls_core::{Analysis, Domain, Observations, Persistence, Sampling, States, Time};
use whorls_equation::PathEstimate;
use whorls_kalman::FlowStatistics;
use whorls_kalman::ensemble::{Adaptation, AdaptiveAnalysis};
use whorls_nn::Backend;

use super::{LinearAnalysis, LinearUpdate};
use crate::forecast::DrivenForecaster;
use crate::{CascadeError, LearnedForecaster, Model, Result};

/// The first index of the streams of the paths. Lower ones are those of the drawn members and the prior.
const PATH_STREAMS: usize = 3 * Sampling::MAX_MEMBERS;

/// The ensemble of a filter.
pub(crate) struct Ensemble {
    forecaster: DrivenForecaster,
    pub analysis: AdaptiveAnalysis,
    /// `[member, channel, y, x]`: each member less their mean. They are zero around a known start.
    pub anomalies: States,
    climate: FlowStatistics,
    domain: Domain,
    sampling: Sampling,
}

fn centre(members: &mut States) -> ndarray::Array3<f32> {
    let mean = members.sum_axis(Axis(0)) / members.dim().0 as f32;
    *members -= &mean;
    mean
}

impl Ensemble {
    /// The most by which the members' grid is coarser than the equation's.
    pub const COARSENING: usize = 2;

    /// That of `model`, if it has one. Its seed and its trajectory are those of `sampling`.
    pub fn new(model: &Model, backend: &Backend, sampling: Sampling) -> Result<Option<Self>> {
        let Some(members) = model.ensemble_size() else {
            return Ok(None);
        };
        let [channels, ny, nx] = model.embedding().shape();
        Ok(Some(Self {
            forecaster: DrivenForecaster::new(model, Self::COARSENING, backend)?.ok_or(
                CascadeError::Unsupported("an ensemble needs an equation that a noise drives"),
            )?,
            analysis: AdaptiveAnalysis::letkf(&model.domain, Adaptation::default())?,
            anomalies: States::zeros((members, channels, ny, nx)),
            climate: LearnedForecaster::statistics(model, 0)?,
            domain: model.domain.clone(),
            sampling: Sampling {
                members,
                ..sampling
            },
        }))
    }

    /// Takes the members around `state` over the frame before this `cycle`, whose noise had about this `path`.
    pub fn forecast(
        &mut self,
        state: ArrayView3<f32>,
        path: &PathEstimate,
        cycle: u64,
    ) -> Result<()> {
        let mut paths = DMatrix::zeros(path.mean.len(), self.sampling.members);
        for (mut own, index) in paths.column_iter_mut().zip(PATH_STREAMS..) {
            let mut stream = self.sampling.stream(cycle, index);
            own.copy_from(&(&path.mean + &path.root * path.mean.map(|_| stream.normal())));
        }
        self.anomalies = (self.forecaster).forecast((&self.anomalies + &state).view(), &paths)?;
        centre(&mut self.anomalies);
        Ok(())
    }

    /// Analyses the members, and gives `update` their increment.
    ///
    /// Without a forecast, or if a member has blown up, they start again as fields of the climate. The update
    /// then keeps its own increment, as it does for observations without places.
    pub fn analyse(
        &mut self,
        (linear, update): (&LinearAnalysis, &mut LinearUpdate),
        time: Time,
        observations: &[Observations],
    ) -> Result<()> {
        let mut members = &self.anomalies + &update.background;
        let is_warm = update.is_forecast && members.outer_iter().all(|own| linear.admits(own));
        if !is_warm {
            self.analysis = AdaptiveAnalysis::letkf(&self.domain, Adaptation::default())?;
            members = self.climate.members(self.sampling)?;
        }
        let has_places = (observations.iter()).all(|each| each.instrument.places().is_some());
        if has_places {
            (self.analysis).background(&mut Persistence, &mut members, time..time, observations)?;
            members = self.analysis.update(members, time, observations)?.states;
        }
        let mean = centre(&mut members);
        self.anomalies = members;
        if is_warm && has_places {
            update.increment = mean - &update.background;
        }
        Ok(())
    }
}
