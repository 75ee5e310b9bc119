//! What can go wrong with a network or its training.

use std::path::PathBuf;

use crate::FileError;

/// An error from building, running or training a network.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NnError {
    /// A tensor operation failed.
    #[error("{}", first_line(.0))]
    Tensor(#[source] candle_core::Error),
    /// The stored weights lack a tensor.
    #[error("the tensor `{0}` is missing")]
    MissingTensor(String),
    /// The stored weights hold a tensor that the network has no place for.
    #[error("the tensor `{0}` belongs to no layer")]
    ExtraTensor(String),
    /// A stored tensor does not fit its layer.
    #[error("the tensor `{name}` has shape {found:?}, but its layer needs {expected:?}")]
    WrongShape {
        /// The tensor's name.
        name: String,
        /// The shape that was stored.
        found: Vec<usize>,
        /// The shape that the configuration implies.
        expected: Vec<usize>,
    },
    /// A setting is outside its range.
    #[error("{name} is {value}, but must be {allowed}")]
    Setting {
        /// What the setting is called.
        name: &'static str,
        /// Its value.
        value: String,
        /// The values that it may take.
        allowed: String,
    },
    /// The loss stopped being finite.
    #[error("training diverged at step {step}: the loss is not finite; lower the learning rate")]
    Diverged {
        /// The step at which training stopped.
        step: u64,
    },
    /// A trainer's saved state cannot be read.
    #[error("the saved training state is damaged: {0}")]
    State(#[from] serde_json::Error),
    /// CUDA was asked of a build without it.
    #[error("this build has no CUDA support; rebuild with `--features cuda`")]
    NoCuda,
    /// The GPU is missing, is full, or has failed.
    #[cfg(feature = "cuda")]
    #[error(transparent)]
    Cuda(#[from] whorls_cuda::CudaError),
}

impl From<candle_core::Error> for NnError {
    fn from(error: candle_core::Error) -> Self {
        #[cfg(feature = "cuda")]
        if crate::cuda::is_out_of_memory(&error) {
            return whorls_cuda::CudaError::OutOfMemory.into();
        }
        Self::Tensor(error)
    }
}

/// The result of an operation on a network.
pub type Result<T> = std::result::Result<T, NnError>;

impl NnError {
    /// Refuses a `value` of the setting `name` that is outside `range`.
    pub fn check<T: PartialOrd + std::fmt::Display>(
        name: &'static str,
        value: T,
        range: std::ops::RangeInclusive<T>,
    ) -> Result<()> {
        if range.contains(&value) {
            return Ok(());
        }
        let allowed = format!("between {} and {}", range.start(), range.end());
        Err(Self::Setting {
            name,
            value: value.to_string(),
            allowed,
        })
    }

    /// Refuses a `value` of the setting `name` that is no multiple of `factor`.
    pub fn check_multiple(name: &'static str, value: usize, factor: usize) -> Result<()> {
        if value.is_multiple_of(factor) {
            return Ok(());
        }
        Err(Self::Setting {
            name,
            value: value.to_string(),
            allowed: format!("a multiple of {factor}"),
        })
    }
}

/// An error from a training run: its data, its checkpoint or its networks.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrainError {
    /// A network failed or diverged.
    #[error(transparent)]
    Network(#[from] NnError),
    /// A frame could not be read.
    #[error(transparent)]
    Frame(#[from] whorls_core::Error),
    /// A frame holds infinity, or NaN where that has no meaning.
    #[error(
        "cannot train on this data: frame {time} of trajectory {trajectory} holds a value that is not finite"
    )]
    NotFinite {
        /// The trajectory, from 0.
        trajectory: usize,
        /// The frame, from 0.
        time: usize,
    },
    /// There are too few consecutive frames to hold some out.
    #[error(
        "cannot train on this data: it has {longest} frames in a row at most, and needs at least 8, \
         or 8 trajectories of 2"
    )]
    TooFewFrames {
        /// The frames in the longest unbroken stretch.
        longest: usize,
    },
    /// The checkpoint could not be read or written.
    #[error(transparent)]
    Checkpoint(#[from] FileError),
    /// A checkpoint was made from other data or other settings.
    #[error(
        "{0:?} is the checkpoint of a run with other data or settings; repeat those to resume it, or delete it"
    )]
    OtherRun(PathBuf),
    /// This many processes do not train what the first does.
    #[error(
        "{0} of the ranks differ from the first in their settings, data or checkpoint; \
         give all the same command, on a shared file system and the same kind of processor"
    )]
    RanksDiffer(usize),
    /// A progress callback asked training to stop.
    #[error("training was stopped; it resumes from its checkpoint")]
    Stopped,
}

impl From<whorls_io::IoError> for TrainError {
    fn from(error: whorls_io::IoError) -> Self {
        FileError::from(error).into()
    }
}

/// candle appends context and a backtrace on further lines.
fn first_line(error: &candle_core::Error) -> String {
    error
        .to_string()
        .lines()
        .next()
        .unwrap_or_default()
        .to_owned()
}
