//! The experiments behind the tables in the docs, each of which an example of its name runs.
//!
//! Each `run` takes its `Settings`, writes any figures to a folder, and returns [`Table`]s.

pub mod gaussian_dps;
pub mod information_reach;
pub mod qg_guidance;
pub mod qg_metrics;
mod table;

pub use table::Table;

/// An error from an experiment.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExperimentError {
    /// A setting is outside its range, or an observation operator failed.
    #[error(transparent)]
    Core(#[from] whorls_core::Error),
    /// A grid or a transform failed.
    #[error(transparent)]
    Spectral(#[from] whorls_spectral::SpectralError),
    /// A file of fields could not be read or written.
    #[error(transparent)]
    Io(#[from] whorls_io::IoError),
    /// The folder for the results could not be used.
    #[error(transparent)]
    Folder(#[from] std::io::Error),
    /// A file of kept scores is damaged.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    /// Fields differ in shape.
    #[error(transparent)]
    Shape(#[from] ndarray::ShapeError),
    /// A solver failed.
    #[error(transparent)]
    Pde(#[from] whorls_pde::PdeError),
    /// A Gaussian model refused its input.
    #[error(transparent)]
    Theory(#[from] whorls_theory::TheoryError),
    /// A device could not be opened.
    #[error(transparent)]
    Network(#[from] whorls_nn::NnError),
    /// A tensor operation failed.
    #[error(transparent)]
    Tensor(#[from] whorls_nn::candle::Error),
    /// A sampler failed.
    #[error(transparent)]
    Diffusion(#[from] whorls_diffusion::DiffusionError),
    /// A prior failed.
    #[error(transparent)]
    Guidance(#[from] whorls_guidance::GuidanceError),
    /// A distance failed.
    #[error(transparent)]
    Distance(#[from] whorls_distances::DistanceError),
    /// A score failed.
    #[error(transparent)]
    Eval(#[from] whorls_eval::EvalError),
    /// A figure could not be drawn.
    #[error(transparent)]
    Plot(#[from] whorls_plot::PlotError),
}

/// The result of an experiment.
pub type Result<T, E = ExperimentError> = std::result::Result<T, E>;
