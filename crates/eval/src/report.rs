//! Finished scores, which serialise as JSON.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Diagnostics, Gaps};

/// Scores over many frames. For an ensemble they are those of its mean.
///
/// Errors are in the field's units. It serialises as one flat object, with these names as keys.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// Each frame's RMSE, averaged.
    pub rmse_mean: f64,
    /// The root of the mean squared error over all points and frames.
    pub rmse_pooled: f64,
    /// Each frame's structural similarity, averaged. It needs a window without gaps in the truth.
    pub ssim: Option<f64>,
    /// The data range that `ssim` was computed with, unless it is a mean over channels.
    pub ssim_data_range: Option<f64>,
    /// The scores of the members, if the estimate is an ensemble.
    #[serde(flatten)]
    pub ensemble: Option<EnsembleScores>,
    /// The scores of a spread that came with the estimate.
    #[serde(flatten)]
    pub spread: Option<SpreadScores>,
    /// The number of frames, over all trajectories.
    pub frames_scored: usize,
    /// The sample standard deviation of `rmse_by_trajectory`, given two or more trajectories.
    pub rmse_trajectory_std: Option<f64>,
    /// The mean RMSE of each trajectory that was scored, in order.
    pub rmse_by_trajectory: Vec<f64>,
    /// The RMSE at each time that was scored, in order, averaged over trajectories.
    pub rmse_over_time: Vec<f64>,
    /// The sample standard deviation across trajectories at those times, given two or more at each.
    pub rmse_over_time_std: Option<Vec<f64>>,
}

/// Scores of the members of an ensemble of size `M`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct EnsembleScores {
    /// `M`.
    pub members: usize,
    /// The RMSE of each member in each frame, averaged.
    pub member_rmse_mean: f64,
    /// The root of the mean squared error over all members and frames.
    pub member_rmse_pooled: f64,
    /// `√((M + 1)/M · mean variance) / rmse_pooled`, which is 1 for a calibrated ensemble.
    /// It is undefined for one member, and for a mean without error.
    pub spread_skill: Option<f64>,
    /// The fair continuous ranked probability score, averaged over points. Undefined for one member.
    pub crps: Option<f64>,
}

/// Scores of the standard deviation `σ` that an estimate claims at each point.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SpreadScores {
    /// `√mean(σ²)` over all points and frames.
    pub spread_rms: f64,
    /// `spread_rms / rmse_pooled`, which is 1 if calibrated. Undefined for an estimate without error.
    pub spread_skill: Option<f64>,
    /// The correlation between the map of `σ`'s RMS over time and that of the error's. Only
    /// [`evaluate`](crate::evaluate) gives it, and not where either map is uniform.
    pub spread_error_correlation: Option<f64>,
}

/// The scores of the forecasts with one lead time, pooled over trajectories.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LeadScores {
    /// The frames since the last analysis.
    pub lead: usize,
    /// The root of the mean squared error.
    pub rmse_pooled: f64,
    /// That over the report's `truth_std`, averaged over channels.
    pub rmse_relative: Option<f64>,
    /// That of the members, or of a spread that came with the estimate. It is 1 if calibrated.
    pub spread_skill: Option<f64>,
}

/// What [`evaluate`](crate::evaluate) found. It serialises as one flat object and displays as a table.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The variable or channel, if the truth names it or has several.
    pub name: Option<String>,
    /// Its units, if the truth states them.
    pub units: Option<String>,
    /// The shape of the truth.
    pub shape: Vec<usize>,
    /// The first frame of each of the truth's trajectories that was scored.
    pub first_frame: usize,
    /// The frames between that and the last at which no point was scored. Lists over time skip them.
    pub times_left_out: Vec<usize>,
    /// The share of points that were left out, in the frames that both files have.
    pub share_left_out: f64,
    /// Why, where that is not a gap in the truth or the mask.
    #[serde(flatten)]
    pub gaps: Gaps,
    /// Whether each point counted by its area on a sphere.
    pub area_weighted: bool,
    /// The standard deviation of the truth over the scored points, for one channel.
    pub truth_std: Option<f64>,
    /// `rmse_pooled / truth_std`, averaged over channels. It is 1 for the truth's mean as an estimate.
    pub rmse_relative: Option<f64>,
    /// The scores.
    #[serde(flatten)]
    pub scores: Scores,
    /// Where the error lies.
    #[serde(flatten)]
    pub diagnostics: Diagnostics,
    /// The scores of a forecast, at each lead time that the truth has.
    pub by_lead: Vec<LeadScores>,
    /// Scores that the caller adds, such as distances, by name.
    #[serde(flatten)]
    pub further: BTreeMap<&'static str, Option<f64>>,
    /// Why each score that gaps rule out is undefined, by name.
    pub omitted: BTreeMap<&'static str, &'static str>,
    /// The report of each channel, if there are several. Above them, errors pool the channels'
    /// values as they are, and the SSIM and the ratios are means over channels.
    pub channels: Vec<Report>,
}

impl Report {
    /// The reason to omit a score that cannot skip a point.
    pub const NEEDS_WHOLE_FIELDS: &str = "it needs whole fields, and there are gaps";
}
