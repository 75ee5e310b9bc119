//! The second moments of a background's errors.

use ndarray::{Array1, Array2, Array3, Array4, ArrayView3, Axis, Zip};
use rayon::prelude::*;
use whorls_core::{Domain, Error, Result};
use whorls_spectral::{Complex, Fft, Grid};

use super::inverse_model::ModeDynamics;
use super::memory::LAGS;
use super::modes::Modes;
use super::variance::variance_map;
use super::{Arrays, Sequence, frame_shape, halves, take};

/// The channels whose spectra are crossed with all others. That keeps the cost linear in the number
/// of channels; the modes tie the rest together.
const ANCHORS: usize = 4;
/// The width, in cells, over which errors fade towards a coast or an edge before their transform. A
/// step there would pass for small scales.
const FADE: f64 = 2.0;
/// The loss of likelihood, a point, that a smoother map of deviations may have. The errors of a rough
/// one reach every covariance.
const SMOOTHER: f64 = 0.05;

/// What an archive shows of the errors of a background, before they are weighed into a
/// [`Covariance`](super::Covariance).
#[derive(Debug, Clone, PartialEq)]
pub struct Moments {
    /// `[channel]`: the RMS error.
    pub(super) sizes: Array1<f32>,
    /// `[channel, y, x]`: the RMS error at each point, which is zero on land.
    pub(super) deviations: Array3<f32>,
    /// `[entry, mode, 2]`: the spectra of errors over their deviations, in the order of [`entries`].
    pub(super) spectra: Array3<f32>,
    pub(super) modes: Modes,
}

/// The spectrum of the mean of `x_later(t + lag) x_earlier(t)*`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Entry {
    /// Of two channels at one time.
    Cross { row: usize, column: usize },
    /// Of one channel, so many frames apart.
    Lagged { channel: usize, lag: usize },
    /// The power of the frames that make up those pairs.
    Paired { channel: usize, lag: usize },
}

/// The columns of the cross-spectrum that are kept in `row`, of which the last is the diagonal.
pub(super) fn columns(row: usize) -> impl Iterator<Item = usize> + Clone {
    (0..row.min(ANCHORS)).chain([row])
}

/// Every spectrum that is measured for so many `channels`.
pub(super) fn entries(channels: usize) -> Vec<Entry> {
    let of_channel = |channel: usize| {
        let crossed = columns(channel).map(move |column| Entry::Cross {
            row: channel,
            column,
        });
        let in_time = move |lag| {
            [
                Entry::Lagged { channel, lag },
                Entry::Paired { channel, lag },
            ]
        };
        crossed.chain(LAGS.into_iter().flat_map(in_time))
    };
    (0..channels).flat_map(of_channel).collect()
}

/// The periodic grid of the spectra. Its margin keeps opposite edges from seeing each other.
pub(super) fn embedding(domain: &Domain) -> Result<Grid> {
    domain.embedding(|points| (points / 2).min(64), 2)
}

impl Moments {
    /// The moments of `errors`, which are taken to have a mean of zero.
    pub fn measure(domain: &Domain, errors: &[Sequence]) -> Result<Self> {
        let mut moments = Self::stationary(domain, errors)?;
        moments.modes = Modes::measure(domain, errors, moments.sizes.view());
        Ok(moments)
    }

    /// The same without the modes.
    pub(super) fn stationary(domain: &Domain, errors: &[Sequence]) -> Result<Self> {
        let shape = frame_shape(errors, domain.shape())?;
        let sea = domain.sea();
        let squares = halves(errors).map(|frames| {
            let mut sums = Array3::<f64>::zeros(shape);
            for (_, frame) in &frames {
                sums.zip_mut_with(frame, |sum, &x| *sum += f64::from(x).powi(2));
            }
            sums.zip_mut_with(&sea, |sum, &sea| *sum = if sea > 0.0 { *sum } else { 0.0 });
            sums / frames.len() as f64
        });
        let totals = (&squares[0] + &squares[1])
            .sum_axis(Axis(2))
            .sum_axis(Axis(1));
        let sizes =
            totals.mapv(|total| (total / f64::from(2.0 * sea.sum())).sqrt().max(1e-30) as f32);
        sizes
            .iter()
            .try_for_each(|&size| Error::check("the RMS error", size, 0.0..=1e36))?;
        let mut deviations = Array3::zeros(shape);
        for (channel, mut deviation) in deviations.outer_iter_mut().enumerate() {
            let unit = f64::from(sizes[channel]).powi(2);
            let relative = |squares: &Array3<f64>| {
                squares
                    .index_axis(Axis(0), channel)
                    .mapv(|x| (x / unit) as f32)
            };
            let variance = variance_map(domain, &squares.each_ref().map(relative), SMOOTHER);
            deviation.assign(&(variance.sqrt() * sizes[channel] * &sea));
        }
        Ok(Self {
            spectra: spectra(domain, errors, &deviations)?,
            modes: Modes::none(shape.iter().product()),
            sizes,
            deviations,
        })
    }

    /// The arrays that hold them.
    pub fn to_arrays(&self) -> Arrays {
        let arrays = [
            ("sizes", self.sizes.clone().into_dyn()),
            ("deviations", self.deviations.clone().into_dyn()),
            ("spectra", self.spectra.clone().into_dyn()),
            ("patterns", self.modes.patterns.clone().into_dyn()),
            ("correlations", self.modes.correlations.clone().into_dyn()),
            (
                "propagator",
                self.modes.dynamics.propagator.clone().into_dyn(),
            ),
            ("noise", self.modes.dynamics.noise.clone().into_dyn()),
        ];
        arrays.map(|(name, array)| (name.into(), array)).into()
    }

    /// Takes back what [`Self::to_arrays`] gave, for so many `channels`.
    pub fn from_arrays(arrays: &mut Arrays, domain: &Domain, channels: usize) -> Result<Self> {
        let [ny, nx] = domain.shape();
        let spectra = [
            entries(channels).len(),
            embedding(domain)?.spectrum_len(),
            2,
        ];
        let patterns: Array2<f32> = take(arrays, "patterns", &[channels * ny * nx])?;
        Ok(Self {
            sizes: take(arrays, "sizes", &[channels])?,
            deviations: take(arrays, "deviations", &[channels, ny, nx])?,
            spectra: take(arrays, "spectra", &spectra)?,
            modes: Modes {
                correlations: take(arrays, "correlations", &[patterns.nrows(), LAGS.len()])?,
                dynamics: ModeDynamics {
                    propagator: take(arrays, "propagator", &[patterns.nrows(); 2])?,
                    noise: take(arrays, "noise", &[patterns.nrows(); 2])?,
                },
                patterns,
            },
        })
    }
}

/// The spectra of `errors` over their `deviations`, which sum to one over the modes.
fn spectra(domain: &Domain, errors: &[Sequence], deviations: &Array3<f32>) -> Result<Array3<f32>> {
    let (grid, channels) = (embedding(domain)?, deviations.dim().0);
    let (fft, entries) = (Fft::<f32>::new(grid), entries(channels));
    let sea = domain.sea();
    let fade = domain.smooth(sea.view(), FADE).powi(6) * sea;
    let gain = (grid.points() as f32 / fade.pow2().sum()).sqrt();
    let mut scales = deviations.clone();
    scales.zip_mut_with(&fade, |scale, &fade| {
        *scale = if fade > 0.0 {
            gain * fade / *scale
        } else {
            0.0
        }
    });

    let analyse = |frame: ArrayView3<f32>| -> Result<Array2<Complex<f32>>> {
        let mut spectra = Array2::zeros((channels, grid.spectrum_len()));
        let (mut padded, mut scratch) = (Array2::zeros(grid.shape()), fft.scratch());
        for ((field, scales), mut spectrum) in frame
            .outer_iter()
            .zip(scales.outer_iter())
            .zip(spectra.outer_iter_mut())
        {
            let inside = padded.slice_mut(ndarray::s![..field.nrows(), ..field.ncols()]);
            Zip::from(inside)
                .and(field)
                .and(scales)
                .for_each(|out, &x, &scale| {
                    *out = if scale > 0.0 { x * scale } else { 0.0 };
                });
            let (values, spectrum) = (padded.as_slice(), spectrum.as_slice_mut());
            fft.forward(
                values.unwrap_or_default(),
                spectrum.unwrap_or_default(),
                &mut scratch,
            )?;
        }
        Ok(spectra)
    };

    let mut sums = Array2::<Complex<f64>>::zeros((entries.len(), grid.spectrum_len()));
    let mut counts = vec![0.0; entries.len()];
    for Sequence { frames, .. } in errors {
        let all = transform_all(frames, analyse)?;
        let jobs: Vec<_> = sums
            .outer_iter_mut()
            .zip(&mut counts)
            .zip(&entries)
            .collect();
        jobs.into_par_iter()
            .for_each(|((mut sums, count), &entry)| {
                let (later, earlier, lag) = match entry {
                    Entry::Cross { row, column } => (row, column, 0),
                    Entry::Lagged { channel, lag } | Entry::Paired { channel, lag } => {
                        (channel, channel, lag)
                    }
                };
                for (before, after) in all.iter().zip(all.iter().skip(lag)) {
                    *count += 1.0;
                    Zip::from(&mut sums)
                        .and(after.row(later))
                        .and(before.row(earlier))
                        .for_each(|sum, a, b| {
                            let product = match entry {
                                Entry::Paired { .. } => {
                                    ((a.norm_sqr() + b.norm_sqr()) / 2.0).into()
                                }
                                _ => a * b.conj(),
                            };
                            *sum += Complex::new(f64::from(product.re), f64::from(product.im));
                        });
                }
            });
    }
    Ok(Array3::from_shape_fn(
        (entries.len(), grid.spectrum_len(), 2),
        |(entry, mode, part)| {
            let mean = sums[[entry, mode]] / f64::max(counts[entry], 1.0);
            [mean.re, mean.im][part] as f32
        },
    ))
}

/// `transform` of each of `frames`, in parallel.
fn transform_all<T: Send>(
    frames: &Array4<f32>,
    transform: impl Fn(ArrayView3<f32>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let times = (0..frames.dim().0).into_par_iter();
    times
        .map(|time| transform(frames.index_axis(Axis(0), time)))
        .collect()
}
