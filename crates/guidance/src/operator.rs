//! The observation operator of the QG paper.

use ndarray::{Array2, ArrayView2, Zip};
use whorls_core::{Gaps, ObservationOperator, Operator};
use whorls_spectral::Grid;
use whorls_theory::Sensor;

use crate::{GuidanceError, Result};

/// [`Operator::Qg`] in the form of the paper's files: each value is repeated over its `s × s` block,
/// with NaN in the gaps.
pub struct QgOperator {
    blocks: Blocks,
    /// [`Operator::Qg`], which gives one value a block.
    means: Box<dyn ObservationOperator + Send + Sync>,
    mask: Array2<bool>,
}

impl QgOperator {
    /// Observes all of `grid` at the scale `s`, which must divide both sides. The paper has 4.
    pub fn new(grid: Grid, scale: usize) -> Result<Self> {
        let blocks = Blocks::new(grid, scale)?;
        Ok(Self {
            blocks,
            means: Operator::Qg.on(grid, blocks.coarse.shape())?,
            mask: Array2::from_elem(grid.shape(), true),
        })
    }

    /// Observes only where `mask` is true. It has one value for each point, or for each block.
    pub fn with_mask(self, mask: ArrayView2<bool>) -> Result<Self> {
        Ok(Self {
            mask: self.blocks.on_fine_grid("mask", mask)?,
            ..self
        })
    }
}

impl ObservationOperator for QgOperator {
    fn apply(&mut self, field: ArrayView2<f32>) -> whorls_core::Result<Array2<f32>> {
        let repeated = self.blocks.repeat(self.means.apply(field)?.view());
        let masked = Zip::from(&repeated).and(&self.mask);
        Ok(masked.map_collect(|&value, &seen| if seen { value } else { f32::NAN }))
    }

    /// Values in the gaps are ignored, and so is NaN anywhere.
    fn adjoint(&mut self, observation: ArrayView2<f32>) -> whorls_core::Result<Array2<f32>> {
        self.blocks.fine.check_shape(observation.dim())?;
        let mut sums = Array2::zeros(self.blocks.coarse.shape());
        for ((y, x), &value) in observation.indexed_iter() {
            if self.mask[[y, x]] && !value.is_nan() {
                sums[[y, x].map(|i| i / self.blocks.scale)] += value;
            }
        }
        self.means.adjoint(sums.view())
    }
}

/// The paper's mask of `[y, x]` points, true where observed. Of 64 columns, 0–11, 26–37 and 52–63
/// are missing, and other widths are in proportion.
pub fn swaths(shape: [usize; 2]) -> Array2<bool> {
    Array2::from_shape_fn(shape, |(_, x)| Gaps::in_swath(x, shape[1]))
}

/// A grid tiled by square blocks.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Blocks {
    pub fine: Grid,
    pub coarse: Grid,
    scale: usize,
}

impl Blocks {
    pub fn new(fine: Grid, scale: usize) -> Result<Self> {
        let shape = fine.shape();
        if !shape.iter().all(|n| n.is_multiple_of(scale)) {
            return Err(GuidanceError::Scale { scale, shape });
        }
        let coarse = fine.resized(shape[0] / scale, shape[1] / scale)?;
        Ok(Self {
            fine,
            coarse,
            scale,
        })
    }

    /// The filter that is read at the corners of blocks.
    pub fn sensor(self) -> Result<Sensor> {
        let response = |mode| Operator::Qg.response([self.fine, self.coarse], mode);
        Ok(Sensor::new(self.fine, response)?)
    }

    /// The corner of each block that is `seen`, in row-major order.
    pub fn corners(self, seen: ArrayView2<bool>) -> Vec<[usize; 2]> {
        let seen = seen.indexed_iter().filter(|(_, seen)| **seen);
        seen.map(|((y, x), _)| [y * self.scale, x * self.scale])
            .collect()
    }

    /// `values` on the fine grid, repeated if there is one a block. Errors call them `what`.
    pub fn on_fine_grid<T: Copy>(
        self,
        what: &'static str,
        values: ArrayView2<T>,
    ) -> Result<Array2<T>> {
        let (found, fine, coarse) = (values.dim().into(), self.fine.shape(), self.coarse.shape());
        match found {
            _ if found == fine => Ok(values.to_owned()),
            _ if found == coarse => Ok(self.repeat(values)),
            _ => Err(GuidanceError::Shape {
                what,
                found,
                fine,
                coarse,
            }),
        }
    }

    /// One value a block, on the fine grid.
    pub fn repeat<T: Copy>(self, values: ArrayView2<T>) -> Array2<T> {
        Array2::from_shape_fn(self.fine.shape(), |(y, x)| {
            values[[y / self.scale, x / self.scale]]
        })
    }

    /// Which blocks hold a point where the fine `mask` is true.
    pub fn any(self, mask: ArrayView2<bool>) -> Array2<bool> {
        Zip::from(mask.exact_chunks([self.scale; 2]))
            .map_collect(|block| block.iter().any(|&seen| seen))
    }

    /// The mean of what is present in each block of `observation`, or NaN if nothing is.
    pub fn means(self, observation: ArrayView2<f32>) -> Result<Array2<f64>> {
        let fine = self.on_fine_grid("observation", observation)?;
        let blocks = Zip::from(fine.exact_chunks([self.scale; 2]));
        Ok(blocks.map_collect(|block| {
            let present = || block.iter().filter(|value| !value.is_nan());
            present().map(|&value| f64::from(value)).sum::<f64>() / present().count() as f64
        }))
    }
}
