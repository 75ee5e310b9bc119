use ndarray::{Array2, ArrayView2};

use crate::{Complex, Grid, Mode, Real, Result, plan::Plan};

/// Multiplies each mode of a field by a fixed gain.
#[derive(Debug)]
pub struct Filter<T> {
    plan: Plan<T>,
    gains: Vec<Complex<T>>,
}

impl<T: Real> Filter<T> {
    /// The filter with the real or complex `gain` of each stored mode. Their mirror images get
    /// the conjugate, so fields stay real.
    pub fn new<G: Into<Complex<f64>>>(grid: Grid, gain: impl Fn(Mode) -> G) -> Self {
        let gains = grid.modes().map(|mode| gain(mode).into());
        Self {
            plan: Plan::new(grid),
            gains: gains
                .map(|g| Complex::new(T::of(g.re), T::of(g.im)))
                .collect(),
        }
    }

    /// The derivative `∂yᵃ ∂xᵇ` for `orders = [a, b]`.
    ///
    /// A Nyquist mode is a cosine, whose odd derivatives vanish at the grid points.
    pub fn derivative(grid: Grid, [order_y, order_x]: [u32; 2]) -> Self {
        let factor = |m: i64, k: f64, n: usize, order: u32| {
            if order % 2 == 1 && 2 * m.unsigned_abs() == n as u64 {
                Complex::default()
            } else {
                Complex::new(0.0, k).powu(order)
            }
        };
        Self::new(grid, |mode| {
            factor(mode.my, mode.ky, grid.ny(), order_y)
                * factor(mode.mx, mode.kx, grid.nx(), order_x)
        })
    }

    /// The filtered `[y, x]` field.
    pub fn apply(&mut self, field: ArrayView2<T>) -> Result<Array2<T>> {
        self.plan.analyse(field)?;
        for (amplitude, gain) in self.plan.spectrum.iter_mut().zip(&self.gains) {
            *amplitude *= gain;
        }
        self.plan.synthesise()
    }
}
