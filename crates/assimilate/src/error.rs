//! What can go wrong with assimilation or training.

use std::path::PathBuf;

use whorls_nn::NnError;

/// An error from a filter, a model or its training.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AssimilateError {
    /// A grid or a transform failed.
    #[error(transparent)]
    Spectral(#[from] whorls_spectral::SpectralError),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] whorls_io::IoError),
    /// A solver failed.
    #[error(transparent)]
    Pde(#[from] whorls_pde::PdeError),
    /// A network failed.
    #[error(transparent)]
    Network(#[from] NnError),
    /// A PyTorch checkpoint could not be imported.
    #[error(transparent)]
    Import(#[from] whorls_nn::paper::ImportError),
    /// A sampler was set up wrongly.
    #[error(transparent)]
    Diffusion(#[from] whorls_diffusion::DiffusionError),
    /// An observation is on another grid than the filter's.
    #[error("the observations are {}×{}, but the model expects {}×{}", found[0], found[1], expected[0], expected[1])]
    WrongGrid {
        /// The observation's `[y, x]`.
        found: [usize; 2],
        /// The filter's `[y, x]`.
        expected: [usize; 2],
    },
    /// The observation grid is not coarser than the fields.
    #[error("the observation grid {}×{} must be coarser than the fields' {}×{}", coarse[0], coarse[1], fine[0], fine[1])]
    NotCoarser {
        /// The observation's `[y, x]`.
        coarse: [usize; 2],
        /// The fields' `[y, x]`.
        fine: [usize; 2],
    },
    /// A batch changed size between cycles.
    #[error("got {found} observations for a filter that follows {expected} trajectories")]
    WrongBatch {
        /// The observations given.
        found: usize,
        /// The trajectories of the first cycle.
        expected: usize,
    },
    /// An observation holds infinity, or NaN without being a missing frame.
    #[error("the observation at frame {frame} holds a value that is not finite")]
    NotFinite {
        /// The frame, from 0.
        frame: u64,
    },
    /// The estimate left the range of the flow.
    #[error(
        "the filter diverged on trajectory {trajectory} at frame {frame}; check that the \
         observations have the units, time step and axis order of the training data"
    )]
    Diverged {
        /// The trajectory, from 0.
        trajectory: u64,
        /// The frame, from 0.
        frame: u64,
    },
    /// A model cannot do what was asked of it.
    #[error("{0}")]
    Unsuited(String),
    /// The training data cannot be learned from.
    #[error("cannot train on this data: {0}")]
    Data(String),
    /// A file is sound, but is not a model or a checkpoint that this release can use.
    #[error("{name:?} is not a usable {kind}: {reason}")]
    Unusable {
        /// The file.
        name: String,
        /// What it should have been.
        kind: &'static str,
        /// What is wrong with it.
        reason: String,
    },
    /// A checkpoint was made from other data or other settings.
    #[error(
        "{0:?} is the checkpoint of a run with other data or settings; repeat those to resume it, or delete it"
    )]
    OtherRun(PathBuf),
    /// A progress callback asked training to stop.
    #[error("training was stopped; it resumes from its checkpoint")]
    Stopped,
}

impl From<whorls_nn::candle::Error> for AssimilateError {
    fn from(error: whorls_nn::candle::Error) -> Self {
        NnError::from(error).into()
    }
}

/// The result of assimilation or training.
pub type Result<T> = std::result::Result<T, AssimilateError>;
