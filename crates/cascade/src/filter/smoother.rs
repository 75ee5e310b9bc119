//! The filter of a model, with a lag.

use std::collections::VecDeque;

use ndarray::Ix3;
use whorls_core::{Error, Estimate, Lag, Observations, SavedObservations, Smoother, Time};

use super::{Cascade, Snapshot};
use crate::{CascadeError, Result};

/// A [`Cascade`] that runs some frames behind its observations, and looks ahead at them.
///
/// Optimal interpolation takes them into its window. A filter that forecasts finds the forcing from
/// them, and nudges its cold start back and forth over them.
pub struct LaggedCascade {
    cascade: Cascade,
    lag: usize,
    /// The observations that the filter has not reached, with their times, oldest first.
    pending: VecDeque<(Time, Vec<Observations>)>,
}

impl Cascade {
    /// The smoother with this `lag`. A filter that was [resumed](Self::resume) needs the lag that it had.
    pub fn lagged(mut self, lag: Lag) -> Result<LaggedCascade> {
        if self.filter.analysis.learned().is_none() && lag != Lag::default() {
            return Err(CascadeError::Unsupported(
                "the paper's presets are filters, and take no lag",
            ));
        }
        let lag = lag.within(self.model.horizon());
        self.check_lag(lag)?;
        Ok(LaggedCascade {
            pending: std::mem::take(&mut self.held_back),
            cascade: self,
            lag,
        })
    }

    /// Refuses to go on with another `lag` than the filter has had.
    pub(super) fn check_lag(&self, lag: usize) -> Result<()> {
        let held_back = self.held_back.len();
        if (self.filter.cycles > 0 || held_back > 0) && held_back != lag {
            let reason = format!("has a lag of {held_back}; continue with the same");
            return Err(CascadeError::OtherState(reason));
        }
        Ok(())
    }
}

impl LaggedCascade {
    /// The state of the filter, with the observations that it has not reached. There is none before
    /// the first estimate.
    pub fn snapshots(&self) -> Result<Vec<Snapshot>> {
        let save = |(time, frame): &(Time, Vec<Observations>)| {
            let saved = frame
                .iter()
                .map(SavedObservations::of)
                .collect::<Option<_>>();
            saved
                .map(|saved| (*time, saved))
                .ok_or(CascadeError::Unsupported(
                    "a lagged filter cannot be saved with an observation operator of your own",
                ))
        };
        let held_back = self.pending.iter().map(save).collect::<Result<Vec<_>>>()?;
        let snapshots = self.cascade.snapshots()?.into_iter();
        Ok(snapshots
            .map(|snapshot| snapshot.holding(held_back.clone()))
            .collect())
    }

    fn release(&mut self) -> Result<Option<Estimate<Ix3>>> {
        let Some((time, observations)) = self.pending.pop_front() else {
            return Ok(None);
        };
        // Each frame in turn, as far as the lag reaches.
        let mut later = Vec::new();
        for (own, frame) in &self.pending {
            let lead = own.abs_diff(time) as usize;
            if lead <= self.lag {
                later.resize(lead - 1, Vec::new());
                later.push(frame.clone());
            }
        }
        let cascade = &mut self.cascade;
        let estimate = match self.lag {
            0 => cascade.cycle(time, &observations),
            _ if cascade.time().is_none() => cascade.start_nudged(time, &observations, &later),
            _ => cascade.cycle_ahead(time, &observations, &later),
        };
        estimate.map(Some)
    }
}

impl Smoother for LaggedCascade {
    fn push(
        &mut self,
        time: Time,
        observations: Vec<Observations>,
    ) -> whorls_core::Result<Option<Estimate<Ix3>>> {
        if let Some((latest, _)) = self.pending.back().filter(|(latest, _)| *latest >= time) {
            return Err(Error::setting("the time", time, format!("after {latest}")));
        }
        self.pending.push_back((time, observations));
        if self.pending.len() > self.lag {
            self.pop()
        } else {
            Ok(None)
        }
    }

    fn pop(&mut self) -> whorls_core::Result<Option<Estimate<Ix3>>> {
        Ok(self.release()?)
    }
}
