//! How a trained filter behaves on the data that it was trained for.

use serde::{Deserialize, Serialize};

use whorls_core::{Cause, Error, Misfit};

use super::{Calibration, Statistics};
use crate::Result;
use crate::analysis::LEAST_COVERAGE;

/// The frames that an assessment needs for its ranges to be trusted.
const LEAST_FRAMES: usize = 24;
/// A filter that leaves this part of the linear analysis's error has learned nothing.
const UNTRAINED: f64 = 0.99;
/// A forecast this much worse than the worst one of the assessment is a severe misfit, unless its
/// innovation is below the least ratio, which no cause of a real loss stays under.
const SEVERE: f64 = 1.5;
const LEAST_SEVERE_RATIO: f64 = 0.6;
/// Larger gaps than the assessment had spoil the forecast beside them, through no fault of the
/// model. For some frames after them, only a forecast that is worse than none is a severe misfit.
const SET_BACK_FRAMES: u32 = 12;
const SET_BACK_RATIO: f64 = 1.2;
/// A forecast this much worse than those of its age is a mild one.
const MILD: f64 = 4.0;
/// How far the slope may leave its range, if the innovation is not small anyway.
const SLOPE_MARGIN: f64 = 0.3;
const LEAST_SLOPE_RATIO: f64 = 0.3;
/// A change below this part of the usual one is taken to be that large. In a lull the ratio rises
/// without any loss.
const LULL: f64 = 0.6;
/// How far the size may leave its range: before that is a misfit in itself, and before it is blamed
/// for a bad forecast.
const SIZE_MARGINS: [f64; 2] = [4.0, 1.4];

/// What a model's filter did when training ran it over its data.
///
/// With `d` the innovation and `c` the change since the last observation, both on the finest
/// observed octave, the *ratio* is `‖d‖ / ‖c‖`, and the *slope* is that of `c` against the change
/// `c − d` that was forecast. A good filter has a small ratio, and a slope of one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assessment {
    /// The frames that it ran over.
    pub frames: usize,
    /// The filter's mean RMSE over that of the linear analysis.
    pub relative_error: f64,
    /// The least part of a frame that was observed, apart from frames that were missing.
    pub coverage: f64,
    /// The largest running ratio from each frame after a cold start on.
    pub ratios: Vec<f64>,
    /// The mean log of the RMS of `c` in a frame.
    pub log_pace: f64,
    /// The range of the running slope.
    pub slopes: [f64; 2],
    /// For each channel, the range of an observation's standard deviation, in that of the data.
    pub sizes: Vec<[f64; 2]>,
    /// For each channel, the largest distance of an observation's mean from the data's, likewise.
    pub offsets: Vec<f64>,
    /// For each channel, the factor on a member's departure from the mean.
    pub calibration: Vec<Calibration>,
}

impl Assessment {
    /// One of no frames, to be [widened](Self::widen).
    pub(crate) fn empty(channels: usize) -> Self {
        Self {
            frames: 0,
            relative_error: 1.0,
            coverage: 1.0,
            ratios: vec![0.0],
            log_pace: 0.0,
            slopes: [1.0; 2],
            sizes: vec![[f64::MAX, 0.0]; channels],
            offsets: vec![0.0; channels],
            calibration: Vec::new(),
        }
    }

    /// Widens the ranges to take in the `statistics` of a filter that is known to fit.
    pub(crate) fn widen(&mut self, statistics: &Statistics) {
        let widen =
            |range: &mut [f64; 2], value: f64| *range = [range[0].min(value), range[1].max(value)];
        self.frames += 1;
        if statistics.coverage > 0.0 {
            self.coverage = self.coverage.min(statistics.coverage);
        }
        for (channel, moments) in statistics.moments.iter().enumerate() {
            if let Some([mean, size]) = *moments {
                widen(&mut self.sizes[channel], size);
                self.offsets[channel] = self.offsets[channel].max(mean.abs());
            }
        }
        if let Some(trend) = statistics.trend {
            widen(&mut self.slopes, trend.slope);
            // This mean forgets its first term, which is of no frame.
            self.log_pace += (trend.log_pace - self.log_pace) / (self.frames.max(2) - 1) as f64;
            self.ratios
                .resize(self.ratios.len().max(statistics.age + 1), 0.0);
            for ratio in &mut self.ratios[..=statistics.age] {
                *ratio = ratio.max(trend.log_ratio.exp());
            }
        }
    }

    /// Whether `statistics` show a misfit, and why. They take note of gaps larger than it had.
    pub(crate) fn judge(&self, statistics: &mut Statistics) -> Option<Misfit> {
        statistics.set_back = statistics.set_back.saturating_sub(1);
        // Random gaps vary in size, so a model that had some is allowed more.
        let margin = if self.coverage < 1.0 {
            0.7
        } else {
            f64::from(LEAST_COVERAGE)
        };
        if statistics.coverage < margin * self.coverage {
            statistics.age = 0;
            if statistics.coverage > 0.0 {
                statistics.set_back = SET_BACK_FRAMES;
            }
        }
        let misfit = |severe, cause| Some(Misfit { cause, severe });
        let untrained = misfit(false, Cause::Untrained).filter(|_| self.relative_error > UNTRAINED);
        if self.frames < LEAST_FRAMES || self.ratios[0] == 0.0 {
            return untrained;
        }
        if let Some(cause) = self.units(statistics, SIZE_MARGINS[0]) {
            return misfit(true, cause);
        }
        let Some(trend) = statistics.trend else {
            return untrained;
        };
        let lull = (trend.log_pace - self.log_pace - LULL.ln()).min(0.0);
        let (ratio, slope, [least, most]) =
            ((trend.log_ratio + lull).exp(), trend.slope, self.slopes);
        let expected = |age: usize| self.ratios[age.min(self.ratios.len() - 1)];
        // A forecaster with little skill has no steady slope.
        let off_slope =
            expected(0) < 0.8 && !(least - SLOPE_MARGIN..most + SLOPE_MARGIN).contains(&slope);
        let limit = LEAST_SEVERE_RATIO.max(SEVERE * expected(0));
        let severe = match statistics.set_back {
            0 => ratio > limit || (off_slope && ratio > LEAST_SLOPE_RATIO && trend.count > 1),
            _ => ratio > limit.max(SET_BACK_RATIO),
        };
        if statistics.jumped && statistics.set_back == 0 {
            return misfit(true, Cause::Jump);
        }
        if !severe && ratio < MILD * expected(statistics.age) {
            return misfit(false, Cause::Gaps)
                .filter(|_| statistics.set_back > 0)
                .or(untrained);
        }
        if !severe && (statistics.set_back > 0 || statistics.coverage < self.coverage) {
            return misfit(false, Cause::Gaps);
        }
        let is_off = (slope - 1.0).abs() > 0.15 && !(least..most).contains(&slope);
        let cause = self
            .units(statistics, SIZE_MARGINS[1])
            .unwrap_or(match trend.correlation {
                ..-0.3 => Cause::Reversed,
                0.7.. if is_off => Cause::TimeStep(slope),
                _ if (0.5..2.0).contains(&slope) => Cause::Noise,
                _ => Cause::Unrelated,
            });
        misfit(severe, cause)
    }

    /// Other units or another offset, if a channel has left its range by more than `margin` times.
    fn units(&self, statistics: &Statistics, margin: f64) -> Option<Cause> {
        let ranges = self.sizes.iter().zip(&self.offsets);
        statistics
            .moments
            .iter()
            .zip(ranges)
            .find_map(|(moments, (&[least, most], offset))| {
                // A channel that the assessment never saw has an empty range.
                let [mean, size] = moments.filter(|_| least <= most)?;
                if !(least / margin..=most * margin).contains(&size) {
                    return Some(Cause::Units(2.0 * size / (least + most).max(1e-30)));
                }
                (mean.abs() > margin * (offset + 0.25)).then_some(Cause::Offset(mean))
            })
    }

    pub(crate) fn check(&self, channels: usize) -> Result<()> {
        Error::check("the number of ratios", self.ratios.len(), 1..=usize::MAX)?;
        for count in [self.sizes.len(), self.offsets.len(), self.calibration.len()] {
            Error::check(
                "the number of assessed channels",
                count,
                channels..=channels,
            )?;
        }
        Ok(())
    }
}
