//! Values on another grid, of any resolution.

use ndarray::{Array2, ArrayView2};

use super::points::neighbours;
use super::{check_place, lattice};
use crate::{Axis, Domain, Error, ObservationOperator, Result};

/// For each observed row or column, the rows or columns of the field that it sums, with weights.
type Weights = Vec<Vec<(usize, f32)>>;

/// Samples or cell means on a grid whose rows and columns lie anywhere: `H = H_y ⊗ H_x`.
#[derive(Debug, Clone)]
pub struct Cells {
    shape: [usize; 2],
    centres: [Vec<f64>; 2],
    weights: [Weights; 2],
}

impl Cells {
    /// Linear interpolation to the rows and columns at `centres`, `[y, x]` in grid points.
    pub fn samples(domain: &Domain, centres: [Vec<f64>; 2]) -> Result<Self> {
        Self::new(domain, centres, |_, _| 0.0)
    }

    /// The mean over the cell around each of `centres`, which reaches halfway to the next. An only
    /// row or column covers its axis.
    pub fn means(domain: &Domain, centres: [Vec<f64>; 2]) -> Result<Self> {
        Self::new(domain, centres, |axis, centres| match centres {
            [first, .., last] => (last - first).abs() / (centres.len() - 1) as f64,
            _ => axis.points as f64,
        })
    }

    fn new(
        domain: &Domain,
        centres: [Vec<f64>; 2],
        width: impl Fn(Axis, &[f64]) -> f64,
    ) -> Result<Self> {
        centres
            .iter()
            .flatten()
            .copied()
            .try_for_each(check_place)?;
        let weights = [0, 1].map(|i| {
            let axis = domain.axes()[i];
            let width = width(axis, &centres[i]).min(axis.points as f64);
            centres[i]
                .iter()
                .map(|&centre| cell(axis, centre, width))
                .collect()
        });
        Ok(Self {
            shape: domain.shape(),
            centres,
            weights,
        })
    }
}

/// The share of each grid point in the mean over a cell. One that is no wider than the grid's own
/// is a sample.
fn cell(axis: Axis, centre: f64, width: f64) -> Vec<(usize, f32)> {
    if width <= 1.0 {
        return neighbours(axis, centre)
            .into_iter()
            .filter(|&(_, weight)| weight > 0.0)
            .collect();
    }
    // Grid point i covers i − ½ to i + ½.
    let (start, end) = (centre + 0.5 - width / 2.0, centre + 0.5 + width / 2.0);
    let overlap = |i: i64| end.min(i as f64 + 1.0) - start.max(i as f64);
    let points = start.floor() as i64..end.ceil() as i64;
    points
        .map(|i| (axis.point(i), (overlap(i) / width) as f32))
        .collect()
}

impl ObservationOperator for Cells {
    fn apply(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        Error::check_shape("the field", field.shape(), &self.shape)?;
        let [rows, columns] = &self.weights;
        let mut values = Array2::zeros((rows.len(), columns.len()));
        // Sums in double precision keep a small signal on a large offset.
        let mut line = ndarray::Array1::<f64>::zeros(self.shape[1]);
        for (mut out, row) in values.outer_iter_mut().zip(rows) {
            line.fill(0.0);
            for &(y, weight) in row {
                line.zip_mut_with(&field.row(y), |sum, &x| {
                    *sum += f64::from(weight) * f64::from(x)
                });
            }
            for (value, column) in out.iter_mut().zip(columns) {
                let terms = column
                    .iter()
                    .map(|&(x, weight)| f64::from(weight) * line[x]);
                *value = terms.sum::<f64>() as f32;
            }
        }
        Ok(values)
    }

    fn adjoint(&mut self, observation: ArrayView2<f32>) -> Result<Array2<f32>> {
        let [rows, columns] = &self.weights;
        Error::check_shape(
            "the observation",
            observation.shape(),
            &[rows.len(), columns.len()],
        )?;
        let mut field = Array2::zeros(self.shape);
        let mut line = ndarray::Array1::<f32>::zeros(self.shape[1]);
        for (values, row) in observation.outer_iter().zip(rows) {
            line.fill(0.0);
            for (value, column) in values.iter().zip(columns) {
                column
                    .iter()
                    .for_each(|&(x, weight)| line[x] += weight * value);
            }
            row.iter()
                .for_each(|&(y, weight)| field.row_mut(y).scaled_add(weight, &line));
        }
        Ok(field)
    }

    fn places(&self) -> Option<Array2<[f64; 2]>> {
        Some(lattice(&self.centres))
    }
}
