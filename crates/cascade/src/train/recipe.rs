//! The settings of a training run.

use serde::{Deserialize, Serialize};
use whorls_core::{Error, Sensing};
use whorls_nn::{AdamW, Budget, NnError, UnetConfig};
use whorls_papers::{Dimensions, EdsrConfig, FnoConfig, PaperUnetConfig};
use whorls_papers::{PaperNetworks, Refinement};
use whorls_spectral::Seed;

use crate::Result;

/// Samples in one shard of a batch on the CPU.
pub(super) const SHARD: usize = 4;
/// The time that a step of a network counts as.
const SECONDS_A_STEP: f64 = 0.05;

/// `budget` as a time on two cores.
pub(super) fn seconds(budget: Budget) -> f64 {
    match budget {
        Budget::Minutes(minutes) => 60.0 * minutes,
        Budget::Steps(steps) => SECONDS_A_STEP * steps as f64,
    }
}

/// The settings of a training run. Grids and scales come from the data.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// The `[y, x]` size of the observations.
    pub observed: [usize; 2],
    /// How they are made. Only the default model takes any but exact ones.
    #[serde(default)]
    pub sensing: Sensing,
    /// How long to train, all networks together.
    pub budget: Budget,
    /// The seed of the initial weights and of every batch.
    pub seed: Seed,
    /// The networks.
    pub preset: Preset,
    /// Frames in a batch, a multiple of 4.
    pub batch: usize,
    /// The optimiser of every network but the forecaster.
    pub optimizer: AdamW,
    /// The forecaster's optimiser.
    pub forecaster_optimizer: AdamW,
    /// The part of the budget that goes to the forecaster, if there is one.
    pub forecaster_share: f64,
    /// The largest rounding error that the default model's observations get in training, in standard
    /// deviations of the data. Unless it is zero, exact ones now and then get measurement noise too.
    #[serde(default)]
    pub jitter: f64,
    /// Whether the default model looks for an [equation](whorls_equation) before it trains a forecaster.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub seeks_equation: bool,
    /// Whether each of `[y, x]` is periodic, where that is not left to the data.
    #[serde(default, skip_serializing_if = "is_left_to_the_data")]
    pub periodic: [Option<bool>; 2],
    /// A fingerprint of the observing system, if that is [given](crate::Training::observed_by) and can
    /// have one. A checkpoint of a run for another is then refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pattern: Option<u64>,
}

fn is_left_to_the_data(periodic: &[Option<bool>; 2]) -> bool {
    *periodic == [None; 2]
}

/// The networks to train.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Preset {
    /// The default model. Its forecaster takes a quarter of the batch.
    Bands {
        /// The products in the forecaster.
        pairs: usize,
        /// The size of the corrector.
        corrector: UnetConfig,
        /// Evaluations of the corrector that one level of a member takes.
        sampler_steps: usize,
    },
    /// The published method, or its one-shot baseline. Its forecaster takes twice the batch.
    Paper {
        /// The networks and their sampling.
        networks: PaperNetworks,
        /// For each level, the noise added to the forecast and to the condition, in standard
        /// deviations of the data. Further levels take the last entry.
        input_noise: Vec<[f64; 2]>,
    },
    /// The EDSR baseline. Its `stages` are set from the grids.
    Edsr(EdsrConfig),
}

impl Recipe {
    /// The default model, for observations of size `observed`, `[y, x]`.
    pub fn new(observed: [usize; 2], budget: Budget) -> Self {
        let optimizer = AdamW {
            learning_rate: 3e-3,
            warm_up: 50,
            betas: [0.9, 0.99],
            weight_decay: 0.02,
            clip: 1.0,
            ema: 0.998,
        };
        let corrector = UnetConfig {
            widths: vec![32, 48, 64],
            blocks: 1,
            embedding: 32,
        };
        Self {
            observed,
            sensing: Sensing::default(),
            budget,
            seed: Seed::new(0),
            preset: Preset::Bands {
                pairs: 4,
                corrector,
                sampler_steps: 4,
            },
            batch: 8,
            jitter: 2e-3,
            seeks_equation: true,
            periodic: [None; 2],
            pattern: None,
            optimizer,
            forecaster_optimizer: AdamW {
                learning_rate: 2e-2,
                weight_decay: 0.0,
                ema: 0.98,
                ..optimizer
            },
            // The corrector is of no use without a forecaster, so a short run favours that.
            forecaster_share: match budget {
                Budget::Minutes(minutes) => (0.4 / minutes).clamp(0.08, 0.6),
                Budget::Steps(steps) => (500.0 / steps as f64).clamp(0.1, 0.6),
            },
        }
    }

    /// The published method, with the authors' sizes and settings for Kraichnan flow, or for
    /// Burgers' equation if the observations have one row.
    pub fn paper(observed: [usize; 2], budget: Budget) -> Self {
        let dimensions = Dimensions::of(observed);
        // The authors give their noise and clamp in the units of fields with this deviation.
        let (forecaster, corrector, deviation, noise, warm_up, batch) = match dimensions {
            Dimensions::One => (
                FnoConfig::burgers(),
                PaperUnetConfig::burgers(),
                0.69,
                [[0.027, 0.0], [0.027, 0.003], [0.027, 0.004]],
                2000,
                32,
            ),
            Dimensions::Two => (
                FnoConfig::kraichnan(),
                PaperUnetConfig::kraichnan(),
                2.0,
                [[0.06, 0.02], [0.062, 0.12], [0.063, 0.16]],
                5000,
                16,
            ),
        };
        let refinement = Refinement::published(dimensions, deviation);
        let networks = PaperNetworks {
            forecaster: Some(forecaster),
            corrector,
            per_level: false,
            preconditioning: None,
            timesteps: PaperNetworks::TIMESTEPS,
            refinement,
        };
        let optimizer = AdamW {
            learning_rate: 2e-4,
            warm_up,
            betas: [0.9, 0.999],
            weight_decay: 1e-5,
            clip: 1.0,
            ema: 0.9999,
        };
        Self {
            preset: Preset::Paper {
                networks,
                input_noise: noise.map(|pair| pair.map(|size| size / deviation)).into(),
            },
            batch,
            optimizer,
            forecaster_optimizer: AdamW {
                learning_rate: 1e-3,
                warm_up: 1,
                weight_decay: 1e-4,
                ema: 0.0,
                ..optimizer
            },
            forecaster_share: 0.2,
            jitter: 0.0,
            seeks_equation: false,
            ..Self::new(observed, budget)
        }
    }

    /// The paper's one-shot diffusion baseline: one level, no forecaster, and a wider U-Net.
    pub fn one_shot(observed: [usize; 2], budget: Budget) -> Self {
        let mut recipe = Self::paper(observed, budget);
        if let Preset::Paper {
            networks,
            input_noise,
        } = &mut recipe.preset
        {
            networks.forecaster = None;
            networks.corrector.widths = PaperUnetConfig::one_shot().widths;
            networks.corrector.level_embedding = false;
            input_noise.truncate(1);
        }
        recipe
    }

    /// The paper's EDSR baseline.
    pub fn edsr(observed: [usize; 2], budget: Budget) -> Self {
        let paper = Self::paper(observed, budget);
        Self {
            preset: Preset::Edsr(EdsrConfig {
                dimensions: Dimensions::of(observed),
                ..EdsrConfig::kraichnan()
            }),
            optimizer: AdamW {
                learning_rate: 1e-4,
                warm_up: 1,
                ..paper.optimizer
            },
            ..paper
        }
    }

    /// The paper's networks at about a quarter of their size, preconditioned, with 25 sampling steps and
    /// a schedule for a budget of minutes. The default model is left as it is.
    pub fn scaled_down(mut self) -> Self {
        match &mut self.preset {
            Preset::Bands { .. } => return self,
            Preset::Paper { networks, .. } => {
                let unet = &mut networks.corrector;
                unet.widths.iter_mut().for_each(|width| *width /= 2);
                (unet.hidden, unet.embedding) = (128, 64);
                networks.refinement.steps = 25;
                networks.preconditioning = Some(0.1);
                if let Some(fno) = networks
                    .forecaster
                    .as_mut()
                    .filter(|fno| fno.dimensions == Dimensions::Two)
                {
                    (fno.width, fno.modes) = (16, 24);
                }
            }
            Preset::Edsr(network) => (network.features, network.blocks) = (32, 8),
        }
        self.batch /= 2;
        self.optimizer = AdamW {
            learning_rate: 2e-3,
            warm_up: 100,
            betas: [0.9, 0.99],
            ema: 0.998,
            ..self.optimizer
        };
        self.forecaster_optimizer = AdamW {
            learning_rate: 5e-3,
            ema: 0.98,
            ..self.optimizer
        };
        self
    }

    /// Refuses settings outside their ranges. The networks' sizes are checked against the data.
    pub fn check(&self) -> Result<()> {
        self.budget.check()?;
        Error::check("the forecaster's share", self.forecaster_share, 0.01..=0.99)?;
        Error::check("the jitter", self.jitter, 0.0..=0.1)?;
        self.forecaster_optimizer.check()?;
        self.optimizer.check()?;
        Error::check("the batch size", self.batch, SHARD..=256)?;
        Ok(NnError::check_multiple(
            "the batch size",
            self.batch,
            SHARD,
        )?)
    }
}
