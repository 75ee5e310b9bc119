//! Classifier-free guidance.

use candle_core::{Result, Tensor};

use crate::{Denoiser, DiffusionError, NoiseLevel};

/// `ε = ε_uncond + w (ε_cond − ε_uncond)`. Since `x̂` is affine in `ε`, it mixes in the same way.
pub struct ClassifierFree<U, C> {
    unconditional: U,
    conditional: C,
    weight: f64,
}

impl<U: Denoiser, C: Denoiser> ClassifierFree<U, C> {
    /// A `weight` of 0 gives the prior and 1 the conditional model. More overstates the observation.
    pub fn new(
        unconditional: U,
        conditional: C,
        weight: f64,
    ) -> std::result::Result<Self, DiffusionError> {
        DiffusionError::check("the classifier-free weight", weight, 0.0..=100.0)?;
        Ok(Self {
            unconditional,
            conditional,
            weight,
        })
    }
}

impl<U: Denoiser, C: Denoiser> Denoiser for ClassifierFree<U, C> {
    fn denoise(&self, noisy: &Tensor, level: NoiseLevel) -> Result<Tensor> {
        (self.unconditional.denoise(noisy, level)? * (1.0 - self.weight))?
            + (self.conditional.denoise(noisy, level)? * self.weight)?
    }
}
