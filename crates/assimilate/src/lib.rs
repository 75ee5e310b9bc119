//! Filters that rebuild fine fields from coarse observations, and their training.
//!
//! An [`Assimilator`] takes one observation and returns the next [`Estimate`]. The [`Cascade`] of a
//! trained [`Model`] is one; [`Upsampling`] and [`Insertion`] are the baselines. [`train`] fits a
//! model to true trajectories.
//!
//! ```
//! use ndarray::Array2;
//! use whorls_assimilate::{Assimilator, ObservationOperator, Truncation, Upsampling};
//! use whorls_spectral::Grid;
//!
//! let grid = Grid::new(32, 48)?;
//! let truth = Array2::from_shape_fn((32, 48), |(_, x)| (x as f32 * std::f32::consts::TAU / 48.0).cos());
//! let observation = Truncation::new(grid, [8, 12])?.apply(truth.view())?;
//! let estimate = Upsampling::new(grid, [8, 12])?.assimilate(observation.view())?;
//! assert!((estimate.mean - truth).iter().all(|error| error.abs() < 1e-5));
//! # Ok::<(), whorls_assimilate::AssimilateError>(())
//! ```

mod assimilator;
mod baselines;
mod cascade;
mod diagnosis;
pub mod ensemble;
mod error;
mod forecaster;
mod model;
mod observation;
mod train;

pub use assimilator::{Assimilator, Estimate};
pub use baselines::{FreeRun, Insertion, Upsampling};
pub use cascade::{Cascade, Sampling, Snapshot};
pub use diagnosis::{Assessment, Calibration, Cause, Misfit, OnMisfit};
pub use error::{AssimilateError, Result};
pub use forecaster::{Forecaster, LearnedForecaster};
pub use model::{BandNetworks, ClosureConfig, Model, ModelConfig, Networks, Scales};
pub use observation::{Gaps, Masks, ObservationOperator, Operator, Sensing, Sensor, Truncation};
pub use train::{Preset, Provenance, Recipe, fine_tune, train};
pub use whorls_nn::{Augmentation, Checkpoint, Frames, Report, Symmetry, Trained, TrainingRun};
pub use whorls_papers::{PaperNetworks, Refinement, Signal};
