//! The sizes of an encoder, and how it is trained.

use serde::{Deserialize, Serialize};
use whorls_core::Error;
use whorls_nn::{AdamW, Budget, NnError, Result};
use whorls_spectral::Seed;

/// The sizes of a QG-SSL encoder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EncoderConfig {
    /// The channels of the three stages, whose tokens span 4, 8 and 16 grid points a side.
    pub widths: [usize; 3],
    /// The transformer blocks of each stage.
    pub blocks: [usize; 3],
    /// The channels of an attention head. It divides every width.
    pub head_width: usize,
    /// The channels of each aligned feature map.
    pub features: usize,
    /// The length of the global embedding.
    pub embedding: usize,
}

impl EncoderConfig {
    /// The size of the shipped encoder, 0.45 M parameters.
    pub const COMPACT: Self = Self {
        widths: [32, 64, 96],
        blocks: [2, 2, 2],
        head_width: 16,
        ..Self::REPORT
    };
    /// The size in the guidance report, 9 M parameters.
    pub const REPORT: Self = Self {
        widths: [96, 192, 384],
        blocks: [2, 2, 4],
        head_width: 32,
        features: 32,
        embedding: 128,
    };

    pub(super) fn check(&self) -> Result<()> {
        NnError::check("the width of a head", self.head_width, 1..=1024)?;
        for (width, blocks) in self.widths.into_iter().zip(self.blocks) {
            NnError::check("the width of a stage", width, 2..=1024)?;
            NnError::check(
                "a width modulo that of a head",
                width % self.head_width,
                0..=0,
            )?;
            NnError::check("the number of blocks in a stage", blocks, 1..=24)?;
        }
        NnError::check("the number of features", self.features, 1..=1024)?;
        NnError::check("the length of the embedding", self.embedding, 1..=4096)
    }
}

/// The weight of each of the report's six losses, and of a seventh.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LossWeights {
    /// Predicting the teacher's present maps where the field is hidden.
    pub masked: f64,
    /// Predicting the teacher's future maps everywhere.
    pub future: f64,
    /// Predicting the teacher's present and future global embeddings.
    pub global: f64,
    /// Keeping the global embedding when the field moves.
    pub translation: f64,
    /// Keeping the standard deviation of each global coordinate above 1.
    pub variance: f64,
    /// Keeping the global coordinates uncorrelated.
    pub covariance: f64,
    /// Keeping the aligned distances among whole examples from the present to the future. This one
    /// is not in the report.
    pub neighbourhood: f64,
}

impl LossWeights {
    pub(super) fn in_order(self) -> [f64; 7] {
        [
            self.masked,
            self.future,
            self.global,
            self.translation,
            self.variance,
            self.covariance,
            self.neighbourhood,
        ]
    }
}

/// Everything that decides a training run of [`train_ssl`](crate::train_ssl).
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SslRecipe {
    /// The network.
    pub encoder: EncoderConfig,
    /// The objective.
    pub weights: LossWeights,
    /// The frames from the present field to the future one.
    pub lead: usize,
    /// Fields are rolled by random multiples of this many points.
    pub roll_step: usize,
    /// The share of examples that the student sees whole. The rest have half their 8×8 blocks hidden.
    ///
    /// If there are whole examples, only they enter the translation, variance and covariance
    /// losses. Otherwise the global embedding can satisfy those by describing the mask.
    pub unmasked: f64,
    /// Pairs of frames in a step. With the grid's points, it makes at most 2²³.
    pub batch: usize,
    /// The optimiser. Its moving average is the teacher.
    pub optimizer: AdamW,
    /// How long to train.
    pub budget: Budget,
    /// The seed of the initial weights and the batches.
    pub seed: Seed,
}

impl SslRecipe {
    /// The recipe of the shipped encoder.
    pub fn compact(budget: Budget) -> Self {
        let report = Self::report(budget);
        Self {
            encoder: EncoderConfig::COMPACT,
            weights: LossWeights {
                neighbourhood: 10.0,
                ..report.weights
            },
            lead: 16,
            roll_step: 1,
            unmasked: 0.75,
            batch: 64,
            optimizer: AdamW {
                learning_rate: 1.5e-3,
                ..report.optimizer
            },
            ..report
        }
    }

    /// The recipe of the guidance report. The loss weights and the warm-up are ours.
    pub fn report(budget: Budget) -> Self {
        Self {
            encoder: EncoderConfig::REPORT,
            weights: LossWeights {
                masked: 0.5,
                future: 1.0,
                global: 0.002,
                translation: 60.0,
                variance: 1.0,
                covariance: 0.03,
                neighbourhood: 0.0,
            },
            lead: 1,
            roll_step: 8,
            unmasked: 0.0,
            batch: 128,
            optimizer: AdamW {
                learning_rate: 3e-4,
                warm_up: 50,
                betas: [0.9, 0.999],
                weight_decay: 1e-4,
                clip: 5.0,
                ema: 0.996,
            },
            budget,
            seed: Seed::default(),
        }
    }

    /// The examples at the end of a batch that are whole. One alone would have no variance.
    pub(super) fn whole_examples(&self) -> usize {
        match (self.unmasked * self.batch as f64).round() as usize {
            1 => 2,
            count => count,
        }
    }

    /// The whole examples that share a flow, a time and a roll: eight, if that divides them.
    pub(super) fn group(&self) -> usize {
        match self.whole_examples() {
            whole if whole.is_multiple_of(8) => 8,
            whole => whole,
        }
    }

    pub(super) fn check(&self) -> crate::Result<()> {
        self.encoder.check()?;
        self.optimizer.check()?;
        self.budget.check()?;
        for weight in self.weights.in_order() {
            Error::check("the weight of a loss", weight, 0.0..=1e6)?;
        }
        Error::check("the lead", self.lead, 1..=1 << 20)?;
        Error::check("the step of rolls", self.roll_step, 1..=32)?;
        Error::check("the unmasked share", self.unmasked, 0.0..=1.0)?;
        if self.whole_examples() == 0 {
            Error::check(
                "the neighbourhood weight without unmasked examples",
                self.weights.neighbourhood,
                0.0..=0.0,
            )?;
        }
        Ok(())
    }
}
