//! Choosing the [`Weights`] by cross-validation.

use ndarray::{Array1, Array3, Axis};
use rayon::prelude::*;
use whorls_core::{Domain, Error, Observations, Result};

use super::analysis::first_used;
use super::solve::solve;
use super::{Covariance, Moments, Weights};

/// The windows that are tried, in turn.
const WINDOWS: [usize; 6] = [0, 2, 4, 8, 16, Weights::MAX_WINDOW];
/// The part of the mean square error that a change of the weights must save.
const LEAST_GAIN: f64 = 0.004;
/// The same for a longer window and for the modes, which cost time in every frame.
const LEAST_COSTLY_GAIN: f64 = 0.015;
/// The time that `B` takes with its modes, over that without.
const COST_OF_MODES: f64 = 3.0;

impl Weights {
    /// The effort of applying `B` to so many grid `values`.
    pub(super) fn cost(&self, values: usize) -> f64 {
        let rate = if self.modes > 0.0 { COST_OF_MODES } else { 1.0 };
        rate * values as f64
    }
}

/// One frame whose analysis can be scored.
pub struct Case {
    /// The innovations of consecutive frames, up to this one, as the values of their observations.
    pub innovations: Vec<Vec<Observations>>,
    /// The truth less the background, `[channel, y, x]`.
    pub error: Array3<f32>,
}

/// Some cases, with moments that were measured on other frames.
pub struct Fold<'a> {
    /// The moments.
    pub moments: &'a Moments,
    /// The cases.
    pub cases: Vec<Case>,
}

/// A step up or down along one of the weights, unless that leaves its range.
type Move = fn(Weights, bool) -> Option<Weights>;

fn scaled(value: f64, factor: f64, up: bool, range: std::ops::RangeInclusive<f64>) -> Option<f64> {
    Some(if up { value * factor } else { value / factor }).filter(|next| range.contains(next))
}

/// In the order of what they usually gain.
const MOVES: [Move; 7] = [
    |w, up| {
        Some(Weights {
            localisation: scaled(w.localisation, 2.0, up, 4.0..=256.0).filter(|_| w.modes > 0.0)?,
            ..w
        })
    },
    // The balance of the two parts, at a steady sum. Modes that count for little are dropped.
    |w, up| {
        let odds = scaled(
            (w.modes / w.stationary).max(1.0 / 27.0),
            3.0,
            up,
            0.03..=300.0,
        )?;
        let (odds, sum) = (if odds < 0.1 { 0.0 } else { odds }, w.modes + w.stationary);
        Some(Weights {
            stationary: sum / (1.0 + odds),
            modes: sum * odds / (1.0 + odds),
            ..w
        })
    },
    |w, up| {
        Some(Weights {
            reach: scaled(w.reach, 2.0, up, 2.0..=256.0)?,
            ..w
        })
    },
    |w, up| {
        Some(Weights {
            tilt: w.tilt + if up { 0.5 } else { -0.5 },
            ..w
        })
        .filter(|w| w.tilt.abs() <= 2.0)
    },
    |w, up| {
        let factor =
            scaled(w.modes + w.stationary, 2.0, up, 0.01..=100.0)? / (w.modes + w.stationary);
        Some(Weights {
            stationary: w.stationary * factor,
            modes: w.modes * factor,
            ..w
        })
    },
    |w, up| {
        Some(Weights {
            memory: scaled(w.memory, 1.6, up, 0.2..=5.0).filter(|_| w.window > 0)?,
            ..w
        })
    },
    |w, up| {
        let place = WINDOWS.iter().position(|&window| window == w.window)?;
        let window = *WINDOWS.get(if up { place + 1 } else { place.checked_sub(1)? })?;
        Some(Weights { window, ..w })
    },
];

/// The outcome of [`tune`].
#[derive(Debug, Clone, Copy)]
pub struct Tuned {
    /// The best weights.
    pub weights: Weights,
    /// The grid values that an analysis with them applies `B` to.
    pub cost: f64,
}

struct Search<'a> {
    domain: &'a Domain,
    folds: &'a [Fold<'a>],
    best: Tuned,
    score: f64,
    tried: Vec<Weights>,
    /// The grid values that `B` may still be applied to.
    effort: f64,
}

/// The weights, from `start` on, that give the analyses of the `folds` the least error, by a search
/// along each in turn. It ends once `B` has been applied to `effort` grid values.
pub fn tune(domain: &Domain, folds: &[Fold], start: Weights, effort: f64) -> Result<Tuned> {
    let mut search = Search {
        domain,
        folds,
        best: Tuned {
            weights: start,
            cost: 0.0,
        },
        score: f64::INFINITY,
        tried: Vec::new(),
        effort,
    };
    search.attempt(start)?;
    loop {
        let before = search.best.weights;
        for step in MOVES {
            for up in [true, false] {
                while let Some(next) = step(search.best.weights, up) {
                    if !search.attempt(next)? {
                        break;
                    }
                }
            }
        }
        if search.best.weights == before {
            return Ok(search.best);
        }
    }
}

impl Search<'_> {
    /// Scores `weights`, and says whether they are the best so far.
    fn attempt(&mut self, weights: Weights) -> Result<bool> {
        let cases = || self.folds.iter().flat_map(|fold| &fold.cases);
        let reaches = cases().any(|case| case.innovations.len() > weights.window);
        if self.effort <= 0.0 || !reaches || self.tried.contains(&weights) {
            return Ok(false);
        }
        self.tried.push(weights);
        let sea = self.domain.sea();
        let of_fold = |fold: &Fold| -> Result<Vec<_>> {
            let covariance = Covariance::new(self.domain, fold.moments, weights)?;
            let of_case = |case: &Case| {
                Error::check_shape("the error", case.error.shape(), &covariance.shape())?;
                let frames: Vec<_> = case.innovations.iter().map(Vec::as_slice).collect();
                let solution = solve(
                    &covariance,
                    &frames[first_used(&frames, weights.window)..],
                    0,
                )?;
                let squares =
                    ((&case.error - solution.increment) * &sea).mapv(|x| f64::from(x).powi(2));
                Ok((squares.sum_axis(Axis(2)).sum_axis(Axis(1)), solution.fields))
            };
            fold.cases.par_iter().map(of_case).collect()
        };
        let results = self
            .folds
            .par_iter()
            .map(of_fold)
            .collect::<Result<Vec<_>>>()?
            .concat();
        let fields: usize = results.iter().map(|(_, fields)| fields).sum();
        let spent = weights.cost(fields * sea.len());
        self.effort -= spent;
        let squares: Option<Array1<f64>> = results
            .iter()
            .map(|(squares, _)| squares.clone())
            .reduce(|a, b| a + b);
        let logs = squares.unwrap_or_default().mapv(|sum| sum.max(1e-300).ln());
        let cost = WINDOWS
            .iter()
            .filter(|&&window| window < weights.window)
            .count() as f64;
        let score = logs.mean().unwrap_or(0.0)
            + LEAST_COSTLY_GAIN * (cost + f64::from(weights.modes > 0.0));
        let is_best = score < self.score - LEAST_GAIN;
        if is_best {
            (self.best, self.score) = (
                Tuned {
                    weights,
                    cost: spent / results.len() as f64,
                },
                score,
            );
        }
        Ok(is_best)
    }
}
