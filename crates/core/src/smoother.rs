//! Estimates that also use later observations.

use std::collections::VecDeque;
use std::fmt;
use std::str::FromStr;

use ndarray::{Axis, Ix3, concatenate};
use serde::{Deserialize, Serialize};

use crate::{Analysis, Error, Estimate, Filter, Forecaster, Observations, Result, States, Time};

/// How many later frames an estimate may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lag {
    /// So many. With none, the estimates are a filter's.
    Frames(usize),
    /// As many as the method gains from.
    All,
}

impl Default for Lag {
    fn default() -> Self {
        Self::Frames(0)
    }
}

impl Lag {
    /// The number of frames, for a method that gains nothing from those beyond its `horizon`.
    pub fn within(self, horizon: usize) -> usize {
        match self {
            Self::Frames(frames) => frames.min(horizon),
            Self::All => horizon,
        }
    }
}

impl FromStr for Lag {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse() {
            Ok(frames) => Ok(Self::Frames(frames)),
            Err(_) if text.eq_ignore_ascii_case("all") => Ok(Self::All),
            Err(_) => Err(Error::setting(
                "the lag",
                format!("{text:?}"),
                "a number of frames, or all",
            )),
        }
    }
}

impl fmt::Display for Lag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Frames(frames) => frames.fmt(f),
            Self::All => f.write_str("all"),
        }
    }
}

/// A fixed-lag smoother. Its estimates come out in order, some frames after their observations went
/// in, so it cannot see beyond its lag and its memory does not grow.
pub trait Smoother {
    /// Takes the `observations` of the frame at `time`, and returns the estimate that has now had its
    /// whole lag, if there is one.
    fn push(
        &mut self,
        time: Time,
        observations: Vec<Observations>,
    ) -> Result<Option<Estimate<Ix3>>>;

    /// The oldest estimate that is still held back, from the observations so far. At the end of a
    /// record, call this until it gives none.
    fn pop(&mut self) -> Result<Option<Estimate<Ix3>>>;
}

/// The ensemble Kalman smoother (Evensen and van Leeuwen 2000): each analysis also
/// [revises](Analysis::revise) the states of the frames before it.
pub struct EnsembleSmoother<F, A> {
    filter: Filter<F, A>,
    lag: usize,
    /// The states that are held back, oldest first.
    past: VecDeque<States>,
}

impl<F: Forecaster, A: Analysis> EnsembleSmoother<F, A> {
    /// The lag of [`Lag::All`]. With a few dozen members, later frames add mostly sampling noise.
    pub const HORIZON: usize = 16;

    /// `filter` with this `lag`. Without one it takes any analysis.
    pub fn new(filter: Filter<F, A>, lag: Lag) -> Self {
        Self {
            lag: lag.within(if lag == Lag::All {
                Self::HORIZON
            } else {
                usize::MAX
            }),
            past: VecDeque::new(),
            filter,
        }
    }
}

impl<F: Forecaster, A: Analysis> Smoother for EnsembleSmoother<F, A> {
    fn push(
        &mut self,
        time: Time,
        observations: Vec<Observations>,
    ) -> Result<Option<Estimate<Ix3>>> {
        // The frames are revised at once, as channels of one state.
        let frames: Vec<_> = self.past.iter().map(|states| states.view()).collect();
        let mut past = concatenate(Axis(1), &frames).ok();
        let update = self
            .filter
            .cycle_revising(time, &observations, past.as_mut())?;
        let channels = update.states.len_of(Axis(1));
        let revised = past
            .iter()
            .flat_map(|past| past.axis_chunks_iter(Axis(1), channels));
        (self.past.iter_mut().zip(revised)).for_each(|(states, revised)| states.assign(&revised));
        self.past.push_back(update.states);
        if self.past.len() > self.lag {
            self.pop()
        } else {
            Ok(None)
        }
    }

    fn pop(&mut self) -> Result<Option<Estimate<Ix3>>> {
        Ok(self
            .past
            .pop_front()
            .map(|states| Estimate::of_states(&states)))
    }
}
