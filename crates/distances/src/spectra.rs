//! Distances between shell spectra. They cannot see where anything is.

use ndarray::{Array1, Array2, ArrayView3};
use whorls_spectral::{Grid, ShellSpectra};

use crate::calibration::deviations;
use crate::distance::{check_fields, check_pair, grid_of, relative_error, rows};
use crate::error::at_least;
use crate::{Distance, Embedding, Result};

/// The power of a shell that is empty, which keeps its logarithm finite.
const FLOOR: f64 = 1e-30;

/// What a spectrum of a vorticity field measures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quantity {
    /// `½|ω̂|²/|k|²`.
    Energy,
    /// `½|ω̂|²`.
    Enstrophy,
}

/// `[field, quantity · shell]`: the natural logarithms of shells `1..=15n/32` on a domain of side
/// 2π, where `n` is the shorter side that exceeds one point. That is 30 shells at 64².
fn log_spectra(fields: ArrayView3<f32>, quantities: &[Quantity]) -> Result<Array2<f32>> {
    let [ny, nx] = grid_of(fields)?;
    let side = [ny, nx].into_iter().filter(|&n| n > 1).min().unwrap_or(1);
    at_least("the shorter side of the fields", side, 3)?;
    let (count, mut shells) = (15 * side / 32, ShellSpectra::new(Grid::new(ny, nx)?));
    let mut logs = Vec::new();
    for field in fields.outer_iter() {
        let field = field.mapv(f64::from);
        for quantity in quantities {
            let power = match quantity {
                Quantity::Energy => shells.kinetic_energy(field.view())?,
                Quantity::Enstrophy => shells.power(field.view())?,
            };
            logs.extend(
                power[1..=count]
                    .iter()
                    .map(|power| power.max(FLOOR).ln() as f32),
            );
        }
    }
    Ok(Array2::from_shape_vec(
        (fields.dim().0, count * quantities.len()),
        logs,
    )?)
}

/// The RMS difference of the log energy and log enstrophy spectra, each shell in units of its
/// standard deviation over the reference. There are 30 shells at 64², and more in proportion.
#[derive(Debug, Clone)]
pub struct Spectrum {
    shape: [usize; 2],
    deviations: Array1<f32>,
}

impl Spectrum {
    const BOTH: [Quantity; 2] = [Quantity::Energy, Quantity::Enstrophy];

    /// Measures the standard deviations on `reference`, vorticity as `[field, y, x]`.
    pub fn new(reference: ArrayView3<f32>) -> Result<Self> {
        Ok(Self {
            shape: grid_of(reference)?,
            deviations: deviations(log_spectra(reference, &Self::BOTH)?.view()),
        })
    }
}

impl Distance for Spectrum {
    fn embed(&self, fields: ArrayView3<f32>) -> Result<Vec<Embedding>> {
        check_fields(fields, self.shape)?;
        Ok(rows(
            (log_spectra(fields, &Self::BOTH)? / &self.deviations).view(),
        ))
    }
}

/// `‖log E(x) − log E(y)‖ / ‖log E(y)‖` over the shells of [`Spectrum`], for an estimate `x` of the
/// truth `y`. The denominator depends on the units of the field.
#[derive(Debug, Clone, Copy)]
pub struct LogSpectrum(pub Quantity);

impl Distance for LogSpectrum {
    fn embed(&self, fields: ArrayView3<f32>) -> Result<Vec<Embedding>> {
        Ok(rows(log_spectra(fields, &[self.0])?.view()))
    }

    fn compare(&self, estimate: &Embedding, truth: &Embedding) -> Result<f64> {
        check_pair(estimate, truth)?;
        relative_error(estimate.iter().zip(truth), "true log spectrum")
    }

    fn is_symmetric(&self) -> bool {
        false
    }
}
