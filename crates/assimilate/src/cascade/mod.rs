//! The default cascade: one forecast, then a correction of each band of scales in turn.

mod band;
mod config;
mod corrector;
mod filter;
mod level;
mod prior;

pub(crate) use band::{mask, variance};
pub use config::{CascadeConfig, Scales};
pub(crate) use corrector::{Corrector, Noising};
pub(crate) use filter::white_noise;
pub use filter::{Cascade, Sampling};
pub(crate) use prior::{Evidence, Prior, forecast};
