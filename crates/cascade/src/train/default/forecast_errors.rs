//! The covariance of a forecast's errors in a running filter.
//!
//! It depends on the analyses that it makes, so it is measured in rounds, as Riccati's equation is
//! iterated. The first round takes that of the climatology.

use ndarray::{Array3, Axis};
use whorls_core::{Error, Observations};
use whorls_kalman::interpolation::{Case, Fold, Moments, Sequence, Weights, tune};
use whorls_nn::Stretch;

use super::linear::{TUNING_SHARE, innovations};
use super::{Experiment, Folds};
use crate::model::BackgroundErrors;
use crate::{Model, Result};

const ROUNDS: usize = 3;
/// The part of the whole effort that the runs of one round may take, and the cases of its search.
const SHARE: f64 = 0.02;
const CASES: usize = 16;

/// One frame of a run.
struct Frame {
    /// The truth less the background.
    error: Array3<f32>,
    innovations: Vec<Observations>,
}

/// Makes `model` correct its forecasts, which are the user's `own` or learned.
pub(super) fn fit(
    experiment: &Experiment,
    folds: &Folds,
    model: &mut Model,
    own: bool,
) -> Result<()> {
    let Some(statistics) = &model.statistics else {
        return Ok(());
    };
    let mut weights = Weights {
        window: 0,
        ..statistics.anomalies.covariance.weights()
    };
    let mut moments = (*statistics.anomalies.moments).clone();
    for round in 0..=ROUNDS {
        let errors = BackgroundErrors::new(&model.domain, moments, weights)?;
        if let Some((config, statistics)) = model
            .config
            .interpolation
            .as_mut()
            .zip(model.statistics.as_mut())
        {
            (config.forecast_errors, config.own_forecaster) = (Some(weights), own);
            statistics.forecast_errors = Some(errors);
        }
        if round == ROUNDS {
            break;
        }
        let frames = experiment.frames_within(SHARE, model);
        let mut runs = folds.runs(frames.clamp(16, 600), 60);
        runs.retain(|(fold, _)| *fold != folds.last());
        let run = |(fold, stretch): &(usize, Stretch)| {
            settled(experiment, &folds.model(model, *fold), stretch)
        };
        let runs = experiment.each(&runs, run)?;
        let (early, late) = runs.split_at(runs.len().div_ceil(2));
        if round > 0 && !late.is_empty() {
            let stride = late.iter().map(Vec::len).sum::<usize>().div_ceil(CASES);
            let cases = late.iter().flatten().step_by(stride).map(|frame| Case {
                innovations: vec![frame.innovations.clone()],
                error: frame.error.clone(),
            });
            let fold = Fold {
                moments: &measure(model, early)?,
                cases: cases.collect(),
            };
            weights = tune(
                &model.domain,
                &[fold],
                weights,
                TUNING_SHARE * experiment.effort / 8.0,
            )?
            .weights;
        }
        moments = measure(model, &runs)?;
    }
    Ok(())
}

/// The frames of a run, less the first quarter.
fn settled(experiment: &Experiment, model: &Model, stretch: &Stretch) -> Result<Vec<Frame>> {
    let frames = experiment.run(model, stretch, 0, |cycle| {
        let frame = |latest: &crate::analysis::Latest| -> Result<_> {
            Ok(Frame {
                error: cycle.truth - &latest.linear.background,
                innovations: innovations(cycle.observations, &latest.linear.background)?,
            })
        };
        cycle.analysis.latest.as_ref().map(frame).transpose()
    })?;
    Ok(frames
        .into_iter()
        .flatten()
        .skip(stretch.times.len() / 4)
        .collect())
}

fn measure(model: &Model, runs: &[Vec<Frame>]) -> Result<Moments> {
    let sequence = |run: &Vec<Frame>| {
        let errors: Vec<_> = run.iter().map(|frame| frame.error.view()).collect();
        let frames = ndarray::stack(Axis(0), &errors).map_err(Error::other)?;
        Ok(Sequence { start: 0, frames })
    };
    Ok(Moments::measure(
        &model.domain,
        &runs.iter().map(sequence).collect::<Result<Vec<_>>>()?,
    )?)
}
