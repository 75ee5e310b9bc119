//! Whole jobs from one file to another, as the `whorls` binary runs them.
//!
//! Each streams its frames, so memory does not grow with the files, and replaces its output only
//! once that is complete. `tick` is called after every frame, from any thread, and may stop the job.
//!
//! Where [`Ranks`] share a job, all make the same call, and only the first writes and ticks.

mod assimilate;
mod beside;
mod findings;
mod instruments;
mod like;
mod observations;
mod own;
mod record;
mod span;
mod start;
mod stream;
mod together;
mod verify;

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use rayon::prelude::*;

pub use self::assimilate::{Destination, assimilate, assimilate_counting};
pub(crate) use self::beside::Observed;
pub use self::findings::{Finding, Findings};
pub use self::like::{train_like, train_with};
pub use self::observations::Sources;
pub use self::own::{MakeForecaster, OwnParts};
pub use self::record::{RecordOptions, Recorded, extent, read_record};
pub use self::stream::Stream;
use self::together::{Slot, write_together};
pub use self::verify::{VerifyOptions, verify};
use crate::assimilate::{
    Checkpoint, Frames, Nonlinearity, Operator, Record, Report, Sensing, Sensor, Training,
};
use crate::io::{
    Alignment, Description, FieldReader, FieldWriter, FrameIndex, IoError, Layout, check_writable,
    paths_collide,
};
use crate::pde::{FlowConfig, Run};
use crate::spectral::Draw;
use crate::{Backend, Error, Grid, Model, Ranks, Recipe, Result, Seed};

/// What a `tick` returns: `()`, or a [`ControlFlow`] that may stop the job, which then leaves no output.
pub trait Verdict {
    /// [`Error::Stopped`], unless the job is to go on.
    fn proceed(self) -> Result<()>;
}

impl Verdict for () {
    fn proceed(self) -> Result<()> {
        Ok(())
    }
}

impl Verdict for ControlFlow<()> {
    fn proceed(self) -> Result<()> {
        self.continue_value().ok_or(Error::Stopped)
    }
}

/// Refuses an `output` that would destroy `input`, under any of its names.
pub fn check_distinct(input: &Path, output: &Path) -> Result<()> {
    match paths_collide(input, output) {
        true => Err(Error::OverwritesInput(output.to_owned())),
        false => Ok(()),
    }
}

/// Refuses observations with an axis of members.
pub(crate) fn check_no_members(observations: &FieldReader) -> Result<()> {
    let layout = observations.layout();
    layout.members.map_or(Ok(()), |_| {
        Err(Error::Observations {
            path: observations.path().to_owned(),
            reason: format!(
                "has shape {layout}, with an axis of members, which observations do not have"
            ),
        })
    })
}

/// Simulates `flow` into `out`, shaped `[trajectory, time, y, x]`, with channels after the time if
/// it has several.
pub fn simulate<V: Verdict>(
    flow: impl Into<FlowConfig>,
    run: Run,
    out: &Path,
    tick: impl Fn() -> V + Sync,
) -> Result<()> {
    let out = (out, &Description::default());
    simulate_among(&Ranks::default(), flow, run, out, tick)
}

/// [`simulate`], with the trajectories shared among `ranks`, and a description for a NetCDF file.
pub fn simulate_among<V: Verdict>(
    ranks: &Ranks,
    flow: impl Into<FlowConfig>,
    run: Run,
    (out, description): (&Path, &Description),
    tick: impl Fn() -> V + Sync,
) -> Result<()> {
    let flow = flow.into();
    let [ny, nx] = flow.frame_grid()?.shape();
    let layout = Layout {
        members: None,
        trajectories: Some(run.trajectories),
        frames: run.frames,
        channels: Some(flow.channels()?).filter(|&count| count > 1),
        ny,
        nx,
    };
    let create = || {
        Ok(vec![FieldWriter::create_described(
            out,
            layout,
            description,
        )?])
    };
    let ((), writers) = write_together(ranks, create, tick, |write| {
        let own = ranks.share(run.trajectories);
        crate::pde::simulate_channels(flow, run, own, |trajectory, time, frame| {
            let slot = Slot {
                file: 0,
                index: FrameIndex::new(trajectory, time),
                unfit: false,
            };
            write(slot, frame)
        })
    })?;
    Ok(writers.into_iter().try_for_each(FieldWriter::finish)?)
}

/// Observes every frame of `fields` on a grid of `observed`, `[y, x]`, into `out`.
///
/// The noise and the gaps of a frame depend on `seed` and on its place in the file alone.
pub fn observe<V: Verdict>(
    fields: &FieldReader,
    observed: [usize; 2],
    (sensing, seed): (&Sensing, Seed),
    out: &Path,
    tick: impl Fn() -> V + Sync,
) -> Result<()> {
    observe_through(None, fields, observed, (sensing, seed), out, tick)
}

/// [`observe`], with each value put through a `nonlinearity` before the noise. The `fields` must then
/// not be centred.
pub fn observe_through<V: Verdict>(
    nonlinearity: Option<Nonlinearity>,
    fields: &FieldReader,
    observed: [usize; 2],
    (sensing, seed): (&Sensing, Seed),
    out: &Path,
    tick: impl Fn() -> V + Sync,
) -> Result<()> {
    check_distinct(fields.path(), out)?;
    let layout = fields.layout();
    let grid = Grid::new(layout.ny, layout.nx)?;
    let sensor = || Sensor::new(sensing, layout.channel_count(), grid, observed);
    let [ny, nx] = sensor()?.shape();
    let mut description = fields
        .description()
        .resampled([ny, nx], alignment(sensing.operator))
        .with_provenance("whorls_sensing", serde_json::to_string(sensing)?);
    if let Some(nonlinearity) = nonlinearity {
        let name = serde_json::to_string(&nonlinearity)?;
        description = description.with_provenance("whorls_nonlinearity", name);
    }
    let writer =
        FieldWriter::create_described(out, Layout { ny, nx, ..layout }, &description)?.with_gaps();
    in_parallel(usize::MAX, |worker, workers| {
        let mut sensor = sensor()?.through(nonlinearity);
        for index in whole_frames(layout).skip(worker).step_by(workers) {
            let trajectory = (index.member * layout.trajectory_count() + index.trajectory) as u64;
            let frame = index.time as u64;
            let mut stream = seed.stream(Draw::Observation { trajectory, frame });
            let observation =
                sensor.observe(fields.read_channels(index)?.view(), frame, &mut stream)?;
            writer.write_channels(index, observation.view())?;
            tick().proceed()?;
        }
        Ok(())
    })?;
    Ok(writer.finish()?)
}

/// The index of each frame, whatever its channels.
fn whole_frames(layout: Layout) -> impl Iterator<Item = FrameIndex> {
    layout.indices().filter(|index| index.channel == 0)
}

/// Where the values of `operator` lie in their blocks.
fn alignment(operator: Operator) -> Alignment {
    match operator.is_centred() {
        true => Alignment::Centre,
        false => Alignment::First,
    }
}

/// Trains a model on `frames`, or fine-tunes `start`, as [`run_training`] does.
pub fn train(
    start: Option<&Model>,
    frames: impl Frames,
    recipe: &Recipe,
    backend: &Backend,
    out: &Path,
    interval: Duration,
    report: impl FnMut(Report) -> ControlFlow<()>,
) -> Result<Model> {
    let training = start
        .into_iter()
        .fold(Training::new(recipe.clone()), Training::from_model);
    run_training(training, frames, backend, out, interval, report)
}

/// Runs `training` on `frames`, and saves the model to `out`.
///
/// Every `interval` the run saves itself to `out` with `.checkpoint` added. It continues from that
/// file if it is there, and deletes it at the end.
pub fn run_training(
    training: Training,
    frames: impl Frames,
    backend: &Backend,
    out: &Path,
    interval: Duration,
    report: impl FnMut(Report) -> ControlFlow<()>,
) -> Result<Model> {
    saving(backend, out, interval, |checkpoint| {
        training.run(frames, backend, Some(checkpoint), report)
    })
}

/// The same on a `record` of observations, with no true fields.
pub fn run_observed(
    training: Training,
    record: &Record,
    backend: &Backend,
    out: &Path,
    interval: Duration,
    report: impl FnMut(Report) -> ControlFlow<()>,
) -> Result<Model> {
    saving(backend, out, interval, |checkpoint| {
        training.run_observed(record, backend, Some(checkpoint), report)
    })
}

/// Saves to `out` the model that `train` makes [with a checkpoint](with_checkpoint).
fn saving(
    backend: &Backend,
    out: &Path,
    interval: Duration,
    train: impl FnOnce(&Checkpoint) -> crate::cascade::Result<Model>,
) -> Result<Model> {
    with_checkpoint(backend.ranks(), out, interval, |checkpoint| {
        let model = train(checkpoint)?;
        if backend.ranks().is_first() {
            model.save(out)?;
        }
        Ok(model)
    })
}

/// Gives `train`, which must write `out` on the first of `ranks`, a checkpoint beside that file, and
/// deletes it afterwards.
pub fn with_checkpoint<M>(
    ranks: &Ranks,
    out: &Path,
    interval: Duration,
    train: impl FnOnce(&Checkpoint) -> Result<M>,
) -> Result<M> {
    check_writable(out)?;
    let checkpoint = Checkpoint {
        path: out.with_added_extension("checkpoint"),
        interval,
    };
    // A checkpoint that was copied from a read-only archive is the run's own all the same.
    #[cfg(unix)]
    if let Ok(file) = checkpoint.path.metadata() {
        use std::os::unix::fs::PermissionsExt;
        let writable = std::fs::Permissions::from_mode(file.permissions().mode() | 0o200);
        // If this fails, so does the run's own check, which names the cause.
        let _ = std::fs::set_permissions(&checkpoint.path, writable);
    }
    let model = train(&checkpoint)?;
    if ranks.is_first() && checkpoint.path.exists() {
        std::fs::remove_file(&checkpoint.path)
            .map_err(|error| IoError::new(&checkpoint.path, error))?;
    }
    Ok(model)
}

/// Runs `work(worker, workers)` on each thread of the pool, or on `most` of them.
fn in_parallel<T: Send>(
    most: usize,
    work: impl Fn(usize, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let workers = most.min(rayon::current_num_threads());
    (0..workers)
        .into_par_iter()
        .map(|worker| work(worker, workers))
        .collect()
}
