//! Running the finished filter over the data, to learn its errors and its innovations.

use std::sync::Arc;

use nalgebra::Vector3;
use ndarray::Array3;
use whorls_kalman::interpolation::{self, ErrorModel};
use whorls_nn::Stretch;

use super::experiment::{Cycle, pooled};
use super::outlook::{self, Start};
use super::{Experiment, Folds, Score};
use crate::analysis::Calibrated;
use crate::embedding::upload_all;
use crate::monitor::{Chart, Ranges, Trial};
use crate::train::{HeldOut, Run};
use crate::{Assessment, Calibration, Model, Result};

/// The most runs from a cold start, and the most frames in each. A short training gets one frame
/// for each step of its corrector, so that this takes a small part of its time.
const RUNS: usize = 8;
const FRAMES: usize = 100;
/// The part of the whole effort that these runs of an interpolating filter may take.
const SHARE: f64 = 0.08;
/// The most grid values in the frames that an error model is fitted to.
const MAX_VALUES: f64 = 2e6;

/// What an interpolating filter did on every fold.
pub(super) struct Runs {
    pub score: Score,
    errors: ErrorModel,
    /// Some of its errors, embedded.
    pub samples: Vec<Array3<f32>>,
    ranges: Option<Ranges>,
}

/// One frame of those runs.
struct Analysed {
    /// Its RMSE.
    error: f64,
    trial: interpolation::Trial,
    chart: Chart,
    /// Set in some frames after the cold start.
    start: Option<Start>,
}

impl Analysed {
    fn of(cycle: &Cycle, trajectory: usize) -> Option<Self> {
        let mut mean = cycle.estimate.mean.clone();
        mean.zip_mut_with(cycle.truth, |x, &land| {
            *x = if x.is_nan() { land } else { *x }
        });
        let analysis = &*cycle.analysis;
        Some(Self {
            error: pooled(&cycle.errors),
            trial: interpolation::Trial {
                predictors: analysis.predictors(analysis.latest.as_ref()?, &mean)?,
                error: &mean - cycle.truth,
            },
            chart: analysis.monitor.state.chart,
            start: (cycle.age % 4 == 3).then_some(Start {
                trajectory,
                time: cycle.time as usize,
                mean,
                squares: None,
            }),
        })
    }
}

impl Runs {
    pub fn of(experiment: &Experiment, folds: &Folds, model: &Model) -> Result<Self> {
        let most = (MAX_VALUES / experiment.frame_size()) as usize;
        let frames = experiment.frames_within(SHARE, model).min(most);
        // Each run must outlast the window, or the errors would all be those of a cold start.
        let window = model
            .config
            .interpolation
            .as_ref()
            .map_or(0, |config| config.anomalies.window);
        let least = folds.stretches.len() * (2 * window + 2);
        let mut runs = folds.runs(frames.clamp(least, RUNS * FRAMES), 2 * FRAMES);
        runs.retain(|(fold, _)| *fold != folds.last());
        let scored = runs.len();
        runs.extend(
            experiment
                .validation_runs(model)
                .into_iter()
                .map(|run| (folds.last(), run)),
        );
        let run = |(fold, stretch): &(usize, Stretch)| {
            let model = folds.model(model, *fold);
            let visit = |cycle: Cycle| {
                let mut frame = Analysed::of(&cycle, stretch.trajectory);
                let start = frame.as_mut().and_then(|frame| frame.start.as_mut());
                // Each takes as long as two or three analyses.
                if let Some(start) =
                    start.filter(|_| cycle.age % 8 == 7 && !model.makes_forecasts())
                {
                    start.squares = outlook::hindsight(experiment, (folds, &model), &cycle, start)?;
                }
                Ok(frame)
            };
            let frames = experiment.run(&model, stretch, 0, visit)?;
            Ok(frames.into_iter().flatten().collect::<Vec<_>>())
        };
        let runs = experiment.each(&runs, run)?;
        let errors = |run: &Vec<Analysed>| run.iter().map(|frame| frame.error).collect();
        let score = Score(runs[scored..].iter().map(errors).collect());
        let (mut trials, mut charts, mut starts) = (Vec::new(), Vec::new(), Vec::new());
        for frame in runs.into_iter().flatten() {
            trials.push(frame.trial);
            charts.push(frame.chart);
            starts.extend(frame.start);
        }
        let mut errors = ErrorModel::fit(&model.domain, &trials, score.frames())?;
        let each = trials.iter().map(|trial| &trial.error);
        errors.outlook = outlook::measure(experiment, (folds, model), each, &starts)?;
        let embedding = &experiment.data.embedding;
        let zero = Array3::zeros(embedding.shape());
        let embed = |trial: &interpolation::Trial| embedding.embed(trial.error.view(), zero.view());
        Ok(Self {
            errors,
            samples: trials.iter().take(most.max(1)).map(embed).collect(),
            ranges: Ranges::of(charts.iter(), experiment.has_plateaus()?),
            score,
        })
    }
}

/// Gives an interpolating model the sizes of its errors, and the ranges of its monitor.
pub(super) fn assess_interpolated(
    run: &mut Run,
    experiment: &Experiment,
    folds: &Folds,
    linear: Runs,
) -> Result<()> {
    let model = &mut run.model;
    let is_learned = model.has_corrector() || model.makes_forecasts();
    let learned = is_learned
        .then(|| Runs::of(experiment, folds, model))
        .transpose()?;
    let whole = learned.as_ref().unwrap_or(&linear);
    model.assessment = Some(Assessment {
        frames: whole.score.frames(),
        relative_error: (whole.score.later() / linear.score.later()).min(1e6),
        calibration: vec![Calibration::default(); model.channels()],
        ranges: whole.ranges.clone(),
        linear_ranges: linear.ranges,
    });
    if let Some(statistics) = &mut model.statistics {
        statistics.linear_errors = Some(Arc::new(linear.errors));
        statistics.errors = learned.map(|learned| Arc::new(learned.errors));
    }
    Ok(())
}

/// One frame of a filter with a diagonal gain.
struct Frame {
    /// The RMSE of the filter, and of the linear analysis of the climatology.
    error: f64,
    linear: f64,
    chart: Chart,
    /// One for each channel.
    trials: Vec<Trial>,
}

/// Gives a model with a diagonal gain, which has had so many `steps`, the calibration of its members
/// and the ranges of its monitor.
pub(super) fn assess_diagonal(
    run: &mut Run,
    experiment: &Experiment,
    folds: &Folds,
    steps: u64,
) -> Result<()> {
    let (model, split) = (&run.model, experiment.data.split());
    let allowance = steps.clamp(2, (RUNS * FRAMES) as u64) as usize;
    let count = (allowance / 20).clamp(1, RUNS / 2).max(allowance / FRAMES);
    let (each, mut shortened) = (allowance / count, Vec::new());
    let mut left = each * count;
    for Stretch { trajectory, times } in split.validation.iter().chain(&split.training) {
        let frames = times.len().min(each).min(left);
        left -= frames;
        // A flow may change as it goes on, so later runs start later, and the last ends with its data.
        let done = (each * count - left - frames) as f64 / (each * count - frames).max(1) as f64;
        let start = times.start + (done * (times.len() - frames) as f64) as usize;
        shortened.extend((frames > 0).then_some(Stretch {
            trajectory: *trajectory,
            times: start..start + frames,
        }));
    }
    let visit = |cycle: Cycle| {
        let linear = cycle
            .analysis
            .linear
            .analyse(None, cycle.time, cycle.observations)?;
        let linear = cycle.analysis.linear.analysis(&linear)?;
        Ok(Frame {
            error: pooled(&cycle.errors),
            linear: pooled(&experiment.data.errors(linear.view(), cycle.truth.view())),
            chart: cycle.analysis.monitor.state.chart,
            trials: trials(experiment, &cycle)?,
        })
    };
    let runs = experiment.each(&shortened, |stretch| {
        experiment.run(model, stretch, 2, visit)
    })?;

    let held_out = || {
        runs.iter()
            .take(folds.stretches[folds.last()].len())
            .flatten()
    };
    let mean = |error: fn(&Frame) -> f64| {
        held_out().map(error).sum::<f64>() / held_out().count() as f64 * experiment.data.unit()
    };
    let held_out = HeldOut {
        frames: held_out().count(),
        linear: mean(|frame| frame.linear),
        forecast: None,
        corrected: mean(|frame| frame.error),
    };
    let ranges = Ranges::of(
        runs.iter().flatten().map(|frame| &frame.chart),
        experiment.has_plateaus()?,
    );
    let frames = runs.iter().map(Vec::len).sum();
    let mut trials: Vec<Vec<Trial>> = (0..model.channels()).map(|_| Vec::new()).collect();
    for frame in runs.into_iter().flatten() {
        (trials.iter_mut().zip(frame.trials)).for_each(|(trials, trial)| trials.push(trial));
    }
    let assessment = Assessment {
        frames,
        relative_error: (held_out.corrected / held_out.linear).min(1e6),
        calibration: trials
            .iter()
            .map(|trials| Calibration::fit(trials))
            .collect(),
        ranges,
        linear_ranges: None,
    };
    (run.model.assessment, run.held_out) = (Some(assessment), Some(held_out));
    Ok(())
}

/// What the two members of `cycle` show of each channel.
fn trials(experiment: &Experiment, cycle: &Cycle) -> Result<Vec<Trial>> {
    let (data, mean) = (experiment.data, &cycle.estimate.mean);
    let (Some(network), [a, b]) = (&cycle.analysis.network, &cycle.estimate.members[..]) else {
        return Ok(Vec::new());
    };
    let conditioning = &network.conditioning;
    let first = upload_all([&data.embedding.embed(a.view(), mean.view())], data.backend)?;
    let correction = conditioning.correction(&network.memory)?;
    let predictors = Calibrated::predictors(
        conditioning,
        &conditioning.fine.forward(&first)?,
        &correction,
    )?;
    let predictors = whorls_nn::values::<f32>(&predictors)?;
    let apart = data.errors(a.view(), b.view());
    let together = data.errors((a + b - mean).view(), mean.view());
    let trials = predictors
        .chunks(3)
        .enumerate()
        .map(|(channel, predictors)| Trial {
            age: cycle.age,
            predictors: Vector3::from_iterator(predictors.iter().map(|&x| f64::from(x))),
            error: cycle.errors[channel].powi(2),
            spread: apart[channel].powi(2) / 2.0,
            bias: (together[channel].powi(2) - apart[channel].powi(2)) / 4.0,
        });
    Ok(trials.collect())
}
