//! Fitting optimal interpolation to the archive.

use std::sync::Arc;

use ndarray::Array4;
use rayon::prelude::*;
use whorls_core::Time;
use whorls_kalman::interpolation::{
    Case, Climatology, Cycles, Fold, Moments, Sequence, Tuned, Weights, innovations, tune,
};
use whorls_nn::Stretch;

use super::folds::spread;
use super::{Experiment, Folds};
use crate::model::{BackgroundErrors, Statistics};
use crate::{Model, Result};

/// The most frames and the most values that statistics are measured on, and the longest run of them.
const MAX_FRAMES: usize = 2048;
const MAX_VALUES: usize = 1 << 24;
const LONGEST_RUN: usize = 100;
/// The part of the whole effort that tuning may take.
pub(super) const TUNING_SHARE: f64 = 0.25;
/// The fields that a covariance is applied to for one case in a whole search, and the most cases.
const FIELDS_A_CASE: f64 = 12000.0;
const MAX_CASES: usize = 160;
/// The most values in the windows of all frames of an analysis, which bounds its cost.
const WINDOW_VALUES: usize = 1 << 18;

/// Gives `model` the statistics of all frames, and each of the `folds` those of the others. Returns
/// the cost of an analysis.
pub(super) fn fit(experiment: &Experiment, folds: &mut Folds, model: &mut Model) -> Result<f64> {
    let domain = &model.domain.clone();
    let frames = MAX_FRAMES
        .min(MAX_VALUES / experiment.frame_size() as usize)
        .max(8);
    let each = frames / folds.stretches.len();
    let sample = |stretches: &Vec<Stretch>| -> Result<Vec<_>> {
        let runs = spread(stretches, each, LONGEST_RUN.min(each / 4).max(each.min(8)));
        runs.par_iter()
            .map(|run| sequence(experiment, run))
            .collect()
    };
    let samples = folds
        .stretches
        .iter()
        .map(sample)
        .collect::<Result<Vec<_>>>()?;
    let all = || folds.stretches.iter().flatten();
    let span = all().map(|run| run.times.end).max().unwrap_or(0)
        - all().map(|run| run.times.start).min().unwrap_or(0);
    let periods = model.georeference.periods();
    let covered = span.min(all().map(|run| run.times.len()).sum());
    let cycles = Cycles::of([periods.day, periods.year].into_iter().flatten(), covered);

    // The last of these leaves out no fold.
    let measure = |left_out: usize| -> Result<_> {
        if let Some(prior) = experiment.prior() {
            return Ok((prior.climatology.clone(), prior.moments.clone()));
        }
        let others = samples
            .iter()
            .enumerate()
            .filter(|&(fold, _)| fold != left_out);
        let mut sequences: Vec<_> = others.flat_map(|(_, sample)| sample).cloned().collect();
        let climatology = Climatology::fit(domain, &sequences, cycles.clone())?;
        // The cycles stay in: their sizes change from day to day, so errors take their shapes.
        for sequence in &mut sequences {
            sequence.frames -= &climatology.mean();
        }
        Ok((climatology, Moments::measure(domain, &sequences)?))
    };
    let measured = (0..=samples.len())
        .into_par_iter()
        .map(measure)
        .collect::<Result<Vec<_>>>()?;
    drop(samples);
    let cycles = measured[0].0.cycles().clone();

    let effort = TUNING_SHARE * experiment.effort;
    let count = (effort / FIELDS_A_CASE / experiment.frame_size()) as usize;
    let remote = folds.remote();
    let candidates: usize = remote
        .iter()
        .flatten()
        .map(|stretch| stretch.times.len())
        .sum();
    let longest_window = Weights::MAX_WINDOW.min(WINDOW_VALUES / experiment.frame_size() as usize);
    let system = experiment.observing(model)?;
    let fold = |(stretches, (climatology, _)): (&Vec<Stretch>, &(Climatology, Moments))|
     -> Result<Vec<Case>> {
        let case = |target: &Stretch| -> Result<Case> {
            let (trajectory, time) = (target.trajectory, target.times.start);
            let mut case = Case {
                innovations: Vec::new(),
                error: ndarray::Array3::zeros((0, 0, 0)),
            };
            // A window reaches back into other folds, whose observations were never fitted to.
            for time in time.saturating_sub(longest_window)..=time {
                if !folds.has(trajectory, time) {
                    case.innovations.push(Vec::new());
                    continue;
                }
                let (truth, observations) = experiment.observe(&*system, trajectory, time)?;
                let background = climatology.at(time as Time);
                case.innovations
                    .push(innovations(background.view(), &observations)?);
                case.error = truth - background;
            }
            Ok(case)
        };
        let own: usize = stretches.iter().map(|stretch| stretch.times.len()).sum();
spread(stretches, (count.clamp(2, MAX_CASES) * own).div_ceil(candidates), 1)
            .par_iter()
            .map(case)
            .collect()
    };
    let cases = remote
        .iter()
        .zip(&measured)
        .map(fold)
        .collect::<Result<Vec<_>>>()?;
    let tuned: Vec<_> = cases
        .into_iter()
        .zip(&measured)
        .map(|(cases, (_, moments))| Fold { moments, cases })
        .filter(|fold| !fold.cases.is_empty())
        .collect();
    let start = Weights {
        window: [4, 2]
            .into_iter()
            .find(|&window| window <= longest_window)
            .unwrap_or(0),
        ..(experiment.prior()).map_or_else(Weights::default, |prior| prior.weights)
    };
    let Tuned { weights, cost } = tune(domain, &tuned, start, effort)?;

    let weigh = |(climatology, moments)| -> Result<_> {
        Ok(Statistics {
            climatology: Arc::new(climatology),
            anomalies: BackgroundErrors::new(domain, moments, weights)?,
            forecast_errors: None,
            linear_errors: None,
            errors: None,
        })
    };
    folds.statistics = measured.into_par_iter().map(weigh).collect::<Result<_>>()?;
    model.statistics = folds.statistics.pop();
    if let Some(config) = &mut model.config.interpolation {
        (config.cycles, config.anomalies) = (cycles, weights);
        (config.forecast, config.corrected) = (None, false);
    }
    Ok(cost)
}

fn sequence(experiment: &Experiment, Stretch { trajectory, times }: &Stretch) -> Result<Sequence> {
    let [channels, ny, nx] = experiment.data.embedding.shape();
    let mut frames = Array4::zeros((times.len(), channels, ny, nx));
    for (mut frame, time) in frames.outer_iter_mut().zip(times.clone()) {
        frame.assign(&experiment.data.plain_state(*trajectory, time)?);
    }
    Ok(Sequence {
        start: times.start as Time,
        frames,
    })
}
