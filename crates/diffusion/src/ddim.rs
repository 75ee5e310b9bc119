//! Denoising diffusion implicit models.

use candle_core::{DType, Device, Result, Tensor};

use crate::{CosineSchedule, Denoiser, DiffusionError, MemberNoise, NoiseLevel};

/// DDIM over evenly spaced timesteps from `T − 1` to 0. With `ᾱ′` the next step's value, and 1
/// after the last:
///
/// ```text
/// x̂ = clamp((x − √(1−ᾱ) ε)/√ᾱ)
/// σ = η √((1−ᾱ′)/(1−ᾱ)) √(1 − ᾱ/ᾱ′)
/// x ← √ᾱ′ x̂ + √(1−ᾱ′−σ²) ε + σ z
/// ```
#[derive(Debug, Clone)]
pub struct Ddim {
    timesteps: Vec<usize>,
    levels: Vec<NoiseLevel>,
    eta: f64,
    clamp: f64,
}

impl Ddim {
    /// A sampler of `steps` steps that keeps `x̂` within `±clamp`. `eta` runs from 0, deterministic,
    /// to 1, ancestral.
    pub fn new(
        schedule: &CosineSchedule,
        steps: usize,
        eta: f64,
        clamp: f64,
    ) -> std::result::Result<Self, DiffusionError> {
        let all = schedule.levels();
        DiffusionError::check_steps(steps, all.len())?;
        DiffusionError::check("η", eta, 0.0..=1.0)?;
        DiffusionError::check("the clamp", clamp, 1e-30..=f64::INFINITY)?;
        let (last, gaps) = (all.len() - 1, (steps - 1).max(1));
        let timesteps: Vec<_> = (0..steps).map(|i| last * (gaps - i) / gaps).collect();
        Ok(Self {
            levels: timesteps.iter().map(|&tau| all[tau]).collect(),
            timesteps,
            eta,
            clamp,
        })
    }

    /// The timestep at which each step evaluates the network.
    pub fn timesteps(&self) -> &[usize] {
        &self.timesteps
    }

    /// The numbers that [`Self::step`] needs, `[steps, 5]`, with one row for each step.
    pub fn coefficients(&self, dtype: DType, device: &Device) -> Result<Tensor> {
        let following = self.levels[1..].iter().chain([&NoiseLevel::CLEAN]);
        let rows = self.levels.iter().zip(following).flat_map(|(now, next)| {
            let kept = (now.signal / next.signal).powi(2);
            let sigma = self.eta * next.noise / now.noise * (1.0 - kept).sqrt();
            let direction = (next.noise.powi(2) - sigma.powi(2)).max(0.0).sqrt();
            [now.signal, now.noise, next.signal, direction, sigma]
        });
        let table = Tensor::from_vec(rows.collect(), (self.levels.len(), 5), &Device::Cpu)?;
        table.to_dtype(dtype)?.to_device(device)
    }

    /// One step from `noisy`, given the predicted `epsilon`, `fresh` standard normal noise and one
    /// row of [`Self::coefficients`].
    ///
    /// Nothing is copied between host and device, so one recorded CUDA graph serves every step.
    pub fn step(
        &self,
        noisy: &Tensor,
        epsilon: &Tensor,
        fresh: &Tensor,
        coefficients: &Tensor,
    ) -> Result<Tensor> {
        let times = |x: &Tensor, column| x.broadcast_mul(&coefficients.narrow(0, column, 1)?);
        let clean = (noisy - times(epsilon, 1)?)?.broadcast_div(&coefficients.narrow(0, 0, 1)?)?;
        // candle's `clamp` uploads its bounds.
        let bound = coefficients.narrow(0, 0, 1)?.affine(0.0, self.clamp)?;
        let clean = clean.broadcast_minimum(&bound)?;
        let clean = clean.broadcast_maximum(&bound.neg()?)?;
        (times(&clean, 2)? + times(epsilon, 3)?)? + times(fresh, 4)?
    }

    /// One sample for each member of `noise`.
    pub fn sample(&self, denoiser: &impl Denoiser, noise: &mut MemberNoise) -> Result<Tensor> {
        let mut x = noise.draw()?;
        let coefficients = self.coefficients(x.dtype(), x.device())?;
        for (index, &level) in self.levels.iter().enumerate() {
            let epsilon = level.epsilon(&x, &denoiser.denoise(&x, level)?)?;
            x = self.step(&x, &epsilon, &noise.draw()?, &coefficients.get(index)?)?;
        }
        Ok(x)
    }
}
