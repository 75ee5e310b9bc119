//! A covariance of a few parameters, for fields of which there is no archive.
//!
//! ```text
//! q    = 1 + (ℓ_y k_y)² + (ℓ_x k_x)²
//! S(k) ∝ (1 + c_y (ℓ_y k_y)² + c_x (ℓ_x k_x)²) q^(−α)      the spectrum
//! κ(τ) = (1 + s a τ) e^(−a τ),   a = a₀ q^β                the memory of each mode
//! ```
//!
//! With `c = 0` it is Matérn's (1960). A large `c` gives the spectrum of such a field's slope, which
//! peaks at the size of its eddies, as that of a velocity does.

use std::f64::consts::TAU;

use ndarray::{Array1, Array3, Axis};
use whorls_core::{Domain, Error, Result};
use whorls_spectral::Grid;

use super::modes::Modes;
use super::moments::{Entry, embedding, entries};
use super::{Moments, Sequence};

/// The stationary covariance of one channel.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Matern {
    /// The standard deviation, in the data's units.
    pub deviation: f64,
    /// `[ℓ_y, ℓ_x]`, in grid points.
    pub lengths: [f64; 2],
    /// `[c_y, c_x]`.
    pub peaks: [f64; 2],
    /// `α`.
    pub exponent: f64,
    /// `a₀`: the rate at which the largest scales forget, a frame.
    pub rate: f64,
    /// `β`: how much faster smaller scales do.
    pub rate_exponent: f64,
    /// `s`: from 0 for a Markov process to 1 for one that is smooth in time.
    pub smoothness: f64,
}

/// One Fourier mode of a [`Matern`].
pub(super) struct MaternMode {
    /// Its share of the variance.
    pub power: f64,
    rate: f64,
    slope: f64,
}

impl MaternMode {
    /// `κ(lag)`.
    pub fn correlation(&self, lag: usize) -> f64 {
        (1.0 + self.slope * lag as f64) * (-self.rate * lag as f64).exp()
    }
}

impl Matern {
    /// Its modes on `grid`, in the order of a spectrum.
    pub(super) fn modes(&self, grid: Grid) -> Vec<MaternMode> {
        let scaled = |axis: usize, m: i64| {
            (self.lengths[axis] * TAU * m as f64 / grid.shape()[axis] as f64).powi(2)
        };
        let mut total = 0.0;
        let mode = |mode: whorls_spectral::Mode| {
            let [y, x] = [scaled(0, mode.my), scaled(1, mode.mx)];
            let log_q = (y + x).ln_1p();
            let power =
                (1.0 + self.peaks[0] * y + self.peaks[1] * x) * (-self.exponent * log_q).exp();
            let rate = self.rate * (self.rate_exponent * log_q).exp();
            total += mode.multiplicity * power;
            MaternMode {
                power,
                rate,
                slope: self.smoothness * rate,
            }
        };
        let mut modes: Vec<_> = grid.modes().map(mode).collect();
        modes.iter_mut().for_each(|mode| mode.power /= total);
        modes
    }
}

impl Moments {
    /// Those of independent `channels` on `domain`.
    pub fn of_matern(domain: &Domain, channels: &[Matern]) -> Result<Self> {
        let (grid, entries) = (embedding(domain)?, entries(channels.len()));
        let modes: Vec<_> = channels.iter().map(|own| own.modes(grid)).collect();
        let value = |(entry, mode, part): (usize, usize, usize)| {
            let (channel, lag) = match entries[entry] {
                _ if part == 1 => return 0.0,
                Entry::Cross { row, column } if row != column => return 0.0,
                Entry::Cross { row: channel, .. } | Entry::Paired { channel, .. } => (channel, 0),
                Entry::Lagged { channel, lag } => (channel, lag),
            };
            let mode = &modes[channel][mode];
            (mode.power * mode.correlation(lag)) as f32
        };
        let sizes: Array1<f32> = channels.iter().map(|own| own.deviation as f32).collect();
        let deviations = &sizes.view().insert_axis(Axis(1)).insert_axis(Axis(2)) * &domain.sea();
        Ok(Self {
            spectra: Array3::from_shape_fn((entries.len(), grid.spectrum_len(), 2), value),
            modes: Modes::none(deviations.len()),
            sizes,
            deviations,
        })
    }

    /// The same sizes and spectra, with the variance spread over the map as that of `anomalies` is.
    pub fn modulated(mut self, domain: &Domain, anomalies: &[Sequence]) -> Result<Self> {
        let measured = Self::stationary(domain, anomalies)?;
        Error::check_channels(measured.sizes.len(), self.sizes.len())?;
        let factors = &self.sizes / &measured.sizes;
        self.deviations = measured.deviations * factors.insert_axis(Axis(1)).insert_axis(Axis(2));
        Ok(self)
    }
}
