//! Optimal interpolation on the grid of the observations, which a model with a diagonal gain is compared with.

use std::ops::ControlFlow;

use ndarray::{Array4, ArrayView3};
use whorls_core::{Domain, Footprints, Instrument, Observations, Operator};
use whorls_io::Georeference;
use whorls_kalman::interpolation::Sequence;
use whorls_nn::{Backend, Budget};

use super::{Archive, Record};
use crate::{Model, Recipe, Result, Training};

/// Its covariance is tuned for as long as so many steps of a network take.
const STEPS: u64 = 60;

/// The gridded part of a periodic `record`, as exact observations of fields on that grid.
pub(super) fn record(record: &Record) -> Result<Option<Record>> {
    let Some((gridded, (_, shape))) = record.gridded().zip(record.grid()) else {
        return Ok(None);
    };
    let domain = Domain::from(record.domain().grid()?.resized(shape[0], shape[1])?);
    let instrument = Instrument::at(Footprints::Grid(Operator::Truncate, shape), &domain, 0.0)?;
    let observations = |frame: ArrayView3<f32>| -> Vec<Observations> {
        let channels = frame.outer_iter().enumerate();
        channels
            .map(|(channel, values)| {
                instrument
                    .clone()
                    .on_channel(channel)
                    .reading(values.to_owned())
            })
            .collect()
    };
    let frames = |run: &Array4<f32>| run.outer_iter().map(observations).collect();
    let georeference =
        Georeference::from_parts(shape, record.channels(), Vec::new(), [None, None], None);
    Record::new(
        domain,
        georeference,
        gridded.trajectories.iter().map(frames).collect(),
    )
    .map(Some)
}

/// The optimal interpolation whose archive is the frames of such a [`record`] themselves.
pub(super) fn interpolation(record: &Record, backend: &Backend) -> Result<Model> {
    let runs = record
        .gridded()
        .into_iter()
        .flat_map(|gridded| gridded.trajectories);
    let archive = Archive::new(
        record,
        runs.map(|frames| Sequence { start: 0, frames }).enumerate(),
    );
    let training = Training {
        is_linear: true,
        ..Training::new(Recipe::new(record.domain().shape(), Budget::Steps(STEPS)))
    };
    training.run_on(archive, Some(record), &backend.alone(), None, |_| {
        ControlFlow::Continue(())
    })
}
