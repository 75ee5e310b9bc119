//! What can be wrong with a problem.

use std::ops::RangeInclusive;

/// An error that names the matrix, vector or setting at fault.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TheoryError {
    /// A grid or a transform failed.
    #[error(transparent)]
    Spectral(#[from] whorls_spectral::SpectralError),
    /// A matrix or a spectrum is no covariance.
    #[error("{name} is not a covariance: {reason}")]
    NotCovariance {
        /// What it is called.
        name: &'static str,
        /// The property that it lacks.
        reason: String,
    },
    /// A covariance that must be solved with has a direction of no variance.
    #[error("{0} is singular; add noise, or drop the redundant directions")]
    Singular(&'static str),
    /// Sizes do not agree.
    #[error("{name} has size {found}, but needs {expected}")]
    Size {
        /// What has the wrong size.
        name: &'static str,
        /// Its size.
        found: usize,
        /// The size that fits.
        expected: usize,
    },
    /// An input holds NaN or infinity.
    #[error("{0} holds a value that is not finite")]
    NotFinite(&'static str),
    /// A number is outside its range.
    #[error("{name} is {value}; it must be between {:?} and {:?}", .range.start(), .range.end())]
    Range {
        /// What the number is.
        name: &'static str,
        /// The value given.
        value: f64,
        /// The values allowed.
        range: RangeInclusive<f64>,
    },
    /// An integration left the finite numbers.
    #[error("the flow diverged at t = {0}; take more steps, or weaken the guidance")]
    Diverged(f64),
}

/// The result of a calculation.
pub type Result<T> = std::result::Result<T, TheoryError>;

pub(crate) fn check_size(name: &'static str, found: usize, expected: usize) -> Result<()> {
    match found == expected {
        true => Ok(()),
        false => Err(TheoryError::Size {
            name,
            found,
            expected,
        }),
    }
}

pub(crate) fn check_finite(name: &'static str, values: &[f64]) -> Result<()> {
    match values.iter().all(|value| value.is_finite()) {
        true => Ok(()),
        false => Err(TheoryError::NotFinite(name)),
    }
}

/// Refuses anything but `expected` finite values.
pub(crate) fn check_vector(name: &'static str, values: &[f64], expected: usize) -> Result<()> {
    check_size(name, values.len(), expected)?;
    check_finite(name, values)
}

pub(crate) fn check_range(
    name: &'static str,
    value: f64,
    range: RangeInclusive<f64>,
) -> Result<()> {
    match range.contains(&value) {
        true => Ok(()),
        false => Err(TheoryError::Range { name, value, range }),
    }
}
