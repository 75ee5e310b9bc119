//! What can go wrong with a sampler.

use std::ops::RangeInclusive;

/// An error from setting up or running a sampler.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DiffusionError {
    /// The number of steps is outside the sampler's range.
    #[error("cannot sample in {steps} steps; choose between 1 and {most}")]
    Steps {
        /// The number asked for.
        steps: usize,
        /// The largest allowed.
        most: usize,
    },
    /// A setting is outside its range.
    #[error("{name} is {value}; choose between {:?} and {:?}", .range.start(), .range.end())]
    Setting {
        /// What the setting is.
        name: &'static str,
        /// The value given.
        value: f64,
        /// The values allowed.
        range: RangeInclusive<f64>,
    },
}

impl DiffusionError {
    pub(crate) fn check_steps(steps: usize, most: usize) -> Result<(), Self> {
        match (1..=most).contains(&steps) {
            true => Ok(()),
            false => Err(Self::Steps { steps, most }),
        }
    }

    pub(crate) fn check(
        name: &'static str,
        value: f64,
        range: RangeInclusive<f64>,
    ) -> Result<(), Self> {
        match range.contains(&value) {
            true => Ok(()),
            false => Err(Self::Setting { name, value, range }),
        }
    }
}
