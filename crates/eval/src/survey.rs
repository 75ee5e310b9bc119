//! A first pass over one channel, for what cannot be told from one frame.

use ndarray::{Array2, Zip};
use rayon::prelude::*;
use serde::Serialize;
use whorls_io::FrameIndex;

use crate::Result;
use crate::area::Areas;
use crate::climate::Climate;
use crate::fields::{Fields, Files};

/// Frames that are read in parallel, then summed in order.
const BATCH: usize = 16;

/// Why points were left out, or perhaps should have been. Each is a share of all points.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Gaps {
    /// The truth is known there, but the estimate is missing. They are left out.
    pub share_not_estimated: f64,
    /// The truth or the estimate holds a customary marker of a gap, such as −9999 or 1e30, that its
    /// file does not declare. They are left out.
    pub share_fill_values: f64,
    /// The truth is exactly 0 there in every frame, as some models write land.
    pub share_always_zero: f64,
    /// Whether those are left out, because 0 is far outside the range of the other values.
    pub zeros_left_out: bool,
}

/// Sums over the frames at one point.
#[derive(Debug, Clone, Copy, Default)]
struct PointSums {
    frames: u32,
    zeros: u32,
    squared_error: f64,
    variance: f64,
}

pub(crate) struct Survey {
    pub(crate) climate: Climate,
    pub(crate) gaps: Gaps,
    pub(crate) share_left_out: f64,
    sums: Array2<PointSums>,
    /// The least and the greatest value of the truth other than 0.
    range: [f64; 2],
    frames: usize,
}

impl Survey {
    /// Surveys a channel, and has `files` leave out any land that it finds written as zeros.
    pub(crate) fn new(files: &mut Files, channel: usize) -> Result<Self> {
        let survey = Self::pass(files, channel)?;
        let [least, most] = survey.range;
        let zero = -files.origin(channel);
        let is_plausible = (2.0 * least - most..=2.0 * most - least).contains(&zero);
        if survey.gaps.share_always_zero == 0.0 || is_plausible || least >= most {
            return Ok(survey);
        }
        files.leave_out(channel, survey.sums.map(PointSums::is_always_zero));
        let mut sea = Self::pass(files, channel)?;
        sea.gaps.share_always_zero = survey.gaps.share_always_zero;
        sea.gaps.zeros_left_out = true;
        Ok(sea)
    }

    fn pass(files: &Files, channel: usize) -> Result<Self> {
        let mut survey = Self {
            climate: Climate::default(),
            gaps: Gaps::default(),
            share_left_out: 0.0,
            sums: Array2::default(files.shape()),
            range: [f64::INFINITY, f64::NEG_INFINITY],
            frames: 0,
        };
        let zero = -files.origin(channel) as f32;
        for batch in files.batches(BATCH) {
            let read = |&index| {
                let fields = files.read_first_member(FrameIndex { channel, ..index })?;
                Ok((Climate::of(fields.truth.view(), &files.areas), fields))
            };
            for frame in batch.par_iter().map(read).collect::<Vec<Result<_>>>() {
                let (climate, fields) = frame?;
                survey.climate = survey.climate.merge(climate);
                survey.add(&fields, zero);
            }
        }
        let points = (survey.frames * survey.sums.len()).max(1) as f64;
        let scored = survey
            .sums
            .fold(0.0, |sum, sums| sum + f64::from(sums.frames));
        let zeros = survey.sums.iter().filter(|sums| sums.is_always_zero());
        survey.share_left_out = (points - scored) / points;
        survey.gaps.share_not_estimated /= points;
        survey.gaps.share_fill_values /= points;
        survey.gaps.share_always_zero = zeros.count() as f64 / survey.sums.len() as f64;
        Ok(survey)
    }

    /// Adds a frame, in which a truth of 0 reads as `zero`.
    fn add(&mut self, fields: &Fields, zero: f32) {
        self.frames += 1;
        self.gaps.share_not_estimated += fields.not_estimated as f64;
        self.gaps.share_fill_values += fields.fill_values as f64;
        let [mut least, mut most] = self.range;
        Zip::from(&mut self.sums)
            .and(&fields.truth)
            .for_each(|sums, &truth| {
                sums.frames += u32::from(!truth.is_nan());
                sums.zeros += u32::from(truth == zero);
                if truth != zero {
                    least = least.min(truth.into());
                    most = most.max(truth.into());
                }
            });
        self.range = [least, most];
        if let Some(spread) = &fields.spread {
            let points = Zip::from(&mut self.sums)
                .and(&fields.truth)
                .and(&fields.estimate)
                .and(spread);
            points.for_each(|sums, &truth, &estimate, &spread| {
                if !truth.is_nan() {
                    sums.squared_error += (f64::from(estimate) - f64::from(truth)).powi(2);
                    sums.variance += f64::from(spread).powi(2);
                }
            });
        }
    }

    /// Pearson's correlation between the maps of the spread's RMS over time and of the error's.
    /// It is undefined if either is uniform.
    pub(crate) fn spread_error_correlation(&self, areas: &Areas) -> Option<f64> {
        let points = self.sums.indexed_iter().filter(|(_, sums)| sums.frames > 0);
        let points = points.map(|((row, _), sums)| {
            let rms = [sums.variance, sums.squared_error]
                .map(|sum| (sum / f64::from(sums.frames)).sqrt());
            (areas.of_row(row), rms)
        });
        let total: f64 = points.clone().map(|(area, _)| area).sum();
        let mean = |term: &dyn Fn([f64; 2]) -> f64| {
            points
                .clone()
                .map(|(area, rms)| area * term(rms))
                .sum::<f64>()
                / total
        };
        let means = [0, 1].map(|map| mean(&|rms| rms[map]));
        let covariance =
            |a: usize, b: usize| mean(&|rms| (rms[a] - means[a]) * (rms[b] - means[b]));
        let deviations = [0, 1].map(|map| covariance(map, map).sqrt());
        let varies = |map: usize| deviations[map] > f64::from(f32::EPSILON) * means[map];
        (varies(0) && varies(1)).then(|| covariance(0, 1) / (deviations[0] * deviations[1]))
    }
}

impl PointSums {
    /// One frame does not tell.
    fn is_always_zero(&self) -> bool {
        self.frames > 1 && self.zeros == self.frames
    }
}
