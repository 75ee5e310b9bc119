//! The forward process.

use crate::error::check_range;
use crate::{Result, TheoryError};

/// A point of the forward process `Uₜ = α U + σ ε`.
///
/// Its methods give what happens along one principal axis of `Σ`, of variance `v`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Noising {
    alpha: f64,
    sigma: f64,
}

impl Noising {
    /// `Uₜ = U`.
    pub const CLEAN: Self = Self {
        alpha: 1.0,
        sigma: 0.0,
    };
    /// `Uₜ = ε`, which says nothing of `U`. Here `P = Σ` and `Γ = S`.
    pub const PURE_NOISE: Self = Self {
        alpha: 0.0,
        sigma: 1.0,
    };

    /// Neither `alpha` nor `sigma` may be negative, and they may not both be zero.
    pub fn new(alpha: f64, sigma: f64) -> Result<Self> {
        check_range("α", alpha, 0.0..=1e100)?;
        check_range("σ", sigma, 0.0..=1e100)?;
        match alpha + sigma > 0.0 {
            true => Ok(Self { alpha, sigma }),
            false => Err(TheoryError::Singular("a state with α = σ = 0")),
        }
    }

    /// `α`.
    pub fn alpha(self) -> f64 {
        self.alpha
    }

    /// `σ`.
    pub fn sigma(self) -> f64 {
        self.sigma
    }

    /// `Q = α² v + σ²`, the variance of `Uₜ`.
    pub fn variance(self, v: f64) -> f64 {
        self.alpha.powi(2) * v + self.sigma.powi(2)
    }

    /// `B = α v / Q`, the gain of the denoiser.
    pub fn gain(self, v: f64) -> f64 {
        self.alpha * self.share(v)
    }

    /// `P = v − α² v² / Q = σ² v / Q`, the variance of `U` given `Uₜ`.
    pub fn uncertainty(self, v: f64) -> f64 {
        self.sigma.powi(2) * self.share(v)
    }

    /// `v / Q`, which is zero along an axis of no variance even without noise.
    fn share(self, v: f64) -> f64 {
        if v > 0.0 { v / self.variance(v) } else { 0.0 }
    }
}
