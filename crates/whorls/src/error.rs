//! The errors of every layer, as one type.

use std::path::PathBuf;

/// Any error of Whorls. It displays as one line that names the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// From a grid or a transform.
    #[error(transparent)]
    Spectral(#[from] crate::spectral::SpectralError),
    /// From a file.
    #[error(transparent)]
    Io(#[from] crate::io::IoError),
    /// From a solver.
    #[error(transparent)]
    Pde(#[from] crate::pde::PdeError),
    /// From a network or its device.
    #[error(transparent)]
    Network(#[from] crate::nn::NnError),
    /// From a model, its filter or its training.
    #[error(transparent)]
    Cascade(#[from] crate::cascade::CascadeError),
    /// From a model file.
    #[error(transparent)]
    ModelFile(#[from] crate::nn::FileError),
    /// From a forecaster, an observation operator or an analysis.
    #[error(transparent)]
    Core(#[from] crate::core::Error),
    /// From matching the variables, places and times of two files.
    #[error(transparent)]
    Match(#[from] crate::io::MatchError),
    /// A method was asked for something that it does not do.
    #[error("{0}")]
    Method(&'static str),
    /// From a prior or its guidance.
    #[error(transparent)]
    Guidance(#[from] crate::guidance::GuidanceError),
    /// From a figure.
    #[error(transparent)]
    Plot(#[from] crate::plot::PlotError),
    /// From a score.
    #[error(transparent)]
    Eval(#[from] crate::eval::EvalError),
    /// From a distance, its weights or its benchmarks.
    #[error(transparent)]
    Distance(#[from] crate::distances::DistanceError),
    /// From an MPI job, or another of its processes.
    #[error(transparent)]
    Ranks(#[from] crate::ranks::RanksError),
    /// A rank has sent a frame for a file that the first does not write.
    #[error("the ranks differ in their outputs; give every rank the same command")]
    OtherOutputs,
    /// A model is neither shipped nor a file.
    #[error("there is no model file {name:?}; the shipped models are: {shipped}")]
    NoSuchModel {
        /// What was asked for.
        name: PathBuf,
        /// The names of the shipped models.
        shipped: String,
    },
    /// A file of observations does not suit the run.
    #[error("{path:?} {reason}")]
    Observations {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// A comparison was asked for a row that it does not have.
    #[error("the comparison has no row {name:?}; its rows are: {rows}")]
    NoSuchRow {
        /// What was asked for.
        name: String,
        /// The keys of all rows.
        rows: String,
    },
    /// A folder holds a comparison with other settings.
    #[error(
        "{0:?} holds a comparison of other data, other sizes or another seed; choose another folder"
    )]
    OtherComparison(PathBuf),
    /// A result could not be written as JSON.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    /// Most frames of a run had a severe misfit.
    #[error("{0}")]
    Unfit(crate::files::Finding),
    /// The caller has stopped a job.
    #[error("the job was stopped")]
    Stopped,
    /// An output would replace an input.
    #[error("{0:?} is also an input or another output; choose another name for the output")]
    OverwritesInput(PathBuf),
}

/// The result of any operation of Whorls.
pub type Result<T> = std::result::Result<T, Error>;
