//! What a filter reports when its model does not fit.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A sign that the observations are not those that a model was trained for.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Misfit {
    /// The likely cause.
    pub cause: Cause,
    /// Whether the filter's small scales can no longer be trusted. It then falls back on
    /// a simpler estimate. Otherwise it goes on, less accurately than it could.
    pub severe: bool,
}

/// The likely cause of a [`Misfit`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// The observations vary this many times as much as the training data.
    Units(f64),
    /// Their mean is this many standard deviations from that of the training data.
    Offset(f64),
    /// They change against the forecast.
    Reversed,
    /// They would fit the climatology better with an axis flipped, or with both swapped.
    Mirrored,
    /// They change this many times as much as the forecast does.
    TimeStep(f64),
    /// They follow the forecast, but with more scatter than in training.
    Noise,
    /// They change in a way that has little to do with the forecast.
    Unrelated,
    /// Some or all of them stay exactly as they were.
    Stuck,
    /// They have larger gaps than the model was trained for.
    Gaps,
    /// One frame does not continue from the one before.
    Jump,
    /// The model was no better than its linear analysis on its own data.
    Untrained,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Units(ratio) => {
                let ratio = match ratio {
                    0.1..100.0 => format!("{ratio:.1}"),
                    _ => format!("{ratio:.0e}"),
                };
                write!(f, "the observations vary {ratio} times as much as the training data, so they are probably in other units")
            }
            Self::Offset(offset) => write!(
                f,
                "the observations' mean is {offset:+.1} standard deviations from the training data's, so they probably have another offset or other units"
            ),
            Self::Reversed => f.write_str(
                "the flow moves against the forecast, so the y and x axes are probably swapped (transposed); a flipped axis, another sign or reversed time does the same",
            ),
            Self::Mirrored => f.write_str(
                "the observations would fit the training data's mean map better with an axis flipped, or with y and x swapped (transposed)",
            ),
            Self::TimeStep(ratio) => write!(
                f,
                "the flow changes {ratio:.1} times as much in a frame as the forecast, so frames are probably repeated or skipped, or the time step or the operator is not that of the training data"
            ),
            Self::Noise => f.write_str(
                "the observations scatter more than in training, so they probably have unexpected noise, another operator, swapped or flipped axes, or gaps that are stored as numbers; train for their noise, operator and gaps",
            ),
            Self::Unrelated => f.write_str(
                "the forecast does not predict the observations; check for swapped (transposed) axes, the order of the frames, the time step and noise, and that this is the flow of the training data",
            ),
            Self::Stuck => f.write_str(
                "values stay exactly the same from frame to frame; look for repeated frames, a stuck sensor, or gaps that are stored as numbers and not as NaN",
            ),
            Self::Gaps => f.write_str(
                "the observations have larger gaps than in training; train for their gaps",
            ),
            Self::Jump => f.write_str(
                "a frame does not continue from the one before; give separate runs their own trajectories, and mark skipped frames with NaN",
            ),
            Self::Untrained => f.write_str(
                "the model was no better than its linear analysis on its own data; train it for longer",
            ),
        }
    }
}
