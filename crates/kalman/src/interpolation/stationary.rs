//! The part of `B` that is the same everywhere, apart from a map of deviations `D`.
//!
//! ```text
//! B(t, s) = D F⁻¹ L κ(t − s) L* F D
//! ```
//!
//! `F` is the Fourier transform, and `L L*` the cross-spectrum of the channels. Each mode has its own
//! [`Memory`] `κ`.

use std::f64::consts::PI;

use ndarray::{Array2, Array3, Array4, ArrayView2, ArrayView4, ArrayViewMut4, Axis, Zip, s};
use rayon::prelude::*;
use whorls_core::{Domain, Result};
use whorls_spectral::{Complex, Fft, FftScratch, Grid, Stream};

use super::memory::{LAGS, Memory, correlate, through_time};
use super::moments::{Entry, columns, embedding, entries};
use super::{Moments, Weights};

type Spectrum = Vec<Complex<f32>>;

/// The weakest mode, in power over the strongest. Below this, spectra hold only rounding.
const FLOOR: f64 = 1e-9;

/// One channel's row of `L`, and the memory of the process on its diagonal.
pub(super) struct Row {
    /// Each column that is kept, with its entries.
    pub factors: Vec<(usize, Spectrum)>,
    pub memory: Vec<Memory>,
}

pub(super) struct Stationary {
    fft: Fft<f32>,
    /// `D`, `[channel, y, x]`.
    pub deviations: Array3<f32>,
    pub rows: Vec<Row>,
}

/// The spectra of `moments`, with their covariances tapered to nothing beyond `reach` cells along x.
fn smoothed(
    domain: &Domain,
    moments: &Moments,
    grid: Grid,
    reach: f64,
) -> Result<Vec<Vec<Complex<f64>>>> {
    let [y, x] = domain.axes();
    // A Gaussian of the chord, unlike one of the arc, is a covariance on a circle.
    let chord = |i: usize, n: usize| n as f64 / PI * (PI * i as f64 / n as f64).sin() / reach;
    let taper = Array2::from_shape_fn(grid.shape(), |(j, i)| {
        let down = chord(j, grid.ny()) * y.spacing / x.spacing;
        (-(down * down + chord(i, grid.nx()).powi(2)) / 2.0).exp()
    });
    let fft = Fft::<f64>::new(grid);
    let smooth = |stored: ArrayView2<f32>| -> Result<_> {
        let parts = stored
            .outer_iter()
            .map(|z| Complex::new(f64::from(z[0]), f64::from(z[1])));
        let mut spectrum: Vec<_> = parts.collect();
        let (mut covariance, mut scratch) = (vec![0.0; grid.points()], fft.scratch());
        fft.inverse(&spectrum, &mut covariance, &mut scratch)?;
        covariance
            .iter_mut()
            .zip(&taper)
            .for_each(|(value, taper)| *value *= taper);
        fft.forward(&covariance, &mut spectrum, &mut scratch)?;
        Ok(spectrum)
    };
    let stored: Vec<_> = moments.spectra.outer_iter().collect();
    stored.into_par_iter().map(smooth).collect()
}

impl Stationary {
    pub fn new(domain: &Domain, moments: &Moments, weights: &Weights) -> Result<Self> {
        let (grid, channels) = (embedding(domain)?, moments.sizes.len());
        let (spectra, entries) = (
            smoothed(domain, moments, grid, weights.reach)?,
            entries(channels),
        );
        let spectrum = |entry| &spectra[entries.iter().position(|&own| own == entry).unwrap_or(0)];
        let lowest = grid.mode(0, 1).norm();
        let tilts: Vec<_> = grid
            .modes()
            .map(|mode| (1.0 + mode.norm() / lowest).powf(weights.tilt))
            .collect();

        // Cholesky's method, a row at a time, with the entries between two later channels left out.
        let mut factors: Vec<Vec<Vec<Complex<f64>>>> = Vec::new();
        for row in 0..channels {
            let power = spectrum(Entry::Cross { row, column: row });
            let floor = FLOOR * power.iter().fold(1e-20, |most: f64, z| most.max(z.re));
            let mut own: Vec<Vec<Complex<f64>>> = Vec::new();
            for column in columns(row) {
                let cross = spectrum(Entry::Cross { row, column });
                let entry = |k: usize| {
                    let others = if column == row {
                        &own
                    } else {
                        &factors[column]
                    };
                    let known: Complex<f64> = own
                        .iter()
                        .zip(others)
                        .map(|(a, b)| a[k] * b[k].conj())
                        .sum();
                    match column == row {
                        true => ((cross[k] - known).re.max(1e-4 * cross[k].re) + floor)
                            .max(floor)
                            .sqrt()
                            .into(),
                        false => (cross[k] - known) / others[column][k].re,
                    }
                };
                own.push((0..grid.spectrum_len()).map(entry).collect());
            }
            factors.push(own);
        }

        let row = |(channel, own): (usize, Vec<Vec<Complex<f64>>>)| {
            let power = spectrum(Entry::Cross {
                row: channel,
                column: channel,
            });
            let tilted = grid
                .modes()
                .zip(power)
                .zip(&tilts)
                .map(|((mode, z), tilt)| mode.multiplicity * z.re.abs() * tilt);
            let weight = weights.stationary / tilted.sum::<f64>().max(1e-20);
            let single = |factors: Vec<Complex<f64>>| {
                let scaled = factors
                    .into_iter()
                    .zip(&tilts)
                    .map(|(z, tilt)| z * (weight * tilt).sqrt());
                scaled
                    .map(|z| Complex::new(z.re as f32, z.im as f32))
                    .collect()
            };
            let lagged = LAGS.map(|lag| {
                [
                    Entry::Lagged { channel, lag },
                    Entry::Paired { channel, lag },
                ]
                .map(spectrum)
            });
            let memory = |k: usize| {
                let correlations =
                    lagged.map(|[lagged, paired]| lagged[k] / paired[k].re.max(1e-30));
                Memory::through(correlations, weights.memory)
            };
            Row {
                factors: columns(channel).zip(own.into_iter().map(single)).collect(),
                memory: (0..grid.spectrum_len())
                    .into_par_iter()
                    .map(memory)
                    .collect(),
            }
        };
        Ok(Self {
            fft: Fft::new(grid),
            deviations: moments.deviations.clone(),
            rows: factors.into_iter().enumerate().map(row).collect(),
        })
    }

    pub fn grid(&self) -> Grid {
        self.fft.grid()
    }

    /// Adds `B v` to the `[time, channel]` of `out` that are `wanted`. Both are
    /// `[time, channel, y, x]`, and `out` holds the last frames of `v`.
    pub fn add(
        &self,
        v: ArrayView4<f32>,
        out: ArrayViewMut4<f32>,
        wanted: ArrayView2<bool>,
    ) -> Result<()> {
        let (frames, channels, ..) = v.dim();
        let analyse = |work: &mut _, index: usize| {
            let (time, channel) = (index / channels, index % channels);
            self.analyse(v.slice(s![time, channel, .., ..]), channel, work)
        };
        let fields = (0..frames * channels).into_par_iter();
        let spectra: Vec<_> = fields
            .map_init(|| self.work(), analyse)
            .collect::<Result<_>>()?;

        let process = |column: usize| {
            let mut z = Array2::zeros((frames, self.grid().spectrum_len()));
            for (mut z, spectra) in z.outer_iter_mut().zip(spectra.chunks(channels)) {
                for (row, spectrum) in self.rows.iter().zip(spectra) {
                    let factor = row.factors.iter().find(|(own, _)| *own == column);
                    if let Some(((_, factor), spectrum)) = factor.zip(spectrum.as_ref()) {
                        Zip::from(&mut z)
                            .and(factor)
                            .and(spectrum)
                            .for_each(|z, l, v| *z += l.conj() * v);
                    }
                }
            }
            through_time(z, &self.rows[column].memory, |decay| decay.conj())
        };
        let processes: Vec<_> = (0..channels).into_par_iter().map(process).collect();
        let last = s![frames - out.dim().0.., ..];
        self.synthesise(
            &processes.iter().map(|z| z.slice(last)).collect::<Vec<_>>(),
            out,
            wanted,
        )
    }

    /// A random frame with this covariance, `[channel, y, x]`.
    pub fn draw(&self, stream: &mut Stream) -> Result<Array3<f32>> {
        let processes = self.rows.iter().map(|_| self.white(1, stream));
        let frames = self.fields(&processes.collect::<Result<Vec<_>>>()?)?;
        Ok(frames.index_axis_move(Axis(0), 0))
    }

    /// So many consecutive `frames` of that kind, `[time, channel, y, x]`.
    pub fn draw_sequence(&self, frames: usize, stream: &mut Stream) -> Result<Array4<f32>> {
        let process = |row: &Row| {
            let white = [self.white(frames, stream)?, self.white(frames, stream)?];
            Ok(correlate(white, &row.memory, |decay| decay.norm()))
        };
        self.fields(&self.rows.iter().map(process).collect::<Result<Vec<_>>>()?)
    }

    /// The spectra of white noise, `[time, mode]`.
    fn white(&self, frames: usize, stream: &mut Stream) -> Result<Array2<Complex<f32>>> {
        let (grid, mut scratch) = (self.grid(), self.fft.scratch());
        let mut spectra = Array2::zeros((frames, grid.spectrum_len()));
        for mut spectrum in spectra.outer_iter_mut() {
            let unit = (grid.points() as f64).sqrt().recip();
            let white: Vec<_> = (0..grid.points())
                .map(|_| (unit * stream.normal()) as f32)
                .collect();
            let spectrum = spectrum.as_slice_mut().unwrap_or_default();
            self.fft.forward(&white, spectrum, &mut scratch)?;
        }
        Ok(spectra)
    }

    /// The frames of the `processes`.
    fn fields(&self, processes: &[Array2<Complex<f32>>]) -> Result<Array4<f32>> {
        let (channels, ny, nx) = self.deviations.dim();
        let mut frames = Array4::zeros((processes[0].nrows(), channels, ny, nx));
        let all = Array2::from_elem((processes[0].nrows(), channels), true);
        let processes: Vec<_> = processes.iter().map(|z| z.view()).collect();
        self.synthesise(&processes, frames.view_mut(), all.view())?;
        Ok(frames)
    }

    fn work(&self) -> (Array2<f32>, FftScratch<f32>) {
        (Array2::zeros(self.grid().shape()), self.fft.scratch())
    }

    /// `F D field`, unless the field is zero.
    fn analyse(
        &self,
        field: ArrayView2<f32>,
        channel: usize,
        (padded, scratch): &mut (Array2<f32>, FftScratch<f32>),
    ) -> Result<Option<Spectrum>> {
        if field.iter().all(|&value| value == 0.0) {
            return Ok(None);
        }
        let inside = padded.slice_mut(s![..field.nrows(), ..field.ncols()]);
        let deviations = self.deviations.index_axis(Axis(0), channel);
        Zip::from(inside)
            .and(field)
            .and(deviations)
            .for_each(|out, x, deviation| *out = x * deviation);
        let mut spectrum = vec![Complex::default(); self.grid().spectrum_len()];
        self.fft.forward(
            padded.as_slice().unwrap_or_default(),
            &mut spectrum,
            scratch,
        )?;
        Ok(Some(spectrum))
    }

    /// Adds `D F⁻¹ L z`, for the `processes` `z`, each `[time, mode]`.
    fn synthesise(
        &self,
        processes: &[ArrayView2<Complex<f32>>],
        mut out: ArrayViewMut4<f32>,
        wanted: ArrayView2<bool>,
    ) -> Result<()> {
        let points = self.grid().points() as f32;
        let fields = out
            .outer_iter_mut()
            .flat_map(|frame| frame.into_outer_iter_mut());
        let jobs: Vec<_> = fields
            .zip(wanted.indexed_iter())
            .filter(|(_, (_, wanted))| **wanted)
            .collect();
        jobs.into_par_iter().try_for_each_init(
            || self.work(),
            |(padded, scratch), (out, ((time, channel), _))| {
                let mut spectrum = vec![Complex::default(); self.grid().spectrum_len()];
                for (column, factor) in &self.rows[channel].factors {
                    Zip::from(&mut spectrum[..])
                        .and(factor)
                        .and(processes[*column].row(time))
                        .for_each(|sum, l, z| *sum += l * z);
                }
                self.fft.inverse(
                    &spectrum,
                    padded.as_slice_mut().unwrap_or_default(),
                    scratch,
                )?;
                let inside = padded.slice(s![..out.nrows(), ..out.ncols()]);
                let deviations = self.deviations.index_axis(Axis(0), channel);
                Zip::from(out)
                    .and(inside)
                    .and(deviations)
                    .for_each(|out, x, deviation| *out += points * x * deviation);
                Ok(())
            },
        )
    }
}
