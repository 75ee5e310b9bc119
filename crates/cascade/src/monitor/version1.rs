//! The assessment in a model file of format version 1.

use serde::Deserialize;

use super::{Assessment, Calibration, Ranges, Symptoms};
use crate::{ModelConfig, Scales};

/// An [`Assessment`] of any format version.
#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum StoredAssessment {
    Current(Assessment),
    Version1(Version1),
}

/// With `c` the change since the last observation, a *ratio* is `‖d‖ / ‖c‖`, and a *slope* is that of
/// `c` against the change that was forecast.
#[derive(Deserialize)]
pub(crate) struct Version1 {
    frames: usize,
    relative_error: f64,
    /// The least part of a frame that was observed.
    coverage: f64,
    /// The largest ratio from each frame of a run on.
    ratios: Vec<f64>,
    slopes: [f64; 2],
    /// For each channel, the range of an observation's deviation, and its largest mean.
    sizes: Vec<[f64; 2]>,
    offsets: Vec<f64>,
    calibration: Vec<Calibration>,
}

impl StoredAssessment {
    /// As that of a model with this `config` and these `scales`.
    pub fn migrate(self, config: &ModelConfig, scales: &[Scales]) -> Assessment {
        match self {
            Self::Current(assessment) => assessment,
            Self::Version1(old) => Assessment {
                frames: old.frames,
                relative_error: old.relative_error,
                ranges: old.ranges(config, scales),
                linear_ranges: None,
                calibration: old.calibration,
            },
        }
    }
}

impl Version1 {
    fn ranges(&self, config: &ModelConfig, scales: &[Scales]) -> Option<Ranges> {
        let ratio = self
            .ratios
            .first()
            .filter(|&&ratio| ratio > 0.0 && self.frames >= Ranges::LEAST_FRAMES)?;
        let seen =
            || (self.sizes.iter().zip(&self.offsets)).filter(|([least, most], _)| least <= most);
        let least = seen().map(|([least, _], _)| *least).reduce(f64::min)?;
        let most = seen()
            .map(|([_, most], offset)| most.hypot(*offset))
            .reduce(f64::max)?;
        let whole = self.sizes.len() * config.observed[0] * config.observed[1];
        // The χ² of an innovation as large as the change. The noise of two frames is in that.
        let coarse = config.observation_grid().ok()?;
        let of_change = |scales: &Scales| {
            let ratio = |mode| Scales::of(&scales.change, mode) / scales.least_innovation(mode);
            coarse.modes().map(ratio).sum::<f64>() / coarse.spectrum_len() as f64
        };
        let of_change = scales.iter().map(of_change).fold(2.0, f64::max);
        // The slopes are those of the finest octave alone. Over all scales a flow lags a little more,
        // and a poor forecast may be off either way.
        let doubt = 0.4 * ratio * ratio;
        let pace = [(self.slopes[0], -0.15 - doubt), (self.slopes[1], doubt)]
            .map(|(slope, allowance)| (slope - 1.0) / (slope - 1.0).hypot(1.0) + allowance);
        let from_age = |entry: usize| {
            // A running mean of squares lags behind one of logs.
            let ratio = self.ratios.get(Ranges::first_age(entry) / 2)?;
            Some(Symptoms {
                amplitude: [least, most].map(|size| size.max(1e-6).ln()),
                pace,
                scatter: [0.0, 1.0 + ratio * ratio * of_change],
                // Its climatology is flat, and so tells nothing of mirrors.
                mirror: [0.0, 1e3],
                stuck: [0.0; 2],
                // It was not recorded, so the amplitude stands for it.
                activity: [0.0, 1e3],
            })
        };
        Some(Ranges {
            counts: [(self.coverage.min(1.0) * whole as f64) as usize, whole],
            by_age: (0..8).map_while(from_age).collect(),
        })
    }
}
