//! How far a filter trusts its forecasts, and the covariance of their errors.
//!
//! Both change the analyses that the forecasts start from, so each candidate is run as a filter. The
//! covariance starts as that of the climatology, and is measured in rounds, as Riccati's equation is
//! iterated. That need not converge, since aliased errors are not stationary. So only a round that
//! lowers the error on the validation frames is kept.

use ndarray::{Array3, Axis};
use whorls_core::{Error, Observations};
use whorls_kalman::interpolation::{Case, Fold, Moments, Sequence, Weights, innovations, tune};
use whorls_nn::{Position, Stretch};

use super::experiment::Cycle;
use super::linear::TUNING_SHARE;
use super::{Experiment, Folds};
use crate::analysis::Latest;
use crate::model::BackgroundErrors;
use crate::{ForecastConfig, ForecastSource, Model, Result};

type Move = fn(&mut ForecastConfig);

const ROUNDS: usize = 3;
/// Changes that are each repeated while they lower the error, and at most so many times.
const MOVES: [(Move, usize); 3] = [
    (
        |config| config.retention = 1.0 - (2.0 * (1.0 - config.retention)).max(0.015),
        5,
    ),
    // A forecast's errors are of smaller scales than the climatology's, and weaker.
    (
        |config| config.errors.tilt = (config.errors.tilt + 1.0).min(4.0),
        3,
    ),
    (
        |config| {
            config.errors.stationary = (config.errors.stationary / 4.0).max(1e-6);
            config.errors.modes /= 4.0;
            config.errors.offset /= 4.0;
        },
        4,
    ),
];
/// The part of the whole effort that the runs of one candidate may take, and the cases of a search.
const SHARE: f64 = 0.015;
const CASES: usize = 16;
/// The fewest frames in those runs.
const LEAST_FRAMES: usize = 48;

/// One frame of a run.
struct Frame {
    /// The truth less the background.
    error: Array3<f32>,
    innovations: Vec<Observations>,
}

/// A model, with the error of its settled filter.
struct Candidate {
    model: Model,
    config: ForecastConfig,
    moments: Moments,
    error: f64,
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
        ensemble: None,
        errors: Weights {
            window: 0,
            ..anomalies.covariance.weights()
        },
    };
    let attempt = |config, moments| Candidate::run(experiment, folds, model, config, moments);
    let mut best = attempt(config, (*anomalies.moments).clone())?;
    if source == ForecastSource::InverseModel
        && let Some((moments, errors)) = of_kalman_filter(experiment, &folds.held_out(model))?
    {
        best.yields_to(attempt(ForecastConfig { errors, ..config }, moments)?);
    }
    for (change, times) in MOVES {
        for _ in 0..times {
            let mut config = best.config;
            change(&mut config);
            if !best.yields_to(attempt(config, best.moments.clone())?) {
                break;
            }
        }
    }
    for _ in 0..ROUNDS {
        let runs = best.training_runs(experiment, folds)?;
        let errors = best.tuned(experiment, &runs)?;
        let config = ForecastConfig {
            errors,
            ..best.config
        };
        if !best.yields_to(attempt(config, measure(model, &runs)?)?) {
            break;
        }
    }
    *model = best.model;
    Ok(())
}

/// The forecast errors that Kalman's equations give for the inverse model of `model`.
fn of_kalman_filter(experiment: &Experiment, model: &Model) -> Result<Option<(Moments, Weights)>> {
    let Some(statistics) = &model.statistics else {
        return Ok(None);
    };
    let (system, split) = (experiment.observing(model)?, experiment.data.split());
    let observe = |at: Position| Ok(experiment.observe(&*system, at.trajectory, at.time)?.1);
    let frames = split.pairs(CASES).into_iter().map(observe);
    let frames = frames.collect::<Result<Vec<_>>>()?;
    Ok(statistics
        .inverse_model(&model.domain)?
        .forecast_errors(&frames)?)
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
        let frames = experiment.frames_within(SHARE, &model).max(LEAST_FRAMES);
        let runs = experiment.first_validation_frames(frames);
        Ok(Self {
            error: experiment.score(&folds.held_out(&model), &runs)?.later(),
            model,
            config,
            moments,
        })
    }

    /// Becomes the `next` if that has a smaller error, and says whether it did.
    fn yields_to(&mut self, next: Self) -> bool {
        let is_better = next.error < self.error;
        if is_better {
            *self = next;
        }
        is_better
    }

    fn training_runs(&self, experiment: &Experiment, folds: &Folds) -> Result<Vec<Vec<Frame>>> {
        let frames = experiment.frames_within(SHARE, &self.model);
        let mut runs = folds.runs(frames.clamp(LEAST_FRAMES, 600), 60);
        runs.retain(|(fold, _)| *fold != folds.last());
        experiment.each(&runs, |(fold, stretch)| {
            settled(experiment, &folds.model(&self.model, *fold), stretch)
        })
    }

    /// The weights that suit the errors of the later `runs`, given the moments of the earlier ones.
    fn tuned(&self, experiment: &Experiment, runs: &[Vec<Frame>]) -> Result<Weights> {
        let (early, late) = runs.split_at(runs.len().div_ceil(2));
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
                innovations: innovations(latest.linear.background.view(), cycle.observations)?,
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
