//! The grids and networks of a model.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use whorls_core::{Axis, Error, Sensing};
use whorls_diffusion::ProbabilityFlow;
use whorls_equation::Equation;
use whorls_kalman::interpolation::{Cycles, Weights};
use whorls_nn::{GatedConfig, NnError, UnetConfig};
use whorls_papers::{EdsrConfig, PaperNetworks};
use whorls_spectral::Grid;

use crate::Result;

/// The grids and networks of a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelConfig {
    /// The grid of the estimates.
    pub grid: Grid,
    /// The `[y, x]` size of the observations, or of the estimates if those lie on no regular grid.
    pub observed: [usize; 2],
    /// How they are made.
    #[serde(default)]
    pub sensing: Sensing,
    /// The kind of model, and its sizes.
    pub networks: Networks,
    /// The linear analysis, unless it is a diagonal gain on a periodic domain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interpolation: Option<InterpolationConfig>,
}

/// The settings of a default model whose linear analysis is optimal interpolation. It takes any
/// domain, and any observations.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InterpolationConfig {
    /// The axes of the domain.
    pub axes: [Axis; 2],
    /// The periodic grid that the networks work on, which holds the domain.
    pub network_grid: Grid,
    /// The `[y, x]` size of the coarse grid below the first level of the corrector.
    pub coarse: [usize; 2],
    /// The daily and yearly cycles of the climatology.
    pub cycles: Cycles,
    /// The covariance of departures from the climatology.
    pub anomalies: Weights,
    /// The background, if a forecaster won on held-out frames.
    pub forecast: Option<ForecastConfig>,
    /// Whether the corrector won on held-out frames.
    pub corrected: bool,
}

/// The forecast that an interpolating filter corrects.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ForecastConfig {
    /// What makes it.
    pub source: ForecastSource,
    /// The part of its departure from the climatology that is kept. Less than all keeps errors that
    /// no observation sees from growing.
    pub retention: f32,
    /// The covariance of its errors.
    pub errors: Weights,
    /// The size of an ensemble whose covariances give the increment in its place, if that won on held-out frames.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ensemble: Option<usize>,
}

impl ForecastConfig {
    /// The largest ensemble.
    pub const MAX_ENSEMBLE: usize = 64;
}

/// The kinds of forecaster.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ForecastSource {
    /// Linear dynamics of the archive's leading modes.
    InverseModel,
    /// The quadratic operator, the closure, or both.
    Networks,
    /// The user's own.
    Own,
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
    /// The equation of the flow, if one was found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub equation: Option<Equation>,
    /// Or else the quadratic part of the learned dynamics, if the data bore one out.
    pub forecaster: Option<GatedConfig>,
    /// Their convolutional part, if the data called for one.
    #[serde(default)]
    pub closure: Option<ClosureConfig>,
    /// Set if each forecast is made under the forcing that the frame's observations reveal. A first
    /// forecast shows that, on a grid that is so many times coarser than the equation's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forcing_inference: Option<usize>,
    /// The network that every level shares.
    pub corrector: UnetConfig,
    /// Evaluations of the corrector that one level of a member takes.
    pub sampler_steps: usize,
}

impl BandNetworks {
    /// Whether the forecaster has an equation or a quadratic operator.
    pub(crate) fn has_operator(&self) -> bool {
        self.equation.is_some() || self.forecaster.is_some()
    }

    /// Whether it has an equation that a noise drives.
    pub(crate) fn is_driven(&self) -> bool {
        (self.equation.as_ref()).is_some_and(|equation| !equation.driven.is_empty())
    }

    /// Leaves out every part of the forecaster.
    pub(crate) fn drop_forecaster(&mut self) {
        (self.equation, self.forecaster) = (None, None);
        (self.closure, self.forcing_inference) = (None, None);
    }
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
        Error::check("the closure's block", points, 1..=Self::MAX_BLOCK)?;
        for (side, block) in grid.shape().into_iter().zip(self.block) {
            NnError::check_multiple("a side of the closure's grid", side, block)?;
        }
        Error::check("the closure's unit", self.unit, 0.0..=1.0)?;
        Ok(self.network.check()?)
    }
}

impl ModelConfig {
    /// The most points that the grid of the estimates may have.
    pub const MAX_POINTS: usize = 2048 * 2048;

    /// Refuses `channels` fields on `grid` that have too many points in all.
    pub(crate) fn check_size(grid: Grid, channels: usize) -> Result<()> {
        let name = "the number of grid points, over all channels";
        Ok(Error::check(
            name,
            channels * grid.points(),
            1..=Self::MAX_POINTS,
        )?)
    }

    /// The grid of the observations.
    pub fn observation_grid(&self) -> Result<Grid> {
        Ok(self.sensing.operator.coarsen(self.grid, self.observed)?)
    }

    /// The periodic grid that the networks work on.
    pub(crate) fn network_grid(&self) -> Grid {
        self.interpolation
            .as_ref()
            .map_or(self.grid, |config| config.network_grid)
    }

    /// The grid below the first level. Under a diagonal gain it is that of the observations.
    pub(crate) fn coarse_grid(&self) -> Result<Grid> {
        let shape = self
            .interpolation
            .as_ref()
            .map_or(self.observed, |config| config.coarse);
        let (fine, coarse) = (
            self.network_grid(),
            self.network_grid().resized(shape[0], shape[1])?,
        );
        let reach = |grid: Grid| grid.shape().map(|n| (n - 1) / 2);
        if shape[0] > fine.ny() || shape[1] > fine.nx() || reach(coarse) == reach(fine) {
            return Err(Error::setting(
                "the observation grid",
                coarse,
                format!("coarser than the fields' {fine}"),
            )
            .into());
        }
        Ok(coarse)
    }

    /// The grids of the levels, from the coarsest to the finest.
    pub fn levels(&self) -> Result<Vec<Grid>> {
        match self.networks {
            Networks::Paper(PaperNetworks {
                forecaster: None, ..
            })
            | Networks::Edsr(_) => Ok(vec![self.coarse_grid()?, self.grid]),
            _ => halvings(self.network_grid(), self.coarse_grid()?),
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
                .chain(named(
                    "corrector",
                    self.interpolation
                        .as_ref()
                        .is_none_or(|config| config.corrected),
                ))
                .collect(),
            Networks::Edsr(_) => ["edsr".into()].into(),
        })
    }

    /// Refuses sizes beyond the limits, and networks that do not fit the grids.
    pub(crate) fn check(&self) -> Result<()> {
        Error::check(
            "the number of grid points",
            self.grid.points(),
            1..=Self::MAX_POINTS,
        )?;
        if let Some(InterpolationConfig {
            axes,
            network_grid,
            forecast,
            ..
        }) = &self.interpolation
        {
            if let Some(forecast) = forecast {
                Error::check("the retention", forecast.retention, 0.0..=1.0)?;
            }
            Error::check_shape(
                "the domain",
                &axes.map(|axis| axis.points),
                &self.grid.shape(),
            )?;
            for (side, points) in network_grid.shape().into_iter().zip(self.grid.shape()) {
                Error::check(
                    "a side of the networks' grid",
                    side,
                    points..=2 * points + 64,
                )?;
            }
        }
        let levels = self.levels()?;
        let doubled = |n: usize, times: usize| if n > 1 { n << times } else { 1 };
        match &self.networks {
            Networks::Bands(networks) => {
                if let Some(forecaster) = &networks.forecaster {
                    let points = forecaster.grid.points();
                    Error::check(
                        "the number of forecaster points",
                        points,
                        1..=self.network_grid().points(),
                    )?;
                    forecaster.check()?;
                }
                if let Some(equation) = &networks.equation {
                    // Its grid is finer than the fields' where they are not resolved.
                    let most = 4 * self.grid.points().max(Equation::COARSEST_POINTS);
                    Error::check(
                        "the points of the equation",
                        equation.grid.points(),
                        1..=most,
                    )?;
                }
                if let Some(coarsening) = networks.forcing_inference {
                    Error::check("the coarsening of a first forecast", coarsening, 1..=16)?;
                }
                if let Some(closure) = &networks.closure {
                    closure.check(self.network_grid())?;
                }
                networks.corrector.check()?;
                ProbabilityFlow::new(networks.sampler_steps)?;
            }
            Networks::Paper(networks) => networks.check(&levels)?,
            Networks::Edsr(network) => {
                network.check()?;
                if self.observed.map(|n| doubled(n, network.stages)) != self.grid.shape() {
                    let allowed = format!(
                        "{} doubled a few times, since that is all that EDSR does",
                        levels[0]
                    );
                    return Err(
                        Error::setting("the grid of the estimates", self.grid, allowed).into(),
                    );
                }
            }
        }
        Ok(())
    }
}

/// Halves each axis of `fine` for as long as it is even and stays half again as fine as `coarse`.
fn halvings(fine: Grid, coarse: Grid) -> Result<Vec<Grid>> {
    let observed = coarse.shape();
    let halve = |shape: &[usize; 2]| {
        let halves =
            |axis: usize| shape[axis].is_multiple_of(2) && shape[axis] >= 3 * observed[axis].max(2);
        let next = [0, 1].map(|axis| shape[axis] / (1 + usize::from(halves(axis))));
        (next != *shape).then_some(next)
    };
    let mut levels = vec![coarse];
    for [ny, nx] in std::iter::successors(Some(fine.shape()), halve) {
        levels.insert(1, fine.resized(ny, nx)?);
    }
    Ok(levels)
}
