//! The operators from a field to a coarser grid over the same domain.

use std::f64::consts::TAU;

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use whorls_spectral::{Complex, Filter, Grid, Mode, Resampler};

use super::lattice;
use crate::{Cells, Domain, Error, ObservationOperator, Result};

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
        let (domain, centres) = (Domain::from(fine), self.centres(fine.shape(), shape));
        Ok(match self {
            Self::Truncate if coarse != fine => Box::new(Truncation::new(fine, shape)?),
            Self::Truncate | Self::Point => Box::new(Cells::samples(&domain, centres)?),
            Self::Block => Box::new(Cells::means(&domain, centres)?),
            Self::Qg => Box::new(Blurred {
                blur: Filter::new(fine, |mode| qg_blur(coarse, mode)),
                blocks: Cells::means(&domain, centres)?,
            }),
        })
    }

    /// Where the rows and the columns of observations of size `coarse` lie, in points of `fine`.
    pub fn centres(self, fine: [usize; 2], coarse: [usize; 2]) -> [Vec<f64>; 2] {
        [0, 1].map(|axis| {
            let side = fine[axis] as f64 / coarse[axis] as f64;
            let first = f64::from(self.is_centred()) * (side - 1.0) / 2.0;
            (0..coarse[axis]).map(|i| first + i as f64 * side).collect()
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
    pub fn coarsen(self, fine: Grid, shape: [usize; 2]) -> Result<Grid> {
        let coarse = fine.resized(shape[0], shape[1])?;
        let refuse = |allowed| Err(Error::setting("the observation grid", coarse, allowed));
        let tiles = fine.ny().is_multiple_of(shape[0]) && fine.nx().is_multiple_of(shape[1]);
        if shape[0] > fine.ny() || shape[1] > fine.nx() {
            refuse(format!("the fields' {fine} or coarser"))
        } else if self != Self::Truncate && !tiles {
            refuse(format!(
                "one of whole blocks, and it does not divide {fine}"
            ))
        } else {
            Ok(coarse)
        }
    }
}

/// The Gaussian filter and the cut of [`Operator::Qg`].
fn qg_blur(coarse: Grid, mode: Mode) -> f64 {
    let phase = |m: i64, n: usize| (TAU * m as f64 / n as f64).powi(2);
    let exponent = phase(mode.my, coarse.ny()) + phase(mode.mx, coarse.nx());
    f64::from(coarse.resolves(mode)) * (-exponent / 6.0).exp()
}

/// Keeps the Fourier modes of a coarse grid, exactly.
pub struct Truncation {
    resampler: Resampler<f32>,
    centres: [Vec<f64>; 2],
}

impl Truncation {
    /// Observes fields on `fine` at `shape`, `[y, x]`.
    pub fn new(fine: Grid, shape: [usize; 2]) -> Result<Self> {
        Ok(Self {
            resampler: Resampler::new(fine, Operator::Truncate.coarsen(fine, shape)?)?,
            centres: Operator::Truncate.centres(fine.shape(), shape),
        })
    }
}

impl ObservationOperator for Truncation {
    fn apply(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        Ok(self.resampler.apply(field)?)
    }

    fn adjoint(&mut self, observation: ArrayView2<f32>) -> Result<Array2<f32>> {
        Ok(self.resampler.adjoint(observation)?)
    }

    fn places(&self) -> Option<Array2<[f64; 2]>> {
        Some(lattice(&self.centres))
    }
}

/// Block means after a real and even filter.
struct Blurred {
    blur: Filter<f32>,
    blocks: Cells,
}

impl ObservationOperator for Blurred {
    fn apply(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        self.blocks.apply(self.blur.apply(field)?.view())
    }

    fn adjoint(&mut self, observation: ArrayView2<f32>) -> Result<Array2<f32>> {
        Ok(self.blur.apply(self.blocks.adjoint(observation)?.view())?)
    }

    fn places(&self) -> Option<Array2<[f64; 2]>> {
        self.blocks.places()
    }
}
