//! The effective resolution of altimetry: the wavelength at which the error's spectrum reaches
//! half the truth's.
//!
//! The rows stand for the satellite's tracks. Each unbroken stretch of a row is a segment, which
//! loses its mean and is tapered, so the domain may have land and need not be periodic.

use std::collections::HashMap;
use std::f64::consts::PI;

use ndarray::ArrayView2;
use whorls_spectral::Complex;
use whorls_spectral::lines::LineFft;

use crate::Cells;
use crate::spectra::accumulate;

/// The fewest points in a segment. The taper blurs each of its modes over four, and these have four.
const SHORTEST_SEGMENT: usize = 8;

/// The error's share of the truth's spectrum at the resolved wavelength.
const THRESHOLD: f64 = 0.5;

/// Hann's window at the middles of `n` cells.
pub fn hann(n: usize) -> Vec<f64> {
    let weight = |i| (PI * (i as f64 + 0.5) / n as f64).sin().powi(2);
    (0..n).map(weight).collect()
}

/// Spectra along the rows, up to a common factor. Entry `m` has `m` cycles over the widest row.
#[derive(Debug, Default)]
pub(crate) struct RowSpectra {
    error: Vec<f64>,
    truth: Vec<f64>,
}

impl RowSpectra {
    pub fn add(&mut self, other: &Self) {
        accumulate(&mut self.error, &other.error);
        accumulate(&mut self.truth, &other.truth);
    }

    /// Going from long waves to short ones, where the error first rises through the threshold.
    /// That is the shortest wave of the grid if it stays below, and `None` if it never is below.
    pub fn resolved_wavelength(&self, cells: &Cells) -> Option<f64> {
        let spectra = self.error.iter().zip(&self.truth).enumerate();
        let mut shares = spectra
            .filter(|&(_, (_, &truth))| truth > 0.0)
            .map(|(cycles, (error, truth))| (cycles as f64, error / truth));
        let (mut cycles, mut share) = shares.find(|&(_, share)| share < THRESHOLD)?;
        for (next_cycles, next_share) in shares {
            if next_share >= THRESHOLD {
                cycles += (next_cycles - cycles) * (THRESHOLD - share) / (next_share - share);
                break;
            }
            (cycles, share) = (next_cycles, next_share);
        }
        Some(cells.shape[1] as f64 * widest(cells) / cycles)
    }
}

fn widest(cells: &Cells) -> f64 {
    cells.widths.iter().copied().fold(0.0, f64::max)
}

/// Takes the [`RowSpectra`] of frames.
pub(crate) struct Segments {
    /// The width of each row's cells, relative to the widest.
    widths: Vec<f64>,
    fft: LineFft<f64>,
    /// A segment of `error + i truth`, padded with zeros to the length of a row.
    line: Vec<Complex<f64>>,
    scratch: Vec<Complex<f64>>,
    /// By their length.
    tapers: HashMap<usize, Vec<f64>>,
}

impl Segments {
    pub fn new(cells: &Cells) -> Self {
        let (fft, widest) = (LineFft::new(cells.shape[1]), widest(cells));
        Self {
            widths: cells.widths.iter().map(|width| width / widest).collect(),
            line: vec![Complex::default(); cells.shape[1]],
            scratch: vec![Complex::default(); fft.scratch_len()],
            tapers: HashMap::new(),
            fft,
        }
    }

    /// For fields on the cells. The truth is NaN in the gaps.
    pub fn spectra(&mut self, estimate: ArrayView2<f32>, truth: ArrayView2<f32>) -> RowSpectra {
        let zeros = vec![0.0; self.line.len() / 2 + 1];
        let mut sums = RowSpectra {
            error: zeros.clone(),
            truth: zeros,
        };
        let mut values = Vec::new();
        for (row, (estimate, truth)) in estimate.outer_iter().zip(truth.outer_iter()).enumerate() {
            values.clear();
            values.extend(
                estimate
                    .iter()
                    .zip(truth)
                    .map(|(&x, &y)| Complex::new(f64::from(x) - f64::from(y), f64::from(y))),
            );
            for segment in values.split(|value| value.im.is_nan()) {
                if segment.len() >= SHORTEST_SEGMENT {
                    self.transform(segment);
                    self.add_power(segment.len(), self.widths[row], &mut sums);
                }
            }
        }
        sums
    }

    fn transform(&mut self, segment: &[Complex<f64>]) {
        let n = segment.len();
        let taper = self.tapers.entry(n).or_insert_with(|| hann(n));
        // About the first value, so that a uniform segment leaves no rounding behind.
        let values = || segment.iter().map(|value| value - segment[0]).zip(&*taper);
        let sum: Complex<f64> = values().map(|(value, weight)| value * weight).sum();
        let mean = sum / (n as f64 / 2.0);
        for (point, (value, weight)) in self.line.iter_mut().zip(values()) {
            *point = (value - mean) * weight;
        }
        self.line[n..].fill(Complex::default());
        self.fft.forward(&mut self.line, &mut self.scratch);
    }

    /// Adds the waves that fit in the transformed segment, of `points` cells of this `width`.
    fn add_power(&self, points: usize, width: f64, sums: &mut RowSpectra) {
        let n = self.line.len();
        let power = |mode: usize| {
            let (plus, minus) = (self.line[mode], self.line[n - mode].conj());
            [(plus + minus).norm_sqr(), (plus - minus).norm_sqr()]
        };
        for (cycles, (error, truth)) in sums.error.iter_mut().zip(&mut sums.truth).enumerate() {
            // A narrower row has this wavelength between two of its own modes.
            let mode = cycles as f64 * width;
            if mode * points as f64 >= n as f64 {
                let below = mode as usize;
                let (low, high, part) = (power(below), power(below + 1), mode - below as f64);
                // One factor of the width makes a density in wavenumber, and one weighs by area.
                let density = |i: usize| width * width * (low[i] + part * (high[i] - low[i]));
                *error += density(0);
                *truth += density(1);
            }
        }
    }
}
