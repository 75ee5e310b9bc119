//! Where an estimate's error lies: in scale, in time, at shocks, and among the members.

use std::collections::BTreeMap;

use ndarray::{Array2, ArrayView2, Zip};
use serde::Serialize;
use whorls_spectral::{Grid, ShellSpectra};

use crate::area::Areas;
use crate::fields::Fields;
use crate::known::{has_gaps, known};
use crate::memory::LagSums;
use crate::resolution::{RowSpectra, Segments};
use crate::scoreboard::Moments;
use crate::shock::shock_error;
use crate::spectra::accumulate;
use crate::{Cells, Result};

/// What a [`Report`](crate::Report) adds to its scores. For an ensemble, all but the rank
/// histogram and the members' correlation are of its mean. Lengths are those of the truth's [`Cells`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Diagnostics {
    /// The pooled RMSE of the modes whose wavenumber rounds to 0, 1, 2, … cycles over `shorter_side`.
    /// The squares sum to that of `rmse_pooled`. It needs a truth without gaps.
    pub rmse_by_mode: Option<Vec<f64>>,
    /// The length of the domain's shorter side.
    pub shorter_side: f64,
    /// The wavelength along the rows at which the error's spectrum rises to half the truth's. It
    /// is the grid's shortest if the error stays below that, and undefined if it never is below.
    pub resolved_wavelength: Option<f64>,
    /// The unit of those two lengths.
    pub length_unit: String,
    /// The correlation of the error with that a frame later, about zero, so that a bias counts.
    pub error_lag_correlation: Option<f64>,
    /// The same for the members' departures from their mean. It matches the error's if each
    /// member is a plausible trajectory.
    pub member_lag_correlation: Option<f64>,
    /// The mean of `displacement_over_time`, given two frames or more.
    pub displacement: Option<f64>,
    /// The same for the truth.
    pub truth_displacement: Option<f64>,
    /// `‖x_t − x_{t−1}‖₂`, summed over known points, at each scored time but the first, averaged over trajectories.
    pub displacement_over_time: Vec<f64>,
    /// The same for the truth.
    pub truth_displacement_over_time: Vec<f64>,
    /// For fields of one row without gaps, the mean distance from the truth's strongest shock to the estimate's,
    /// on a domain of 2π.
    pub shock_position_error: Option<f64>,
    /// For an ensemble, the share of points at which 0, 1, …, `M` members lie below the truth.
    pub rank_histogram: Option<Vec<f64>>,
}

/// One frame's share of the [`Diagnostics`].
pub(crate) struct FrameDiagnostics {
    /// Half the squared error, by shell. Empty if the truth has gaps.
    power: Vec<f64>,
    rows: RowSpectra,
    /// Of the errors and of the members, with the frame before.
    lags: [LagSums; 2],
    /// Of the estimate and of the truth.
    displacements: Option<[f64; 2]>,
    shock_error: Option<f64>,
    /// The number of points at each rank. Empty for a single estimate.
    ranks: Vec<f64>,
}

/// Diagnoses consecutive frames.
pub(crate) struct Examiner {
    shells: ShellSpectra<f64>,
    segments: Segments,
    /// The frame before, if it counts.
    pub previous: Option<Fields>,
}

impl Examiner {
    pub fn new(cells: &Cells, grid: Grid) -> Self {
        Self {
            shells: ShellSpectra::new(grid),
            segments: Segments::new(cells),
            previous: None,
        }
    }

    /// For fields on the grid.
    pub fn examine(&mut self, fields: Fields, areas: &Areas) -> Result<FrameDiagnostics> {
        let (estimate, truth) = (fields.estimate.view(), fields.truth.view());
        let (mut power, is_whole) = (Vec::new(), !has_gaps(truth));
        if is_whole {
            let mut error = Zip::from(estimate)
                .and(truth)
                .map_collect(|&x, &y| f64::from(x) - f64::from(y));
            // So that the squares sum to the weighted mean square.
            for (row, mut errors) in error.rows_mut().into_iter().enumerate() {
                errors *= areas.of_row(row).sqrt();
            }
            power = self.shells.power(error.view())?;
        }
        let mut counts = Vec::new();
        for strip in areas.strips().filter(|_| !fields.members.is_empty()) {
            let truth = strip.of(truth);
            let members = fields
                .members
                .iter()
                .map(|member| known(strip.of(member.view()), truth));
            let members: Vec<_> = members.collect();
            let members: Vec<_> = members.iter().map(|member| member.view()).collect();
            let ranks = ranks(&members, known(truth, truth).view());
            accumulate(
                &mut counts,
                &ranks
                    .iter()
                    .map(|count| strip.weight * count)
                    .collect::<Vec<_>>(),
            );
        }
        let pair = self.previous.as_ref().map(|before| [before, &fields]);
        let lags = |pair| {
            [
                LagSums::of_errors(pair, areas),
                LagSums::of_members(pair, areas),
            ]
        };
        let diagnostics = FrameDiagnostics {
            power,
            rows: self.segments.spectra(estimate, truth),
            lags: pair.map(lags).unwrap_or_default(),
            displacements: pair.and_then(|pair| displacements(pair, areas)),
            shock_error: (is_whole && truth.nrows() == 1)
                .then(|| shock_error(estimate.row(0), truth.row(0))),
            ranks: counts,
        };
        self.previous = Some(fields);
        Ok(diagnostics)
    }
}

/// How far the estimate and the truth moved, over the points at which the truth is known both times.
fn displacements(frames: [&Fields; 2], areas: &Areas) -> Option<[f64; 2]> {
    let mut squares = [0.0; 2];
    let mut any = false;
    for strip in areas.strips() {
        let [x0, x1] = frames.map(|frame| strip.of(frame.estimate.view()));
        let [y0, y1] = frames.map(|frame| strip.of(frame.truth.view()));
        Zip::from(x0)
            .and(x1)
            .and(y0)
            .and(y1)
            .for_each(|&x0, &x1, &y0, &y1| {
                let steps = [f64::from(x1) - f64::from(x0), f64::from(y1) - f64::from(y0)];
                if !steps[1].is_nan() {
                    squares = [0, 1].map(|i| squares[i] + strip.weight * steps[i].powi(2));
                    any = true;
                }
            });
    }
    any.then(|| squares.map(f64::sqrt))
}

/// The number of points at each rank. A truth that ties with members is shared among its possible ranks.
fn ranks(members: &[ArrayView2<f32>], truth: ArrayView2<f32>) -> Vec<f64> {
    let [mut lowest, mut highest] = [(); 2].map(|()| Array2::<u32>::zeros(truth.dim()));
    for member in members {
        Zip::from(&mut lowest)
            .and(&mut highest)
            .and(member)
            .and(truth)
            .for_each(|lowest, highest, x, y| {
                *lowest += u32::from(x < y);
                *highest += u32::from(x <= y);
            });
    }
    let mut counts = vec![0.0; members.len() + 1];
    for (&lowest, &highest) in lowest.iter().zip(&highest) {
        let share = f64::from(highest - lowest + 1).recip();
        counts[lowest as usize..=highest as usize]
            .iter_mut()
            .for_each(|count| *count += share);
    }
    counts
}

/// Running sums of [`FrameDiagnostics`].
#[derive(Default)]
pub(crate) struct Tally {
    frames: usize,
    power: Vec<f64>,
    rows: RowSpectra,
    lags: [LagSums; 2],
    displacements: BTreeMap<usize, [Moments; 2]>,
    shock_error: Option<Moments>,
    ranks: Vec<f64>,
}

impl Tally {
    pub fn add(&mut self, time: usize, frame: &FrameDiagnostics) {
        self.frames += 1;
        accumulate(&mut self.power, &frame.power);
        accumulate(&mut self.ranks, &frame.ranks);
        self.rows.add(&frame.rows);
        for (sums, own) in self.lags.iter_mut().zip(frame.lags) {
            sums.add(own);
        }
        if let Some([estimate, truth]) = frame.displacements {
            let sums = self.displacements.entry(time).or_default();
            sums[0].add(estimate);
            sums[1].add(truth);
        }
        if let Some(error) = frame.shock_error {
            self.shock_error.get_or_insert_default().add(error);
        }
    }

    /// `is_whole` says that the truth had no gaps.
    pub fn finish(self, cells: &Cells, is_whole: bool) -> Diagnostics {
        let points: f64 = self.ranks.iter().sum();
        let frames = self.frames as f64;
        let [estimate, truth]: [Vec<f64>; 2] = [0, 1].map(|which| {
            self.displacements
                .values()
                .map(|sums| sums[which].mean)
                .collect()
        });
        let mean = |values: &[f64]| {
            (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
        };
        Diagnostics {
            rmse_by_mode: is_whole.then(|| {
                self.power
                    .iter()
                    .map(|power| (2.0 * power / frames).sqrt())
                    .collect()
            }),
            shorter_side: cells.shorter_side(),
            resolved_wavelength: self.rows.resolved_wavelength(cells),
            length_unit: cells.unit.clone(),
            error_lag_correlation: self.lags[0].correlation(),
            member_lag_correlation: self.lags[1].correlation(),
            displacement: mean(&estimate),
            truth_displacement: mean(&truth),
            displacement_over_time: estimate,
            truth_displacement_over_time: truth,
            shock_position_error: self
                .shock_error
                .filter(|_| is_whole)
                .map(|errors| errors.mean),
            rank_histogram: (!self.ranks.is_empty())
                .then(|| self.ranks.iter().map(|count| count / points).collect()),
        }
    }
}
