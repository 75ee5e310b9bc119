//! What can go wrong in a cycle.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::Cause;

/// An error from a forecaster, an observation operator or an analysis.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A grid or a transform failed.
    #[error(transparent)]
    Spectral(#[from] whorls_spectral::SpectralError),
    /// A setting is outside its range.
    #[error("{name} is {value}, but must be {allowed}")]
    Setting {
        /// What the setting is called.
        name: &'static str,
        /// Its value.
        value: String,
        /// The values that it may take.
        allowed: String,
    },
    /// An array has another shape than the rest of the model implies.
    #[error("{what} has the shape {found:?}, but must have {expected:?}")]
    Shape {
        /// The array.
        what: &'static str,
        /// Its shape.
        found: Vec<usize>,
        /// The shape that is needed.
        expected: Vec<usize>,
    },
    /// An observation is on another grid than the filter's.
    #[error("the observations are {}×{}, but the model expects {}×{}{}", found[0], found[1], expected[0], expected[1],
        if [found[1], found[0]] == *expected { "; their y and x axes seem to be swapped" } else { "" })]
    WrongGrid {
        /// The observation's `[y, x]`.
        found: [usize; 2],
        /// The filter's `[y, x]`.
        expected: [usize; 2],
    },
    /// A frame has another number of variables than the model or the sensor.
    #[error("the frames have {found} channels, but {expected} are expected")]
    WrongChannels {
        /// The frame's.
        found: usize,
        /// The model's or the sensor's.
        expected: usize,
    },
    /// An observation holds infinity.
    #[error("the observation at frame {frame} holds a value that is not finite")]
    NotFinite {
        /// The frame, from 0.
        frame: u64,
    },
    /// A method that needs whole frames met gaps, or has no first frame to start from.
    #[error(
        "the observation at frame {frame} has missing values (NaN); this method needs a whole \
         first frame, and later ones whole or all missing. The default model takes any gaps"
    )]
    Gappy {
        /// The frame, from 0.
        frame: u64,
    },
    /// The observations do not fit the model.
    #[error("the model does not fit trajectory {trajectory} at frame {frame}: {cause}")]
    Misfit {
        /// The trajectory, from 0.
        trajectory: u64,
        /// The frame, from 0.
        frame: u64,
        /// The likely cause.
        cause: Cause,
    },
    /// The estimate is no longer finite.
    #[error(
        "the filter diverged on trajectory {trajectory} at frame {frame}; check that the \
         observations have the units, time step and axis order of the model"
    )]
    Diverged {
        /// The trajectory, from 0.
        trajectory: u64,
        /// The frame, from 0.
        frame: u64,
    },
    /// A method needs a part of a trait that was not implemented.
    #[error("this method needs `{0}`, which is not implemented")]
    Unimplemented(&'static str),
    /// The error of another crate, such as that of your own forecaster.
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

/// The result of a part of a cycle.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Wraps the error of another crate, or a message.
    pub fn other(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Other(error.into())
    }

    /// The error for a `value` of the setting `name` that is not `allowed`.
    pub fn setting(name: &'static str, value: impl Display, allowed: impl Display) -> Self {
        Self::Setting {
            name,
            value: value.to_string(),
            allowed: allowed.to_string(),
        }
    }

    /// Refuses a `value` of the setting `name` that is outside `range`.
    pub fn check<T: PartialOrd + Display>(
        name: &'static str,
        value: T,
        range: RangeInclusive<T>,
    ) -> Result<()> {
        if range.contains(&value) {
            return Ok(());
        }
        let allowed = format!("between {} and {}", range.start(), range.end());
        Err(Self::setting(name, value, allowed))
    }

    /// Refuses a `value` of the setting `name` unless it is finite and above zero.
    pub fn check_positive(name: &'static str, value: f64) -> Result<()> {
        match value.is_finite() && value > 0.0 {
            true => Ok(()),
            false => Err(Self::setting(name, value, "finite and above 0")),
        }
    }

    /// Refuses a `value` of the setting `name` unless it is finite and at least zero.
    pub fn check_not_negative(name: &'static str, value: f64) -> Result<()> {
        match value.is_finite() && value >= 0.0 {
            true => Ok(()),
            false => Err(Self::setting(name, value, "finite and at least 0")),
        }
    }

    /// Refuses an array, called `what`, whose shape is not the `expected` one.
    pub fn check_shape(what: &'static str, found: &[usize], expected: &[usize]) -> Result<()> {
        if found == expected {
            return Ok(());
        }
        Err(Self::Shape {
            what,
            found: found.to_vec(),
            expected: expected.to_vec(),
        })
    }

    /// Refuses a frame of `found` channels where there must be `expected`.
    pub fn check_channels(found: usize, expected: usize) -> Result<()> {
        match found == expected {
            true => Ok(()),
            false => Err(Self::WrongChannels { found, expected }),
        }
    }
}
