//! What can go wrong with a model, its filter or its training.

use whorls_nn::NnError;

/// An error from a model, its filter or its training.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CascadeError {
    /// An equation is wrong, or could not be fitted.
    #[error(transparent)]
    Equation(#[from] whorls_equation::EquationError),
    /// A part of the cycle failed, or a setting is out of range.
    #[error(transparent)]
    Core(#[from] whorls_core::Error),
    /// A network failed.
    #[error(transparent)]
    Network(#[from] NnError),
    /// A published method was set up wrongly, or could not be imported.
    #[error(transparent)]
    Paper(#[from] whorls_papers::PaperError),
    /// A sampler was set up wrongly.
    #[error(transparent)]
    Diffusion(#[from] whorls_diffusion::DiffusionError),
    /// A model file or a saved state is unusable.
    #[error(transparent)]
    File(#[from] whorls_nn::FileError),
    /// A training run failed, or was stopped.
    #[error(transparent)]
    Train(#[from] whorls_nn::TrainError),
    /// The training data cannot be learned from.
    #[error("cannot train on this data: {0}")]
    Data(String),
    /// A saved state belongs to another filter.
    #[error("the saved state {0}")]
    OtherState(String),
    /// This kind of model does not do what was asked of it.
    #[error("{0}")]
    Unsupported(&'static str),
}

impl From<whorls_nn::candle::Error> for CascadeError {
    fn from(error: whorls_nn::candle::Error) -> Self {
        NnError::from(error).into()
    }
}

impl From<whorls_spectral::SpectralError> for CascadeError {
    fn from(error: whorls_spectral::SpectralError) -> Self {
        Self::Core(error.into())
    }
}

impl From<whorls_io::IoError> for CascadeError {
    fn from(error: whorls_io::IoError) -> Self {
        Self::File(error.into())
    }
}

impl From<CascadeError> for whorls_core::Error {
    fn from(error: CascadeError) -> Self {
        match error {
            CascadeError::Core(error) => error,
            other => Self::other(other),
        }
    }
}

/// The result of using or training a model.
pub type Result<T> = std::result::Result<T, CascadeError>;
