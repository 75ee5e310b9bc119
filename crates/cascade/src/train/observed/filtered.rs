//! The surrogate of a model that is adapted: a member of its own filter.

use ndarray::Array4;
use whorls_core::{Sampling, Time};
use whorls_kalman::interpolation::Sequence;
use whorls_nn::{Backend, Stretch};

use super::withheld::filter;
use super::{Archive, Record, Surrogate, variography};
use crate::{CascadeError, Model, Result, SurrogateKind, Training};

/// The part of the budget that is set aside for it.
const SHARE: f64 = 0.1;

pub(super) fn surrogate(
    record: &Record,
    start: &Model,
    training: &Training,
    backend: &Backend,
) -> Result<Surrogate> {
    // The model knows the channels that are never observed.
    let is_seen = |&channel: &usize| record.of_channel(channel).any(|each| each.count() > 0);
    let seen: Vec<_> = (0..record.channels()).filter(is_seen).collect();
    let mut noise = vec![0.0; record.channels()];
    for (fitted, &channel) in variography::first_fit(record, &seen)?.iter().zip(&seen) {
        noise[channel] = fitted.noise;
    }
    let record = &record.with_noise(|channel| noise[channel]);

    let member = |Stretch { trajectory, times }: Stretch| -> Result<_> {
        let sampling = Sampling {
            first_trajectory: trajectory as u64,
            ..Sampling::new(1, training.recipe.seed)
        };
        let mut filter = filter(start, training.forecaster.as_deref(), backend, sampling)?;
        let [ny, nx] = record.domain().shape();
        let mut frames = Array4::zeros((times.len(), record.channels(), ny, nx));
        let observations = &record.trajectories()[trajectory][times.clone()];
        let timed = times_for(start, record, times.start as Time..times.end as Time)?;
        for ((mut frame, observations), time) in
            frames.outer_iter_mut().zip(observations).zip(timed)
        {
            let estimate = filter.cycle(time, observations)?;
            frame.assign(estimate.members.first().unwrap_or(&estimate.mean));
        }
        let start = times.start as Time;
        Ok((trajectory, Sequence { start, frames }))
    };
    let members = Archive::stretches(record, f64::INFINITY)
        .into_iter()
        .map(member);
    Ok(Surrogate {
        equation: None,
        kind: SurrogateKind::Filtered,
        archive: Archive::new(record, members.collect::<Result<Vec<_>>>()?),
        noise,
        is_linear: false,
        prior: None,
        share: 1.0 - SHARE,
    })
}

/// The `times` of `record` for the filter of `model`. Its daily and yearly cycles need its own clock.
fn times_for(model: &Model, record: &Record, times: std::ops::Range<Time>) -> Result<Vec<Time>> {
    let config = model.config.interpolation.as_ref();
    if config.is_none_or(|config| config.cycles.is_empty()) {
        return Ok(times.collect());
    }
    let own = model
        .georeference
        .frames_of(&record.georeference().describe(times));
    let own = own.map_err(|error| CascadeError::Data(error.to_string()))?;
    own.ok_or(CascadeError::Unsupported(
        "the model's daily or yearly cycle needs observations with times",
    ))
}
