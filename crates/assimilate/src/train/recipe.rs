//! The settings of a training run, and the record of one.

use serde::{Deserialize, Serialize};
use whorls_nn::{AdamW, Budget, NnError, Progress, UnetConfig};
use whorls_spectral::Seed;

use super::Symmetry;
use crate::Result;

/// Samples in one shard of the corrector's batch on the CPU. One in each also trains the sampler.
pub(super) const SHARD: usize = 4;

/// The settings of a training run. Grids, scales and substeps come from the data.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// The `[y, x]` size of the observations.
    pub observed: [usize; 2],
    /// How long to train, both networks together.
    pub budget: Budget,
    /// The seed of the initial weights and of every batch.
    pub seed: Seed,
    /// The part of the budget that goes to the forecaster.
    pub forecaster_share: f64,
    /// The products in the forecaster.
    pub pairs: usize,
    /// The forecaster's optimiser.
    pub forecaster_optimizer: AdamW,
    /// The size of the corrector.
    pub corrector: UnetConfig,
    /// The corrector's optimiser.
    pub corrector_optimizer: AdamW,
    /// Frames in a batch of the corrector, a multiple of 4. The forecaster takes a quarter as many.
    pub batch: usize,
    /// Evaluations of the corrector that one level of a member takes.
    pub sampler_steps: usize,
}

impl Recipe {
    /// The default settings for observations of size `observed`, `[y, x]`.
    pub fn new(observed: [usize; 2], budget: Budget) -> Self {
        let optimizer = AdamW {
            learning_rate: 3e-3,
            warm_up: 50,
            betas: [0.9, 0.99],
            weight_decay: 0.02,
            clip: 1.0,
            ema: 0.998,
        };
        Self {
            observed,
            budget,
            seed: Seed::new(0),
            // The corrector is of no use without a forecaster, so a short run favours that.
            forecaster_share: match budget {
                Budget::Minutes(minutes) => (0.4 / minutes).clamp(0.08, 0.6),
                Budget::Steps(steps) => (500.0 / steps as f64).clamp(0.2, 0.6),
            },
            pairs: 4,
            forecaster_optimizer: AdamW {
                learning_rate: 2e-2,
                weight_decay: 0.0,
                ema: 0.98,
                ..optimizer
            },
            corrector: UnetConfig {
                widths: vec![32, 48, 64],
                blocks: 1,
                embedding: 32,
            },
            corrector_optimizer: optimizer,
            batch: 8,
            sampler_steps: 4,
        }
    }

    /// Refuses settings outside their ranges.
    pub fn check(&self) -> Result<()> {
        self.budget.check()?;
        NnError::check("the forecaster's share", self.forecaster_share, 0.01..=0.99)?;
        self.forecaster_optimizer.check()?;
        self.corrector_optimizer.check()?;
        self.corrector.check()?;
        NnError::check("the batch size", self.batch, SHARD..=256)?;
        if !self.batch.is_multiple_of(SHARD) {
            let (value, allowed) = (self.batch.to_string(), format!("a multiple of {SHARD}"));
            return Err(NnError::Setting {
                name: "the batch size",
                value,
                allowed,
            }
            .into());
        }
        Ok(())
    }
}

/// How a model was trained.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provenance {
    /// The settings.
    pub recipe: Recipe,
    /// The data's `[trajectory, time, y, x]`, validation frames included.
    pub data_shape: [usize; 4],
    /// The symmetries of the flow that the forecaster confirmed, and that the corrector trained with.
    pub symmetries: Vec<Symmetry>,
    /// The end of the forecaster's training. It validates by its RMS error after one frame.
    pub forecaster: Progress,
    /// The end of the corrector's training. It validates by the filter's mean RMSE from a cold start.
    pub corrector: Progress,
}
