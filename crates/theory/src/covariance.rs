//! Checked covariance matrices, and their factorisations.

use nalgebra::{Cholesky, Dyn};

use crate::{Matrix, Result, TheoryError, Vector};

/// The asymmetry and the negative variance, relative to the largest entry, that count as rounding.
const TOLERANCE: f64 = 1e-10;

/// A symmetric positive semidefinite matrix, with its principal axes. It may be singular.
#[derive(Debug, Clone)]
pub struct Covariance {
    matrix: Matrix,
    axes: Matrix,
    variances: Vector,
}

impl Covariance {
    /// The most rows. Larger fields need a [`Stationary`](crate::Stationary) covariance.
    pub const MAX_SIZE: usize = 4096;

    /// Checks `matrix`, which errors call `name`.
    pub fn new(name: &'static str, matrix: Matrix) -> Result<Self> {
        let refuse = |reason| Err(TheoryError::NotCovariance { name, reason });
        let (rows, columns) = matrix.shape();
        if rows != columns || !(1..=Self::MAX_SIZE).contains(&rows) {
            let most = Self::MAX_SIZE;
            return refuse(format!(
                "it is {rows}×{columns}, not square with 1 to {most} rows"
            ));
        }
        if !matrix.iter().all(|entry| entry.is_finite()) {
            return refuse("an entry is not finite".into());
        }
        let (scale, asymmetry) = (matrix.amax(), (&matrix - matrix.transpose()).abs());
        if asymmetry.max() > TOLERANCE * scale {
            let (i, j) = asymmetry.iamax_full();
            return refuse(format!("its entries ({i}, {j}) and ({j}, {i}) differ"));
        }
        let covariance = Self::decompose(matrix);
        match covariance.variances.min() {
            least if least < -TOLERANCE * scale => {
                refuse(format!("it has the eigenvalue {least:e}"))
            }
            _ => Ok(covariance.without_rounding(scale)),
        }
    }

    /// A matrix that is a covariance but for rounding in numbers as large as `scale`.
    pub(crate) fn derived(matrix: Matrix, scale: f64) -> Self {
        Self::decompose(matrix).without_rounding(scale)
    }

    /// The entries.
    pub fn matrix(&self) -> &Matrix {
        &self.matrix
    }

    /// The number of rows.
    pub fn size(&self) -> usize {
        self.matrix.nrows()
    }

    /// The eigenvalues, largest first. Those within rounding of zero are zero.
    pub fn variances(&self) -> &Vector {
        &self.variances
    }

    /// The number of directions that have variance.
    pub fn rank(&self) -> usize {
        self.variances.iter().filter(|&&v| v > 0.0).count()
    }

    /// An orthonormal basis of the range, `size × rank`, in the order of [`Self::variances`].
    pub fn range(&self) -> Matrix {
        self.axes.columns(0, self.rank()).into_owned()
    }

    /// `f(Σ)`: the matrix with the same axes, and `f` of each variance.
    pub fn map(&self, f: impl Fn(f64) -> f64) -> Matrix {
        self.scaled_axes(f) * self.axes.transpose()
    }

    /// `f(Σ) x`, without forming `f(Σ)`.
    pub(crate) fn apply(&self, f: impl Fn(f64) -> f64, x: &Vector) -> Vector {
        &self.axes * self.axes.tr_mul(x).component_mul(&self.variances.map(f))
    }

    /// `f(Σ)` as a covariance, for an `f` that never falls and is never negative.
    pub(crate) fn mapped(&self, f: impl Fn(f64) -> f64) -> Self {
        Self {
            matrix: self.map(&f),
            axes: self.axes.clone(),
            variances: self.variances.map(f),
        }
    }

    fn scaled_axes(&self, f: impl Fn(f64) -> f64) -> Matrix {
        let mut scaled = self.axes.clone();
        for (mut axis, &variance) in scaled.column_iter_mut().zip(&self.variances) {
            axis *= f(variance);
        }
        scaled
    }

    fn decompose(matrix: Matrix) -> Self {
        let matrix = &matrix * 0.5 + matrix.transpose() * 0.5;
        let eigen = matrix.clone().symmetric_eigen();
        let mut order: Vec<_> = (0..matrix.nrows()).collect();
        order.sort_by(|&i, &j| eigen.eigenvalues[j].total_cmp(&eigen.eigenvalues[i]));
        Self {
            matrix,
            axes: eigen.eigenvectors.select_columns(&order),
            variances: eigen.eigenvalues.select_rows(&order),
        }
    }

    fn without_rounding(mut self, scale: f64) -> Self {
        let floor = rounding(self.size()) * scale;
        self.variances
            .apply(|v| *v = if *v > floor { *v } else { 0.0 });
        self
    }
}

/// The relative error to expect of a factorisation of `size` rows.
fn rounding(size: usize) -> f64 {
    16.0 * size as f64 * f64::EPSILON
}

/// The Cholesky factor of the covariance called `name`, which must not be singular.
pub(crate) fn factor(name: &'static str, matrix: Matrix) -> Result<Cholesky<f64, Dyn>> {
    let floors = matrix.diagonal() * rounding(matrix.nrows());
    let is_sound = |factor: &Cholesky<f64, Dyn>| {
        let pivots = factor.l_dirty().diagonal();
        pivots
            .iter()
            .zip(&floors)
            .all(|(pivot, &floor)| pivot * pivot > floor)
    };
    matrix
        .cholesky()
        .filter(is_sound)
        .ok_or(TheoryError::Singular(name))
}
