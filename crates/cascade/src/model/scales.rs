//! The sizes of the flow that a model was trained on.

use serde::{Deserialize, Serialize};
use whorls_core::Error;
use whorls_equation::Unit;
use whorls_spectral::{Grid, Mode};

use crate::Result;

/// Statistics of one channel of the training data. The networks see `(x − mean) / deviation`, and the other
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
    /// The same for the error of the default model's forecast over one frame.
    #[serde(default)]
    pub forecast_error: Vec<f64>,
    /// The largest RMS that the modes beyond the coarse grid had in any frame.
    pub unobserved_peak: f64,
}

impl Scales {
    pub(crate) fn unit(&self) -> Unit {
        Unit {
            mean: self.mean,
            deviation: self.deviation,
        }
    }

    /// The index of the shell of `mode`.
    pub(crate) fn shell(mode: Mode) -> usize {
        mode.norm().round() as usize
    }

    /// The entry of a table by shell that belongs to `mode`.
    pub(crate) fn of(shells: &[f64], mode: Mode) -> f64 {
        shells.get(Self::shell(mode)).copied().unwrap_or(0.0)
    }

    /// The variance of the innovation of `mode`, after an exact analysis. A forecast is taken to miss a
    /// seventh of the change at least, since a filter that misses less is far better than its fallback.
    pub(crate) fn least_innovation(&self, mode: Mode) -> f64 {
        Self::of(&self.forecast_error, mode) + 0.02 * Self::of(&self.change, mode) + 1e-10
    }

    /// The variance on `grid` of a table by shell.
    pub(crate) fn total(shells: &[f64], grid: Grid) -> f64 {
        grid.modes()
            .map(|mode| mode.multiplicity * Self::of(shells, mode))
            .sum()
    }

    /// For each shell, the largest entry from there on.
    pub(crate) fn envelope(shells: &[f64]) -> Vec<f64> {
        let mut envelope = shells.to_vec();
        for shell in (1..shells.len()).rev() {
            envelope[shell - 1] = envelope[shell - 1].max(envelope[shell]);
        }
        envelope
    }

    pub(crate) fn check(&self) -> Result<()> {
        Error::check("the data's deviation", self.deviation, 1e-36..=1e36)?;
        let sizes = self
            .power
            .iter()
            .chain(&self.change)
            .chain(&self.forecast_error)
            .chain([&self.unobserved_peak]);
        Ok(sizes
            .into_iter()
            .try_for_each(|&size| Error::check("a scale", size, 0.0..=1e9))?)
    }
}
