//! The path of the driving noise that a frame's observations reveal.
//!
//! Gauss-Newton steps minimise the cost of weak-constraint 4D-Var over one frame,
//!
//! ```text
//! |z|² + Σᵢ dᵢ(z)² / (Rᵢ + b),      d(z) = y − H F(x̂, z)
//! ```
//!
//! where `b` is the variance that the errors of `x̂` leave in `d`. As in the incremental method (Courtier et
//! al. 1994), `∂d/∂z` comes from a sketch of `F` on a coarser grid.

use nalgebra::{DMatrix, DVector};

use crate::{Equation, Result};

/// The Gauss-Newton steps, and the first ones that find `∂d/∂z` anew. The very first takes `d` from the
/// sketch too.
const STEPS: usize = 3;
const LINEARISATIONS: usize = 2;
/// The change in `z` that a derivative is measured with: a secant over about the size of a later step.
const PROBE: f64 = 0.3;
/// The part of `|d|²` that a step's linearisation may get wrong. That error is no white noise, and may lie along
/// the slopes, so it is shared among the numbers of a path, and damps the step (Yamashita and Fukushima 2001).
const NONLINEARITY: f64 = 0.02;
/// The times that `b` and the step are fitted in turn.
const SWEEPS: usize = 3;

/// A Gaussian distribution of [paths](crate::Wiener).
#[derive(Debug, Clone)]
pub struct PathEstimate {
    /// The likeliest path.
    pub mean: DVector<f64>,
    /// The covariance is this times its transpose.
    pub root: DMatrix<f64>,
}

impl PathEstimate {
    /// The most by which a sketch is coarser than its equation.
    pub const COARSENING: usize = 4;

    /// What is known of a path of this `length` without observations.
    pub fn prior(length: usize) -> Self {
        Self {
            mean: DVector::zeros(length),
            root: DMatrix::identity(length, length),
        }
    }

    /// What is known of it after observations with errors of these `variances`, `R`. `sketched` and `exact`
    /// give a column of innovations for each column of paths. A forecast that blows up ends the search.
    pub fn posterior<E>(
        length: usize,
        variances: &DVector<f64>,
        sketched: impl Fn(&DMatrix<f64>) -> std::result::Result<DMatrix<f64>, E>,
        exact: impl Fn(&DMatrix<f64>) -> std::result::Result<DMatrix<f64>, E>,
    ) -> std::result::Result<Self, E> {
        let mut estimate = Self::prior(length);
        let (mut innovations, mut slopes) = (DVector::zeros(0), DMatrix::zeros(0, 0));
        for step in 0..STEPS {
            if step < LINEARISATIONS {
                let probed = |i: usize, j: usize| estimate.mean[i] + PROBE * f64::from(i + 1 == j);
                let all = sketched(&DMatrix::from_fn(length, length + 1, probed))?;
                innovations = all.column(0).into_owned();
                slopes = DMatrix::from_fn(all.nrows(), length, |i, j| {
                    (all[(i, 0)] - all[(i, j + 1)]) / PROBE
                });
            }
            if step > 0 {
                innovations = exact(&estimate.paths())?.column(0).into_owned();
            }
            match estimate.step(&innovations, &slopes, variances) {
                Some(next) => estimate = next,
                None => break,
            }
        }
        Ok(estimate)
    }

    /// The mean, as a matrix of one path.
    pub fn paths(&self) -> DMatrix<f64> {
        DMatrix::from_column_slice(self.mean.len(), 1, self.mean.as_slice())
    }

    /// The minimum of the cost, where `d(z)` is `innovations − slopes (z − mean)`.
    fn step(
        &self,
        innovations: &DVector<f64>,
        slopes: &DMatrix<f64>,
        variances: &DVector<f64>,
    ) -> Option<Self> {
        let unforced = innovations + slopes * &self.mean;
        let (mut next, identity) = (self.clone(), Self::prior(self.mean.len()).root);
        let least = NONLINEARITY * innovations.norm_squared() / self.mean.len() as f64;
        let least = least.max(f32::MIN_POSITIVE.into());
        for _ in 0..SWEEPS {
            let residual = &unforced - slopes * &next.mean;
            let excess = (residual.norm_squared() - variances.sum()) / residual.len() as f64;
            let weighted = DMatrix::from_fn(slopes.nrows(), slopes.ncols(), |i, j| {
                slopes[(i, j)] / (variances[i] + excess.max(0.0)).max(least)
            });
            let precision = (weighted.tr_mul(slopes) + &identity).cholesky()?;
            next = Self {
                mean: precision.solve(&weighted.tr_mul(&unforced)),
                root: precision.l().tr_solve_lower_triangular(&identity)?,
            };
        }
        next.mean.iter().all(|z| z.is_finite()).then_some(next)
    }
}

impl Equation {
    /// The [work](Self::work_a_frame) of finding the path of one frame. It is zero unless a noise drives it.
    pub fn work_a_path(&self) -> Result<f64> {
        let sketch = self.sketch(PathEstimate::COARSENING)?;
        let sketches = (LINEARISATIONS * (self.path_len() + 1)) as f64 * sketch.work_a_frame();
        let forecasts = (STEPS - 1) as f64 * self.work_a_frame();
        Ok(f64::from(!self.driven.is_empty()) * (sketches + forecasts))
    }
}
