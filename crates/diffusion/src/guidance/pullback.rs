//! A denoiser's value and its transposed Jacobian.

use candle_core::{Result, Tensor, Var};
use whorls_theory::Matrix;

use crate::{Denoiser, NoiseLevel, from_columns, to_columns};

/// One evaluation of a denoiser, kept so that any number of vectors can be pulled back through it.
pub struct Pullback {
    noisy: Var,
    clean: Tensor,
    level: NoiseLevel,
}

impl Pullback {
    /// Evaluates `denoiser`, which must be differentiable and treat each member apart.
    pub fn new(denoiser: &impl Denoiser, noisy: &Tensor, level: NoiseLevel) -> Result<Self> {
        let noisy = Var::from_tensor(&noisy.detach())?;
        let clean = denoiser.denoise(&noisy, level)?;
        Ok(Self {
            noisy,
            clean,
            level,
        })
    }

    /// `x̂`.
    pub fn estimate(&self) -> Tensor {
        self.clean.detach()
    }

    /// `(σ²/α) Jᵀ v` for each member's column `v`, where `J = ∂x̂/∂xₜ`. For an exact denoiser that
    /// is `Cov[x₀ | xₜ] v`.
    pub fn covariance(&self, columns: &Matrix) -> Result<Matrix> {
        let product = (&self.clean * from_columns(columns, &self.clean)?)?;
        // `backward` starts from ones, so it differentiates the sum.
        match product.backward()?.get(&self.noisy) {
            Some(gradient) => {
                Ok(to_columns(gradient)? * (self.level.noise.powi(2) / self.level.signal))
            }
            None => candle_core::bail!("guidance needs a denoiser that can be differentiated"),
        }
    }
}
