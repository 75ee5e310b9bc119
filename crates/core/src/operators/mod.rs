//! Observation operators: the maps from a field to what is measured of it.

mod cells;
mod footprints;
mod grid;
mod lift;
mod points;
mod pointwise;
mod sea;

use ndarray::{Array2, ArrayView2};

pub use self::cells::Cells;
pub use self::footprints::Footprints;
pub use self::grid::{Operator, Truncation};
pub use self::lift::Lift;
pub use self::points::Points;
pub use self::pointwise::{Nonlinearity, Pointwise};
pub use self::sea::AtSea;
use crate::{Error, Result};

/// A map `H` from a `[y, x]` field to its observation. Scattered values are one row.
pub trait ObservationOperator {
    /// `H x`. NaN marks a value that cannot be observed.
    fn apply(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>>;

    /// `Hᵀ y`, for the plain sum of products over grid points. Optimal interpolation and the
    /// learned filter need it, and the ensemble filters do not.
    fn adjoint(&mut self, _observation: ArrayView2<f32>) -> Result<Array2<f32>> {
        Err(Error::Unimplemented("ObservationOperator::adjoint"))
    }

    /// `H′(x)ᵀ y`: the adjoint of the operator linearised about `field`, which 4D-Var needs. Only a
    /// nonlinear operator has to implement it.
    fn adjoint_at(
        &mut self,
        _field: ArrayView2<f32>,
        observation: ArrayView2<f32>,
    ) -> Result<Array2<f32>> {
        self.adjoint(observation)
    }

    /// The `[y, x]` place of each value, in grid points, if values have places. Localisation needs
    /// them, and optimal interpolation converges faster with them.
    fn places(&self) -> Option<Array2<[f64; 2]>> {
        None
    }
}

macro_rules! forward {
    ($($pointer:ty),*) => {$(
        impl<H: ObservationOperator + ?Sized> ObservationOperator for $pointer {
            fn apply(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
                (**self).apply(field)
            }

            fn adjoint(&mut self, observation: ArrayView2<f32>) -> Result<Array2<f32>> {
                (**self).adjoint(observation)
            }

            fn adjoint_at(
                &mut self,
                field: ArrayView2<f32>,
                observation: ArrayView2<f32>,
            ) -> Result<Array2<f32>> {
                (**self).adjoint_at(field, observation)
            }

            fn places(&self) -> Option<Array2<[f64; 2]>> {
                (**self).places()
            }
        }
    )*};
}

forward!(Box<H>, &mut H);

/// Refuses a `place` that is not a number, or that is too far away for an index.
fn check_place(place: f64) -> Result<()> {
    match place.abs() <= 1e9 {
        true => Ok(()),
        false => Err(Error::setting(
            "the place of an observation",
            format!("{place:e}"),
            "within 1e9 grid points of the origin",
        )),
    }
}

/// The places of a grid whose rows and columns lie at `y` and `x`.
fn lattice([y, x]: &[Vec<f64>; 2]) -> Array2<[f64; 2]> {
    Array2::from_shape_fn((y.len(), x.len()), |(j, i)| [y[j], x[i]])
}
