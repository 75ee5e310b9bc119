//! What can go wrong with a sampler.

use std::ops::RangeInclusive;

use candle_core::{DType, Tensor};

use crate::NoiseLevel;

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
    /// A sample left the range of the data.
    #[error(
        "sampling diverged at the noise level σ/α = {0:.3}; weaken the guidance (for scalar DPS, raise C or the floor)"
    )]
    Diverged(f64),
    /// A Gaussian model refused its input.
    #[error(transparent)]
    Theory(#[from] whorls_theory::TheoryError),
    /// A denoiser or its device failed.
    #[error("{}", .0.to_string().lines().next().unwrap_or_default())]
    Tensor(#[from] candle_core::Error),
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

    /// Refuses members `x` of which one has a root mean square above `bound`, or NaN.
    pub(crate) fn check_bounded(x: &Tensor, level: NoiseLevel, bound: f64) -> Result<(), Self> {
        let squares = x.reshape((x.dim(0)?, ()))?.sqr()?.mean(1)?;
        let squares = whorls_nn::values::<f64>(&squares.to_dtype(DType::F64)?)?;
        match squares.iter().all(|&square| square <= bound * bound) {
            true => Ok(()),
            false => Err(Self::Diverged(level.noise / level.signal)),
        }
    }
}
