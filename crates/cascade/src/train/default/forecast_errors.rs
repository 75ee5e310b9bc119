//! How far a filter trusts its forecasts, and the covariance of their errors.
//!
//! Both change the analyses that the forecasts start from, so each candidate is run as a filter. The
//! covariance starts as that of the climatology, and is measured in rounds, as Riccati's equation is
//! iterated. That need not converge, since aliased errors are not stationary. So only a round that
//! lowers the error is kept.

use ndarray::{Array3, Axis};
use whorls_core::{Error, Observations};
use whorls_kalman::interpolation::{Case, Fold, Moments, Sequence, Weights, tune};
use whorls_nn::Stretch;

use super::experiment::{Cycle, pooled};
use super::linear::{TUNING_SHARE, innovations};
use super::{Experiment, Folds};
use crate::analysis::Latest;
use crate::model::BackgroundErrors;
use crate::{ForecastConfig, ForecastSource, Model, Result};

const ROUNDS: usize = 3;
/// The retentions that are tried, in turn.
const RETENTIONS: [f32; 5] = [0.985, 0.97, 0.94, 0.88, 0.75];
/// The part of the whole effort that the runs of one candidate may take, and the cases of a search.
const SHARE: f64 = 0.015;
const CASES: usize = 16;

/// One frame of a run.
struct Frame {
    /// The truth less the background.
    error: Array3<f32>,
    innovations: Vec<Observations>,
    /// The RMSE of its analysis.
    score: f64,
}

/// A model, with the settled frames of its runs over the training folds.
struct Candidate {
    model: Model,
    config: ForecastConfig,
    moments: Moments,
    runs: Vec<Vec<Frame>>,
}

/// Makes `model` correct the forecasts of `source`.
pub(super) fn fit(
    experiment: &Experiment,
    folds: &Folds,
    model: &mut Model,
    source: ForecastSource,
) -> Result<()> {
    let Some(anomalies) = model.statistics.as_ref().map(|all| &all.anomalies) else {
        return Ok(());
    };
    let config = ForecastConfig {
        source,
        retention: 1.0,
        errors: Weights {
            window: 0,
            ..anomalies.covariance.weights()
        },
    };
    let attempt = |config, moments| Candidate::run(experiment, folds, model, config, moments);
    let mut best = attempt(config, (*anomalies.moments).clone())?;
    for retention in RETENTIONS {
        let next = attempt(
            ForecastConfig {
                retention,
                ..config
            },
            best.moments.clone(),
        )?;
        if !best.yields_to(next) {
            break;
        }
    }
    for _ in 0..ROUNDS {
        let errors = best.tuned(experiment)?;
        let config = ForecastConfig {
            errors,
            ..best.config
        };
        if !best.yields_to(attempt(config, measure(model, &best.runs)?)?) {
            break;
        }
    }
    *model = best.model;
    Ok(())
}

impl Candidate {
    fn run(
        experiment: &Experiment,
        folds: &Folds,
        model: &Model,
        config: ForecastConfig,
        moments: Moments,
    ) -> Result<Self> {
        let mut model = model.clone();
        let errors = BackgroundErrors::new(&model.domain, moments.clone(), config.errors)?;
        let interpolation = model.config.interpolation.as_mut();
        if let Some((own, statistics)) = interpolation.zip(model.statistics.as_mut()) {
            (own.forecast, statistics.forecast_errors) = (Some(config), Some(errors));
        }
        let frames = experiment.frames_within(SHARE, &model);
        let mut runs = folds.runs(frames.clamp(32, 600), 60);
        runs.retain(|(fold, _)| *fold != folds.last());
        let run = |(fold, stretch): &(usize, Stretch)| {
            settled(experiment, &folds.model(&model, *fold), stretch)
        };
        Ok(Self {
            runs: experiment.each(&runs, run)?,
            model,
            config,
            moments,
        })
    }

    /// Becomes the `next` if that has a smaller error, and says whether it did.
    fn yields_to(&mut self, next: Self) -> bool {
        let error = |own: &Self| {
            own.runs
                .iter()
                .flatten()
                .map(|frame| frame.score)
                .sum::<f64>()
        };
        let is_better = error(&next) < error(self);
        super::dbg_time(&format!(
            "{:.4} {:.3?}",
            error(&next) / next.runs.iter().flatten().count() as f64,
            next.config
        )); // DEBUG
        if is_better {
            *self = next;
        }
        is_better
    }

    /// The weights that suit the errors of its later runs, given the moments of the earlier ones.
    fn tuned(&self, experiment: &Experiment) -> Result<Weights> {
        let (early, late) = self.runs.split_at(self.runs.len().div_ceil(2));
        if late.is_empty() {
            return Ok(self.config.errors);
        }
        let stride = late.iter().map(Vec::len).sum::<usize>().div_ceil(CASES);
        let cases = late.iter().flatten().step_by(stride).map(|frame| Case {
            innovations: vec![frame.innovations.clone()],
            error: frame.error.clone(),
        });
        let fold = Fold {
            moments: &measure(&self.model, early)?,
            cases: cases.collect(),
        };
        let effort = TUNING_SHARE * experiment.effort / 8.0;
        Ok(tune(&self.model.domain, &[fold], self.config.errors, effort)?.weights)
    }
}

/// The frames of a run, less the first quarter.
fn settled(experiment: &Experiment, model: &Model, stretch: &Stretch) -> Result<Vec<Frame>> {
    let frames = experiment.run(model, stretch, 0, |cycle: Cycle| {
        let frame = |latest: &Latest| -> Result<_> {
            Ok(Frame {
                error: cycle.truth - &latest.linear.background,
                innovations: innovations(cycle.observations, &latest.linear.background)?,
                score: pooled(&cycle.errors),
            })
        };
        cycle.analysis.latest.as_ref().map(frame).transpose()
    })?;
    let frames = frames.into_iter().flatten();
    Ok(frames.skip(stretch.times.len() / 4).collect())
}

fn measure(model: &Model, runs: &[Vec<Frame>]) -> Result<Moments> {
    let sequence = |run: &Vec<Frame>| {
        let errors: Vec<_> = run.iter().map(|frame| frame.error.view()).collect();
        let frames = ndarray::stack(Axis(0), &errors).map_err(Error::other)?;
        Ok(Sequence { start: 0, frames })
    };
    let sequences = runs.iter().map(sequence).collect::<Result<Vec<_>>>()?;
    Ok(Moments::measure(&model.domain, &sequences)?)
}
