//! The factor that gives a member's departure from the mean the size of the filter's error.

use nalgebra::{Matrix3, Vector3, Vector4};
use serde::{Deserialize, Serialize};

/// What draws the slopes to zero, as a sum of squares of the predictors.
const RIDGE: f64 = 4.0;

/// For one channel, `log factor = offsets[age] + slopes · predictors`.
///
/// The predictors are the log RMS of the departure, and of the mean's latest correction on the
/// unobserved modes and on the finest observed octave. The age, in frames since a cold start, stands
/// for the errors at small scales that are left from it, which no innovation shows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    /// The last one holds for all later ages.
    pub offsets: Vec<f64>,
    /// One for each predictor.
    pub slopes: [f64; 3],
}

/// What one pair of members showed.
pub(crate) struct Trial {
    pub age: usize,
    pub predictors: Vector3<f64>,
    /// The mean square error of the mean.
    pub error: f64,
    /// The variance between the members, and the square of the bias that they share.
    pub spread: f64,
    pub bias: f64,
}

impl Trial {
    /// The predictors, and the log of the error over the departure.
    fn point(&self) -> Vector4<f64> {
        self.predictors
            .push(self.error.ln() / 2.0 - self.predictors.x)
    }

    /// How much it tells of `age`. A filter changes more slowly as it gets older, and its first frame, which
    /// has no forecast, is like no other.
    fn weight(&self, age: usize) -> f64 {
        let width = self.age.min(age) as f64 / 3.0 + f64::EPSILON;
        (-2.0 * (self.age.abs_diff(age) as f64 / width).powi(2)).exp()
    }
}

impl Calibration {
    /// Ridge regression among trials of about one age gives the slopes.
    ///
    /// Departures of the variance `s²` that share a bias `b²` match an error `e²` at the factor `f`
    /// with `f² s² = e² + f² b²`. Each offset makes that hold in the mean over the trials of about
    /// its age.
    pub(crate) fn fit(trials: &[Trial]) -> Self {
        let trials = || {
            trials
                .iter()
                .filter(|trial| trial.point().sum().is_finite())
        };
        let (mut normal, mut right) = (Matrix3::identity() * RIDGE, Vector3::zeros());
        for trial in trials() {
            let weights = || trials().map(|other| other.weight(trial.age));
            let points = trials()
                .zip(weights())
                .map(|(other, weight)| other.point() * weight);
            let centred = trial.point() - points.sum::<Vector4<f64>>() / weights().sum::<f64>();
            normal += centred.xyz() * centred.xyz().transpose();
            right += centred.xyz() * centred.w;
        }
        let slopes = normal
            .cholesky()
            .map_or(Vector3::zeros(), |factor| factor.solve(&right));
        let oldest = trials().map(|trial| trial.age).max().unwrap_or(0);
        let mut offsets = vec![0.0; oldest + 1];
        // A mean over ages overstates an error that is falling, and later passes take that back.
        for _ in 0..3 {
            let corrected = |age: usize| {
                let terms = trials().map(|trial| {
                    let factor = (2.0 * (offsets[trial.age] + slopes.dot(&trial.predictors))).exp();
                    Vector3::new(trial.error, factor * trial.spread, factor * trial.bias)
                        * trial.weight(age)
                });
                let [error, spread, bias] = terms.sum::<Vector3<f64>>().into();
                let change = (error / (spread - bias).max(spread / 2.0)).ln() / 2.0;
                offsets[age] + if change.is_finite() { change } else { 0.0 }
            };
            offsets = (0..=oldest).map(corrected).collect();
        }
        Self {
            offsets,
            slopes: slopes.into(),
        }
    }

    pub(crate) fn offset(&self, age: usize) -> f64 {
        self.offsets
            .get(age)
            .or(self.offsets.last())
            .copied()
            .unwrap_or(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_of_a_steady_size_are_made_to_follow_a_falling_error() {
        let error = |age: usize| (-0.08 * age as f64).exp();
        let trial = |age| Trial {
            age,
            predictors: Vector3::new(-1.0, -2.0, -3.0),
            error: error(age).powi(2),
            spread: (-2.0f64).exp(),
            bias: 0.0,
        };
        let calibration = Calibration::fit(&(0..60).map(trial).collect::<Vec<_>>());
        for age in 5..35 {
            let ratio = (calibration.offset(age) - 1.0).exp() / error(age);
            // Smoothing over some twenty frames leaves a few percent.
            assert!((ratio - 1.0).abs() < 0.05, "{ratio} at {age}");
        }
    }

    #[test]
    fn the_first_frame_does_not_set_the_spread_of_the_next() {
        let trial = |age| Trial {
            age,
            predictors: Vector3::zeros(),
            error: 0.25f64.powi(age as i32),
            spread: if age == 0 {
                1e4
            } else {
                0.25f64.powi(age as i32)
            },
            bias: 0.0,
        };
        let calibration = Calibration::fit(&(0..10).map(trial).collect::<Vec<_>>());
        assert!((calibration.offset(0) - 0.01f64.ln()).abs() < 1e-9);
        assert!((1..10).all(|age| calibration.offset(age).abs() < 1e-9));
    }
}
