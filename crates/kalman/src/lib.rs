//! Linear analyses: optimal interpolation, insertion and the ensemble Kalman filters.

mod assimilator;
pub mod ensemble;
mod insertion;
mod modes;
mod upsampling;

pub use assimilator::Classical;
pub use insertion::{FreeRun, FreeRunAnalysis, Insertion, InsertionAnalysis};
pub use upsampling::{Upsampling, UpsamplingAnalysis};
pub mod interpolation;
