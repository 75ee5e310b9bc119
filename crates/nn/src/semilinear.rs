//! Time stepping of learned dynamics, on spectra `[batch, channel, ky, kx, 2]`.

use candle_core::{Result, Tensor};

use crate::ops::{Fourier, filter};

type Term = dyn Fn(&Tensor) -> Result<Tensor> + Send + Sync;

/// `dx/dt = D x + N(x)`, with time in frames and `D` diagonal in Fourier space.
pub struct Semilinear {
    fourier: Fourier,
    substeps: usize,
    half_step: Tensor,
    nonlinear: Box<Term>,
}

impl Semilinear {
    /// The most substeps that a frame may take.
    pub const MAX_SUBSTEPS: usize = 64;

    /// For `substeps` of length `h`: `half_step` is the filter `exp(h D / 2)`, and `nonlinear` is `h N`.
    pub fn new(
        fourier: Fourier,
        substeps: usize,
        half_step: Tensor,
        nonlinear: impl Fn(&Tensor) -> Result<Tensor> + Send + Sync + 'static,
    ) -> Self {
        Self {
            fourier,
            substeps,
            half_step,
            nonlinear: Box::new(nonlinear),
        }
    }

    /// The transforms on its grid.
    pub fn fourier(&self) -> &Fourier {
        &self.fourier
    }

    /// `h N(x)`.
    pub fn nonlinear(&self, x: &Tensor) -> Result<Tensor> {
        (self.nonlinear)(x)
    }

    /// The number of substeps in a frame.
    pub fn substeps(&self) -> usize {
        self.substeps
    }

    /// The state one frame later.
    pub fn forecast(&self, x: &Tensor) -> Result<Tensor> {
        (0..self.substeps).try_fold(x.clone(), |x, _| self.substep(&x))
    }

    /// The state one substep later, by the integrating-factor Runge-Kutta method of order four.
    pub fn substep(&self, x: &Tensor) -> Result<Tensor> {
        let half = |x: &Tensor| filter(x, &self.half_step);
        let (a, x) = (half(&self.nonlinear(x)?)?, half(x)?);
        let b = self.nonlinear(&(&x + (&a * 0.5)?)?)?;
        let c = self.nonlinear(&(&x + (&b * 0.5)?)?)?;
        let d = self.nonlinear(&half(&(&x + &c)?)?)?;
        let middle = (((a * 0.5)? + (b + c)?)? / 3.0)?;
        half(&(x + middle)?)? + (d / 6.0)?
    }
}
