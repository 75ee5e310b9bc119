//! Random errors of the kind that a forecast makes in the unobserved scales.

use ndarray::{Array3, ArrayView2};
use whorls_core::Result;
use whorls_spectral::{Filter, Grid, Resampler, Stream};

use super::members::{anomalies, rms, white};
use crate::modes::ObservedModes;

/// Draws the change `ξ·∇x` that a small random displacement `ξ` makes to a field.
///
/// It lies along filaments and at shocks, as errors do, and so spends no member on smooth regions.
pub(super) struct Displacements {
    /// `ξ` is white on this grid.
    grid: Grid,
    lifting: Resampler<f32>,
    /// Along each axis that has more than one point.
    derivatives: Vec<Filter<f32>>,
}

impl Displacements {
    /// `ξ` has `refinement` times the resolution of the observations, and at most that of the field.
    pub fn new(modes: &ObservedModes, refinement: f64) -> Result<Self> {
        let [fine, coarse] = [modes.fine, modes.coarse].map(|grid| grid.shape());
        let [ny, nx] =
            [0, 1].map(|axis| ((coarse[axis] as f64 * refinement) as usize).clamp(1, fine[axis]));
        let grid = modes.fine.resized(ny, nx)?;
        let axes = fine
            .into_iter()
            .zip([[1, 0], [0, 1]])
            .filter(|&(side, _)| side > 1);
        Ok(Self {
            grid,
            lifting: Resampler::new(grid, modes.fine)?,
            derivatives: axes
                .map(|(_, orders)| Filter::derivative(modes.fine, orders))
                .collect(),
        })
    }

    /// `count` changes to the unobserved modes of `field`, with a mean of zero and an RMS of `size`.
    pub fn draw(
        &mut self,
        field: ArrayView2<f32>,
        count: usize,
        size: f64,
        modes: &mut ObservedModes,
        stream: &mut Stream,
    ) -> Result<Array3<f32>> {
        let mut changes = Array3::zeros((count, field.nrows(), field.ncols()));
        for derivative in &mut self.derivatives {
            let slope = derivative.apply(field)?;
            for mut change in changes.outer_iter_mut() {
                change += &(self
                    .lifting
                    .apply(white(self.grid.shape(), stream).view())?
                    * &slope);
            }
        }
        for mut change in changes.outer_iter_mut() {
            let observed = modes.restrict(change.view())?;
            change -= &modes.lift(observed.view())?;
        }
        Ok(resized(anomalies(&changes), size))
    }
}

/// `values` scaled to an RMS of `size`, unless they are all zero.
pub(super) fn resized(values: Array3<f32>, size: f64) -> Array3<f32> {
    let scale = size / rms(&values).max(f64::from(f32::MIN_POSITIVE));
    values.mapv_into(|x| (f64::from(x) * scale) as f32)
}
