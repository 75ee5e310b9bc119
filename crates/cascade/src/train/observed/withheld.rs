//! The score on frames of observations that nothing was fitted to.

use ndarray::{Array3, Axis};
use whorls_core::{Observations, Sampling, Time, is_observed};
use whorls_nn::Backend;
use whorls_spectral::Seed;

use super::record::channel_of;
use super::{Record, own_grid, variography};
use crate::train::MakeForecaster;
use crate::{Cascade, CascadeError, Model, OnMisfit, Result, Withheld};

/// The fewest observed frames: in all, and in one trajectory. Each fold of training then has a few.
const LEAST_FRAMES: usize = 24;
const LEAST_IN_A_ROW: usize = 12;
/// One observed frame in so many is withheld, from the later half of a trajectory, up to so many.
const EVERY: usize = 4;
const MOST_WITHHELD: usize = 16;
/// The observed frames that a filter gets before the first of those.
const SPIN_UP: usize = 24;
/// The width, in cells, from within which persistence takes a value for a place that has had none.
const FILL_WIDTH: f64 = 2.0;

/// The end of one trajectory, with some frames withheld.
pub(super) struct Trial {
    trajectory: usize,
    /// The frame at which a filter starts.
    start: usize,
    /// The times of those frames, latest first.
    withheld: Vec<usize>,
}

/// The filter of `model`, which goes on whatever it finds.
pub(super) fn filter(
    model: &Model,
    forecaster: Option<&MakeForecaster>,
    backend: &Backend,
    sampling: Sampling,
) -> Result<Cascade> {
    let filter = Cascade::drawing(model, &backend.alone(), sampling)?.on_misfit(OnMisfit::Continue);
    Ok(match forecaster.filter(|_| model.needs_own_forecaster()) {
        Some(make) => filter.with_forecaster(make()),
        None => filter,
    })
}

impl Trial {
    /// That of the last of the longest trajectories of `record`, unless it has too few frames.
    pub fn of(record: &Record) -> Result<Self> {
        let observed = |run: &Vec<Vec<Observations>>| -> Vec<_> {
            (0..run.len()).filter(|&t| is_observed(&run[t])).collect()
        };
        let runs: Vec<_> = record.trajectories().iter().map(observed).collect();
        let total: usize = runs.iter().map(Vec::len).sum();
        let longest = runs
            .into_iter()
            .enumerate()
            .max_by_key(|(_, own)| own.len());
        let (trajectory, times) = longest.unwrap_or_default();
        let lacking =
            (LEAST_FRAMES.saturating_sub(total)).max(LEAST_IN_A_ROW.saturating_sub(times.len()));
        if lacking > 0 {
            return Err(CascadeError::Data(format!(
                "it has {total} frames with observations, and needs at least {LEAST_FRAMES}, with \
                 {LEAST_IN_A_ROW} in one trajectory; add {lacking} or more"
            )));
        }
        let count = (times.len() / 2 / EVERY).min(MOST_WITHHELD);
        let withheld = times.iter().rev().step_by(EVERY).take(count);
        Ok(Self {
            trajectory,
            start: times[times.len().saturating_sub(count * EVERY + SPIN_UP)],
            withheld: withheld.copied().collect(),
        })
    }

    /// `record` with no observations in the withheld frames.
    pub fn without_withheld(&self, record: &Record) -> Record {
        record.changed(|[trajectory, time], frame| {
            if trajectory == self.trajectory && self.withheld.contains(&time) {
                frame.clear();
            }
        })
    }

    /// How well `model` predicts the withheld frames of `record`.
    pub fn score(
        &self,
        record: &Record,
        model: &Model,
        forecaster: Option<&MakeForecaster>,
        backend: &Backend,
    ) -> Result<Withheld> {
        let of_model = |model: &Model, record: &Record| {
            let mut filter = filter(model, forecaster, backend, Sampling::new(0, Seed::new(0)))?;
            self.error(record, |time, shown, withheld| {
                let mean = filter.cycle(time as Time, shown)?.mean;
                let mean = mean.mapv_into(|x| if x.is_nan() { 0.0 } else { x });
                let innovations = withheld.iter().map(|each| each.innovation(mean.view()));
                let innovations = innovations.map(|own| Ok(own?.into_iter().collect()));
                innovations.collect()
            })
        };
        let filter = of_model(model, record)?;
        let interpolation = match model.config.interpolation {
            None => match own_grid::record(record)? {
                Some(own) => {
                    let linear = own_grid::interpolation(&self.without_withheld(&own), backend)?;
                    Some(of_model(&linear, &own)?)
                }
                None => None,
            },
            Some(_) if model.has_corrector() || model.makes_forecasts() => {
                Some(of_model(&model.linear()?, record)?)
            }
            Some(_) => Some(filter),
        };
        Ok(Withheld {
            frames: self.withheld.len(),
            filter,
            interpolation,
            persistence: self.persistence(record)?,
        })
    }

    /// The error of the latest value at each grid point, or else of those around it.
    fn persistence(&self, record: &Record) -> Result<f64> {
        let (domain, [ny, nx]) = (record.domain(), record.domain().shape());
        let mut latest = Array3::from_elem((record.channels(), ny, nx), f32::NAN);
        let means = variography::uniform(record);
        self.error(record, |_, shown, withheld| {
            for each in shown {
                for ([j, i], value) in record.on_grid(each) {
                    latest[[channel_of(each), j, i]] = value;
                }
            }
            let innovations = |each: &Observations| {
                let field = latest.index_axis(Axis(0), channel_of(each));
                let around = match field.iter().all(|x| x.is_nan()) {
                    true => means
                        .mean()
                        .index_axis(Axis(0), channel_of(each))
                        .to_owned(),
                    false => domain.local_mean(field, FILL_WIDTH),
                };
                let predicted = |at| {
                    if field[at].is_nan() {
                        around[at]
                    } else {
                        field[at]
                    }
                };
                let values = record.on_grid(each).into_iter();
                values
                    .map(|(at, value): ([usize; 2], f32)| value - predicted(at))
                    .collect()
            };
            Ok(withheld.iter().map(innovations).collect())
        })
    }

    /// The RMS innovation of a method. `cycle` gets each time, the observations that are shown and those
    /// that are withheld, and returns the innovations of each of those.
    fn error(
        &self,
        record: &Record,
        mut cycle: impl FnMut(usize, &[Observations], &[Observations]) -> Result<Vec<Vec<f32>>>,
    ) -> Result<f64> {
        let unit = |channel| match record.channels() {
            1 => 1.0,
            _ => variography::moments(record, channel)[1],
        };
        let units: Vec<_> = (0..record.channels()).map(unit).collect();
        let (mut squares, mut count) = (0.0, 0);
        let frames = record.trajectories()[self.trajectory].iter().enumerate();
        for (time, frame) in frames.take(self.withheld[0] + 1).skip(self.start) {
            let hidden = if self.withheld.contains(&time) {
                frame.len()
            } else {
                0
            };
            let (withheld, shown) = frame.split_at(hidden);
            for (each, innovations) in withheld.iter().zip(cycle(time, shown, withheld)?) {
                for innovation in innovations.into_iter().filter(|d| !d.is_nan()) {
                    squares += (f64::from(innovation) / units[channel_of(each)]).powi(2);
                    count += 1;
                }
            }
        }
        Ok((squares / f64::from(count.max(1))).sqrt())
    }
}
