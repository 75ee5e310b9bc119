//! A measurement of a periodic field: one filter, read at chosen points.

use std::sync::Arc;

use whorls_spectral::{Complex, Grid, Mode};

use crate::error::{check_range, check_size};
use crate::stationary::{Transform, hermitian};
use crate::{Matrix, Result, TheoryError};

/// The operator `H` that filters a field and reads it at some grid points.
///
/// The filter sets the bandwidth. The points set the resolution and the gaps, in any shape.
#[derive(Clone)]
pub struct Sensor {
    transform: Transform,
    response: Arc<[Complex<f64>]>,
    points: Vec<[usize; 2]>,
}

impl Sensor {
    /// A sensor that multiplies each mode by `response`, and reads no point yet.
    pub fn new<G: Into<Complex<f64>>>(grid: Grid, response: impl Fn(Mode) -> G) -> Result<Self> {
        let response: Vec<_> = grid.modes().map(|mode| response(mode).into()).collect();
        if !response.iter().all(|gain| gain.is_finite()) {
            return Err(TheoryError::NotFinite("the sensor's response"));
        }
        Ok(Self {
            transform: Transform::new(grid),
            response: hermitian(grid, &response, |gain| gain.conj()).into(),
            points: Vec::new(),
        })
    }

    /// The same filter, read at `points`, each `[y, x]`.
    pub fn at(&self, points: Vec<[usize; 2]>) -> Result<Self> {
        let [ny, nx] = self.grid().shape().map(|n| n as f64);
        for &[y, x] in &points {
            check_range("the row of a sensor point", y as f64, 0.0..=ny - 1.0)?;
            check_range("the column of a sensor point", x as f64, 0.0..=nx - 1.0)?;
        }
        Ok(Self {
            transform: self.transform.clone(),
            response: self.response.clone(),
            points,
        })
    }

    /// The grid of the fields.
    pub fn grid(&self) -> Grid {
        self.transform.grid()
    }

    /// The `[y, x]` of each observed value.
    pub fn points(&self) -> &[[usize; 2]] {
        &self.points
    }

    /// `H x` for each column of `fields`.
    pub fn apply(&self, fields: &Matrix) -> Result<Matrix> {
        let filtered = self
            .transform
            .filter(fields, |index| self.response[index])?;
        Ok(filtered.select_rows(&self.rows()))
    }

    /// `Hᵀ w` for each column of `weights`.
    pub fn adjoint(&self, weights: &Matrix) -> Result<Matrix> {
        check_size("the observation", weights.nrows(), self.points.len())?;
        let mut spikes = Matrix::zeros(self.grid().points(), weights.ncols());
        let rows = self.rows();
        for (mut field, weights) in spikes.column_iter_mut().zip(weights.column_iter()) {
            rows.iter()
                .zip(&weights)
                .for_each(|(&row, weight)| field[row] += weight);
        }
        self.transform
            .filter(&spikes, |index| self.response[index].conj())
    }

    /// `H C Hᵀ` for the stationary `C` with the `power` at each index. An entry depends only on
    /// the offset between its two points, so one transform gives them all.
    pub(crate) fn covariance(&self, power: impl Fn(usize) -> f64 + Sync) -> Result<Matrix> {
        let [ny, nx] = self.grid().shape();
        let gain = |index: usize| (self.response[index].norm_sqr() * power(index)).into();
        let by_offset = self.transform.filter(&Matrix::identity(ny * nx, 1), gain)?;
        let wrap = |a: usize, b: usize, n: usize| if a >= b { a - b } else { a + n - b };
        Ok(Matrix::from_fn(
            self.points.len(),
            self.points.len(),
            |i, j| {
                let ([y, x], [from_y, from_x]) = (self.points[i], self.points[j]);
                by_offset[wrap(y, from_y, ny) * nx + wrap(x, from_x, nx)]
            },
        ))
    }

    fn rows(&self) -> Vec<usize> {
        let nx = self.grid().nx();
        self.points.iter().map(|[y, x]| y * nx + x).collect()
    }
}
