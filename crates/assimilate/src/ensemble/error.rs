//! What can go wrong when an ensemble filter is set up.

use crate::AssimilateError;

/// The result of making an ensemble filter.
pub(super) type Setup<T> = Result<T, EnsembleError>;

/// Why an ensemble filter could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EnsembleError {
    /// A setting is outside its range.
    #[error("{name} is {value}; it must be {requirement}")]
    Setting {
        /// The setting.
        name: &'static str,
        /// Its value.
        value: f64,
        /// What it has to be.
        requirement: &'static str,
    },
    /// Two descriptions of the observations disagree.
    #[error("{what} has the shape {found:?}; it must match the positions' {expected:?}")]
    Shape {
        /// The array or operator at fault.
        what: &'static str,
        /// Its `[y, x]`.
        found: [usize; 2],
        /// That of the observations' positions.
        expected: [usize; 2],
    },
    /// A grid, an operator or a forecaster was refused.
    #[error(transparent)]
    Part(#[from] AssimilateError),
}

impl From<EnsembleError> for AssimilateError {
    fn from(error: EnsembleError) -> Self {
        match error {
            EnsembleError::Part(error) => error,
            other => Self::Unsuited(other.to_string()),
        }
    }
}

/// Refuses `value` unless it is finite and `valid`.
pub(super) fn require(
    name: &'static str,
    value: f64,
    valid: bool,
    requirement: &'static str,
) -> Setup<()> {
    if valid && value.is_finite() {
        Ok(())
    } else {
        Err(EnsembleError::Setting {
            name,
            value,
            requirement,
        })
    }
}

pub(super) fn require_positive(name: &'static str, value: f64) -> Setup<()> {
    require(name, value, value > 0.0, "finite and above 0")
}

pub(super) fn require_not_negative(name: &'static str, value: f64) -> Setup<()> {
    require(name, value, value >= 0.0, "finite and at least 0")
}
