//! How a trained filter behaves on the data that it was trained for.

use serde::{Deserialize, Serialize};
use whorls_core::Error;

use super::{Calibration, Ranges};
use crate::Result;

/// What a model's filter did when training ran it over its data.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assessment {
    /// The frames that it ran over.
    pub frames: usize,
    /// The filter's mean RMSE over that of the linear analysis.
    pub relative_error: f64,
    /// For each channel, the factor on a member's departure from the mean.
    pub calibration: Vec<Calibration>,
    /// The symptoms of the whole filter, and of optimal interpolation alone.
    pub(crate) ranges: Option<Ranges>,
    pub(crate) linear_ranges: Option<Ranges>,
}

impl Assessment {
    /// The part of a simpler filter's error that a learned one must save. A smaller gain on a few
    /// held-out frames is as likely to be chance.
    pub(crate) const LEAST_GAIN: f64 = 0.01;

    /// Whether the filter clearly beat its linear analysis.
    pub fn beats_linear(&self) -> bool {
        self.relative_error < 1.0 - Self::LEAST_GAIN
    }

    pub(crate) fn check(&self, channels: usize) -> Result<()> {
        let count = self.calibration.len();
        Error::check(
            "the number of assessed channels",
            count,
            channels..=channels,
        )?;
        Ok(self
            .ranges
            .iter()
            .chain(&self.linear_ranges)
            .try_for_each(Ranges::check)?)
    }
}
