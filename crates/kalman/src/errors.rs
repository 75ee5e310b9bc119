//! Gaussian errors with a given spectrum, by the square root of their covariance.

use std::collections::HashMap;
use std::f64::consts::TAU;

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Zip, s};
use whorls_core::{Domain, Error, Result};
use whorls_spectral::{Complex, Fft, Grid, Mode, Stream};

/// Errors `U v` with the covariance `U Uᵀ`, for a control variable `v` of unit white noise.
///
/// `v` lies on a periodic grid that holds the domain in its first rows and columns. `U` filters each
/// channel, and keeps the domain's sea.
#[derive(Clone)]
pub struct SpectralErrors {
    fft: Fft<f32>,
    sea: Array2<f32>,
    /// `[channel, mode]`: the eigenvalues of the covariance on the periodic grid.
    eigenvalues: Array2<f32>,
}

impl SpectralErrors {
    /// Errors of so many `channels` on `domain`. `power` gives the mean of `|x̂(k)|²` for a channel and a
    /// mode of `grid`, which sums to the variance at a point.
    pub fn new(
        domain: &Domain,
        grid: Grid,
        channels: usize,
        power: impl Fn(usize, Mode) -> f64,
    ) -> Result<Self> {
        for (side, points) in grid.shape().into_iter().zip(domain.shape()) {
            Error::check("a side of the errors' grid", side, points..=Grid::MAX_SIDE)?;
        }
        let modes: Vec<_> = grid.modes().collect();
        let eigenvalues = Array2::from_shape_fn((channels, modes.len()), |(channel, mode)| {
            (power(channel, modes[mode]) * grid.points() as f64) as f32
        });
        for &value in &eigenvalues {
            Error::check_not_negative("the power of a mode", value.into())?;
        }
        Ok(Self {
            fft: Fft::new(grid),
            sea: domain.sea(),
            eigenvalues,
        })
    }

    /// The `[channel, y, x]` of an error.
    pub fn shape(&self) -> [usize; 3] {
        [self.eigenvalues.nrows(), self.sea.nrows(), self.sea.ncols()]
    }

    /// The `[channel, y, x]` of the control variable.
    pub fn control_shape(&self) -> [usize; 3] {
        let [ny, nx] = self.fft.grid().shape();
        [self.eigenvalues.nrows(), ny, nx]
    }

    /// These errors times `factor`.
    #[must_use]
    pub fn scaled(mut self, factor: f64) -> Self {
        self.eigenvalues *= (factor * factor) as f32;
        self
    }

    /// The sum of these errors and of independent `others` on the same grids.
    pub fn plus(mut self, others: &Self) -> Result<Self> {
        Error::check_shape("an error", &others.shape(), &self.shape())?;
        let [found, expected] = [others, &self].map(Self::control_shape);
        Error::check_shape("a control variable", &found, &expected)?;
        self.eigenvalues += &others.eigenvalues;
        Ok(self)
    }

    /// The root of the mean variance of `channel`.
    pub(crate) fn deviation(&self, channel: usize) -> f32 {
        let grid = self.fft.grid();
        let modes = grid.modes().zip(self.eigenvalues.row(channel));
        let total: f64 = modes
            .map(|(mode, &x)| mode.multiplicity * f64::from(x))
            .sum();
        (total / grid.points() as f64).sqrt() as f32
    }

    /// `U v`.
    pub fn root(&self, control: ArrayView3<f32>) -> Result<Array3<f32>> {
        let [_, ny, nx] = self.shape();
        let filtered = self.filter(control, self.eigenvalues.sqrt().view())?;
        Ok(&filtered.slice(s![.., ..ny, ..nx]) * &self.sea)
    }

    /// `Uᵀ x`.
    pub fn root_adjoint(&self, frame: ArrayView3<f32>) -> Result<Array3<f32>> {
        self.filter(self.padded(frame)?.view(), self.eigenvalues.sqrt().view())
    }

    /// A random error.
    pub fn draw(&self, stream: &mut Stream) -> Result<Array3<f32>> {
        let white = Array3::from_shape_simple_fn(self.control_shape(), || stream.normal() as f32);
        self.root(white.view())
    }

    /// `[channel, mode]`: the eigenvalues of the covariance.
    pub(crate) fn eigenvalues(&self) -> ArrayView2<'_, f32> {
        self.eigenvalues.view()
    }

    /// `[channel, mode]`: the square of the part of `frame` along each mode of unit norm.
    pub(crate) fn periodogram(&self, frame: ArrayView3<f32>) -> Result<Array2<f32>> {
        let points = self.fft.grid().points() as f32;
        let spectra = self.spectra(self.padded(frame)?.view())?;
        Ok(spectra.mapv(|z| z.norm_sqr() * points))
    }

    /// `table`, `[channel, mode]`, with each entry replaced by the mean of its shell of `|k|`.
    pub(crate) fn shell_means(&self, mut table: Array2<f32>) -> Array2<f32> {
        let grid = self.fft.grid();
        let width = TAU / grid.lengths()[0].max(grid.lengths()[1]);
        let shells: Vec<_> = (grid
            .modes()
            .map(|mode| (mode.norm() / width).round() as usize))
        .collect();
        for mut row in table.outer_iter_mut() {
            let mut sums = HashMap::<usize, [f32; 2]>::new();
            for (&shell, value) in shells.iter().zip(&row) {
                let [sum, count] = sums.entry(shell).or_default();
                *sum += value;
                *count += 1.0;
            }
            for (shell, value) in shells.iter().zip(&mut row) {
                let [sum, count] = sums[shell];
                *value = sum / count;
            }
        }
        table
    }

    /// A control variable with its modes times real `gains`, `[channel, mode]`. This is its own adjoint.
    pub(crate) fn filter(
        &self,
        control: ArrayView3<f32>,
        gains: ArrayView2<f32>,
    ) -> Result<Array3<f32>> {
        let mut spectra = self.spectra(control)?;
        Zip::from(&mut spectra)
            .and(gains)
            .for_each(|z, gain| *z *= gain);
        let (mut filtered, mut scratch) = (Array3::zeros(control.dim()), self.fft.scratch());
        for (spectrum, mut field) in spectra.outer_iter().zip(filtered.outer_iter_mut()) {
            let spectrum = spectrum.as_slice().unwrap_or_default();
            let field = field.as_slice_mut().unwrap_or_default();
            self.fft.inverse(spectrum, field, &mut scratch)?;
        }
        Ok(filtered)
    }

    fn spectra(&self, control: ArrayView3<f32>) -> Result<Array2<Complex<f32>>> {
        Error::check_shape("a control variable", control.shape(), &self.control_shape())?;
        let (mut spectra, mut scratch) =
            (Array2::default(self.eigenvalues.dim()), self.fft.scratch());
        let control = control.as_standard_layout();
        for (field, mut spectrum) in control.outer_iter().zip(spectra.outer_iter_mut()) {
            let field = field.as_slice().unwrap_or_default();
            let spectrum = spectrum.as_slice_mut().unwrap_or_default();
            self.fft.forward(field, spectrum, &mut scratch)?;
        }
        Ok(spectra)
    }

    /// The sea of `frame` on the periodic grid, with zeros elsewhere.
    fn padded(&self, frame: ArrayView3<f32>) -> Result<Array3<f32>> {
        Error::check_shape("a frame", frame.shape(), &self.shape())?;
        let [_, ny, nx] = self.shape();
        let mut padded = Array3::zeros(self.control_shape());
        padded
            .slice_mut(s![.., ..ny, ..nx])
            .assign(&(&frame * &self.sea));
        Ok(padded)
    }
}

/// What a filter that starts cold knows of a flow and of its forecaster.
#[derive(Clone)]
pub struct FlowStatistics {
    /// The expected first frame, `[channel, y, x]`.
    pub mean: Array3<f32>,
    /// The departures from it, `B`.
    pub anomalies: SpectralErrors,
    /// The errors of a forecast over one frame, `Q`.
    pub model_errors: SpectralErrors,
}
