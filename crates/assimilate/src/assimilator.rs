//! The interface of every filter and baseline.

use ndarray::{Array2, ArrayView2};
use whorls_spectral::Grid;

use crate::{AssimilateError, Result};

/// What a filter knows of one frame.
#[derive(Debug, Clone, PartialEq)]
pub struct Estimate {
    /// The best estimate, `[y, x]`.
    pub mean: Array2<f32>,
    /// Draws from the posterior, if any were asked for.
    pub members: Vec<Array2<f32>>,
}

impl From<Array2<f32>> for Estimate {
    fn from(mean: Array2<f32>) -> Self {
        Self {
            mean,
            members: Vec::new(),
        }
    }
}

/// A streaming filter: one observation in, one estimate out. It keeps only its own state, so it
/// cannot look ahead and its memory does not grow.
pub trait Assimilator {
    /// The estimate of the frame that `observation`, `[y, x]`, was taken from.
    ///
    /// After the first frame, one that is all NaN is missing, and the estimate is then a forecast.
    fn assimilate(&mut self, observation: ArrayView2<f32>) -> Result<Estimate>;
}

/// Whether `observation` of `frame` is there, or is missing. It is refused if it is not on `grid`,
/// or is neither finite nor missing.
pub(crate) fn is_present(observation: ArrayView2<f32>, grid: Grid, frame: u64) -> Result<bool> {
    let found = observation.dim().into();
    if found != grid.shape() {
        return Err(AssimilateError::WrongGrid {
            found,
            expected: grid.shape(),
        });
    }
    let present = observation.iter().all(|value| value.is_finite());
    if present || (frame > 0 && observation.iter().all(|value| value.is_nan())) {
        return Ok(present);
    }
    Err(AssimilateError::NotFinite { frame })
}
