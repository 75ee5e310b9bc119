//! The observations that an equation is fitted to.

use std::ops::Range;

use nalgebra::DMatrix;
use ndarray::{ArrayView3, ArrayView4};
use whorls_core::{Error, Operator};
use whorls_spectral::{Complex, Fft, Grid};

use crate::{Equation, Result, Unit};

/// A mean of less than this many deviations counts as none.
const NEGLIGIBLE_MEAN: f64 = 1e-3;
/// A part of the variance that may be no more than rounding.
const ROUNDING: f32 = 1e-11;

/// Evenly spaced frames of a periodic flow, on a regular grid.
pub struct Record {
    pub(crate) operator: Operator,
    /// The grid of the flow, and that of the frames.
    pub(crate) fine: Grid,
    pub(crate) coarse: Grid,
    pub(crate) fft: Fft<f32>,
    pub(crate) units: Vec<Unit>,
    /// The variance that noise gives to a mode of each channel, if that is known.
    pub(crate) noise: Option<Vec<f64>>,
    /// `None` where a frame is missing.
    pub(crate) runs: Vec<Vec<Option<Frame>>>,
}

/// The channels of one frame, one after another, in the record's units.
#[derive(Clone)]
pub(crate) struct Frame {
    /// With zeros in the gaps.
    pub spectra: Vec<Complex<f32>>,
    /// One at each point that has a value, if some have none.
    pub seen: Option<Vec<f32>>,
    /// That of the noise which has led to it, if a fit has found one.
    pub path: Option<DMatrix<f64>>,
}

/// Consecutive frames of one run.
#[derive(Debug, Clone)]
pub(crate) struct Window {
    pub run: usize,
    pub times: Range<usize>,
}

impl Record {
    /// The `runs`, each `[time, channel, y, x]` with NaN in its gaps, that `operator` has made of fields
    /// on the grid `fine`. They may be those fields themselves.
    pub fn new(runs: &[ArrayView4<f32>], operator: Operator, fine: Grid) -> Result<Self> {
        Error::check("the number of runs", runs.len(), 1..=usize::MAX)?;
        let (_, channels, ny, nx) = runs[0].dim();
        Error::check(
            "the channels of an equation",
            channels,
            1..=Equation::MAX_CHANNELS,
        )?;
        for run in runs {
            Error::check_shape("a frame", &run.shape()[1..], &[channels, ny, nx])?;
        }
        let coarse = operator.coarsen(fine, [ny, nx])?;
        let mut record = Self {
            units: (0..channels)
                .map(|channel| unit(runs, channel))
                .collect::<Result<_>>()?,
            fft: Fft::new(coarse),
            runs: Vec::new(),
            noise: None,
            operator,
            fine,
            coarse,
        };
        let frames =
            |run: &ArrayView4<f32>| run.outer_iter().map(|frame| record.frame(frame)).collect();
        record.runs = runs.iter().map(frames).collect::<Result<_>>()?;
        Ok(record)
    }

    /// The record of observations whose noise is known to have these `deviations`: one for all channels,
    /// or one for each. Otherwise it is estimated.
    pub fn with_noise(mut self, deviations: &[f64]) -> Result<Self> {
        if deviations.len() != 1 {
            Error::check_channels(deviations.len(), self.units.len())?;
        }
        (deviations.iter()).try_for_each(|&noise| Error::check_not_negative("the noise", noise))?;
        let channels = self.units.iter().zip(deviations.iter().cycle());
        let variances = channels
            .map(|(unit, noise)| (noise / unit.deviation).powi(2) / self.coarse.points() as f64);
        self.noise = Some(variances.collect());
        Ok(self)
    }

    fn frame(&self, frame: ArrayView3<f32>) -> Result<Option<Frame>> {
        let seen: Vec<_> = frame
            .iter()
            .map(|value| f32::from(value.is_finite()))
            .collect();
        let mut spectra = vec![Complex::default(); self.units.len() * self.coarse.spectrum_len()];
        let (mut scratch, planes) = (
            self.fft.scratch(),
            spectra.chunks_mut(self.coarse.spectrum_len()),
        );
        for ((field, unit), spectrum) in frame.outer_iter().zip(&self.units).zip(planes) {
            let scaled = |&value: &f32| match value.is_finite() {
                true => ((f64::from(value) - unit.mean) / unit.deviation) as f32,
                false => 0.0,
            };
            let values: Vec<_> = field.iter().map(scaled).collect();
            self.fft.forward(&values, spectrum, &mut scratch)?;
        }
        Ok(seen.contains(&1.0).then(|| Frame {
            spectra,
            seen: seen.contains(&0.0).then_some(seen),
            path: None,
        }))
    }

    /// Whether the mean of `channel` over the domain varies no more than noise could make it. Noise gives
    /// each mode at most half of the mean square change from one frame to the next.
    pub(crate) fn conserves_mean(&self, channel: usize) -> bool {
        let length = self.coarse.spectrum_len();
        let (mut variation, mut changes) = (0.0, vec![0.0; length]);
        for run in &self.runs {
            let spectra: Vec<_> = (run.iter().flatten())
                .map(|frame| &frame.spectra[channel * length..][..length])
                .collect();
            let mean =
                spectra.iter().map(|spectrum| spectrum[0].re).sum::<f32>() / spectra.len() as f32;
            for pair in spectra.windows(2) {
                variation += (pair[1][0].re - mean).powi(2);
                for (change, (before, now)) in changes.iter_mut().zip(pair[0].iter().zip(pair[1])) {
                    *change += (now - before).norm_sqr();
                }
            }
        }
        changes.sort_by(f32::total_cmp);
        variation <= changes[length / 2]
    }

    /// Whether it holds the fields themselves, without noise or gaps.
    pub(crate) fn is_exact(&self) -> bool {
        let mut frames = self.runs.iter().flatten().flatten();
        self.coarse == self.fine
            && (self.noise.as_ref()).is_some_and(|noise| noise.iter().all(|&noise| noise == 0.0))
            && frames.all(|frame| frame.seen.is_none())
    }

    /// Whether it holds whole fields, with only rounding beyond the modes of the two-thirds rule.
    pub(crate) fn is_dealiased(&self) -> bool {
        let [max_y, max_x] = self.coarse.dealiased_extent().map(|extent| extent as i64);
        let beyond: Vec<_> = (self.coarse.modes())
            .map(|mode| mode.my.abs() > max_y || mode.mx > max_x)
            .collect();
        let is_empty = |frame: &Frame| {
            let modes = frame.spectra.iter().zip(beyond.iter().cycle());
            modes
                .filter(|(_, beyond)| **beyond)
                .map(|(x, _)| x.norm_sqr())
                .sum::<f32>()
                < ROUNDING
        };
        self.coarse == self.fine && self.runs.iter().flatten().flatten().all(is_empty)
    }

    /// The frames to fit to. The last fifth of each run is held out.
    pub(crate) fn training(&self) -> Vec<Window> {
        let window = |(run, frames): (usize, &Vec<_>)| Window {
            run,
            times: 0..frames.len() - frames.len() / 5,
        };
        self.runs.iter().enumerate().map(window).collect()
    }
}

fn unit(runs: &[ArrayView4<f32>], channel: usize) -> Result<Unit> {
    let values = || {
        let all = runs
            .iter()
            .flat_map(|run| run.index_axis(ndarray::Axis(1), channel));
        all.filter(|value| value.is_finite())
            .map(|&value| f64::from(value))
    };
    let count = values().count() as f64;
    let mean = values().sum::<f64>() / count;
    let deviation = (values().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
    Error::check_positive("the deviation of a channel", deviation)?;
    let is_centred = mean.abs() < NEGLIGIBLE_MEAN * deviation;
    Ok(Unit {
        mean: if is_centred { 0.0 } else { mean },
        deviation,
    })
}

impl Window {
    /// About so many `frames` of `windows`, in pieces of at most this `length` from all over them.
    pub fn sample(windows: &[Self], frames: usize, length: usize) -> Vec<Self> {
        let pieces = windows.iter().flat_map(|window| {
            let length = length.min(frames).min(window.times.len()).max(2);
            let starts = window.times.clone().step_by(length);
            let starts = starts.filter(move |start| start + length <= window.times.end);
            starts.map(move |start| Self {
                run: window.run,
                times: start..start + length,
            })
        });
        let pieces: Vec<_> = pieces.collect();
        let each = pieces.first().map_or(1, |piece| piece.times.len());
        let count = ((frames + each / 2) / each).max(1).min(pieces.len());
        (0..count)
            .map(|index| pieces[index * pieces.len() / count].clone())
            .collect()
    }
}
