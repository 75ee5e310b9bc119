//! The [`Matern`] covariance and the noise that maximise a [`Likelihood`], by Fisher's scoring
//! (Guinness 2021).

use std::f64::consts::LN_2;

use nalgebra::{SMatrix, SVector};
use whorls_core::Result;

use super::likelihood::Prediction;
use super::{Likelihood, Matern};

const COUNT: usize = 10;
/// The [`Unknown`]s, in their order.
type Parameters = SVector<f64, COUNT>;
type Information = SMatrix<f64, COUNT, COUNT>;

/// Sizes are in the RMS of the values, and lengths in their spacing.
#[derive(Clone, Copy)]
enum Unknown {
    LogDeviation,
    LogLength,
    LogAspect,
    LogPeakY,
    LogPeakX,
    LogExponent,
    LogRate,
    RateExponent,
    Smoothness,
    LogNoise,
}

/// The least, first and greatest value of each unknown.
const RANGES: [[f64; 3]; COUNT] = [
    [-4.0, 0.0, 2.0],
    [-2.0, 0.2, 6.0],
    [-1.5, 0.0, 1.5],
    [-4.0, 0.0, 6.0],
    [-4.0, 0.0, 6.0],
    // Below `α = 2`, ever finer scales would hold ever more of the variance.
    [LN_2, 0.9, 2.3],
    [-9.0, -1.5, 2.0],
    [0.0, 0.25, 1.5],
    [0.0, 0.5, 1.0],
    [-7.0, -2.0, 0.5],
];
/// The precision of a weak prior around the first values. It decides what the data cannot.
const PRIOR: f64 = 0.25;
/// The step of the finite differences.
const STEP: f64 = 1e-4;
/// Scoring ends with a step that saves less deviance than this.
const CONVERGED: f64 = 0.5;
/// The most steps: from the first values, and from there to exact observations, which if true are near.
const MAX_STEPS: usize = 30;
const MAX_STEPS_TO_EXACT: usize = 4;
/// The deviance that noise must save to be believed: χ² of one degree, at the 0.1% level.
const SIGNIFICANT: f64 = 10.83;

/// What the values of one channel show.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Fitted {
    /// The covariance of the field.
    pub covariance: Matern,
    /// The error of the values that have none of their own. It is zero unless they bear one out.
    pub noise: f64,
    /// The deviance that this saves, over that of independent values.
    pub evidence: f64,
}

struct Scoring<'a> {
    likelihood: &'a Likelihood,
    size: f64,
    /// Whether values without errors are taken to be exact.
    is_exact: bool,
}

/// Parameters, with their predictions and their deviance under the prior.
struct Point {
    parameters: Parameters,
    predictions: Vec<Prediction>,
    deviance: f64,
}

fn column(index: usize) -> Parameters {
    Parameters::from_fn(|unknown, _| RANGES[unknown][index])
}

impl Likelihood {
    /// The most likely covariance, and the noise.
    pub fn maximise(&self) -> Result<Fitted> {
        let scoring = |is_exact| Scoring {
            likelihood: self,
            size: self.size(),
            is_exact,
        };
        let noisy = scoring(false);
        let mut best = noisy.descend(column(1), MAX_STEPS)?;
        let mut chosen = noisy;
        if self.lacks_errors() {
            let exact = scoring(true);
            let point = exact.descend(best.parameters, MAX_STEPS_TO_EXACT)?;
            if point.deviance < best.deviance + SIGNIFICANT {
                (best, chosen) = (point, exact);
            }
        }
        let (covariance, noise) = chosen.model(&best.parameters);
        let independent = self.count() as f64 * (1.0 + 2.0 * chosen.size.ln());
        Ok(Fitted {
            covariance,
            noise: if self.lacks_errors() { noise } else { 0.0 },
            evidence: independent - best.deviance,
        })
    }
}

impl Scoring<'_> {
    fn model(&self, parameters: &Parameters) -> (Matern, f64) {
        let get = |unknown: Unknown| parameters[unknown as usize];
        let length = self.likelihood.spacing * get(Unknown::LogLength).exp();
        let aspect = get(Unknown::LogAspect).exp();
        let covariance = Matern {
            deviation: self.size * get(Unknown::LogDeviation).exp(),
            lengths: [length * aspect, length / aspect],
            peaks: [Unknown::LogPeakY, Unknown::LogPeakX].map(|peak| get(peak).exp()),
            exponent: get(Unknown::LogExponent).exp(),
            rate: get(Unknown::LogRate).exp(),
            rate_exponent: get(Unknown::RateExponent),
            smoothness: get(Unknown::Smoothness),
        };
        let noise = self.size * get(Unknown::LogNoise).exp();
        (covariance, if self.is_exact { 0.0 } else { noise })
    }

    fn at(&self, parameters: Parameters) -> Result<Point> {
        let (covariance, noise) = self.model(&parameters);
        let predictions = self.likelihood.predictions(&covariance, noise)?;
        let misfit: f64 = predictions.iter().map(Prediction::deviance).sum();
        Ok(Point {
            deviance: misfit + PRIOR * (parameters - column(1)).norm_squared(),
            parameters,
            predictions,
        })
    }

    /// The score, and Fisher's information `Σ ∇r ∇rᵀ / σ² + ½ ∇ln σ² ∇ln σ²ᵀ`.
    fn score(&self, point: &Point) -> Result<(Parameters, Information)> {
        let nudged = |unknown| self.at(point.parameters + Parameters::ith(unknown, STEP));
        let nudged = (0..COUNT).map(nudged).collect::<Result<Vec<_>>>()?;
        let mut score = PRIOR * (column(1) - point.parameters);
        let mut information = PRIOR * Information::identity();
        for (i, own) in point.predictions.iter().enumerate() {
            let gradient = |of: fn(&Prediction) -> f64| {
                Parameters::from_fn(|j, _| (of(&nudged[j].predictions[i]) - of(own)) / STEP)
            };
            let residual = gradient(|each| each.residual);
            let log_variance = gradient(|each| each.log_variance);
            score -= gradient(Prediction::deviance) / 2.0;
            information += residual * residual.transpose() * (-own.log_variance).exp()
                + log_variance * log_variance.transpose() / 2.0;
        }
        Ok((score, information))
    }

    /// Steps from `start` within the ranges, damped until they lower the deviance (Levenberg 1944).
    fn descend(&self, start: Parameters, steps: usize) -> Result<Point> {
        let (least, greatest) = (column(0), column(2));
        let (mut point, mut damping) = (self.at(start)?, 10.0);
        for _ in 0..steps {
            let (mut score, mut information) = self.score(&point)?;
            for j in 0..COUNT {
                let limit = if score[j] > 0.0 { greatest } else { least };
                if point.parameters[j] == limit[j] {
                    score[j] = 0.0;
                    information.row_mut(j).fill(0.0);
                    information.column_mut(j).fill(0.0);
                }
            }
            let before = point.deviance;
            while point.deviance == before && damping < 1e9 {
                let damped = (information + damping * Information::identity()).cholesky();
                let step = damped.map_or(Parameters::zeros(), |damped| damped.solve(&score));
                let step = step / step.amax().max(1.0);
                let next = self.at((point.parameters + step).sup(&least).inf(&greatest))?;
                match next.deviance < before {
                    true => (point, damping) = (next, damping / 4.0),
                    false => damping = 8.0 * damping + 1.0,
                }
            }
            let has_saved = before - point.deviance > CONVERGED;
            if !has_saved {
                break;
            }
        }
        Ok(point)
    }
}
