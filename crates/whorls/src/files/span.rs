//! The frames of a run.

use std::ops::Range;

use super::observations::Matched;
use crate::cascade::Snapshot;
use crate::core::Time;
use crate::{Cascade, Estimator};

/// Frames are numbered as the files of observations number theirs.
pub(super) struct Span {
    /// Those that the filter takes: the observed ones, and those of the forecast.
    pub cycled: Range<i64>,
    /// Those that are written. With a lag they begin with what a resumed state held back, and end before
    /// what a saved one does.
    pub estimated: Range<i64>,
    /// The filter's time at frame 0.
    origin: Time,
}

impl Span {
    /// That of a run after the `resumed` states, or the reason why the observations do not suit it.
    pub fn new(
        estimator: &Estimator,
        observations: &Matched,
        resumed: Option<&[Snapshot]>,
        is_saved: bool,
    ) -> Result<Self, String> {
        let (observed, lag) = (observations.files.frames(), estimator.held_back() as i64);
        let mut span = Self {
            cycled: observed.start..observed.end + estimator.forecast as i64,
            estimated: observed.start..observed.end + estimator.forecast as i64,
            origin: 0,
        };
        if let Some(states) = resumed {
            span.follow(states, observations)?;
        }
        if is_saved && lag > 0 {
            span.estimated.end -= lag;
            if estimator.forecast > 0 {
                return Err("cannot be forecast from while a saved state holds back the last frames of a lag; forecast in a run without --save-state".into());
            } else if span.estimated.is_empty() {
                return Err(format!(
                    "has no more frames than the {lag} of the lag, which a saved state holds back"
                ));
            }
        }
        Ok(span)
    }

    fn follow(&mut self, states: &[Snapshot], observations: &Matched) -> Result<(), String> {
        let (count, lag) = (observations.trajectories(), states[0].lag() as i64);
        if states.len() != count {
            return Err(format!(
                "has {count} trajectories, but the saved state has {}",
                states.len()
            ));
        }
        let next = states[0].time().saturating_add(lag + 1);
        let first = self.cycled.start;
        if !observations.files.has_times() {
            self.origin = next.saturating_sub(first);
        } else if first < next {
            let repeated = next.abs_diff(first);
            return Err(format!(
                "repeats the last {repeated} times of the saved state; give only later ones"
            ));
        } else if lag > 0 {
            // The estimates go on without a break.
            let skipped = first.abs_diff(next);
            if skipped > Cascade::MAX_INTERVAL as u64 {
                return Err(format!(
                    "begins {skipped} frames after the saved state, and at most {} may lie between",
                    Cascade::MAX_INTERVAL
                ));
            }
            self.cycled.start = next;
        }
        self.estimated.start = self.cycled.start - lag;
        Ok(())
    }

    /// The filter's time at `frame`.
    pub fn time(&self, frame: i64) -> Time {
        self.origin.saturating_add(frame)
    }
}
