//! The grids and networks of a model.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use whorls_diffusion::ProbabilityFlow;
use whorls_nn::{GatedConfig, NnError, UnetConfig};
use whorls_papers::{EdsrConfig, PaperNetworks};
use whorls_spectral::Grid;

use crate::observation::coarsen;
use crate::{AssimilateError, Result, Sensing};

/// The grids and networks of a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelConfig {
    /// The grid of the estimates.
    pub grid: Grid,
    /// The `[y, x]` size of the observations.
    pub observed: [usize; 2],
    /// How they are made.
    #[serde(default)]
    pub sensing: Sensing,
    /// The kind of model, and its sizes.
    pub networks: Networks,
}

/// The kinds of model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Networks {
    /// The default: one forecast, and a correction of each band of scales.
    Bands(BandNetworks),
    /// The published method, or its one-shot baseline.
    Paper(PaperNetworks),
    /// Super-resolution of each observation on its own.
    Edsr(EdsrConfig),
}

/// The networks of the default model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BandNetworks {
    /// The quadratic part of the learned dynamics, if the data bore one out.
    pub forecaster: Option<GatedConfig>,
    /// Their convolutional part, if the data called for one.
    #[serde(default)]
    pub closure: Option<ClosureConfig>,
    /// The network that every level shares.
    pub corrector: UnetConfig,
    /// Evaluations of the corrector that one level of a member takes.
    pub sampler_steps: usize,
}

/// The convolutional part of the default model's forecaster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClosureConfig {
    /// Its U-Net.
    pub network: UnetConfig,
    /// The `[y, x]` points of the fields in one pixel of the U-Net.
    pub block: [usize; 2],
    /// The size of its output, over that of the change between frames.
    pub unit: f64,
}

impl ClosureConfig {
    /// The most points in a block.
    pub const MAX_BLOCK: usize = 64;

    fn check(&self, grid: Grid) -> Result<()> {
        let points = self.block[0].saturating_mul(self.block[1]);
        NnError::check("the closure's block", points, 1..=Self::MAX_BLOCK)?;
        for (side, block) in grid.shape().into_iter().zip(self.block) {
            NnError::check_multiple("a side of the closure's grid", side, block)?;
        }
        NnError::check("the closure's unit", self.unit, 0.0..=1.0)?;
        Ok(self.network.check()?)
    }
}

impl ModelConfig {
    /// The most points that the grid of the estimates may have.
    pub const MAX_POINTS: usize = 2048 * 2048;

    /// Refuses `channels` fields on `grid` that have too many points in all.
    pub(crate) fn check_size(grid: Grid, channels: usize) -> Result<()> {
        let name = "the number of grid points, over all channels";
        Ok(NnError::check(
            name,
            channels * grid.points(),
            1..=Self::MAX_POINTS,
        )?)
    }

    /// The grid of the observations.
    pub fn observation_grid(&self) -> Result<Grid> {
        self.sensing.operator.coarsen(self.grid, self.observed)
    }

    /// The grids of the levels, from the observations' to the estimates'.
    pub fn levels(&self) -> Result<Vec<Grid>> {
        match self.networks {
            Networks::Paper(PaperNetworks {
                forecaster: None, ..
            })
            | Networks::Edsr(_) => Ok(vec![self.observation_grid()?, self.grid]),
            _ => halvings(self.grid, self.observed),
        }
    }

    /// The names under which the networks' weights are kept.
    pub(super) fn network_names(&self) -> Result<BTreeSet<String>> {
        let named = |name: &str, present: bool| present.then(|| name.to_owned());
        Ok(match &self.networks {
            Networks::Paper(paper) => {
                let correctors =
                    (0..self.levels()?.len() - 1).map(|level| paper.corrector_name(level));
                correctors
                    .chain(named("forecaster", paper.forecaster.is_some()))
                    .collect()
            }
            Networks::Bands(bands) => (named("forecaster", bands.forecaster.is_some()).into_iter())
                .chain(named("closure", bands.closure.is_some()))
                .chain(["corrector".into()])
                .collect(),
            Networks::Edsr(_) => ["edsr".into()].into(),
        })
    }

    /// Refuses sizes beyond the limits, and networks that do not fit the grids.
    pub(crate) fn check(&self) -> Result<()> {
        NnError::check(
            "the number of grid points",
            self.grid.points(),
            1..=Self::MAX_POINTS,
        )?;
        let levels = self.levels()?;
        let doubled = |n: usize, times: usize| if n > 1 { n << times } else { 1 };
        match &self.networks {
            Networks::Bands(networks) => {
                if let Some(forecaster) = &networks.forecaster {
                    let points = forecaster.grid.points();
                    NnError::check(
                        "the number of forecaster points",
                        points,
                        1..=self.grid.points(),
                    )?;
                    forecaster.check()?;
                }
                if let Some(closure) = &networks.closure {
                    closure.check(self.grid)?;
                }
                networks.corrector.check()?;
                ProbabilityFlow::new(networks.sampler_steps)?;
            }
            Networks::Paper(networks) => networks.check(&levels)?,
            Networks::Edsr(network) => {
                network.check()?;
                if self.observed.map(|n| doubled(n, network.stages)) != self.grid.shape() {
                    return Err(AssimilateError::Unsuited(format!(
                        "EDSR only doubles the resolution, which does not lead from {} to {}",
                        levels[0], self.grid
                    )));
                }
            }
        }
        Ok(())
    }
}

/// Halves each axis of `fine` for as long as it is even and stays half again as fine as `observed`.
fn halvings(fine: Grid, observed: [usize; 2]) -> Result<Vec<Grid>> {
    let halve = |shape: &[usize; 2]| {
        let halves =
            |axis: usize| shape[axis].is_multiple_of(2) && shape[axis] >= 3 * observed[axis].max(2);
        let next = [0, 1].map(|axis| shape[axis] / (1 + usize::from(halves(axis))));
        (next != *shape).then_some(next)
    };
    let mut levels = vec![coarsen(fine, observed)?];
    for [ny, nx] in std::iter::successors(Some(fine.shape()), halve) {
        levels.insert(1, fine.resized(ny, nx)?);
    }
    Ok(levels)
}
