//! Values on another grid, of any resolution.

use ndarray::{Array2, ArrayView2};

use super::points::neighbours;
use super::{check_place, lattice};
use crate::{Axis, Domain, Error, ObservationOperator, Result};

/// For each observed row or column, the rows or columns of the field that it sums, with weights.
type Weights = Vec<Vec<(usize, f32)>>;

/// A length, in grid points, that is only the rounding of a cell's edge.
const SLIVER: f64 = 1e-9;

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
        Self::new(domain, centres, |axis, centres| {
            Ok(centres.iter().map(|&centre| sample(axis, centre)).collect())
        })
    }

    /// The mean over the cell around each of `centres`, which reaches halfway to the next. They
    /// rise or fall, evenly or not, and may wrap around a periodic axis. An only row or column
    /// covers its axis.
    pub fn means(domain: &Domain, centres: [Vec<f64>; 2]) -> Result<Self> {
        Self::new(domain, centres, means)
    }

    fn new(
        domain: &Domain,
        centres: [Vec<f64>; 2],
        weights: fn(Axis, &[f64]) -> Result<Weights>,
    ) -> Result<Self> {
        centres
            .iter()
            .flatten()
            .copied()
            .try_for_each(check_place)?;
        let [rows, columns] = [0, 1].map(|i| weights(domain.axes()[i], &centres[i]));
        Ok(Self {
            shape: domain.shape(),
            centres,
            weights: [rows?, columns?],
        })
    }
}

/// The share of each grid point in the value at `centre`.
fn sample(axis: Axis, centre: f64) -> Vec<(usize, f32)> {
    let weights = neighbours(axis, centre).into_iter();
    weights.filter(|&(_, weight)| weight > 0.0).collect()
}

/// The weights of the cells around `centres`. A cell no wider than the grid's own is a sample.
fn means(axis: Axis, centres: &[f64]) -> Result<Weights> {
    let length = axis.points as f64;
    let step = |pair: &[f64]| match pair[1] - pair[0] {
        step if axis.periodic && step.abs() > length / 2.0 => {
            step - length * (step / length).round()
        }
        step => step.clamp(-length, length),
    };
    let steps: Vec<_> = centres.windows(2).map(step).collect();
    if let Some(turn) = steps.windows(2).position(|pair| pair[0] * pair[1] < 0.0) {
        let allowed = "between those of its neighbours; sort the rows and columns";
        return Err(Error::setting(
            "the centre of a cell",
            centres[turn + 1],
            allowed,
        ));
    }
    let cell = |(i, &centre): (usize, &f64)| {
        // The outermost cells reach as far outwards as inwards.
        let before = steps.get(i.saturating_sub(1)).unwrap_or(&length);
        let after = steps.get(i).unwrap_or(before);
        let edges = [centre - before / 2.0, centre + after / 2.0];
        match (edges[1] - edges[0]).abs() <= 1.0 + SLIVER {
            true => sample(axis, centre),
            false => mean_between(axis, edges[0].min(edges[1]), edges[0].max(edges[1])),
        }
    };
    Ok(centres.iter().enumerate().map(cell).collect())
}

/// The share of each grid point in the mean from `start` to `end`. Point `i` covers `i − ½` to `i + ½`.
fn mean_between(axis: Axis, start: f64, end: f64) -> Vec<(usize, f32)> {
    let overlap = |i: i64| end.min(i as f64 + 0.5) - start.max(i as f64 - 0.5);
    (start.round() as i64..=end.round() as i64)
        .filter(|&i| overlap(i) > SLIVER)
        .map(|i| (axis.point(i), (overlap(i) / (end - start)) as f32))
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
