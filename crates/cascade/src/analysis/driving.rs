//! A forecast along the path of the driving noise that the frame's observations reveal.

use nalgebra::{DMatrix, DVector};
use ndarray::{ArrayView3, Axis};
use whorls_core::{Observations, States, is_observed};
use whorls_equation::PathEstimate;
use whorls_nn::Backend;

use crate::forecast::DrivenForecaster;
use crate::{Model, Result};

/// Infers the noise that drives a model's equation.
pub(crate) struct Driving {
    sketch: DrivenForecaster,
    exact: DrivenForecaster,
    /// That of each channel, which is the unit of its innovations.
    deviations: Vec<f64>,
    /// The path of the latest forecast.
    pub path: PathEstimate,
}

impl Driving {
    /// That of `model`, if a noise drives its equation.
    pub fn new(model: &Model, backend: &Backend) -> Result<Option<Self>> {
        let sketch = DrivenForecaster::new(model, PathEstimate::COARSENING, backend)?;
        let both = sketch.zip(DrivenForecaster::new(model, 1, backend)?);
        Ok(both
            .zip(model.equation())
            .map(|((sketch, exact), equation)| Self {
                deviations: model.scales.iter().map(|scales| scales.deviation).collect(),
                path: PathEstimate::prior(equation.path_len()),
                sketch,
                exact,
            }))
    }

    /// Takes each of `states` over one frame, which ends with these `observations`.
    pub fn forecast(&mut self, states: &mut States, observations: &[Observations]) -> Result<()> {
        for mut state in states.outer_iter_mut() {
            self.path = self.infer(state.view(), observations)?;
            let start = state.view().insert_axis(Axis(0));
            let forecast = self.exact.forecast(start, &self.path.paths())?;
            state.assign(&forecast.index_axis(Axis(0), 0));
        }
        Ok(())
    }

    fn infer(&self, state: ArrayView3<f32>, observations: &[Observations]) -> Result<PathEstimate> {
        let length = self.path.mean.len();
        if !is_observed(observations) {
            return Ok(PathEstimate::prior(length));
        }
        let errors = observations
            .iter()
            .flat_map(|each| self.in_deviations(each, |at| each.instrument.errors.at(at)));
        let variances = DVector::from_vec(errors.map(|error| error * error).collect());
        let innovations = |forecaster: &DrivenForecaster, paths: &DMatrix<f64>| -> Result<_> {
            let starts = (state.insert_axis(Axis(0))).select(Axis(0), &vec![0; paths.ncols()]);
            let mut all = Vec::new();
            for forecast in forecaster.forecast(starts.view(), paths)?.outer_iter() {
                for each in observations {
                    let innovation = each.innovation(forecast)?;
                    all.extend(self.in_deviations(each, |at| innovation[at]));
                }
            }
            Ok(DMatrix::from_vec(variances.len(), paths.ncols(), all))
        };
        PathEstimate::posterior(
            length,
            &variances,
            |paths| innovations(&self.sketch, paths),
            |paths| innovations(&self.exact, paths),
        )
    }

    /// The `value` at each place where the `observations` have one.
    fn in_deviations(
        &self,
        observations: &Observations,
        value: impl Fn((usize, usize)) -> f32,
    ) -> Vec<f64> {
        let deviation = self.deviations[observations.instrument.channels.start];
        let present = observations
            .values
            .indexed_iter()
            .filter(|(_, y)| !y.is_nan());
        present
            .map(|(at, _)| f64::from(value(at)) / deviation)
            .collect()
    }
}
