//! What can go wrong with a prior, an observation or a sample.

use whorls_nn::NnError;

/// An error from observing, sampling or training.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GuidanceError {
    /// A grid or a transform failed.
    #[error(transparent)]
    Spectral(#[from] whorls_spectral::SpectralError),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] whorls_io::IoError),
    /// A Gaussian model refused its input.
    #[error(transparent)]
    Theory(#[from] whorls_theory::TheoryError),
    /// A network failed.
    #[error(transparent)]
    Network(#[from] NnError),
    /// A sampler was set up wrongly, or diverged.
    #[error(transparent)]
    Diffusion(#[from] whorls_diffusion::DiffusionError),
    /// A setting is out of range, or an observation operator failed.
    #[error(transparent)]
    Core(#[from] whorls_core::Error),
    /// A model file is unusable.
    #[error(transparent)]
    File(#[from] whorls_nn::FileError),
    /// A training run failed, or was stopped.
    #[error(transparent)]
    Train(#[from] whorls_nn::TrainError),
    /// The training data cannot be learned from.
    #[error("cannot train on this data: {0}")]
    Data(String),
    /// Blocks do not tile the grid.
    #[error("blocks of {scale}×{scale} do not tile a {}×{} grid; choose a scale that divides both sides", shape[0], shape[1])]
    Scale {
        /// The side of a block.
        scale: usize,
        /// The fields' `[y, x]`.
        shape: [usize; 2],
    },
    /// An observation or a mask fits neither the fields nor their blocks.
    #[error("the {what} is {}×{}, but must be {}×{}, or {}×{} with one value a block", found[0], found[1], fine[0], fine[1], coarse[0], coarse[1])]
    Shape {
        /// What has the wrong shape.
        what: &'static str,
        /// Its `[y, x]`.
        found: [usize; 2],
        /// The fields' `[y, x]`.
        fine: [usize; 2],
        /// The blocks' `[y, x]`.
        coarse: [usize; 2],
    },
    /// An observation is nothing like the training data.
    #[error(
        "an observed value is {0:.0} standard deviations from the prior's mean; check the units, and mark missing values with NaN"
    )]
    OutOfRange(f64),
    /// Observations are this many times as large as a prior expects.
    #[error(
        "the observations are {0:.1e} times as large as the prior expects; give them in the units of its training data, and their error if they have one"
    )]
    Units(f64),
    /// A model has no case of that name.
    #[error("the model has no case {name:?}; choose one of: {cases}")]
    NoSuchCase {
        /// What was asked for.
        name: String,
        /// The model's cases.
        cases: String,
    },
    /// A method needs something that the model did not learn.
    #[error("the model was not trained {what}; {remedy}")]
    NotTrained {
        /// What it did not learn.
        what: String,
        /// What works instead.
        remedy: &'static str,
    },
}

impl From<whorls_nn::candle::Error> for GuidanceError {
    fn from(error: whorls_nn::candle::Error) -> Self {
        NnError::from(error).into()
    }
}

/// The result of observing, sampling or training.
pub type Result<T> = std::result::Result<T, GuidanceError>;
