//! The matrix weight `Γ` of a residual, for dense and stationary problems alike.

use nalgebra::{Cholesky, Dyn};

use crate::covariance::factor;
use crate::error::check_size;
use crate::{Matrix, Noising, Result};

/// A Gaussian prior and a linear measurement of it, as operators on the columns of a matrix.
pub trait LinearGaussian: Sync {
    /// `H x`.
    fn apply(&self, states: &Matrix) -> Result<Matrix>;

    /// `Hᵀ w`.
    fn adjoint(&self, weights: &Matrix) -> Result<Matrix>;

    /// `R w`.
    fn noise(&self, weights: &Matrix) -> Result<Matrix>;

    /// `P x`, where `P = Cov[U | Uₜ]`.
    fn uncertainty(&self, level: Noising, states: &Matrix) -> Result<Matrix>;

    /// `Γ = H P Hᵀ + R`, the covariance of `Y` given `Uₜ`.
    fn gamma(&self, level: Noising) -> Result<Matrix>;
}

/// `Γ = L Lᵀ` at one noise level, factorised once for any number of residuals.
pub struct Gain<'a> {
    problem: &'a dyn LinearGaussian,
    level: Noising,
    factor: Cholesky<f64, Dyn>,
}

impl<'a> Gain<'a> {
    /// Factorises `Γ` of `problem` at `level`.
    pub fn new(problem: &'a dyn LinearGaussian, level: Noising) -> Result<Self> {
        let factor = factor("the covariance of the observation", problem.gamma(level)?)?;
        Ok(Self {
            problem,
            level,
            factor,
        })
    }

    /// `L⁻¹ r`, whose squared length is `rᵀ Γ⁻¹ r`.
    pub fn whiten(&self, residuals: &Matrix) -> Result<Matrix> {
        check_size("the observation", residuals.nrows(), self.size())?;
        Ok(self
            .factor
            .l_dirty()
            .solve_lower_triangular_unchecked(residuals))
    }

    /// `Γ⁻¹ r`.
    pub fn weigh(&self, residuals: &Matrix) -> Result<Matrix> {
        check_size("the observation", residuals.nrows(), self.size())?;
        Ok(self.factor.solve(residuals))
    }

    /// `P Hᵀ Γ⁻¹ r`: what the residual `r = y − H E[U | Uₜ]` adds to that estimate.
    pub fn update(&self, residuals: &Matrix) -> Result<Matrix> {
        let pulled = self.problem.adjoint(&self.weigh(residuals)?)?;
        self.problem.uncertainty(self.level, &pulled)
    }

    /// `L⁻ᵀ`, whose columns `w` give `Γ⁻¹ = Σ w wᵀ`.
    pub(crate) fn inverse_root(&self) -> Matrix {
        let identity = Matrix::identity(self.size(), self.size());
        self.factor
            .l_dirty()
            .tr_solve_lower_triangular_unchecked(&identity)
    }

    pub(crate) fn log_determinant(&self) -> f64 {
        self.factor.ln_determinant()
    }

    fn size(&self) -> usize {
        self.factor.l_dirty().nrows()
    }
}
