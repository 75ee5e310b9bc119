//! A flow that an observation steers.

use nalgebra::{Cholesky, Dyn};

use crate::covariance::factor;
use crate::error::{check_size, check_vector};
use crate::{Gaussian, Matrix, Measurement, Noising, Result, Vector};

/// An unguided flow `du/dt = v(u)` with its denoising map `F`. States have [`Self::size`] components.
pub trait FlowModel {
    /// The size of a state.
    fn size(&self) -> usize;

    /// `v` and its Jacobian `J_v`.
    fn velocity(&self, t: f64, u: &Vector) -> Result<(Vector, Matrix)>;

    /// `F` and its Jacobian `J_F`.
    fn denoising_map(&self, t: f64, u: &Vector) -> Result<(Vector, Matrix)>;

    /// `Σᵢ qᵢ ∇²Fᵢ`.
    fn curvature(&self, t: f64, u: &Vector, q: &Vector) -> Result<Matrix>;
}

/// Flow matching along `Uₜ = tU + (1 − t)ε`, from noise at `t = 0` to data at `t = 1`.
impl FlowModel for Gaussian {
    fn size(&self) -> usize {
        self.mean.len()
    }

    /// `v = E[U − ε | u] = F + (1 − t) s`.
    fn velocity(&self, t: f64, u: &Vector) -> Result<(Vector, Matrix)> {
        let level = Noising::new(t, 1.0 - t)?;
        let velocity = self.denoise(u, level)? + self.score(u, level)? * level.sigma();
        let slope = |v| level.gain(v) - level.sigma() / level.variance(v);
        Ok((velocity, self.covariance.map(slope)))
    }

    fn denoising_map(&self, t: f64, u: &Vector) -> Result<(Vector, Matrix)> {
        let level = Noising::new(t, 1.0 - t)?;
        Ok((self.denoise(u, level)?, self.denoiser_gain(level)))
    }

    fn curvature(&self, _: f64, _: &Vector, _: &Vector) -> Result<Matrix> {
        Ok(Matrix::zeros(self.size(), self.size()))
    }
}

/// Which Jacobian of the guided velocity closes the moment equations.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Closure {
    /// `J = J_v − λ J_FᵀHᵀR⁻¹HJ_F`, which takes `F` for linear.
    FirstOrder,
    /// The exact Jacobian, which adds `λ Σᵢ qᵢ ∇²Fᵢ` with `q = HᵀR⁻¹r`.
    WithHessian,
}

/// `du/dt = w = v + g`, where `g = λ J_FᵀHᵀR⁻¹r` and `r = y − HF(u)`.
pub struct GuidedFlow<'a> {
    model: &'a dyn FlowModel,
    pub(crate) measurement: &'a Measurement,
    noise: Cholesky<f64, Dyn>,
    y: Vector,
    strength: Box<dyn Fn(f64) -> f64 + 'a>,
}

impl<'a> GuidedFlow<'a> {
    /// Steers `model` towards the observation `y`, with `λ = strength(t)`. `R` must not be singular.
    pub fn new(
        model: &'a dyn FlowModel,
        measurement: &'a Measurement,
        y: Vector,
        strength: impl Fn(f64) -> f64 + 'a,
    ) -> Result<Self> {
        check_size(
            "the model's state",
            model.size(),
            measurement.operator().ncols(),
        )?;
        check_vector(
            "the observation",
            y.as_slice(),
            measurement.operator().nrows(),
        )?;
        let noise = factor("R", measurement.noise().matrix().clone())?;
        Ok(Self {
            model,
            measurement,
            noise,
            y,
            strength: Box::new(strength),
        })
    }

    /// `g`. Its first rows are `g_C = λ (∂F^C/∂C)ᵀAᵀR⁻¹r`, and the rest `g_D = λ (∂F^C/∂D)ᵀAᵀR⁻¹r`.
    pub fn guidance(&self, t: f64, u: &Vector) -> Result<Vector> {
        let (clean, jacobian) = self.denoising_map(t, u)?;
        Ok(jacobian.tr_mul(&self.pulled_residual(&clean)) * (self.strength)(t))
    }

    /// `∂F^C/∂D`, `near × far`: the only path by which guidance reaches the far state.
    pub fn coupling(&self, t: f64, u: &Vector) -> Result<Matrix> {
        let near = self.measurement.near();
        Ok(self
            .denoising_map(t, u)?
            .1
            .view_range(..near, near..)
            .into_owned())
    }

    /// `w = v + g`.
    pub fn velocity(&self, t: f64, u: &Vector) -> Result<Vector> {
        Ok(self.guidance(t, u)? + self.model.velocity(t, u)?.0)
    }

    /// `J`, the Jacobian of `w` as far as `closure` keeps it.
    pub fn jacobian(&self, t: f64, u: &Vector, closure: Closure) -> Result<Matrix> {
        let (clean, jacobian) = self.denoising_map(t, u)?;
        let seen = self.measurement.operator() * jacobian;
        let mut guided = -seen.tr_mul(&self.noise.solve(&seen));
        if closure == Closure::WithHessian {
            guided += self.model.curvature(t, u, &self.pulled_residual(&clean))?;
        }
        Ok(self.model.velocity(t, u)?.1 + guided * (self.strength)(t))
    }

    fn denoising_map(&self, t: f64, u: &Vector) -> Result<(Vector, Matrix)> {
        check_vector("the state", u.as_slice(), self.model.size())?;
        self.model.denoising_map(t, u)
    }

    /// `q = HᵀR⁻¹(y − HF)`.
    fn pulled_residual(&self, clean: &Vector) -> Vector {
        let operator = self.measurement.operator();
        operator.tr_mul(&self.noise.solve(&(&self.y - operator * clean)))
    }
}
