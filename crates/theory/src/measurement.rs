//! A linear measurement of the near state.

use crate::error::{check_finite, check_range, check_size};
use crate::{Covariance, Matrix, Result};

/// `Y = HU + N` with `N ~ N(0, R)`. The state is `U = (C, D)` and `H = [A 0]`.
#[derive(Debug, Clone)]
pub struct Measurement {
    operator: Matrix,
    near: usize,
    noise: Covariance,
}

impl Measurement {
    /// Measures the near state by the `m × near` matrix `a`, and leaves `far` more components unseen.
    pub fn new(a: Matrix, far: usize, noise: Covariance) -> Result<Self> {
        check_size("R", noise.size(), a.nrows())?;
        check_finite("A", a.as_slice())?;
        let near = a.ncols();
        let most = Covariance::MAX_SIZE as f64;
        check_range(
            "the size of the state",
            near as f64 + far as f64,
            1.0..=most,
        )?;
        Ok(Self {
            operator: a.resize_horizontally(near + far, 0.0),
            near,
            noise,
        })
    }

    /// `H = [A 0]`.
    pub fn operator(&self) -> &Matrix {
        &self.operator
    }

    /// The size of `C`.
    pub fn near(&self) -> usize {
        self.near
    }

    /// The size of `D`.
    pub fn far(&self) -> usize {
        self.operator.ncols() - self.near
    }

    /// `R`.
    pub fn noise(&self) -> &Covariance {
        &self.noise
    }
}
