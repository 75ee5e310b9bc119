//! Covariances that are diagonal in Fourier space.

use std::ops::{Add, Mul};
use std::sync::Arc;

use rayon::prelude::*;
use whorls_spectral::{Complex, Fft, Grid};

use crate::error::check_size;
use crate::{Matrix, Result, TheoryError};

/// The covariance of a periodic field whose statistics are the same at every point.
///
/// A field is one column of a matrix, in row-major `[y, x]` order. The eigenvalues of `Σ` are the
/// `power` of each mode, `points · E|x̂|²`: white noise of unit variance has power 1.
#[derive(Clone)]
pub struct Stationary {
    transform: Transform,
    power: Arc<[f64]>,
}

impl Stationary {
    /// A covariance with the `power` of each of [`Grid::modes`]. Where a mode and its mirror image
    /// are both stored, they get their average.
    pub fn new(grid: Grid, power: &[f64]) -> Result<Self> {
        check_size("the spectrum", power.len(), grid.spectrum_len())?;
        if let Some(bad) = power.iter().find(|p| !(0.0..f64::INFINITY).contains(*p)) {
            let reason = format!("a mode has the power {bad}");
            return Err(TheoryError::NotCovariance {
                name: "the spectrum",
                reason,
            });
        }
        Ok(Self {
            transform: Transform::new(grid),
            power: hermitian(grid, power, |power| power).into(),
        })
    }

    /// The grid of the fields.
    pub fn grid(&self) -> Grid {
        self.transform.grid()
    }

    /// The power of each of [`Grid::modes`].
    pub fn power(&self) -> &[f64] {
        &self.power
    }

    /// The mean of `f(power)` over the whole plane of modes: the diagonal of `f(Σ)`.
    pub fn mean_of(&self, f: impl Fn(f64) -> f64) -> f64 {
        let modes = self.grid().modes().zip(self.power());
        let sum: f64 = modes.map(|(mode, &p)| mode.multiplicity * f(p)).sum();
        sum / self.grid().points() as f64
    }

    /// `f(Σ) x` for each column `x` of `fields`.
    ///
    /// With [`Noising::gain`](crate::Noising::gain) this is the denoiser, with `−1/Q` the score,
    /// and with the square root it colours white noise.
    pub fn apply(&self, f: impl Fn(f64) -> f64, fields: &Matrix) -> Result<Matrix> {
        let gains: Vec<_> = self.power.iter().map(|&power| f(power)).collect();
        self.transform.filter(fields, |index| gains[index].into())
    }
}

/// Fourier multipliers on the columns of a matrix.
#[derive(Clone)]
pub(crate) struct Transform(Arc<Fft<f64>>);

impl Transform {
    pub fn new(grid: Grid) -> Self {
        Self(Arc::new(Fft::new(grid)))
    }

    pub fn grid(&self) -> Grid {
        self.0.grid()
    }

    /// Multiplies the mode at each index by `gain`.
    pub fn filter(
        &self,
        fields: &Matrix,
        gain: impl Fn(usize) -> Complex<f64> + Sync,
    ) -> Result<Matrix> {
        let (fft, grid) = (&*self.0, self.grid());
        check_size("the field", fields.nrows(), grid.points())?;
        let mut filtered = fields.clone();
        let workspace = || (fft.scratch(), vec![Complex::default(); grid.spectrum_len()]);
        let columns = filtered.as_mut_slice().par_chunks_mut(grid.points());
        columns
            .with_min_len(4)
            .try_for_each_init(workspace, |(scratch, spectrum), field| {
                fft.forward(field, spectrum, scratch)?;
                for (index, amplitude) in spectrum.iter_mut().enumerate() {
                    *amplitude *= gain(index);
                }
                fft.inverse(spectrum, field, scratch)
            })?;
        Ok(filtered)
    }
}

/// The part of a multiplier that keeps fields real.
pub(crate) fn hermitian<T>(grid: Grid, values: &[T], conjugate: impl Fn(T) -> T) -> Vec<T>
where
    T: Copy + Add<Output = T> + Mul<f64, Output = T>,
{
    let modes = grid.modes().zip(values);
    let averaged = modes.map(|(mode, &value)| match mode.multiplicity > 1.0 {
        true => value,
        false => (value + conjugate(values[grid.index_of(grid.mode(-mode.my, mode.mx))])) * 0.5,
    });
    averaged.collect()
}
