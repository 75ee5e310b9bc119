//! Linear analyses: optimal interpolation, insertion, the ensemble Kalman filters and 4D-Var.

mod assimilator;
pub mod ensemble;
mod errors;
mod insertion;
mod modes;
mod upsampling;
pub mod variational;

pub use assimilator::Classical;
pub use errors::{FlowStatistics, SpectralErrors};
pub use insertion::{FreeRun, FreeRunAnalysis, Insertion, InsertionAnalysis};
pub use upsampling::{Upsampling, UpsamplingAnalysis};
pub mod interpolation;
