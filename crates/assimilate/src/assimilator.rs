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
    fn assimilate(&mut self, observation: ArrayView2<f32>) -> Result<Estimate>;
}

/// Refuses an observation of `frame` that is not on `grid`, or not finite.
pub(crate) fn check_observation(
    observation: ArrayView2<f32>,
    grid: Grid,
    frame: u64,
) -> Result<()> {
    let found = observation.dim().into();
    if found != grid.shape() {
        return Err(AssimilateError::WrongGrid {
            found,
            expected: grid.shape(),
        });
    }
    if !observation.iter().all(|value| value.is_finite()) {
        return Err(AssimilateError::NotFinite { frame });
    }
    Ok(())
}
