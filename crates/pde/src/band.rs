use ndarray::{Array2, ArrayView2};
use whorls_spectral::{Complex, Fft, FftScratch, Grid, Mode, Real, SpectralError};

use crate::Result;

/// The modes of a grid that the 2/3 rule keeps. A solver's state is their amplitudes.
///
/// They are stored column by column for `mx = 0..=max_x`, each column running through
/// `my = 0..=max_y` and then `−max_y..=−1`. Modes with `mx < 0` are the conjugates of these.
/// With several channels, each has all its modes in turn.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Band {
    grid: Grid,
    channels: usize,
}

impl Band {
    /// The dealiased modes of `grid`, for one variable.
    pub fn new(grid: Grid) -> Self {
        Self { grid, channels: 1 }
    }

    /// The same modes for each of `channels` variables.
    pub fn with_channels(self, channels: usize) -> Self {
        Self { channels, ..self }
    }

    /// The number of variables.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The grid of the fields.
    pub fn grid(&self) -> Grid {
        self.grid
    }

    /// The number of amplitudes in a state.
    pub fn state_len(&self) -> usize {
        self.channels * self.columns() * self.column_len()
    }

    /// The modes of a state, in storage order.
    pub fn modes(&self) -> impl Iterator<Item = Mode> + use<> {
        let grid = self.grid;
        let [max_y, max_x] = grid.dealiased_extent().map(|m| m as i64);
        let columns = (0..self.channels).flat_map(move |_| 0..=max_x);
        columns.flat_map(move |mx| {
            (0..=max_y)
                .chain(-max_y..0)
                .map(move |my| grid.mode(my, mx))
        })
    }

    pub(crate) fn columns(&self) -> usize {
        self.grid.dealiased_extent()[1] + 1
    }

    pub(crate) fn column_len(&self) -> usize {
        2 * self.grid.dealiased_extent()[0] + 1
    }

    pub(crate) fn index_of(&self, my: i64, mx: i64) -> usize {
        mx as usize * self.column_len() + my.rem_euclid(self.column_len() as i64) as usize
    }
}

/// Converts between `[y, x]` fields and states on a [`Band`], one channel at a time.
#[derive(Debug)]
pub struct BandTransform<T> {
    fft: Fft<T>,
    scratch: FftScratch<T>,
    spectrum: Vec<Complex<T>>,
    /// Where the spectrum holds each mode of the band.
    positions: Vec<usize>,
}

impl<T: Real> BandTransform<T> {
    /// Plans the conversions.
    pub fn new(band: Band) -> Self {
        let (band, fft) = (band.with_channels(1), Fft::new(band.grid));
        Self {
            scratch: fft.scratch(),
            fft,
            spectrum: vec![Complex::default(); band.grid.spectrum_len()],
            positions: band.modes().map(|mode| band.grid.index_of(mode)).collect(),
        }
    }

    /// The amplitudes of `field` on the band. Its other modes are dropped.
    pub fn state(&mut self, field: ArrayView2<T>) -> Result<Vec<Complex<T>>> {
        self.fft.grid().check_shape(field.dim())?;
        let field = field.as_standard_layout();
        let values = field.as_slice().expect("standard layout is contiguous");
        self.fft
            .forward(values, &mut self.spectrum, &mut self.scratch)?;
        Ok(self.positions.iter().map(|&at| self.spectrum[at]).collect())
    }

    /// The field whose amplitudes are `state`.
    pub fn field(&mut self, state: &[Complex<T>]) -> Result<Array2<T>> {
        if state.len() != self.positions.len() {
            let (found, expected) = (state.len(), self.positions.len());
            let grid = self.fft.grid();
            return Err(SpectralError::Length {
                what: "state",
                found,
                expected,
                grid,
            }
            .into());
        }
        self.spectrum.fill(Complex::default());
        for (&at, &amplitude) in self.positions.iter().zip(state) {
            self.spectrum[at] = amplitude;
        }
        let mut field = Array2::zeros(self.fft.grid().shape());
        let values = field.as_slice_mut().expect("a new array is contiguous");
        self.fft
            .inverse(&self.spectrum, values, &mut self.scratch)?;
        Ok(field)
    }
}

/// `z` in the precision `T`.
pub(crate) fn rounded<T: Real>(z: Complex<f64>) -> Complex<T> {
    Complex::new(T::of(z.re), T::of(z.im))
}
