//! Deterministic sampling along the probability flow.

use std::f64::consts::FRAC_PI_2;

use candle_core::Tensor;

use crate::{BOUND, Denoiser, DiffusionError, LEAST_SIGNAL, NoiseLevel};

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
        adams_bashforth(noise.clone(), FRAC_PI_2, self.steps, |x, angle| {
            let level = NoiseLevel::at_angle(angle);
            level.velocity(x, &denoiser.denoise(x, level)?)
        })
    }
}

/// Flow matching: integrates `dx/dt = (x − x̂)/t` along the straight path `xₜ = (1 − t) x₀ + t ε`,
/// from noise to data at `t = 0`, by the same method as [`ProbabilityFlow`].
#[derive(Debug, Clone, Copy)]
pub struct FlowMatching {
    steps: usize,
}

impl FlowMatching {
    /// The first `t`. Guidance divides by `α`, so a little signal must be left.
    const START: f64 = 1.0 - LEAST_SIGNAL;

    /// A sampler of `steps` equal steps in `t`, for data of order one.
    pub fn new(steps: usize) -> Result<Self, DiffusionError> {
        DiffusionError::check_steps(steps, ProbabilityFlow::MAX_STEPS)?;
        Ok(Self { steps })
    }

    /// The sample that `noise` flows to.
    pub fn sample(
        &self,
        denoiser: &impl Denoiser,
        noise: &Tensor,
    ) -> Result<Tensor, DiffusionError> {
        let x = adams_bashforth(noise.clone(), Self::START, self.steps, |x, t| {
            let level = NoiseLevel {
                signal: 1.0 - t,
                noise: t,
            };
            DiffusionError::check_bounded(x, level, BOUND)?;
            Ok::<_, DiffusionError>(((x - denoiser.denoise(x, level)?)? / t)?)
        })?;
        DiffusionError::check_bounded(&x, NoiseLevel::CLEAN, BOUND)?;
        Ok(x)
    }
}

/// Integrates `dx/dt = velocity(x, t)` from `start` down to 0.
fn adams_bashforth<E: From<candle_core::Error>>(
    mut x: Tensor,
    start: f64,
    steps: usize,
    velocity: impl Fn(&Tensor, f64) -> Result<Tensor, E>,
) -> Result<Tensor, E> {
    let (step, mut previous) = (start / steps as f64, None);
    for left in (1..=steps).rev() {
        let velocity = velocity(&x, step * left as f64)?;
        let slope = match previous.replace(velocity.clone()) {
            Some(previous) => ((velocity * 1.5)? - (previous * 0.5)?)?,
            None => velocity,
        };
        x = (x - (slope * step)?)?;
    }
    Ok(x)
}
