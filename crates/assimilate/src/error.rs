//! What can go wrong with assimilation or training.

use whorls_nn::NnError;

use crate::Cause;

const DIVERGENCE_ADVICE: &str =
    "check that the observations have the units, time step and axis order of the training data";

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
    /// A published method was set up wrongly, or could not be imported.
    #[error(transparent)]
    Paper(#[from] whorls_papers::PaperError),
    /// A sampler was set up wrongly.
    #[error(transparent)]
    Diffusion(#[from] whorls_diffusion::DiffusionError),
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
    /// The estimate left the range of the flow.
    #[error(
        "the filter diverged on trajectory {trajectory} at frame {frame}; {}",
        cause.map_or(DIVERGENCE_ADVICE.into(), |cause| cause.to_string())
    )]
    Diverged {
        /// The trajectory, from 0.
        trajectory: u64,
        /// The frame, from 0.
        frame: u64,
        /// The likely cause, if the innovations showed one.
        cause: Option<Cause>,
    },
    /// A model cannot do what was asked of it.
    #[error("{0}")]
    Unsuited(String),
    /// The training data cannot be learned from.
    #[error("cannot train on this data: {0}")]
    Data(String),
    /// A model file or a saved state is unusable.
    #[error(transparent)]
    File(#[from] whorls_nn::FileError),
    /// A training run failed, or was stopped.
    #[error(transparent)]
    Train(#[from] whorls_nn::TrainError),
    /// A frame could not be read.
    #[error(transparent)]
    Core(#[from] whorls_core::Error),
}

impl AssimilateError {
    pub(crate) fn check_channels(found: usize, expected: usize) -> Result<()> {
        match found == expected {
            true => Ok(()),
            false => Err(Self::WrongChannels { found, expected }),
        }
    }
}

impl From<whorls_nn::candle::Error> for AssimilateError {
    fn from(error: whorls_nn::candle::Error) -> Self {
        NnError::from(error).into()
    }
}

/// The result of assimilation or training.
pub type Result<T> = std::result::Result<T, AssimilateError>;
