//! The discrete cosine schedule.

use std::f64::consts::FRAC_PI_2;

use crate::{DiffusionError, NoiseLevel};

/// `T` noise levels with `ᾱ(τ) ∝ cos²(π/2 · (τ/T + 0.008)/1.008)` and `β ≤ 0.999`.
///
/// Timestep 0 is the lightest noise, one step from clean data, and `T − 1` the heaviest.
#[derive(Debug, Clone)]
pub struct CosineSchedule {
    levels: Vec<NoiseLevel>,
}

impl CosineSchedule {
    /// A schedule of `timesteps` levels.
    pub fn new(timesteps: usize) -> Result<Self, DiffusionError> {
        DiffusionError::check("the number of timesteps", timesteps as f64, 1.0..=1e5)?;
        let curve = |tau: usize| {
            let angle = FRAC_PI_2 * (tau as f64 / timesteps as f64 + 0.008) / 1.008;
            angle.cos().powi(2)
        };
        let levels = (0..timesteps).scan(1.0, |alpha_bar: &mut f64, tau| {
            let beta = (1.0 - curve(tau + 1) / curve(tau)).min(0.999);
            *alpha_bar *= 1.0 - beta;
            Some(NoiseLevel {
                signal: alpha_bar.sqrt(),
                noise: (1.0 - *alpha_bar).sqrt(),
            })
        });
        Ok(Self {
            levels: levels.collect(),
        })
    }

    /// `(√ᾱ, √(1 − ᾱ))`, indexed by timestep.
    pub fn levels(&self) -> &[NoiseLevel] {
        &self.levels
    }

    /// The timestep of one of [`Self::levels`], for networks that are conditioned on it.
    pub fn timestep(&self, level: NoiseLevel) -> usize {
        let lighter = self.levels.partition_point(|l| l.signal > level.signal);
        lighter.min(self.levels.len() - 1)
    }
}
