//! Diffusion posterior sampling with one weight for the whole residual.

use candle_core::{Error, Result, Tensor};

use crate::{Denoiser, DiffusionError, Evidence, NoiseLevel, Pullback, from_columns};

/// Scalar DPS: adds `−∇ ‖y − Hx̂‖² / (2γ)` to the score, with `γ = floor + C σ²/α²` in place of `Γ`.
///
/// It uses only the `H` of its evidence. Too large a `C` ignores the observation, and too small a
/// one makes the sampler return [`DiffusionError::Diverged`].
pub struct ScalarGuidance<'a, D> {
    prior: D,
    evidence: Evidence<'a>,
    floor: f64,
    c: f64,
}

impl<'a, D: Denoiser> ScalarGuidance<'a, D> {
    /// Guides `prior` towards `evidence`.
    pub fn new(
        prior: D,
        evidence: Evidence<'a>,
        floor: f64,
        c: f64,
    ) -> std::result::Result<Self, DiffusionError> {
        DiffusionError::check("the floor of the DPS variance", floor, 0.0..=1e30)?;
        DiffusionError::check("the DPS constant C", c, 0.0..=1e30)?;
        Ok(Self {
            prior,
            evidence,
            floor,
            c,
        })
    }
}

impl<D: Denoiser> Denoiser for ScalarGuidance<'_, D> {
    fn denoise(&self, noisy: &Tensor, level: NoiseLevel) -> Result<Tensor> {
        let pullback = Pullback::new(&self.prior, noisy, level)?;
        let gamma = self.floor + self.c * (level.noise / level.signal).powi(2);
        let weights = self.evidence.residual(&pullback.estimate())? / gamma;
        let pulled = self
            .evidence
            .problem
            .adjoint(&weights)
            .map_err(Error::wrap)?;
        pullback.estimate() + from_columns(&pullback.covariance(&pulled)?, noisy)?
    }
}
