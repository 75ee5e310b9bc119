//! Ensemble Kalman filters, over any [`Forecaster`](whorls_core::Forecaster).
//!
//! | Analysis | As a filter of one variable | Observations |
//! |---|---|---|
//! | [`EnsembleAnalysis`]: the EnKF, ETKF or LETKF | [`EnsembleFilter`] | Any, with independent errors |
//! | [`AdaptiveAnalysis`]: the local ones, tuned by their innovations | | Any, with places |
//! | [`SpectralAnalysis`] | [`SpectralLetkf`] | Exact truncations |
//! | [`PaperAnalysis`] | [`PaperEnkf`] | Exact truncations |
//!
//! ```
//! use ndarray::s;
//! use whorls_core::{Assimilator, ObservationOperator, Sampling, Truncation};
//! use whorls_kalman::ensemble::SpectralLetkf;
//! use whorls_pde::{Kraichnan, Run, simulate_array};
//! use whorls_spectral::{Device, Grid, Seed};
//!
//! let flow = Kraichnan { grid: Grid::new(48, 48)?, spin_up_steps: 500, ..Kraichnan::default() };
//! let run = Run { trajectories: 1, frames: 3, seed: Seed::new(1), device: Device::Cpu };
//! let truth = simulate_array(flow, run)?;
//!
//! let sampling = Sampling::new(10, run.seed);
//! let mut filter = SpectralLetkf::with_solver(flow, run.device, [16, 16], sampling)?;
//! let mut operator = Truncation::new(flow.grid, [16, 16])?;
//! for frame in truth.slice(s![0, .., .., ..]).outer_iter() {
//!     let estimate = filter.assimilate(operator.apply(frame)?.view())?;
//!     assert_eq!(estimate.members.len(), 10);
//! }
//! # Ok::<(), whorls_core::Error>(())
//! ```

mod adaptive;
mod learned;
mod localisation;
mod members;
mod model_error;
mod neighbours;
mod observer;
mod paper;
mod perturbation;
mod shared;
mod spectral;
mod textbook;
mod tuning;
mod weights;

pub use adaptive::{Adaptation, AdaptiveAnalysis};
pub use learned::TrainedModel;
pub use model_error::WithModelError;
pub use neighbours::gaspari_cohn;
pub use observer::{EnsembleFilter, Observer};
pub use paper::{PaperAnalysis, PaperEnkf, PaperSettings};
pub use shared::SharedEnsemble;
pub use spectral::{SpectralAnalysis, SpectralLetkf};
pub use textbook::{Analysis, EnsembleAnalysis, FilterConfig};
pub use tuning::Tuning;
