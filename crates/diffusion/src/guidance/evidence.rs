//! What was observed, and moving members between tensors and the theory's matrices.

use candle_core::{DType, Error, Result, Tensor, bail};
use whorls_theory::{LinearGaussian, Matrix};

/// Observations `y = Hx + N`, with a Gaussian approximation of the prior.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    /// `H`, `R` and the approximate prior.
    pub problem: &'a dyn LinearGaussian,
    /// `y`: one column for each member, or one for all.
    pub values: &'a Matrix,
}

impl Evidence<'_> {
    /// `y − H x̂`, with a column for each member of `estimate`.
    pub fn residual(&self, estimate: &Tensor) -> Result<Matrix> {
        let predicted = self
            .problem
            .apply(&to_columns(estimate)?)
            .map_err(Error::wrap)?;
        let ((rows, members), given) = (predicted.shape(), self.values.ncols());
        if self.values.nrows() != rows || (given != 1 && given != members) {
            bail!(
                "the observations are {}×{given}, but {members} members need {rows}×1 or {rows}×{members}",
                self.values.nrows()
            );
        }
        Ok(Matrix::from_fn(rows, members, |i, j| {
            self.values[(i, j % given)] - predicted[(i, j)]
        }))
    }
}

/// Each member of `tensor`, flattened, as one column on the host.
pub fn to_columns(tensor: &Tensor) -> Result<Matrix> {
    let rows = tensor.detach().reshape((tensor.dim(0)?, ()))?;
    let values = whorls_nn::values(&rows.to_dtype(DType::F64)?)?;
    Ok(Matrix::from_vec(rows.dim(1)?, rows.dim(0)?, values))
}

/// The inverse of [`to_columns`], with the shape, type and device of `like`.
pub fn from_columns(columns: &Matrix, like: &Tensor) -> Result<Tensor> {
    let flat = Tensor::from_slice(columns.as_slice(), columns.len(), like.device())?;
    flat.to_dtype(like.dtype())?.reshape(like.shape())
}
