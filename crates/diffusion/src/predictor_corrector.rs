//! The variance-preserving sampler with Langevin corrections, and SDEdit.

use candle_core::Tensor;

use crate::{
    BOUND, Denoiser, DiffusionError, LEAST_SIGNAL, MemberNoise, NoiseLevel, ProbabilityFlow,
};

/// The signal `μ(t)` of a variance-preserving process on `0 ≤ t ≤ 1`, with `σ² = 1 − μ² + 1e-4`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum VpSchedule {
    /// `μ = cos²(t · arccos √0.001)`.
    #[default]
    Cosine,
    /// `μ = 1 − t`, but at least 0.001.
    Linear,
}

impl VpSchedule {
    /// `(μ, σ)` at time `t`.
    pub fn level(self, t: f64) -> NoiseLevel {
        let signal = match self {
            Self::Cosine => (t * LEAST_SIGNAL.sqrt().acos()).cos().powi(2),
            Self::Linear => (1.0 - t).max(LEAST_SIGNAL),
        };
        NoiseLevel {
            signal,
            noise: (1.0 - signal * signal + 1e-4).sqrt(),
        }
    }
}

/// The sampler of the QG paper, for data of order one. With the score `s`, primes at the next time
/// and `ρ = μ′/μ`:
///
/// ```text
/// predictor   x ← ρx + (ρ − σ′/σ) σ² s,   and at the last step x ← x + σ² s
/// corrector   x ← x + δ s + √(2δ) z,      δ = τ / mean(s²), for each member apart
/// ```
///
/// The corrector has no Metropolis test, so it inflates the variance by about `τ/2`. It suits
/// fields, where `mean(s²)` barely varies, and not states of a few components.
#[derive(Debug, Clone, Copy)]
pub struct PredictorCorrector {
    schedule: VpSchedule,
    steps: usize,
    corrections: usize,
    tau: f64,
}

impl PredictorCorrector {
    /// `steps` equal steps in `t`, without corrections.
    pub fn new(schedule: VpSchedule, steps: usize) -> Result<Self, DiffusionError> {
        DiffusionError::check_steps(steps, ProbabilityFlow::MAX_STEPS)?;
        Ok(Self {
            schedule,
            steps,
            corrections: 0,
            tau: 0.0,
        })
    }

    /// Follows each step by `corrections` Langevin steps of size `tau`. The paper has 2 and 0.3.
    pub fn with_corrections(self, corrections: usize, tau: f64) -> Result<Self, DiffusionError> {
        DiffusionError::check("the number of corrections", corrections as f64, 0.0..=100.0)?;
        DiffusionError::check("the Langevin step τ", tau, 0.0..=1.0)?;
        Ok(Self {
            corrections,
            tau,
            ..self
        })
    }

    /// One sample for each member of `noise`.
    pub fn sample(
        &self,
        denoiser: &impl Denoiser,
        noise: &mut MemberNoise,
    ) -> Result<Tensor, DiffusionError> {
        self.descend(denoiser, noise.draw()?, self.steps, noise)
    }

    /// SDEdit: noises `guess`, one for each member, to `t = start / steps`, and denoises it.
    pub fn edit(
        &self,
        denoiser: &impl Denoiser,
        guess: &Tensor,
        start: usize,
        noise: &mut MemberNoise,
    ) -> Result<Tensor, DiffusionError> {
        DiffusionError::check_steps(start, self.steps)?;
        let x = self.level(start).noisy(guess, &noise.draw()?)?;
        self.descend(denoiser, x, start, noise)
    }

    fn level(&self, step: usize) -> NoiseLevel {
        self.schedule.level(step as f64 / self.steps as f64)
    }

    fn descend(
        &self,
        denoiser: &impl Denoiser,
        mut x: Tensor,
        start: usize,
        noise: &mut MemberNoise,
    ) -> Result<Tensor, DiffusionError> {
        for step in (1..=start).rev() {
            let (level, next) = (self.level(step), self.level(step - 1));
            let clean = denoiser.denoise(&x, level)?;
            // With s = −ε/σ, the predictor is μ′x̂ + σ′ε, and its last step μx̂.
            x = match step {
                1 => (clean * level.signal)?,
                _ => next.noisy(&clean, &level.epsilon(&x, &clean)?)?,
            };
            for _ in 0..self.corrections {
                x = self.correct(denoiser, &x, next, &noise.draw()?)?;
            }
            DiffusionError::check_bounded(&x, level, BOUND)?;
        }
        Ok(x)
    }

    fn correct(
        &self,
        denoiser: &impl Denoiser,
        x: &Tensor,
        level: NoiseLevel,
        fresh: &Tensor,
    ) -> candle_core::Result<Tensor> {
        let rows = (x.dim(0)?, ());
        let score =
            (level.epsilon(x, &denoiser.denoise(x, level)?)? / -level.noise)?.reshape(rows)?;
        let delta = (score.sqr()?.mean_keepdim(1)?.recip()? * self.tau)?;
        let kick = fresh
            .reshape(rows)?
            .broadcast_mul(&(&delta * 2.0)?.sqrt()?)?;
        x + (score.broadcast_mul(&delta)? + kick)?.reshape(x.shape())?
    }
}
