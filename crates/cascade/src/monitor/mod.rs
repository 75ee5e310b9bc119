//! Telling from the innovations, without the truth, whether a model fits its observations.
//!
//! Each frame gives five [`Symptoms`]. Training records the range of their running means on held-out
//! runs, and a frame is unfit if one of them lies beyond its [bounds](Ranges::bounds): a
//! union-intersection test (Roy 1953), as a control chart of moving averages (Roberts 1959).

mod assessment;
mod calibration;
mod chart;
mod mirror;
mod ranges;
mod repeats;
mod symptoms;
mod verdict;
mod version1;

pub use self::assessment::Assessment;
pub use self::calibration::Calibration;
pub(crate) use self::calibration::Trial;
pub(crate) use self::chart::Chart;
pub(crate) use self::ranges::Ranges;
pub(crate) use self::repeats::{MOST_SURPRISE, Repeats};
pub(crate) use self::symptoms::{Evidence, Symptoms};
pub(crate) use self::verdict::{Monitor, MonitorState};
pub(crate) use self::version1::StoredAssessment;

/// What a filter does about a severe [`Misfit`](whorls_core::Misfit).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OnMisfit {
    /// It returns the linear analysis of the climatology, with the misfit.
    #[default]
    Linear,
    /// It returns an error.
    Fail,
    /// It returns its own estimate all the same, with the misfit.
    Continue,
}
