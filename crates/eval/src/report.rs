//! Finished scores, as JSON and as a table.

use std::fmt;

use serde::Serialize;

use crate::Diagnostics;

/// Scores over many frames. For an ensemble they are those of its mean.
///
/// Errors are in the field's units. It serialises as one flat object, with these names as keys.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// Each frame's RMSE, averaged.
    pub rmse_mean: f64,
    /// The root of the mean squared error over all frames. It is never below `rmse_mean`.
    pub rmse_pooled: f64,
    /// Each frame's structural similarity, averaged.
    pub ssim: f64,
    /// The data range that `ssim` was computed with.
    pub ssim_data_range: f64,
    /// The scores of the members, if the estimate is an ensemble.
    #[serde(flatten)]
    pub ensemble: Option<EnsembleScores>,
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

/// What [`evaluate`](crate::evaluate) found. It serialises as one flat object and displays as a table.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The shape of the truth.
    pub shape: Vec<usize>,
    /// The first frame of each trajectory that was scored.
    pub first_frame: usize,
    /// The scores.
    #[serde(flatten)]
    pub scores: Scores,
    /// Where the error lies.
    #[serde(flatten)]
    pub diagnostics: Diagnostics,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scores = &self.scores;
        let last_frame = self.first_frame + scores.rmse_over_time.len().saturating_sub(1);
        write!(
            f,
            "Frames {} to {last_frame} of shape {:?}",
            self.first_frame, self.shape
        )?;
        if let Some(ensemble) = scores.ensemble {
            write!(f, ", mean of an ensemble of {}", ensemble.members)?;
        }

        let mut row = |name: &str, value: Option<f64>, note: &str| {
            let value = value.map_or("undefined".into(), four_digits);
            f.write_str(format!("\n  {name:<21}{value:<11}{note}").trim_end())
        };
        let spread = scores
            .rmse_trajectory_std
            .map(|std| format!("± {} between trajectories", four_digits(std)));
        row(
            "RMSE, mean",
            Some(scores.rmse_mean),
            &spread.unwrap_or_default(),
        )?;
        row("RMSE, pooled", Some(scores.rmse_pooled), "")?;
        row(
            "SSIM",
            Some(scores.ssim),
            &format!("data range {}", scores.ssim_data_range),
        )?;
        let diagnostics = &self.diagnostics;
        if let Some(truth) = diagnostics.truth_displacement {
            let note = format!("{} in the truth", four_digits(truth));
            row("Displacement", diagnostics.displacement, &note)?;
        }
        if let error @ Some(_) = diagnostics.shock_position_error {
            row("Shock position error", error, "on a domain of 2π")?;
        }
        if let Some(ensemble) = scores.ensemble {
            row("Member RMSE, mean", Some(ensemble.member_rmse_mean), "")?;
            row("Member RMSE, pooled", Some(ensemble.member_rmse_pooled), "")?;
            row("Spread / skill", ensemble.spread_skill, "1 if calibrated")?;
            row("CRPS, fair", ensemble.crps, "")?;
        }
        if let Some(ranks @ [lowest, .., highest]) = diagnostics.rank_histogram.as_deref() {
            let note = format!("{} if calibrated", four_digits(2.0 / ranks.len() as f64));
            row("Outside the members", Some(lowest + highest), &note)?;
        }
        Ok(())
    }
}

/// Four significant digits, with an exponent only for very small or large values.
fn four_digits(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size @ 1e-3..1e4 => format!("{value:.*}", (3.0 - size.log10().floor()) as usize),
        _ => format!("{value:.3e}"),
    }
}
