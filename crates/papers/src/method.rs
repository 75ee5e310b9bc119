//! The settings of the published method.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use whorls_core::Error;
use whorls_diffusion::{CosineSchedule, Ddim};
use whorls_nn::Arrays;
use whorls_spectral::Grid;

use crate::{Dimensions, FnoConfig, PaperError, PaperUnetConfig, Result};

/// The weights of each network: `forecaster`, and those of [`PaperNetworks::corrector_name`].
pub type Weights = BTreeMap<String, Arrays>;

/// The networks of the published method.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PaperNetworks {
    /// The forecaster of every level. Without one this is the one-shot baseline, which has a single
    /// level and takes its own previous output as the forecast.
    pub forecaster: Option<FnoConfig>,
    /// The network that predicts the noise.
    pub corrector: PaperUnetConfig,
    /// Whether each level has a corrector of its own.
    pub per_level: bool,
    /// If set, a departure from the paper that makes a short training enough: the U-Net only
    /// corrects the exact denoiser of a Gaussian with this deviation about the condition.
    pub preconditioning: Option<f64>,
    /// `T`, the length of the cosine schedule.
    pub timesteps: usize,
    /// How the trained networks are run.
    pub refinement: Refinement,
}

/// The settings of the published method that can change after training.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Refinement {
    /// DDIM steps at each level.
    pub steps: usize,
    /// DDIM's `η`, from 0, deterministic, to 1.
    pub eta: f64,
    /// The bound on each step's clean estimate, in standard deviations of the data.
    pub clamp: f64,
    /// If set, only this many of the finest levels run.
    pub depth: Option<usize>,
    /// What each level passes to the next.
    pub signal: Signal,
}

/// What a level of the published method passes upward.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Signal {
    /// Its analysis, as published.
    Posterior,
    /// Its forecast.
    Forecast,
    /// The observation.
    Observation,
}

impl Refinement {
    /// The authors' sampling, for fields that were divided by `deviation`.
    pub fn published(dimensions: Dimensions, deviation: f64) -> Self {
        let (steps, eta, clamp) = match dimensions {
            Dimensions::One => (25, 0.0, 5.0),
            Dimensions::Two => (100, 1.0, 20.0),
        };
        Self {
            steps,
            eta,
            clamp: clamp / deviation,
            depth: None,
            signal: Signal::Posterior,
        }
    }
}

impl PaperNetworks {
    /// The length of the published noise schedule.
    pub const TIMESTEPS: usize = 1000;

    /// Refuses sizes beyond the limits, and networks that do not fit `grids`, which run from the
    /// observations' to the finest.
    pub fn check(&self, grids: &[Grid]) -> Result<()> {
        Error::check("the number of grids", grids.len(), 2..=64)?;
        self.forecaster.iter().try_for_each(FnoConfig::check)?;
        self.corrector.check()?;
        self.sampler()?;
        Error::check(
            "the preconditioning",
            self.preconditioning.unwrap_or(1.0),
            1e-6..=10.0,
        )?;
        Error::check(
            "the depth",
            self.refinement.depth.unwrap_or(1),
            1..=grids.len() - 1,
        )?;
        let block = 1 << self.corrector.widths.len();
        if grids[1].shape().iter().any(|&n| n > 1 && n % block != 0) {
            return Err(PaperError::Sides {
                block,
                grid: grids[1],
            });
        }
        Ok(())
    }

    pub(crate) fn sampler(&self) -> Result<Ddim> {
        let Refinement {
            steps, eta, clamp, ..
        } = self.refinement;
        Ok(Ddim::new(
            &CosineSchedule::new(self.timesteps)?,
            steps,
            eta,
            clamp,
        )?)
    }

    /// The name of the weights that correct level `index`.
    pub fn corrector_name(&self, index: usize) -> String {
        if self.per_level {
            format!("corrector-{index}")
        } else {
            "corrector".into()
        }
    }
}
