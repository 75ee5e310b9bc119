//! A Gaussian distribution under the forward and reverse processes.

use std::ops::Range;

use crate::error::{check_range, check_vector};
use crate::{Covariance, Matrix, Noising, Result, TheoryError, Vector};

/// `U ~ N(μ, Σ)`. Below, `Q = α²Σ + σ²I` is the covariance of `Uₜ`.
///
/// A prior, a posterior and a far marginal are each one of these, so [`Self::score`] is `s(u)`,
/// `s(u|y)` or `s(d|y)` in turn.
#[derive(Debug, Clone)]
pub struct Gaussian {
    pub(crate) mean: Vector,
    pub(crate) covariance: Covariance,
}

impl Gaussian {
    /// `N(mean, covariance)`.
    pub fn new(mean: Vector, covariance: Covariance) -> Result<Self> {
        check_vector("the mean", mean.as_slice(), covariance.size())?;
        Ok(Self { mean, covariance })
    }

    /// `N(0, covariance)`.
    pub fn centred(covariance: Covariance) -> Self {
        Self {
            mean: Vector::zeros(covariance.size()),
            covariance,
        }
    }

    /// `μ`.
    pub fn mean(&self) -> &Vector {
        &self.mean
    }

    /// `Σ`.
    pub fn covariance(&self) -> &Covariance {
        &self.covariance
    }

    /// The distribution of the `components` alone.
    pub fn marginal(&self, components: Range<usize>) -> Result<Self> {
        let (size, Range { start, end }) = (self.mean.len() as f64, components);
        check_range(
            "the end of the components",
            end as f64,
            start as f64 + 1.0..=size,
        )?;
        let matrix = self.covariance.matrix();
        let block = matrix.view_range(start..end, start..end).into_owned();
        let scale = block.amax();
        Ok(Self {
            mean: self.mean.rows_range(start..end).into_owned(),
            covariance: Covariance::derived(block, scale),
        })
    }

    /// The distribution of `Uₜ`: `N(αμ, Q)`.
    pub fn noised(&self, level: Noising) -> Self {
        Self {
            mean: &self.mean * level.alpha(),
            covariance: self.covariance.mapped(|v| level.variance(v)),
        }
    }

    /// `∇ log p(u) = −Q⁻¹(u − αμ)`.
    pub fn score(&self, u: &Vector, level: Noising) -> Result<Vector> {
        self.check_density(level)?;
        Ok(self
            .covariance
            .apply(|v| -1.0 / level.variance(v), &self.anomaly(u, level)?))
    }

    /// `B = αΣQ⁻¹`, the Jacobian of the denoiser.
    pub fn denoiser_gain(&self, level: Noising) -> Matrix {
        self.covariance.map(|v| level.gain(v))
    }

    /// `E[U | Uₜ = u] = μ + B(u − αμ)`.
    pub fn denoise(&self, u: &Vector, level: Noising) -> Result<Vector> {
        Ok(&self.mean
            + self
                .covariance
                .apply(|v| level.gain(v), &self.anomaly(u, level)?))
    }

    /// `P = Cov[U | Uₜ] = Σ − α²ΣQ⁻¹Σ`.
    pub fn uncertainty(&self, level: Noising) -> Covariance {
        self.covariance.mapped(|v| level.uncertainty(v))
    }

    /// Where the exact probability flow takes `u`: `α′μ + Q′^½ Q^-½ (u − αμ)`, with primes at `to`.
    pub fn transport(&self, u: &Vector, from: Noising, to: Noising) -> Result<Vector> {
        self.check_density(from)?;
        let stretch = |v| (to.variance(v) / from.variance(v)).sqrt();
        Ok(&self.mean * to.alpha() + self.covariance.apply(stretch, &self.anomaly(u, from)?))
    }

    /// Where the exact reverse diffusion takes `u`, with primes at the lighter noise `to`:
    /// `N(α′μ + aQ′Q⁻¹(u − αμ), Q′ − a²Q′Q⁻¹Q′)`, with `a = α/α′`.
    pub fn reverse(&self, u: &Vector, from: Noising, to: Noising) -> Result<Self> {
        self.check_density(from)?;
        let ratio = |level: Noising| level.sigma() / level.alpha();
        check_range(
            "σ/α after a reverse step",
            ratio(to),
            0.0..=ratio(from).min(f64::MAX),
        )?;
        let a = from.alpha() / to.alpha();
        let gain = |v| a * to.variance(v) / from.variance(v);
        let added = (from.sigma().powi(2) - (a * to.sigma()).powi(2)).max(0.0);
        Ok(Self {
            mean: &self.mean * to.alpha() + self.covariance.apply(gain, &self.anomaly(u, from)?),
            covariance: self
                .covariance
                .mapped(|v| added * to.variance(v) / from.variance(v)),
        })
    }

    /// `u − αμ`.
    fn anomaly(&self, u: &Vector, level: Noising) -> Result<Vector> {
        check_vector("the state", u.as_slice(), self.mean.len())?;
        Ok(u - &self.mean * level.alpha())
    }

    fn check_density(&self, level: Noising) -> Result<()> {
        match level.variance(self.covariance.variances().min()) > 0.0 {
            true => Ok(()),
            false => Err(TheoryError::Singular("Q = α²Σ + σ²I")),
        }
    }
}
