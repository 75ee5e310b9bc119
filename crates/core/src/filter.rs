//! The assimilation cycle.

use ndarray::{ArrayView2, Axis};

use crate::{
    Analysis, Error, Estimate, Forecaster, Instrument, Observations, Result, States, Time, Update,
};

/// A streaming filter: one observation in, one estimate out. It keeps only its own state, so it
/// cannot look ahead and its memory does not grow.
pub trait Assimilator {
    /// The estimate of the frame that `observation`, `[y, x]`, was taken from.
    ///
    /// NaN is a missing value. Every filter takes a frame that is all NaN, after the first.
    fn assimilate(&mut self, observation: ArrayView2<f32>) -> Result<Estimate>;
}

/// A forecaster and an analysis, in turn.
#[derive(Debug, Clone)]
pub struct Filter<F, A> {
    /// Gives the background.
    pub forecaster: F,
    /// Corrects it.
    pub analysis: A,
    /// The latest analysis, or the prior of the first cycle.
    pub states: States,
    /// The time of the latest analysis, if there has been one.
    pub time: Option<Time>,
    /// The cycles so far.
    pub cycles: u64,
    /// The index of the trajectory, which errors name.
    pub trajectory: u64,
}

impl<F: Forecaster, A: Analysis> Filter<F, A> {
    /// A filter whose first cycle takes `prior` as its background.
    pub fn new(forecaster: F, analysis: A, prior: States) -> Self {
        Self {
            forecaster,
            analysis,
            states: prior,
            time: None,
            cycles: 0,
            trajectory: 0,
        }
    }

    /// Forecasts to `time`, and analyses the `observations` of that time. After an error the
    /// states are as they were.
    pub fn cycle(&mut self, time: Time, observations: &[Observations]) -> Result<Update> {
        self.cycle_revising(time, observations, None)
    }

    /// A [cycle](Self::cycle) that also revises the `past` states.
    pub(crate) fn cycle_revising(
        &mut self,
        time: Time,
        observations: &[Observations],
        past: Option<&mut States>,
    ) -> Result<Update> {
        let (trajectory, frame) = (self.trajectory, self.cycles);
        if let Some(latest) = self.time.filter(|&latest| latest >= time) {
            return Err(Error::setting("the time", time, format!("after {latest}")));
        }
        for observations in observations {
            observations.check(self.states.len_of(Axis(1)), frame)?;
        }

        let mut background = self.states.clone();
        let span = self.time.unwrap_or(time)..time;
        (self.analysis).background(&mut self.forecaster, &mut background, span, observations)?;
        Error::check_shape("the forecast", background.shape(), self.states.shape())?;
        if let Some(past) = past {
            self.analysis
                .revise(past, &background, time, observations)?;
        }
        let update = self.analysis.update(background, time, observations)?;
        Error::check_shape("the analysis", update.states.shape(), self.states.shape())?;
        if !update.states.fold(true, |finite, x| finite & x.is_finite()) {
            return Err(Error::Diverged { trajectory, frame });
        }

        self.states.clone_from(&update.states);
        self.time = Some(time);
        self.cycles = frame.saturating_add(1);
        Ok(update)
    }

    /// The frame after the latest analysis, or 0 before the first.
    pub fn next_time(&self) -> Time {
        self.time.map_or(0, |latest| latest.saturating_add(1))
    }

    /// The filter as an [`Assimilator`] of one variable, which `instrument` observes in every frame,
    /// in arrays of `shape`.
    pub fn observed_by(self, instrument: Instrument, shape: [usize; 2]) -> Instrumented<F, A> {
        Instrumented {
            filter: self,
            instrument,
            shape,
        }
    }
}

/// A [`Filter`] whose observations always come from one instrument.
#[derive(Debug, Clone)]
pub struct Instrumented<F, A> {
    /// The filter.
    pub filter: Filter<F, A>,
    instrument: Instrument,
    shape: [usize; 2],
}

impl<F: Forecaster, A: Analysis> Assimilator for Instrumented<F, A> {
    fn assimilate(&mut self, observation: ArrayView2<f32>) -> Result<Estimate> {
        let (found, expected) = (observation.dim().into(), self.shape);
        if found != expected {
            return Err(Error::WrongGrid { found, expected });
        }
        let observations = [self.instrument.reading(observation.to_owned())];
        let update = self.filter.cycle(self.filter.next_time(), &observations)?;
        Estimate::of_states(&update.states).into_only_channel()
    }
}
