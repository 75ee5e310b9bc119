//! Telling from the innovations, without the truth, whether a model fits its observations.

mod assessment;
mod calibration;
mod statistics;

pub use self::assessment::Assessment;
pub use self::calibration::Calibration;
pub(crate) use self::calibration::Trial;
pub(crate) use self::statistics::{Monitor, Statistics};

/// What a filter does about a severe [`Misfit`](whorls_core::Misfit).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OnMisfit {
    /// It returns the linear analysis of the climatology, with the misfit, and starts again from there.
    #[default]
    Linear,
    /// It returns an error.
    Fail,
    /// It returns its own estimate all the same, with the misfit.
    Continue,
}
