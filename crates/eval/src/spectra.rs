//! Shell spectra averaged over frames.

use std::ops::RangeInclusive;

use ndarray::ArrayView2;
use whorls_spectral::{Grid, ShellSpectra};

use crate::error::{check_field, check_range};
use crate::{EvalError, Result};

/// Running sums of the [`ShellSpectra`] of vorticity fields on one grid.
#[derive(Debug)]
pub struct MeanSpectra {
    grid: Grid,
    shells: ShellSpectra<f64>,
    frames: usize,
    enstrophy: Vec<f64>,
    kinetic_energy: Vec<f64>,
}

impl MeanSpectra {
    /// Starts with no frames.
    pub fn new(grid: Grid) -> Self {
        Self {
            grid,
            shells: ShellSpectra::new(grid),
            frames: 0,
            enstrophy: Vec::new(),
            kinetic_energy: Vec::new(),
        }
    }

    /// Adds a finite `[y, x]` field.
    pub fn add(&mut self, vorticity: ArrayView2<f32>) -> Result<()> {
        check_field(vorticity, self.grid.shape().into())?;
        let vorticity = vorticity.mapv(f64::from);
        accumulate(&mut self.enstrophy, &self.shells.power(vorticity.view())?);
        accumulate(
            &mut self.kinetic_energy,
            &self.shells.kinetic_energy(vorticity.view())?,
        );
        self.frames += 1;
        Ok(())
    }

    /// Adds the frames of `other`, such as another thread's trajectory.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if other.grid != self.grid {
            return Err(EvalError::Mismatch("the grid of merged spectra"));
        }
        accumulate(&mut self.enstrophy, &other.enstrophy);
        accumulate(&mut self.kinetic_energy, &other.kinetic_energy);
        self.frames += other.frames;
        Ok(())
    }

    /// The mean of `½|ω̂|²` by shell. It sums to `½ mean(ω²)`.
    pub fn enstrophy(&self) -> Result<MeanSpectrum> {
        self.mean(&self.enstrophy)
    }

    /// The mean of `½|ω̂|²/|k|²` by shell. It sums to `½ mean(u² + v²)`.
    pub fn kinetic_energy(&self) -> Result<MeanSpectrum> {
        self.mean(&self.kinetic_energy)
    }

    fn mean(&self, sums: &[f64]) -> Result<MeanSpectrum> {
        if self.frames == 0 {
            return Err(EvalError::Empty("frames in the spectrum"));
        }
        let values = sums.iter().map(|sum| sum / self.frames as f64).collect();
        Ok(MeanSpectrum {
            width: self.shells.width(),
            values,
        })
    }
}

pub(crate) fn accumulate(sums: &mut Vec<f64>, terms: &[f64]) {
    sums.resize(sums.len().max(terms.len()), 0.0);
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += term;
    }
}

/// One value for each shell of wavenumbers, from `k = 0` to the corner of the grid.
#[derive(Debug, Clone, PartialEq)]
pub struct MeanSpectrum {
    width: f64,
    values: Vec<f64>,
}

impl MeanSpectrum {
    /// `(k, E(k))` for each shell. On a domain of side 2π, `k` is 0, 1, 2, ….
    pub fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        self.values
            .iter()
            .enumerate()
            .map(|(shell, &value)| (shell as f64 * self.width, value))
    }

    /// The largest `|E(k) − E_truth(k)| / E_truth(k)` over the shells with `k` in `wavenumbers`.
    ///
    /// Both spectra must reach the end of the range. A shell that is empty in the truth counts
    /// as 0 if it is empty here too, and as infinity if not.
    pub fn largest_relative_error(
        &self,
        truth: &Self,
        wavenumbers: RangeInclusive<f64>,
    ) -> Result<f64> {
        if self.width != truth.width {
            return Err(EvalError::Mismatch("the domain of compared spectra"));
        }
        let last = (self.values.len().min(truth.values.len()) - 1) as f64 * self.width;
        check_range(
            "the highest wavenumber compared",
            *wavenumbers.end(),
            0.0,
            last,
        )?;
        self.points()
            .zip(&truth.values)
            .filter(|((k, _), _)| wavenumbers.contains(k))
            .map(|((_, value), &truth)| {
                if value == truth {
                    0.0
                } else {
                    (value - truth).abs() / truth
                }
            })
            .reduce(f64::max)
            .ok_or(EvalError::Empty("shells in the range of wavenumbers"))
    }
}
