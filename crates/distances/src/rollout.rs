//! Judging reconstructions by the forecasts that start from them.

use ndarray::{ArrayView2, ArrayView3, Axis};
use serde::{Deserialize, Serialize};
use whorls_eval::{FrameScore, Scoreboard, Ssim};
use whorls_pde::{Batch, FlowConfig};
use whorls_spectral::{Device, Grid, ShellSpectra};

use crate::distance::{check_fields, grid_of};
use crate::{Distance, DistanceError, Reconstruction, Result, energy_score, ensemble_score};

/// How an ensemble compares with the truth at one lead time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ForecastScores {
    /// The [`energy_score`] under the distance that was given.
    pub energy_score: f64,
    /// `‖x − y‖ / ‖y‖`, averaged over the members.
    pub relative_error: f64,
    /// The RMSE of the ensemble mean, in the field's units.
    pub rmse: f64,
    /// The members' mean kinetic energy over the truth's, less 1. The fields count as vorticity.
    pub energy_drift: f64,
    /// The members' mean `½ mean(x²)` over the truth's, less 1.
    pub enstrophy_drift: f64,
    /// The spread over the RMSE, which is 1 for a calibrated ensemble. It needs two members.
    pub spread_skill: Option<f64>,
    /// The fair continuous ranked probability score. It needs two members.
    pub crps: Option<f64>,
}

/// Lifts `members`, `[m, y, x]`, to the grid of `flow`, runs its solver, and scores every frame.
///
/// `truth` is `[time, y, x]` and starts at the time of the members, so entry `h` of the result is
/// for a lead of `h` frames. Random forcing is left out of the forecast.
pub fn rollout(
    flow: impl Into<FlowConfig>,
    members: ArrayView3<f32>,
    truth: ArrayView3<f32>,
    distance: &dyn Distance,
    device: Device,
) -> Result<Vec<ForecastScores>> {
    let (flow, [ny, nx]) = (flow.into(), grid_of(truth)?);
    check_fields(members, [ny, nx])?;
    let grid = flow.frame_grid()?;
    let mut batch = Batch::new(flow, members, device)?;
    let mut scores = vec![score(
        grid,
        members,
        truth.index_axis(Axis(0), 0),
        distance,
    )?];
    for truth in truth.outer_iter().skip(1) {
        batch.advance(flow.steps_per_frame())?;
        scores.push(score(grid, batch.fields()?.view(), truth, distance)?);
    }
    Ok(scores)
}

fn score(
    grid: Grid,
    members: ArrayView3<f32>,
    truth: ArrayView2<f32>,
    distance: &dyn Distance,
) -> Result<ForecastScores> {
    let each: Vec<_> = members.outer_iter().collect();
    let mut board = Scoreboard::default();
    board.add(
        0,
        0,
        FrameScore::of_ensemble(&each, truth, &Ssim::default())?,
    )?;
    let pointwise = board.scores()?;

    let mut shells = ShellSpectra::new(grid);
    let mut budgets = |field: ArrayView2<f32>| -> Result<[f64; 2]> {
        let spectra = [shells.kinetic_energy(field)?, shells.power(field)?];
        Ok(spectra.map(|shells| shells.iter().sum()))
    };
    let (true_budgets, mut drifts) = (budgets(truth)?, [-1.0; 2]);
    if true_budgets.contains(&0.0) {
        return Err(DistanceError::ZeroNorm("true velocity"));
    }
    for &member in &each {
        for ((drift, budget), truth) in drifts.iter_mut().zip(budgets(member)?).zip(true_budgets) {
            *drift += budget / truth / each.len() as f64;
        }
    }
    Ok(ForecastScores {
        energy_score: energy_score(distance, members, truth)?,
        relative_error: ensemble_score(&Reconstruction, members, truth)?,
        rmse: pointwise.rmse_mean,
        energy_drift: drifts[0],
        enstrophy_drift: drifts[1],
        spread_skill: pointwise.ensemble.and_then(|scores| scores.spread_skill),
        crps: pointwise.ensemble.and_then(|scores| scores.crps),
    })
}
