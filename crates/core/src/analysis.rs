//! Whatever corrects a background with observations.

use std::ops::Range;

use ndarray::Array2;

use crate::{Error, Forecaster, Observations, Result, States, Time};

/// What an [`Analysis`] makes of a background.
#[derive(Debug, Clone, PartialEq)]
pub struct Update {
    /// The analysis `x̂`, shaped like the background. The next forecast starts from it.
    pub states: States,
    /// For each of the observations, `y − H x̃` of the mean background, with NaN where `y` is
    /// missing. An analysis that does not form them leaves this empty.
    pub innovations: Vec<Array2<f32>>,
}

impl From<States> for Update {
    fn from(states: States) -> Self {
        Self {
            states,
            innovations: Vec::new(),
        }
    }
}

/// A way to bring observations into a forecast: insertion, optimal interpolation, an ensemble
/// Kalman update, or a learned cascade.
pub trait Analysis {
    /// Turns the latest analysis, `states`, into the background at the end of `span`. The span is
    /// empty in a filter's first cycle.
    ///
    /// This is one forecast, unless the analysis infers a forcing from the `observations` and
    /// forecasts again, or replaces a forecast that has failed.
    fn background(
        &mut self,
        forecaster: &mut dyn Forecaster,
        states: &mut States,
        span: Range<Time>,
        _observations: &[Observations],
    ) -> Result<()> {
        match span.is_empty() {
            true => Ok(()),
            false => forecaster.advance(states, span),
        }
    }

    /// Corrects the `background` at `time` with the `observations` of that time, which may be none.
    fn update(
        &mut self,
        background: States,
        time: Time,
        observations: &[Observations],
    ) -> Result<Update>;

    /// Corrects the `past` states of the same members, as [`update`](Self::update) is about to correct
    /// the `background`. They may have any number of channels. A [smoother](crate::EnsembleSmoother)
    /// needs this.
    fn revise(
        &mut self,
        _past: &mut States,
        _background: &States,
        _time: Time,
        _observations: &[Observations],
    ) -> Result<()> {
        Err(Error::Unimplemented("Analysis::revise"))
    }
}

impl<A: Analysis + ?Sized> Analysis for Box<A> {
    fn background(
        &mut self,
        forecaster: &mut dyn Forecaster,
        states: &mut States,
        span: Range<Time>,
        observations: &[Observations],
    ) -> Result<()> {
        (**self).background(forecaster, states, span, observations)
    }

    fn update(
        &mut self,
        background: States,
        time: Time,
        observations: &[Observations],
    ) -> Result<Update> {
        (**self).update(background, time, observations)
    }

    fn revise(
        &mut self,
        past: &mut States,
        background: &States,
        time: Time,
        observations: &[Observations],
    ) -> Result<()> {
        (**self).revise(past, background, time, observations)
    }
}
