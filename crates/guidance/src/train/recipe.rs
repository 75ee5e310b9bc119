//! The settings of a prior's training, and the record of one.

use serde::{Deserialize, Serialize};
use whorls_core::Error;
use whorls_nn::{AdamW, Budget, Progress, UnetConfig};
use whorls_spectral::Seed;

use super::Symmetries;
use super::example::GROUP;
use crate::Result;

/// The settings of [`train`](crate::train).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PriorRecipe {
    /// The scale of the [`QgOperator`](crate::QgOperator).
    pub scale: usize,
    /// The part of the examples that come with an observation. 0 trains an unconditional prior, 1
    /// a conditional one, and anything between them one network that is both.
    pub observed_share: f64,
    /// How long to train.
    pub budget: Budget,
    /// The seed of the initial weights and of every batch.
    pub seed: Seed,
    /// The size of the network.
    pub network: UnetConfig,
    /// The optimiser.
    pub optimizer: AdamW,
    /// Frames in a batch, a multiple of 4.
    pub batch: usize,
}

impl PriorRecipe {
    /// The default settings.
    pub fn new(budget: Budget) -> Self {
        Self {
            scale: 4,
            observed_share: 0.6,
            budget,
            seed: Seed::new(0),
            network: UnetConfig {
                widths: vec![48, 64, 96],
                blocks: 2,
                embedding: 48,
            },
            optimizer: AdamW {
                learning_rate: 2e-3,
                warm_up: 100,
                betas: [0.9, 0.99],
                weight_decay: 0.03,
                clip: 1.0,
                ema: 0.999,
            },
            batch: 16,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        self.budget.check()?;
        self.optimizer.check()?;
        Error::check("the batch size", self.batch, GROUP..=1024)?;
        if !self.batch.is_multiple_of(GROUP) {
            let allowed = format!("a multiple of {GROUP}");
            return Err(Error::setting("the batch size", self.batch, allowed).into());
        }
        Ok(())
    }
}

/// How a prior was trained.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PriorProvenance {
    /// The settings.
    pub recipe: PriorRecipe,
    /// Each case's `[trajectory, time, y, x]`, validation frames included.
    pub data_shapes: Vec<[usize; 4]>,
    /// Each case's symmetries.
    pub symmetries: Vec<Symmetries>,
    /// The end of the training. It validates by its loss relative to the Gaussian denoiser's.
    pub progress: Progress,
}
