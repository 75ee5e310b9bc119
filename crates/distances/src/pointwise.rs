//! Distances that compare grid values.

use ndarray::{Array2, ArrayView3};

use crate::calibration::deviations;
use crate::distance::{check_fields, check_pair, grid_of, relative_error};
use crate::{Distance, Embedding, Result};

/// `√mean ((x − y) / σ)²`, with `σ` the standard deviation of the reference at each point.
#[derive(Debug, Clone)]
pub struct Pixel {
    deviations: Array2<f32>,
}

impl Pixel {
    /// Measures `σ` on `reference`, `[field, y, x]`.
    pub fn new(reference: ArrayView3<f32>) -> Result<Self> {
        let [ny, nx] = grid_of(reference)?;
        let flat = reference.to_shape((reference.dim().0, ny * nx))?;
        Ok(Self {
            deviations: deviations(flat.view()).into_shape_with_order((ny, nx))?,
        })
    }
}

impl Distance for Pixel {
    fn embed(&self, fields: ArrayView3<f32>) -> Result<Vec<Embedding>> {
        check_fields(fields, self.deviations.dim().into())?;
        Ok(fields
            .outer_iter()
            .map(|field| (&field / &self.deviations).into_dyn())
            .collect())
    }
}

/// The relative error `‖x − y‖ / ‖y‖` of an estimate `x` of the truth `y`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Reconstruction;

impl Distance for Reconstruction {
    fn embed(&self, fields: ArrayView3<f32>) -> Result<Vec<Embedding>> {
        grid_of(fields)?;
        Ok(fields
            .outer_iter()
            .map(|field| field.to_owned().into_dyn())
            .collect())
    }

    fn compare(&self, estimate: &Embedding, truth: &Embedding) -> Result<f64> {
        check_pair(estimate, truth)?;
        relative_error(estimate.iter().zip(truth), "true field")
    }

    fn is_symmetric(&self) -> bool {
        false
    }
}
