//! Deterministic sampling along the probability flow.

use std::f64::consts::FRAC_PI_2;

use candle_core::Tensor;

use crate::{Denoiser, DiffusionError, NoiseLevel};

/// Integrates `dx/dθ = v(x, θ)` from pure noise at `θ = π/2` to data at `θ = 0`, by the two-step
/// Adams-Bashforth method: second order, with one evaluation of the denoiser a step.
///
/// Where the data is distributed like the noise, `v` is zero and any number of steps is exact. So a
/// few steps keep the variance of a residual that was scaled to the size of the noise.
#[derive(Debug, Clone, Copy)]
pub struct ProbabilityFlow {
    steps: usize,
}

impl ProbabilityFlow {
    /// The most steps that a sample may take.
    pub const MAX_STEPS: usize = 1000;

    /// A sampler of `steps` equal steps in `θ`.
    pub fn new(steps: usize) -> Result<Self, DiffusionError> {
        DiffusionError::check_steps(steps, Self::MAX_STEPS)?;
        Ok(Self { steps })
    }

    /// The sample that `noise` flows to.
    pub fn sample(&self, denoiser: &impl Denoiser, noise: &Tensor) -> candle_core::Result<Tensor> {
        let step = FRAC_PI_2 / self.steps as f64;
        let (mut x, mut previous) = (noise.clone(), None);
        for left in (1..=self.steps).rev() {
            let level = NoiseLevel::at_angle(step * left as f64);
            let velocity = level.velocity(&x, &denoiser.denoise(&x, level)?)?;
            let slope = match previous.replace(velocity.clone()) {
                Some(previous) => ((velocity * 1.5)? - (previous * 0.5)?)?,
                None => velocity,
            };
            x = (x - (slope * step)?)?;
        }
        Ok(x)
    }
}
