//! Two-dimensional advection with one complex transform each way.
//!
//! Write the velocity as `w = u + iv` and the wavevector as `κ = kx + i ky`. Then `ŵ = κ ω̂ / |κ|²`.
//! Basdevant's form of the advection,
//!
//! ```text
//! u·∇ω = ∂x∂y (v² − u²) + (∂x² − ∂y²) uv,
//! ```
//!
//! needs only the two parts of `s = w² = (u² − v²) + 2i uv`. Separating them gives
//!
//! ```text
//! −(u·∇ω)^(k) = g ŝ(k) + conj(g ŝ(−k)),    g = −i conj(κ)² / 4.
//! ```

use pulp::{Simd, WithSimd};
use whorls_spectral::{Complex, Grid, Mode, Real, lines::arch};

use crate::{Band, Flow, products::ComplexField};

/// The vorticity equation `∂ω/∂t + u·∇ω + βv = ν∇²ω − μω`, with `ω = ∇²ψ`, `u = −∂ψ/∂y`, `v = ∂ψ/∂x`.
pub struct Vorticity<T> {
    band: Band,
    viscosity: f64,
    drag: f64,
    beta: f64,
    /// `w`, and then `s`.
    field: ComplexField<T>,
}

impl<T: Real> Vorticity<T> {
    /// The equation on `grid` with viscosity `ν` and drag `μ`, and with `β = 0`.
    pub fn new(grid: Grid, viscosity: f64, drag: f64) -> Self {
        Self {
            band: Band::new(grid),
            viscosity,
            drag,
            beta: 0.0,
            field: ComplexField::new(grid),
        }
    }

    /// The same equation on a β-plane.
    pub fn with_beta(self, beta: f64) -> Self {
        Self { beta, ..self }
    }
}

impl<T: Real> Flow<T> for Vorticity<T> {
    fn band(&self) -> Band {
        self.band
    }

    fn is_vorticity_advection(&self) -> bool {
        true
    }

    fn symbol(&self, mode: Mode) -> Complex<f64> {
        let square = mode.norm().powi(2);
        let turning = if square > 0.0 {
            self.beta * mode.kx / square
        } else {
            0.0
        };
        Complex::new(-self.viscosity * square - self.drag, turning)
    }

    fn nonlinear(&mut self, state: &[Complex<T>], out: &mut [Complex<T>]) -> f64 {
        arch().dispatch(Advection(self, state, out))
    }
}

/// The arguments of [`Flow::nonlinear`].
struct Advection<'a, T>(&'a mut Vorticity<T>, &'a [Complex<T>], &'a mut [Complex<T>]);

impl<T: Real> WithSimd for Advection<'_, T> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let Self(Vorticity { field, .. }, state, out) = self;
        field.spread(
            simd,
            state,
            #[inline(always)]
            |kappa, omega| {
                // The floor is lost to rounding, except in the mean.
                let gain = kappa.over_norm(T::min_positive_value());
                [gain * omega, (gain * omega.conj()).scaled(-T::one())]
            },
        );
        let frequency = field.multiply(simd, None);
        let scale = T::of(-0.25 / field.points());
        field.gather(
            simd,
            out,
            #[inline(always)]
            |kappa, [s, mirror]| {
                let g = (kappa * kappa).conj().times_i().scaled(scale);
                g * s + (g * mirror).conj()
            },
        );
        frequency
    }
}
