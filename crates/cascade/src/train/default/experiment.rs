//! Observing-system experiments: a filter runs on simulated observations of the archive.

use std::sync::Arc;

use ndarray::{Array3, ArrayView3, Axis, Ix3};
use rayon::prelude::*;
use whorls_core::{
    Estimate, Forecaster, Instrument, Observations, ObservingSystem, Sampling, Sensing, Sensor,
    Time,
};
use whorls_nn::{Budget, Stretch};
use whorls_spectral::{Draw, Grid, Seed, Stream};

use super::Score;
use crate::analysis::{Ensemble, LearnedAnalysis};
use crate::train::recipe::seconds;
use crate::train::{Prior, Training, TrainingData};
use crate::{Cascade, Model, OnMisfit, Result};

/// The grid values that a covariance is applied to in a second, on two cores. It turns a budget into an
/// amount of work, so that results do not depend on the clock.
const VALUES_A_SECOND: f64 = 5e7;
/// The longest budget, in seconds, that still gets more of that work.
const LONGEST: f64 = 600.0;
/// The cost of running the networks on a frame, in fields that a covariance is applied to.
const NETWORK_FIELDS: f64 = 40.0;
/// The part of the whole effort that one validation of a filter without forecasts may take.
const VALIDATION_SHARE: f64 = 0.015;

/// The stretches in which plateaus are looked for, and the frames that one must last.
const PLATEAU_SAMPLES: usize = 8;
const PLATEAU_FRAMES: usize = 6;

/// The archive, and how it is observed and forecast.
pub(super) struct Experiment<'a> {
    pub data: &'a TrainingData<'a>,
    pub seed: Seed,
    /// The grid values that a covariance could be applied to in the whole budget.
    pub effort: f64,
    /// Those that the analysis of the climatology takes for one frame, once it is fitted.
    pub analysis_cost: f64,
    training: &'a Training<'a>,
    given: Option<Arc<dyn ObservingSystem>>,
}

/// One frame of a run.
pub(super) struct Cycle<'a> {
    /// The frames before it.
    pub age: usize,
    pub time: Time,
    pub truth: &'a Array3<f32>,
    pub observations: &'a [Observations],
    pub estimate: &'a Estimate<Ix3>,
    /// Its RMSE in each channel, in deviations of the data.
    pub errors: Vec<f64>,
    pub analysis: &'a mut LearnedAnalysis,
}

/// The RMS of the `errors` of the channels.
pub(super) fn pooled(errors: &[f64]) -> f64 {
    (errors.iter().map(|error| error * error).sum::<f64>() / errors.len() as f64).sqrt()
}

/// The grid values that a covariance could be applied to in `budget`.
pub(in crate::train) fn effort(budget: Budget) -> f64 {
    VALUES_A_SECOND * seconds(budget).min(LONGEST)
}

/// The work of the forecasts that the filter of `model` makes in a frame, beside the one of its state. A point
/// takes about as long over a substep as a covariance takes for a value.
fn work_of_driving(model: &Model) -> Option<f64> {
    let equation = model.equation().filter(|_| model.makes_forecasts())?;
    let member = equation.sketch(Ensemble::COARSENING).ok()?.work_a_frame();
    Some(equation.work_a_path().ok()? + model.ensemble_size().unwrap_or(0) as f64 * member)
}

impl<'a> Experiment<'a> {
    pub fn new(
        data: &'a TrainingData<'a>,
        model: &Model,
        training: &'a Training<'a>,
    ) -> Result<Self> {
        Ok(Self {
            data,
            seed: training.recipe.seed,
            effort: effort(training.recipe.budget),
            analysis_cost: 0.0,
            given: training
                .observing
                .as_ref()
                .map(|make| make(model))
                .transpose()?,
            training,
        })
    }

    /// The values in a frame.
    pub fn frame_size(&self) -> f64 {
        self.data.embedding.shape().iter().product::<usize>() as f64
    }

    /// What observes the truth for `model`.
    pub fn observing(&self, model: &Model) -> Result<Arc<dyn ObservingSystem>> {
        if let Some(given) = &self.given {
            return Ok(given.clone());
        }
        let config = &model.config;
        Ok(Arc::new(GridSystem {
            sensor: Sensor::new(
                &config.sensing,
                model.channels(),
                config.grid,
                config.observed,
            )?,
            instruments: model.instruments()?,
            sensing: config.sensing.clone(),
            grids: [config.grid, config.observation_grid()?],
        }))
    }

    /// The statistics to take in place of the archive's, if there are any.
    pub fn prior(&self) -> Option<&Prior> {
        self.training.prior.as_ref()
    }

    /// The user's own forecaster, if there is one.
    pub fn own_forecaster(&self) -> Option<Box<dyn Forecaster + Send>> {
        self.training.forecaster.as_ref().map(|make| make())
    }

    /// The truth of a frame, and its observations by `system`.
    pub fn observe(
        &self,
        system: &dyn ObservingSystem,
        trajectory: usize,
        time: usize,
    ) -> Result<(Array3<f32>, Vec<Observations>)> {
        let truth = self.data.plain_state(trajectory, time)?;
        let draw = Draw::Observation {
            trajectory: u64::MAX - trajectory as u64,
            frame: time as u64,
        };
        let observations =
            system.observe(truth.view(), time as u64, &mut self.seed.stream(draw))?;
        Ok((truth, observations))
    }

    /// Whether the true fields keep a value at sea for several frames, as under ice or without rain.
    pub fn has_plateaus(&self) -> Result<bool> {
        let (split, sea) = (self.data.split(), self.data.truth.domain.sea());
        for start in split.pairs(PLATEAU_SAMPLES) {
            let times = start.time..split.training[start.stretch].times.end;
            let state = |time| self.data.plain_state(start.trajectory, time);
            let frames = times
                .take(PLATEAU_FRAMES)
                .map(state)
                .collect::<std::result::Result<Vec<_>, _>>()?;
            let stays = |((channel, y, x), first): (_, &f32)| {
                frames[1..]
                    .iter()
                    .all(|frame| frame[(channel, y, x)] == *first)
                    && sea[[y, x]] > 0.0
            };
            if frames.len() == PLATEAU_FRAMES && frames[0].indexed_iter().any(stays) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A filter of `model` for one `trajectory`, with so many `members`, that goes on whatever it finds.
    pub fn filter(&self, model: &Model, trajectory: usize, members: usize) -> Result<Cascade> {
        let sampling = Sampling {
            first_trajectory: trajectory as u64,
            ..Sampling::new(members, self.seed)
        };
        let filter = Cascade::drawing(model, &self.data.backend.alone(), sampling)?
            .on_misfit(OnMisfit::Continue);
        Ok(self
            .own_forecaster()
            .into_iter()
            .fold(filter, Cascade::with_forecaster))
    }

    /// Runs the filter of `model` over `stretch`, from a cold start and with so many `members`, and
    /// returns what `visit` makes of each frame.
    pub fn run<T>(
        &self,
        model: &Model,
        stretch: &Stretch,
        members: usize,
        mut visit: impl FnMut(Cycle) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut filter = self.filter(model, stretch.trajectory, members)?;
        let (system, mut results) = (self.observing(model)?, Vec::new());
        for (age, time) in stretch.times.clone().enumerate() {
            let (truth, observations) = self.observe(&*system, stretch.trajectory, time)?;
            let estimate = filter.cycle(time as Time, &observations)?;
            let Some(analysis) = filter.filter.analysis.learned() else {
                break;
            };
            results.push(visit(Cycle {
                age,
                time: time as Time,
                errors: self.data.errors(estimate.mean.view(), truth.view()),
                truth: &truth,
                observations: &observations,
                estimate: &estimate,
                analysis,
            })?);
        }
        Ok(results)
    }

    /// `work` on each of `jobs`: side by side on the CPU, and in turn on a GPU, which has one stream.
    pub fn each<J: Sync, T: Send>(
        &self,
        jobs: &[J],
        work: impl Fn(&J) -> Result<T> + Sync + Send,
    ) -> Result<Vec<T>> {
        match self.data.backend.device().is_cpu() {
            true => jobs.par_iter().map(work).collect(),
            false => jobs.iter().map(work).collect(),
        }
    }

    /// The frames that the filter of `model` can take with this `share` of the effort.
    pub fn frames_within(&self, share: f64, model: &Model) -> usize {
        let window = match &model.config.interpolation {
            Some(config) if model.makes_forecasts() => config.anomalies.window,
            _ => 0,
        };
        // The analysis of a forecast has no window.
        let cost = self.analysis_cost / (window + 1) as f64 + NETWORK_FIELDS * self.frame_size();
        (share * self.effort / (cost + work_of_driving(model).unwrap_or(0.0))) as usize
    }

    /// The runs that score a model. A filter that forecasts may drift, so it gets the whole validation
    /// stretches. Any other forgets, and gets as much of them as the budget allows.
    pub fn validation_runs(&self, model: &Model) -> Vec<Stretch> {
        self.first_validation_frames(match model.makes_forecasts() {
            true => usize::MAX,
            false => self.frames_within(VALIDATION_SHARE, model),
        })
    }

    /// The validation stretches, shortened to about so many `frames` in all.
    pub fn first_validation_frames(&self, frames: usize) -> Vec<Stretch> {
        let mut runs = self.data.split().validation.clone();
        let longest = (frames / runs.len()).max(8);
        for Stretch { times, .. } in &mut runs {
            times.end = times.start + times.len().min(longest);
        }
        runs
    }

    /// The score of `model` on `runs`.
    pub fn score(&self, model: &Model, runs: &[Stretch]) -> Result<Score> {
        let run =
            |stretch: &Stretch| self.run(model, stretch, 0, |cycle| Ok(pooled(&cycle.errors)));
        Ok(Score(self.each(runs, run)?))
    }

    /// That on the validation frames.
    pub fn validate(&self, model: &Model) -> Result<Score> {
        self.score(model, &self.validation_runs(model))
    }
}

/// The observations of a [`Sensing`] on a regular grid.
struct GridSystem {
    sensor: Sensor,
    sensing: Sensing,
    instruments: Vec<Instrument>,
    grids: [Grid; 2],
}

impl ObservingSystem for GridSystem {
    fn observe(
        &self,
        truth: ArrayView3<f32>,
        time: u64,
        stream: &mut Stream,
    ) -> whorls_core::Result<Vec<Observations>> {
        let errors = self
            .sensing
            .gather(self.sensor.errors(time, stream).view(), self.grids)?;
        let channels = self.instruments.iter().zip(errors.axis_iter(Axis(0)));
        channels
            .map(|(instrument, errors)| Ok(instrument.reading(instrument.predict(truth)? + errors)))
            .collect()
    }
}
