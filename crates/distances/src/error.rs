//! What can go wrong with a distance.

use std::path::PathBuf;

use whorls_nn::{NnError, candle};

use crate::Metric;

/// An error from a distance, its weights, a score or a benchmark.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DistanceError {
    /// A grid or a transform failed.
    #[error(transparent)]
    Spectral(#[from] whorls_spectral::SpectralError),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] whorls_io::IoError),
    /// A forecast failed.
    #[error(transparent)]
    Pde(#[from] whorls_pde::PdeError),
    /// A network failed.
    #[error(transparent)]
    Network(#[from] NnError),
    /// A setting is out of range, or an observation operator failed.
    #[error(transparent)]
    Core(#[from] whorls_core::Error),
    /// A model file is unusable.
    #[error(transparent)]
    File(#[from] whorls_nn::FileError),
    /// A training run failed, or was stopped.
    #[error(transparent)]
    Train(#[from] whorls_nn::TrainError),
    /// Fields are missing, not finite, or do not pair up.
    #[error(transparent)]
    Eval(#[from] whorls_eval::EvalError),
    /// No metric has this name.
    #[error("there is no metric {0:?}; choose from {names}", names = Metric::ALL.map(Metric::name).join(", "))]
    UnknownMetric(String),
    /// Published weights are absent or unusable.
    #[error("cannot load {network}{}: {reason}; {remedy}", path.as_ref().map(|path| format!(" from {path:?}")).unwrap_or_default())]
    Weights {
        /// The network's name.
        network: &'static str,
        /// Where the weights were expected.
        path: Option<PathBuf>,
        /// What was wrong.
        reason: String,
        /// Where to get them.
        remedy: &'static str,
    },
    /// Weights were given to a metric that has none.
    #[error("the metric {0} has no weights; leave them out")]
    NeedlessWeights(Metric),
    /// Two embeddings come from different distances or grids.
    #[error("embeddings of shapes {0:?} and {1:?} cannot be compared; make both with one distance")]
    Embeddings(Vec<usize>, Vec<usize>),
    /// A relative error has nothing to be relative to.
    #[error("the {0} is zero everywhere, so a relative error is undefined")]
    ZeroNorm(&'static str),
    /// A distance overflowed.
    #[error("a distance is not finite; check that the fields have the units of the reference")]
    Overflow,
    /// Observations do not match the frames of the truth.
    #[error(
        "the observations have shape {observations} and the truth {truth}; they must have the same trajectories and frames"
    )]
    Observations {
        /// The shape of the observations.
        observations: Box<whorls_io::Layout>,
        /// The shape of the truth.
        truth: Box<whorls_io::Layout>,
    },
}

/// The result of an operation on distances.
pub type Result<T> = std::result::Result<T, DistanceError>;

impl From<candle::Error> for DistanceError {
    fn from(error: candle::Error) -> Self {
        NnError::from(error).into()
    }
}

impl From<ndarray::ShapeError> for DistanceError {
    fn from(error: ndarray::ShapeError) -> Self {
        candle::Error::wrap(error).into()
    }
}

/// Why a file of published weights is unusable.
pub(crate) type Reason = Box<dyn std::error::Error>;

/// A network whose weights the user fetches.
pub(crate) struct Published {
    pub network: &'static str,
    pub remedy: &'static str,
}

impl Published {
    pub fn error(&self, path: Option<&std::path::Path>, reason: impl ToString) -> DistanceError {
        let reason = reason.to_string();
        DistanceError::Weights {
            network: self.network,
            path: path.map(Into::into),
            reason: reason.lines().next().unwrap_or_default().into(),
            remedy: self.remedy,
        }
    }
}

/// Refuses a `count` of `name` below `least`.
pub(crate) fn at_least(name: &'static str, count: usize, least: usize) -> Result<()> {
    if count >= least {
        return Ok(());
    }
    Err(whorls_core::Error::setting(name, count, format!("at least {least}")).into())
}
