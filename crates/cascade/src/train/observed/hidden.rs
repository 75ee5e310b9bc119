//! Patches of observations that are hidden from a covariance, to see how well it fills gaps.

use ndarray::Zip;
use whorls_core::Observations;
use whorls_kalman::interpolation::{ObservedSequence, Sequence};
use whorls_nn::{Stretch, mix_hash};

use super::Record;
use super::record::channel_of;
use crate::Result;

/// One patch in so many is hidden. It has so many grid points a side and so many frames, so that most
/// of its values have no neighbour to copy.
const ONE_IN: u64 = 10;
const POINTS: f64 = 6.0;
const FRAMES: usize = 4;
/// The most that the patches may change a spread by. Beside much noise they tell little of it.
const MOST_FACTOR: f64 = 2.0;

pub(super) struct Hidden {
    /// One for each stretch.
    sequences: Vec<ObservedSequence>,
    channels: usize,
}

impl Hidden {
    /// `record` without the patches, and those over its `stretches`.
    pub fn split(record: &Record, stretches: &[Stretch]) -> (Record, Self) {
        (
            only(record, false),
            Self::all(&only(record, true), stretches),
        )
    }

    /// Every value of `record` over its `stretches`.
    pub fn all(record: &Record, stretches: &[Stretch]) -> Self {
        Self {
            sequences: record.sequences(stretches),
            channels: record.channels(),
        }
    }

    /// For each channel, the mean square error of `fields`, less that of the values themselves.
    pub fn misfits(&self, fields: &[Sequence]) -> Result<Vec<f64>> {
        let squares = self.sums(fields, |predicted, observed, noise| {
            (observed - predicted).powi(2) - noise * noise
        })?;
        self.means(squares, fields)
    }

    fn means(&self, sums: Vec<f64>, fields: &[Sequence]) -> Result<Vec<f64>> {
        let pairs = sums.into_iter().zip(self.sums(fields, |_, _, _| 1.0)?);
        Ok(pairs.map(|(sum, count)| sum / count.max(1.0)).collect())
    }

    /// The log of the squared error that the `fields` of those stretches have in the patches, in the
    /// mean over the channels.
    pub fn log_error(&self, fields: &[Sequence]) -> Result<f64> {
        let squares = self.sums(fields, |predicted, observed, _| {
            (observed - predicted).powi(2)
        })?;
        Ok(squares.iter().map(|sum| sum.ln()).sum::<f64>() / self.channels as f64)
    }

    /// For each channel, the factor that gives the draws of `errors` the size that those of `mean` have
    /// in the patches.
    pub fn calibration(&self, mean: &[Sequence], errors: &[Sequence]) -> Result<Vec<f32>> {
        let found = self.misfits(mean)?;
        let drawn = self.means(self.sums(errors, |error, _, _| error * error)?, errors)?;
        let factor = |(found, drawn): (&f64, f64)| match drawn > f64::MIN_POSITIVE {
            true => (found / drawn)
                .clamp(MOST_FACTOR.powi(-2), MOST_FACTOR.powi(2))
                .sqrt() as f32,
            false => 1.0,
        };
        Ok(found.iter().zip(drawn).map(factor).collect())
    }

    /// For each channel, the sum over the patches of `term(H x, y, √R)`, where `x` is in `fields`.
    fn sums(&self, fields: &[Sequence], term: fn(f64, f64, f64) -> f64) -> Result<Vec<f64>> {
        let mut sums = vec![f64::MIN_POSITIVE; self.channels];
        for (fields, observations) in fields.iter().zip(&self.sequences) {
            for (field, frame) in fields.frames.outer_iter().zip(&observations.frames) {
                for each @ Observations { values, instrument } in frame {
                    let predicted = instrument.predict(field)?;
                    let pairs = values.indexed_iter().zip(predicted);
                    let present = pairs.filter(|((_, y), x)| !(*y + x).is_nan());
                    let terms = present.map(|((at, &y), x)| {
                        term(x.into(), y.into(), instrument.errors.at(at).into())
                    });
                    sums[channel_of(each)] += terms.sum::<f64>();
                }
            }
        }
        Ok(sums)
    }
}

/// `record` with only its `hidden` patches, or with only the others.
fn only(record: &Record, hidden: bool) -> Record {
    record.changed(|[trajectory, time], frame| {
        for Observations { values, instrument } in frame {
            let places = instrument.places().unwrap_or_default();
            Zip::from(values).and(&places).for_each(|value, place| {
                let [j, i] = place.map(|at| (at / POINTS) as usize);
                // The last step carries the column into the high bits.
                let patch = [trajectory, time / FRAMES, j, i, 0].map(|index| index as u64);
                let is_hidden = (patch.into_iter().fold(1, mix_hash) >> 32).is_multiple_of(ONE_IN);
                *value = if is_hidden == hidden {
                    *value
                } else {
                    f32::NAN
                };
            });
        }
    })
}
