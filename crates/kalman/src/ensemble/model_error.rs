//! Members for a forecaster that is known only with its statistics.

use std::ops::Range;

use ndarray::Axis;
use whorls_core::{Error, Forecaster, Result, Sampling, States, Time};

use super::members::{anomalies, check_count};
use crate::{FlowStatistics, SpectralErrors};

/// The first index of the streams of model errors, and of priors. Lower ones are the analyses'.
const MODEL_ERROR_STREAMS: usize = Sampling::MAX_MEMBERS;
const PRIOR_STREAMS: usize = 2 * Sampling::MAX_MEMBERS;

impl FlowStatistics {
    /// Gaussian members with this mean and these anomalies, for a cold start.
    pub fn members(&self, sampling: Sampling) -> Result<States> {
        check_count(sampling.members)?;
        Error::check_shape("the mean", self.mean.shape(), &self.anomalies.shape())?;
        Ok(centred_draws(&self.anomalies, sampling, 0, PRIOR_STREAMS)? + &self.mean)
    }
}

/// Additive inflation (Mitchell and Houtekamer 2000): in every frame each member gets a random error,
/// half before its forecast and half after. The errors have a mean of zero over the members.
pub struct WithModelError<F> {
    /// The forecaster of all members.
    pub forecaster: F,
    /// `Q`.
    pub errors: SpectralErrors,
    /// The seed and the trajectory of the errors.
    pub sampling: Sampling,
}

impl<F: Forecaster> Forecaster for WithModelError<F> {
    fn advance(&mut self, states: &mut States, span: Range<Time>) -> Result<()> {
        let sampling = Sampling {
            members: states.len_of(Axis(0)),
            ..self.sampling
        };
        for time in span {
            let half = centred_draws(&self.errors, sampling, time, MODEL_ERROR_STREAMS)? * 0.5;
            Error::check_shape("the ensemble", states.shape(), half.shape())?;
            *states += &half;
            self.forecaster.advance(states, time..time + 1)?;
            Error::check_shape("the forecast", states.shape(), half.shape())?;
            *states += &half;
        }
        Ok(())
    }
}

/// One of `errors` for each member, less their mean.
fn centred_draws(
    errors: &SpectralErrors,
    sampling: Sampling,
    time: Time,
    first_stream: usize,
) -> Result<States> {
    let [channels, ny, nx] = errors.shape();
    let mut draws = States::zeros((sampling.members, channels, ny, nx));
    for (mut draw, index) in draws.outer_iter_mut().zip(first_stream..) {
        draw.assign(&errors.draw(&mut sampling.stream(time as u64, index))?);
    }
    Ok(anomalies(&draws))
}
