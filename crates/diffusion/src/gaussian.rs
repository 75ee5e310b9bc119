//! The exact denoiser of a Gaussian.

use candle_core::{Result, Tensor, bail};
use whorls_theory::{Gaussian, Matrix};

use crate::{Denoiser, NoiseLevel, from_columns};

/// `E[x₀ | xₜ] = μ + B(xₜ − αμ)` for data that is [`Gaussian`]. It is differentiable, so guidance
/// treats it exactly as it treats a network.
#[derive(Debug, Clone)]
pub struct GaussianDenoiser(pub Gaussian);

impl Denoiser for GaussianDenoiser {
    fn denoise(&self, noisy: &Tensor, level: NoiseLevel) -> Result<Tensor> {
        let (rows, mean) = (noisy.reshape((noisy.dim(0)?, ()))?, self.0.mean());
        let size = mean.len();
        if rows.dim(1)? != size {
            bail!(
                "the Gaussian has {size} components, but a member has {}",
                rows.dim(1)?
            );
        }
        let gain = self.0.denoiser_gain(level.noising()?);
        let offset = Matrix::from_columns(&[mean - &gain * mean * level.signal]);
        let upload = |matrix: &Matrix| {
            let like = Tensor::zeros((matrix.ncols(), size), noisy.dtype(), noisy.device())?;
            from_columns(matrix, &like)
        };
        let clean = rows
            .matmul(&upload(&gain)?)?
            .broadcast_add(&upload(&offset)?)?;
        clean.reshape(noisy.shape())
    }
}
