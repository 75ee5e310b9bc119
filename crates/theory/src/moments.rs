//! How the mean and covariance of a guided flow evolve.

use crate::error::{check_finite, check_range, check_size};
use crate::{Closure, GuidedFlow, Matrix, Result, TheoryError, Vector};

/// A mean and a covariance, or their rates of change.
#[derive(Debug, Clone, PartialEq)]
pub struct Moments {
    /// `m`.
    pub mean: Vector,
    /// `Σ`.
    pub covariance: Matrix,
}

/// The near and far blocks of a covariance's rate of change.
#[derive(Debug, Clone, PartialEq)]
pub struct Blocks {
    /// `dΣ_CC/dt`.
    pub near: Matrix,
    /// `dΣ_CD/dt`.
    pub cross: Matrix,
    /// `dΣ_DD/dt`.
    pub far: Matrix,
}

impl Moments {
    /// Those of the columns of `ensemble`, which needs two or more. The covariance is unbiased.
    pub fn of(ensemble: &Matrix) -> Result<Self> {
        Ok(Self {
            covariance: covariance(ensemble, ensemble)?,
            mean: ensemble.column_mean(),
        })
    }

    /// `[Σ m]`.
    fn joined(self) -> Matrix {
        let size = self.mean.len();
        let mut joined = self.covariance.resize_horizontally(size + 1, 0.0);
        joined.set_column(size, &self.mean);
        joined
    }

    fn split(joined: &Matrix) -> Self {
        let size = joined.nrows();
        Self {
            mean: joined.column(size).into(),
            covariance: joined.columns(0, size).into(),
        }
    }

    fn check(&self) -> Result<()> {
        check_size("a column of Σ", self.covariance.nrows(), self.mean.len())?;
        check_size("a row of Σ", self.covariance.ncols(), self.mean.len())?;
        check_finite("Σ", self.covariance.as_slice())
    }
}

impl GuidedFlow<'_> {
    /// `dm/dt = E[w]` and `dΣ/dt = Cov(w, U) + Cov(U, w)`, over the columns of `ensemble`.
    pub fn exact_rates(&self, t: f64, ensemble: &Matrix) -> Result<Moments> {
        let velocities = self.velocities(t, ensemble)?;
        Ok(Moments {
            covariance: plus_transpose(covariance(&velocities, ensemble)?),
            mean: velocities.column_mean(),
        })
    }

    /// `dm/dt = w(m)` and `dΣ/dt = JΣ + ΣJᵀ`.
    pub fn closed_rates(&self, t: f64, moments: &Moments, closure: Closure) -> Result<Moments> {
        moments.check()?;
        let jacobian = self.jacobian(t, &moments.mean, closure)?;
        Ok(Moments {
            mean: self.velocity(t, &moments.mean)?,
            covariance: plus_transpose(jacobian * &moments.covariance),
        })
    }

    /// The closed covariance equation, by blocks:
    ///
    /// ```text
    /// dΣ_CC = J_CC Σ_CC + J_CD Σ_DC + (transpose)
    /// dΣ_CD = J_CC Σ_CD + J_CD Σ_DD + Σ_CC J_DCᵀ + Σ_CD J_DDᵀ
    /// dΣ_DD = J_DC Σ_CD + J_DD Σ_DD + (transpose)
    /// ```
    pub fn block_rates(&self, t: f64, moments: &Moments, closure: Closure) -> Result<Blocks> {
        let rate = self.closed_rates(t, moments, closure)?.covariance;
        let near = self.measurement.near();
        Ok(Blocks {
            near: rate.view_range(..near, ..near).into(),
            cross: rate.view_range(..near, near..).into(),
            far: rate.view_range(near.., near..).into(),
        })
    }

    /// Carries the columns of `ensemble` over `[from, to]` in `steps` steps of RK4.
    pub fn advance(&self, ensemble: &Matrix, span: [f64; 2], steps: usize) -> Result<Matrix> {
        rk4(ensemble.clone(), span, steps, |t, states| {
            self.velocities(t, states)
        })
    }

    /// Integrates [`Self::closed_rates`] over `[from, to]` in `steps` steps of RK4.
    pub fn evolve(
        &self,
        moments: &Moments,
        span: [f64; 2],
        steps: usize,
        closure: Closure,
    ) -> Result<Moments> {
        moments.check()?;
        let rate = |t, x: &Matrix| Ok(self.closed_rates(t, &Moments::split(x), closure)?.joined());
        Ok(Moments::split(&rk4(
            moments.clone().joined(),
            span,
            steps,
            rate,
        )?))
    }

    fn velocities(&self, t: f64, states: &Matrix) -> Result<Matrix> {
        let mut velocities = states.clone();
        for mut column in velocities.column_iter_mut() {
            column.copy_from(&self.velocity(t, &column.clone_owned())?);
        }
        Ok(velocities)
    }
}

/// `Cov(a, b)` over columns.
fn covariance(a: &Matrix, b: &Matrix) -> Result<Matrix> {
    let members = a.ncols() as f64;
    check_range("the number of members", members, 2.0..=f64::INFINITY)?;
    let centred = |x: &Matrix| x - x.column_mean() * Matrix::repeat(1, x.ncols(), 1.0);
    Ok(centred(a) * centred(b).transpose() / (members - 1.0))
}

fn plus_transpose(matrix: Matrix) -> Matrix {
    matrix.transpose() + matrix
}

fn rk4(
    mut x: Matrix,
    [from, to]: [f64; 2],
    steps: usize,
    rate: impl Fn(f64, &Matrix) -> Result<Matrix>,
) -> Result<Matrix> {
    check_range("the number of steps", steps as f64, 1.0..=1e7)?;
    check_finite("the span of time", &[from, to])?;
    check_finite("the state", x.as_slice())?;
    // Times are interpolated, so that the last is exactly `to`.
    let time = |step: f64| to - (to - from) * (1.0 - step / steps as f64);
    let dt = (to - from) / steps as f64;
    for step in (0..steps).map(|step| step as f64) {
        let finite = |x: Matrix| match x.iter().all(|value| value.is_finite()) {
            true => Ok(x),
            false => Err(TheoryError::Diverged(time(step))),
        };
        let a = rate(time(step), &x)?;
        let b = rate(time(step + 0.5), &finite(&x + &a * (dt / 2.0))?)?;
        let c = rate(time(step + 0.5), &finite(&x + &b * (dt / 2.0))?)?;
        let d = rate(time(step + 1.0), &finite(&x + &c * dt)?)?;
        x = finite(x + (a + (b + c) * 2.0 + d) * (dt / 6.0))?;
    }
    Ok(x)
}
