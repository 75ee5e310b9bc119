//! Stochastic sampling along the reverse diffusion.

use candle_core::Tensor;

use crate::{BOUND, Denoiser, DiffusionError, MemberNoise, NoiseLevel, ProbabilityFlow};

/// Integrates the reverse diffusion of `x = x₀ + σε` over levels evenly spaced in `log σ`:
///
/// ```text
/// x ← k x + (1 − k) x̄ + σ′ √(1 − q^2η) z,   q = σ′/σ,   k = q^(1+η),   x̄ = (3 x̂ − x̂ before) / 2
/// ```
///
/// The linear part is exact and the denoiser is extrapolated to the middle of the step, so the
/// moments converge at second order with one evaluation a step. The last evaluation returns `x̂`.
///
/// Every mixing rate `η` samples the same distribution from an exact denoiser. A higher one renews
/// the noise faster, and so forgets the errors that approximate guidance made earlier.
#[derive(Debug, Clone, Copy)]
pub struct ReverseSde {
    steps: usize,
    lightest: f64,
    heaviest: f64,
    mixing: f64,
}

impl ReverseSde {
    /// `steps` evaluations, from `σ = heaviest` down to `lightest`. Between them should lie the
    /// standard deviations along all principal axes of the data that matter.
    pub fn new(steps: usize, [lightest, heaviest]: [f64; 2]) -> Result<Self, DiffusionError> {
        DiffusionError::check_steps(steps, ProbabilityFlow::MAX_STEPS)?;
        DiffusionError::check("the lightest noise", lightest, 1e-15..=1e15)?;
        DiffusionError::check("the heaviest noise", heaviest, lightest..=1e15)?;
        Ok(Self {
            steps,
            lightest,
            heaviest,
            mixing: 1.0,
        })
    }

    /// Sets `η`. The default, 1, is the time reversal of the noising, and 0 the probability flow.
    pub fn with_mixing(self, mixing: f64) -> Result<Self, DiffusionError> {
        DiffusionError::check("the mixing rate", mixing, 0.0..=100.0)?;
        Ok(Self { mixing, ..self })
    }

    /// One sample for each member of `noise`.
    pub fn sample(
        &self,
        denoiser: &impl Denoiser,
        noise: &mut MemberNoise,
    ) -> Result<Tensor, DiffusionError> {
        let ratio = (self.lightest / self.heaviest).powf(1.0 / (self.steps - 1).max(1) as f64);
        let (kept, mut sigma) = (ratio.powf(1.0 + self.mixing), self.heaviest);
        let renewed = (1.0 - ratio.powf(2.0 * self.mixing)).sqrt();
        let denoise = |x: &Tensor, noise| {
            let level = NoiseLevel { signal: 1.0, noise };
            let clean = denoiser.denoise(x, level)?;
            DiffusionError::check_bounded(&clean, level, BOUND * self.heaviest).map(|()| clean)
        };
        let mut x = (noise.draw()? * sigma)?;
        let mut clean = denoise(&x, sigma)?;
        let mut before = clean.clone();
        for _ in 1..self.steps {
            sigma *= ratio;
            let middle = ((&clean * 1.5)? - (before * 0.5)?)?;
            let fresh = (noise.draw()? * (sigma * renewed))?;
            x = (((x * kept)? + (middle * (1.0 - kept))?)? + fresh)?;
            before = std::mem::replace(&mut clean, denoise(&x, sigma)?);
        }
        Ok(clean)
    }
}
