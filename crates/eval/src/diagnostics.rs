//! Where an estimate's error lies: in scale, in time, at shocks, and among the members.

use std::collections::BTreeMap;

use ndarray::{Array2, ArrayView2, Zip};
use serde::Serialize;
use whorls_spectral::{Grid, ShellSpectra};

use crate::Result;
use crate::frame::mean_square_error;
use crate::scoreboard::Moments;
use crate::shock::shock_error;
use crate::spectra::accumulate;

/// What a [`Report`](crate::Report) adds to its scores. For an ensemble, all but the rank
/// histogram are of its mean. The domain is taken to have sides of 2π.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Diagnostics {
    /// The pooled RMSE of the modes whose `|k|` rounds to 0, 1, 2, …. The squares sum to that of `rmse_pooled`.
    pub rmse_by_mode: Vec<f64>,
    /// The mean of `displacement_over_time`, given two frames or more.
    pub displacement: Option<f64>,
    /// The same for the truth.
    pub truth_displacement: Option<f64>,
    /// `‖x_t − x_{t−1}‖₂`, summed over points, at each scored time but the first, averaged over trajectories.
    pub displacement_over_time: Vec<f64>,
    /// The same for the truth.
    pub truth_displacement_over_time: Vec<f64>,
    /// For fields of one row, the mean distance from the truth's strongest shock to the estimate's.
    pub shock_position_error: Option<f64>,
    /// For an ensemble, the share of points at which 0, 1, …, `M` members lie below the truth.
    pub rank_histogram: Option<Vec<f64>>,
}

/// One frame's share of the [`Diagnostics`].
pub(crate) struct FrameDiagnostics {
    /// Half the squared error, by shell.
    power: Vec<f64>,
    /// Of the estimate and of the truth.
    displacements: Option<[f64; 2]>,
    shock_error: Option<f64>,
    /// Empty for a single estimate.
    ranks: Vec<f64>,
}

/// Diagnoses consecutive frames.
pub(crate) struct Examiner {
    shells: ShellSpectra<f64>,
    /// The estimate and the truth of the frame before, if it counts.
    pub previous: Option<[Array2<f32>; 2]>,
}

impl Examiner {
    pub fn new(grid: Grid) -> Self {
        Self {
            shells: ShellSpectra::new(grid),
            previous: None,
        }
    }

    /// For finite fields on the grid. `members` is empty for a single estimate.
    pub fn examine(
        &mut self,
        fields: [Array2<f32>; 2],
        members: &[ArrayView2<f32>],
    ) -> Result<FrameDiagnostics> {
        let [estimate, truth] = &fields;
        let error = Zip::from(estimate)
            .and(truth)
            .map_collect(|&x, &y| f64::from(x) - f64::from(y));
        let distance = |a: &Array2<f32>, b: &Array2<f32>| {
            (mean_square_error(a.view(), b.view()) * a.len() as f64).sqrt()
        };
        let frame = FrameDiagnostics {
            power: self.shells.power(error.view())?,
            displacements: self
                .previous
                .as_ref()
                .map(|[x, y]| [distance(estimate, x), distance(truth, y)]),
            shock_error: (truth.nrows() == 1).then(|| shock_error(estimate.row(0), truth.row(0))),
            ranks: if members.is_empty() {
                Vec::new()
            } else {
                ranks(members, truth.view())
            },
        };
        self.previous = Some(fields);
        Ok(frame)
    }
}

/// The share of points at each rank. A truth that ties with members is shared among its possible ranks.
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
        .iter()
        .map(|count| count / truth.len() as f64)
        .collect()
}

/// Running sums of [`FrameDiagnostics`].
#[derive(Default)]
pub(crate) struct Tally {
    frames: usize,
    power: Vec<f64>,
    displacements: BTreeMap<usize, [Moments; 2]>,
    shock_error: Option<Moments>,
    ranks: Vec<f64>,
}

impl Tally {
    pub fn add(&mut self, time: usize, frame: &FrameDiagnostics) {
        self.frames += 1;
        accumulate(&mut self.power, &frame.power);
        accumulate(&mut self.ranks, &frame.ranks);
        if let Some([estimate, truth]) = frame.displacements {
            let sums = self.displacements.entry(time).or_default();
            sums[0].add(estimate);
            sums[1].add(truth);
        }
        if let Some(error) = frame.shock_error {
            self.shock_error.get_or_insert_default().add(error);
        }
    }

    pub fn finish(self) -> Diagnostics {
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
            rmse_by_mode: self
                .power
                .iter()
                .map(|power| (2.0 * power / frames).sqrt())
                .collect(),
            displacement: mean(&estimate),
            truth_displacement: mean(&truth),
            displacement_over_time: estimate,
            truth_displacement_over_time: truth,
            shock_position_error: self.shock_error.map(|errors| errors.mean),
            rank_histogram: (!self.ranks.is_empty())
                .then(|| self.ranks.iter().map(|share| share / frames).collect()),
        }
    }
}
