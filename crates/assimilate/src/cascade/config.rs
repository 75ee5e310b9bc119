//! The shape of a cascade, and the sizes of the flow that it was trained on.

use serde::{Deserialize, Serialize};
use whorls_diffusion::ProbabilityFlow;
use whorls_nn::{GatedConfig, NnError, UnetConfig};
use whorls_spectral::{Grid, Mode};

use crate::Result;
use crate::observation::coarsen;

/// The grids and networks of a cascade.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CascadeConfig {
    /// The grid of the estimates.
    pub grid: Grid,
    /// The `[y, x]` size of the observations.
    pub observed: [usize; 2],
    /// The learned dynamics.
    pub forecaster: GatedConfig,
    /// The network that every level shares.
    pub corrector: UnetConfig,
    /// Evaluations of the corrector that one level of a member takes.
    pub sampler_steps: usize,
}

impl CascadeConfig {
    /// The most points that the grid of the estimates may have.
    pub const MAX_POINTS: usize = 2048 * 2048;

    /// The grid of the observations.
    pub fn observation_grid(&self) -> Result<Grid> {
        coarsen(self.grid, self.observed)
    }

    /// The grids of the levels, from the observations' to the estimates'.
    pub fn levels(&self) -> Result<Vec<Grid>> {
        levels(self.grid, self.observed)
    }

    /// Refuses sizes beyond the limits, before anything is allocated.
    pub(crate) fn check(&self) -> Result<()> {
        NnError::check(
            "the number of grid points",
            self.grid.points(),
            1..=Self::MAX_POINTS,
        )?;
        let points = self.forecaster.grid.points();
        NnError::check(
            "the number of forecaster points",
            points,
            1..=self.grid.points(),
        )?;
        self.observation_grid()?;
        self.forecaster.check()?;
        self.corrector.check()?;
        ProbabilityFlow::new(self.sampler_steps)?;
        Ok(())
    }
}

/// Halves each axis of `fine` for as long as it is even and stays half again as fine as `observed`.
pub(crate) fn levels(fine: Grid, observed: [usize; 2]) -> Result<Vec<Grid>> {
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

/// Statistics of the training data. The networks see `(x − mean) / deviation`, and the other
/// entries are in those units.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scales {
    /// The mean of all values.
    pub mean: f64,
    /// Their standard deviation.
    pub deviation: f64,
    /// The mean of `|x̂(k)|²` over the modes of each shell, `round |k|`.
    pub power: Vec<f64>,
    /// The same for the change from one frame to the next.
    pub change: Vec<f64>,
    /// The largest RMS that the unobserved modes had in any frame.
    pub unobserved_peak: f64,
}

impl Scales {
    /// The entry of a table by shell that belongs to `mode`.
    pub(crate) fn of(shells: &[f64], mode: Mode) -> f64 {
        shells
            .get(mode.norm().round() as usize)
            .copied()
            .unwrap_or(0.0)
    }

    /// Unobserved modes with more variance than this mean that a filter has diverged.
    pub(crate) fn variance_limit(&self) -> f64 {
        (3.0 * self.unobserved_peak + 0.01).powi(2)
    }

    /// `value` in the networks' units.
    pub(crate) fn standardize(&self, value: f32) -> f32 {
        ((f64::from(value) - self.mean) / self.deviation) as f32
    }

    /// The inverse of [`Self::standardize`].
    pub(crate) fn restore(&self, value: f32) -> f32 {
        (f64::from(value) * self.deviation + self.mean) as f32
    }

    pub(crate) fn check(&self) -> Result<()> {
        NnError::check("the data's deviation", self.deviation, 1e-36..=1e36)?;
        let sizes = self
            .power
            .iter()
            .chain(&self.change)
            .chain([&self.unobserved_peak]);
        Ok(sizes
            .into_iter()
            .try_for_each(|&size| NnError::check("a scale", size, 0.0..=1e9))?)
    }
}
