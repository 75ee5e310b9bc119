//! The linear maps from a field to a coarse grid.

use std::f64::consts::TAU;

use ndarray::{Array2, ArrayView2, Zip, s};
use serde::{Deserialize, Serialize};
pub use whorls_core::{ObservationOperator, Truncation};
use whorls_spectral::{Complex, Filter, Grid, Mode};

use crate::{AssimilateError, Result};

/// The operators that a model can be trained for. Each filters the field, and reads it at the
/// first point of each block of `s` points.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operator {
    /// Keeps the Fourier modes of the coarse grid. `s` need not be whole.
    #[default]
    Truncate,
    /// The mean of each block.
    Block,
    /// The first point of each block.
    Point,
    /// Multiplies by `exp(−|k|²(sΔx)²/6)`, keeps the modes that the coarse grid resolves, and
    /// takes the mean of each block.
    Qg,
}

impl Operator {
    /// The operator from fields on `fine` to `shape`, `[y, x]`.
    pub fn on(
        self,
        fine: Grid,
        shape: [usize; 2],
    ) -> Result<Box<dyn ObservationOperator + Send + Sync>> {
        let coarse = self.coarsen(fine, shape)?;
        let block = [0, 1].map(|axis| fine.shape()[axis] / shape[axis]);
        let blocks = |averaged, blur| Blocks {
            grids: [fine, coarse],
            block,
            averaged,
            blur,
        };
        Ok(match self {
            Self::Truncate => Box::new(Truncation::new(fine, shape)?),
            Self::Block => Box::new(blocks(block, None)),
            Self::Point => Box::new(blocks([1, 1], None)),
            Self::Qg => {
                let filter = Filter::new(fine, |mode| qg_blur(coarse, mode));
                Box::new(blocks(block, Some(filter)))
            }
        })
    }

    /// What the filter multiplies `mode` by, on the way from `fine` to `coarse`.
    pub fn response(self, [fine, coarse]: [Grid; 2], mode: Mode) -> Complex<f64> {
        let axes = [mode.my, mode.mx].into_iter().enumerate();
        let block_mean = axes.clone().map(|(axis, m)| {
            let n = fine.shape()[axis];
            let side = n / coarse.shape()[axis];
            let phases = (0..side).map(|i| Complex::cis(TAU * (m * i as i64) as f64 / n as f64));
            phases.sum::<Complex<f64>>() / side as f64
        });
        match self {
            Self::Truncate => {
                let kept = |(axis, m): (usize, i64)| 2 * m.abs() <= coarse.shape()[axis] as i64;
                f64::from(axes.into_iter().all(kept)).into()
            }
            Self::Block => block_mean.product(),
            Self::Point => 1.0.into(),
            Self::Qg => block_mean.product::<Complex<f64>>() * qg_blur(coarse, mode),
        }
    }

    /// Whether an observation belongs to the centre of its block, and not to the first point.
    pub fn is_centred(self) -> bool {
        matches!(self, Self::Block | Self::Qg)
    }

    /// The grid of `shape` on the domain of `fine`, if this operator leads there.
    pub(crate) fn coarsen(self, fine: Grid, shape: [usize; 2]) -> Result<Grid> {
        let coarse = coarsen(fine, shape)?;
        let tiles = fine.ny().is_multiple_of(shape[0]) && fine.nx().is_multiple_of(shape[1]);
        if self != Self::Truncate && !tiles {
            return Err(AssimilateError::Unsuited(format!(
                "this operator needs whole blocks, and {coarse} does not divide {fine}"
            )));
        }
        Ok(coarse)
    }
}

/// The Gaussian filter and the cut of [`Operator::Qg`].
fn qg_blur(coarse: Grid, mode: Mode) -> f64 {
    let phase = |m: i64, n: usize| (TAU * m as f64 / n as f64).powi(2);
    let exponent = phase(mode.my, coarse.ny()) + phase(mode.mx, coarse.nx());
    f64::from(coarse.resolves(mode)) * (-exponent / 6.0).exp()
}

/// The mean of the first `averaged` points of each `block`, after a real and even `blur`.
struct Blocks {
    grids: [Grid; 2],
    block: [usize; 2],
    averaged: [usize; 2],
    blur: Option<Filter<f32>>,
}

impl Blocks {
    fn blurred(&mut self, field: ArrayView2<f32>) -> whorls_core::Result<Array2<f32>> {
        match &mut self.blur {
            Some(blur) => Ok(blur.apply(field)?),
            None => Ok(field.to_owned()),
        }
    }
}

impl ObservationOperator for Blocks {
    fn apply(&mut self, field: ArrayView2<f32>) -> whorls_core::Result<Array2<f32>> {
        self.grids[0].check_shape(field.dim())?;
        let (field, [rows, columns]) = (self.blurred(field)?, self.averaged);
        Ok(
            Zip::from(field.exact_chunks(self.block)).map_collect(|block| {
                let points = block.slice(s![..rows, ..columns]);
                (points.fold(0.0, |sum, &x| sum + f64::from(x)) / points.len() as f64) as f32
            }),
        )
    }

    fn adjoint(&mut self, observation: ArrayView2<f32>) -> whorls_core::Result<Array2<f32>> {
        self.grids[1].check_shape(observation.dim())?;
        let (mut field, [rows, columns]) = (Array2::zeros(self.grids[0].shape()), self.averaged);
        Zip::from(field.exact_chunks_mut(self.block))
            .and(observation)
            .for_each(|mut block, &y| {
                let share = y / (rows * columns) as f32;
                block.slice_mut(s![..rows, ..columns]).fill(share);
            });
        self.blurred(field.view())
    }
}

/// The grid of `shape` on the domain of `fine`. It must resolve fewer modes.
pub(crate) fn coarsen(fine: Grid, shape: [usize; 2]) -> Result<Grid> {
    let coarse = fine.resized(shape[0], shape[1])?;
    let reach = |grid: Grid| grid.shape().map(|n| (n - 1) / 2);
    if shape[0] > fine.ny() || shape[1] > fine.nx() || reach(coarse) == reach(fine) {
        return Err(AssimilateError::NotCoarser {
            coarse: shape,
            fine: fine.shape(),
        });
    }
    Ok(coarse)
}
