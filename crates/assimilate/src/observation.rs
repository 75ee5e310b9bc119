//! How a field is observed.

use ndarray::{Array2, ArrayView2};
use whorls_spectral::{Grid, Resampler};

use crate::{AssimilateError, Result};

/// A linear map `H` from a field to its observation.
pub trait ObservationOperator {
    /// `H x`.
    fn apply(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>>;

    /// `Hᵀ y`, for the plain sum of products over grid points.
    fn adjoint(&mut self, observation: ArrayView2<f32>) -> Result<Array2<f32>>;
}

/// Keeps the Fourier modes of a coarse grid, exactly.
pub struct Truncation(Resampler<f32>);

impl Truncation {
    /// Observes fields on `fine` at `shape`, `[y, x]`.
    pub fn new(fine: Grid, shape: [usize; 2]) -> Result<Self> {
        Ok(Self(Resampler::new(fine, coarsen(fine, shape)?)?))
    }
}

impl ObservationOperator for Truncation {
    fn apply(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        Ok(self.0.apply(field)?)
    }

    fn adjoint(&mut self, observation: ArrayView2<f32>) -> Result<Array2<f32>> {
        Ok(self.0.adjoint(observation)?)
    }
}

/// The grid of `shape` on the domain of `fine`. It must resolve fewer modes.
pub(crate) fn coarsen(fine: Grid, shape: [usize; 2]) -> Result<Grid> {
    let coarse = fine.resized(shape[0], shape[1])?;
    let reach = |grid: Grid| grid.shape().map(|n| (n - 1) / 2);
    if shape[0] > fine.ny() || shape[1] > fine.nx() || reach(coarse) == reach(fine) {
        return Err(AssimilateError::NotCoarser {
            coarse: shape,
            fine: fine.shape(),
        });
    }
    Ok(coarse)
}
