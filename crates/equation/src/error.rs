//! What can go wrong with an equation.

use whorls_nn::{NnError, candle};

/// An error from finding or stepping an equation.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EquationError {
    /// A setting or a shape is wrong.
    #[error(transparent)]
    Core(#[from] whorls_core::Error),
    /// A grid or a transform is wrong.
    #[error(transparent)]
    Spectral(#[from] whorls_spectral::SpectralError),
    /// A tensor operation failed.
    #[error(transparent)]
    Tensor(#[from] NnError),
}

impl From<candle::Error> for EquationError {
    fn from(error: candle::Error) -> Self {
        Self::Tensor(error.into())
    }
}

/// The result of an operation on an equation.
pub type Result<T> = std::result::Result<T, EquationError>;
