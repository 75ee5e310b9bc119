//! What the observations of one frame say of the model.

use ndarray::{Array2, ArrayView3};
use serde::{Deserialize, Serialize};
use whorls_core::{Observations, Result};

use super::mirror;
use crate::Scales;
use crate::analysis::LinearUpdate;

/// A square that is only rounding, in units of the data's variance.
const ROUNDING: f64 = 1e-12;

/// Five measures of a frame that are tested and one that is not, or something of each.
///
/// `d = y − H x̃` is the innovation, `a = y − H m` the anomaly, and `u = H (x̃ − x̂ before)` the change
/// that was forecast. `Δ` takes differences of neighbouring values, which are closer to independent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Symptoms<T = f64> {
    /// The log of the RMS of `y` about the mean of the data, in their deviations.
    pub amplitude: T,
    /// `⟨Δd, Δu⟩ / (‖Δu‖ √(‖Δd‖² + ‖Δu‖²))`: positive if the flow outruns the forecast, and negative
    /// if it lags. It is near zero if the forecast is right, or wrong in a way unrelated to its change.
    pub pace: T,
    /// `dᵀ S⁻¹ d` for each value, with the covariance `S` that the linear analysis assumes.
    pub scatter: T,
    /// The log of `‖Δa‖` over what that would be with an axis flipped, or with both swapped.
    pub mirror: T,
    /// The surprise of the value that has [stayed the same](super::Repeats) for longest.
    pub stuck: T,
    /// The log of the RMS of `Δu`. A livelier flow is allowed more scatter.
    pub activity: T,
}

impl<T: Copy> Symptoms<T> {
    /// `join` of each with that of `other`.
    pub fn zip<U: Copy, V>(self, other: Symptoms<U>, join: impl Fn(T, U) -> V) -> Symptoms<V> {
        Symptoms {
            amplitude: join(self.amplitude, other.amplitude),
            pace: join(self.pace, other.pace),
            scatter: join(self.scatter, other.scatter),
            mirror: join(self.mirror, other.mirror),
            stuck: join(self.stuck, other.stuck),
            activity: join(self.activity, other.activity),
        }
    }
}

/// The symptoms of a frame, and what names their cause.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Evidence {
    /// The number of values.
    pub count: usize,
    pub symptoms: Symptoms,
    /// The mean of that same `y`, in the channel where it is largest.
    pub offset: f64,
    /// The observed change over the forecast one: `1 + ⟨Δd, Δu⟩ / ‖Δu‖²`.
    pub step: f64,
    /// `‖d‖² / ‖a‖²`.
    pub unexplained: f64,
    /// Whether there was a forecast that could not be used.
    pub forecast_failed: bool,
    /// Whether the filter has found noise that it was not trained for.
    pub has_noise: bool,
    /// Whether the scatter is that of the frames before, since this one's has no range to go by.
    pub holds_scatter: bool,
}

/// Sums over the values of a frame, in deviations of the data.
#[derive(Default)]
struct Sums {
    count: usize,
    yy: f64,
    aa: f64,
    dd: f64,
    /// Of differences.
    rough_dd: f64,
    rough_du: f64,
    rough_uu: f64,
    /// See [`mirror::roughness`].
    mirrors: [[f64; 2]; 3],
}

impl Evidence {
    /// That of `observations` with their linear `update`, after the analysis `before` if that was forecast. What takes more than
    /// one frame to tell is left at zero.
    pub fn measure(
        observations: &[Observations],
        update: &LinearUpdate,
        before: Option<ArrayView3<f32>>,
        scales: &[Scales],
    ) -> Result<Self> {
        let (mut sums, mut offset) = (Sums::default(), 0.0_f64);
        for ((each, d), a) in (observations.iter().zip(&update.innovations)).zip(&update.anomalies)
        {
            let u = match before {
                Some(before) => each.innovation(before)? - d,
                None => Array2::zeros(d.dim()),
            };
            let Scales {
                mean: level,
                deviation: unit,
                ..
            } = scales[each.instrument.channels.start];
            // Scattered values are one row, in no order that a mirror would keep.
            if d.nrows() > 1 {
                let own = mirror::roughness(each.values.view(), a.view());
                let terms = sums
                    .mirrors
                    .as_flattened_mut()
                    .iter_mut()
                    .zip(own.as_flattened());
                terms.for_each(|(sum, own)| *sum += own / (unit * unit));
            }
            let values = d.iter().zip(a).zip(&u).zip(&each.values);
            let values = values
                .map(|(((&d, &a), &u), &y)| [d.into(), a.into(), u.into(), f64::from(y) - level]);
            let mean = sums.add(
                values
                    .filter(|[d, ..]| !d.is_nan())
                    .map(|all| all.map(|x| x / unit)),
            );
            offset = if mean.abs() > offset.abs() {
                mean
            } else {
                offset
            };
        }
        let count = sums.count.max(1) as f64;
        let [aa, rough_dd, rough_uu] =
            [sums.aa, sums.rough_dd, sums.rough_uu].map(|sum| sum + count * ROUNDING);
        Ok(Self {
            count: sums.count,
            symptoms: Symptoms {
                amplitude: (sums.yy / count + ROUNDING).ln() / 2.0,
                pace: sums.rough_du / (rough_uu * (rough_dd + rough_uu)).sqrt(),
                scatter: update.chi_square,
                mirror: mirror::largest_gain(sums.mirrors),
                stuck: 0.0,
                activity: (rough_uu / count).ln() / 2.0,
            },
            step: 1.0 + sums.rough_du / rough_uu,
            unexplained: sums.dd / aa,
            offset,
            ..Self::default()
        })
    }
}

impl Sums {
    /// Adds the `[d, a, u, y]` of one instrument, and returns the mean of `y`.
    fn add(&mut self, values: impl Iterator<Item = [f64; 4]>) -> f64 {
        let (mut neighbour, mut total, first) = (None, 0.0, self.count);
        for [d, a, u, y] in values {
            self.count += 1;
            self.aa += a * a;
            self.dd += d * d;
            self.yy += y * y;
            total += y;
            if let Some([other_d, other_u]) = neighbour.replace([d, u]) {
                let [d, u] = [d - other_d, u - other_u];
                self.rough_dd += d * d;
                self.rough_du += d * u;
                self.rough_uu += u * u;
            }
        }
        total / (self.count - first).max(1) as f64
    }
}
