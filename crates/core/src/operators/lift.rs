//! Spectral interpolation of observations that may have gaps.

use std::f64::consts::PI;

use ndarray::{Array2, ArrayView2, ArrayView3, ArrayViewMut3};
use whorls_spectral::{Complex, Filter, Grid, Mode, Resampler};

use super::Operator;
use crate::missing::mean_present;
use crate::{Error, Result};

/// Interpolates from the places that an operator's values belong to.
pub struct Lift {
    resampler: Resampler<f32>,
    /// Moves each value from the first point of its block to the centre.
    shift: Option<Filter<f32>>,
}

impl Lift {
    /// Lifts the observations of `operator` from the `coarse` grid to the `fine` one.
    pub fn new(operator: Operator, [fine, coarse]: [Grid; 2]) -> Result<Self> {
        let half_block = |n: usize, coarse: usize| PI * (1.0 / coarse as f64 - 1.0 / n as f64);
        let (dy, dx) = (
            half_block(fine.ny(), coarse.ny()),
            half_block(fine.nx(), coarse.nx()),
        );
        let phase = |mode: Mode| Complex::cis(-(mode.my as f64 * dy + mode.mx as f64 * dx));
        Ok(Self {
            resampler: Resampler::new(coarse, fine)?,
            shift: operator.is_centred().then(|| Filter::new(fine, phase)),
        })
    }

    /// Overwrites each channel of `out` with [`Self::apply`] of that of `values`.
    pub fn apply_channels(
        &mut self,
        values: ArrayView3<f32>,
        mut out: ArrayViewMut3<f32>,
    ) -> Result<()> {
        Error::check_channels(values.dim().0, out.dim().0)?;
        for (mut field, values) in out.outer_iter_mut().zip(values.outer_iter()) {
            let lifted = self.apply(values)?;
            Error::check_shape("the lifted field", field.shape(), lifted.shape())?;
            field.assign(&lifted);
        }
        Ok(())
    }

    /// The fine field through `values`. NaN stands for the mean of the others, or for zero.
    pub fn apply(&mut self, values: ArrayView2<f32>) -> Result<Array2<f32>> {
        let mean = mean_present(&values).unwrap_or(0.0);
        let filled = values.mapv(|value| if value.is_nan() { mean as f32 } else { value });
        let field = self.resampler.apply(filled.view())?;
        match &mut self.shift {
            Some(shift) => Ok(shift.apply(field.view())?),
            None => Ok(field),
        }
    }
}
