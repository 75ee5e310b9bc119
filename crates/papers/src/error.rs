//! What can go wrong with a published method.

use whorls_nn::NnError;
use whorls_spectral::Grid;

/// An error from setting up or importing a published method.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PaperError {
    /// A network failed.
    #[error(transparent)]
    Network(#[from] NnError),
    /// A setting is outside its range.
    #[error(transparent)]
    Core(#[from] whorls_core::Error),
    /// A sampler was set up wrongly.
    #[error(transparent)]
    Diffusion(#[from] whorls_diffusion::DiffusionError),
    /// A PyTorch checkpoint could not be imported.
    #[error(transparent)]
    Import(#[from] crate::ImportError),
    /// The U-Net cannot halve a level as often as it must.
    #[error("this U-Net needs sides that are multiples of {block}, and a level is {grid}")]
    Sides {
        /// What each side must be a multiple of.
        block: usize,
        /// The coarsest level.
        grid: Grid,
    },
}

impl From<whorls_nn::candle::Error> for PaperError {
    fn from(error: whorls_nn::candle::Error) -> Self {
        NnError::from(error).into()
    }
}

/// The result of setting up or importing a published method.
pub type Result<T> = std::result::Result<T, PaperError>;
