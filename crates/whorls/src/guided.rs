//! Guided diffusion for coarse and gappy fields, from one file to another.
//!
//! These are the jobs of `whorls train --operator qg` and
//! `whorls sample`. As in [`files`](crate::files), each replaces its output only once that is
//! complete, and calls `tick` after every frame. For arrays in memory, see [`guidance`].

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use whorls_core::{Operator, Sensing};
use whorls_nn::Report;

use crate::files::{Verdict, check_distinct, check_no_members, with_checkpoint};
use crate::guidance::{self, Case, Prior, PriorModel, PriorRecipe, Sampling};
use crate::io::{
    Alignment, Cause, FieldReader, FieldWriter, FrameIndex, Georeference, IoError, Layout,
    ObservationFiles, Selection,
};
use crate::{Backend, Error, Result};

/// The members, over all frames, that are held in memory before they are written.
const MEMBERS_HELD: usize = 256;

/// The shipped prior called `name`, or else one in the model file at that path.
///
/// `qg-eddy-1e4`, `qg-eddy-1e3`, `qg-jet-1e4` and `qg-jet-1e3` are shipped. A file of several cases
/// needs the name of one as `case`.
pub fn load_prior(name: impl AsRef<Path>, case: Option<&str>, backend: &Backend) -> Result<Prior> {
    let (path, shipped) = (name.as_ref(), PriorModel::shipped()?);
    let cases = &shipped.config().cases;
    let names = names_of(&shipped);
    if let Some(index) = names
        .iter()
        .position(|name| path.as_os_str() == name.as_str())
    {
        return Ok(shipped.prior(case.unwrap_or(&cases[index]), backend)?);
    }
    if !crate::io::exists(path) {
        return Err(Error::NoSuchModel {
            name: path.to_owned(),
            shipped: names.join(", "),
        });
    }
    let model = PriorModel::load(path)?;
    let case = match (case, &model.config().cases[..]) {
        (None, [only]) => only,
        (case, _) => case.unwrap_or_default(),
    };
    Ok(model.prior(case, backend)?)
}

/// The names that [`load_prior`] knows.
pub fn shipped_priors() -> Result<Vec<String>> {
    Ok(names_of(&PriorModel::shipped()?))
}

fn names_of(shipped: &PriorModel) -> Vec<String> {
    let cases = shipped.config().cases.iter();
    cases.map(|case| format!("qg-{case}")).collect()
}

/// Trains a prior on `cases` and saves it to `out`, with a checkpoint as in
/// [`files::train`](crate::files::train).
pub fn train(
    cases: &[Case],
    recipe: &PriorRecipe,
    backend: &Backend,
    out: &Path,
    interval: Duration,
    report: impl FnMut(Report) -> ControlFlow<()>,
) -> Result<PriorModel> {
    with_checkpoint(backend.ranks(), out, interval, |checkpoint| {
        let model = guidance::train(cases, recipe, backend, Some(checkpoint), report)?;
        if backend.ranks().is_first() {
            model.save(out)?;
        }
        Ok(model)
    })
}

/// The scale of `observations`, if a frame shows the blocks that its values are repeated over.
pub fn scale_of(prior: &Prior, observations: &FieldReader) -> Result<Option<usize>> {
    let layout = observations.layout();
    if [layout.ny, layout.nx] != prior.grid().shape() {
        return Ok(None);
    }
    let scales = layout
        .indices()
        .map(|index| Ok(guidance::scale_of(observations.read(index)?.view())));
    scales.filter_map(Result::transpose).next().transpose()
}

/// The noise that `whorls observe` recorded in `observations`. Another operator is refused.
fn recorded_error(observations: &FieldReader) -> Result<Option<f64>> {
    let layout = observations.layout();
    let grid = Georeference::from_parts([layout.ny, layout.nx], 1, Vec::new(), [None, None], None);
    let path = observations.path().to_owned();
    // What `observe` wrote opens without a selection, and no other file has a record.
    let file = ObservationFiles::open(
        std::slice::from_ref(&path),
        &Selection::default(),
        &grid,
        [true; 2],
    )
    .ok();
    let Some(record) = file
        .as_ref()
        .and_then(|file| file.recorded("whorls_sensing"))
    else {
        return Ok(None);
    };
    let reason = match serde_json::from_str::<Sensing>(record) {
        Ok(sensing) if sensing.operator == Operator::Qg => {
            return Ok(sensing.noise.first().copied());
        }
        Ok(sensing) => format!(
            "was observed with the operator {:?}, and a prior needs `--operator qg`",
            sensing.operator
        ),
        Err(_) => "has a damaged attribute `whorls_sensing`; delete it".into(),
    };
    Err(Error::Observations { path, reason })
}

/// Draws members for each frame of `observations` into `out`, on a new first axis.
///
/// Where `sampling` gives no scale or no error, they are the file's. Other units are refused.
/// Open the observations [`with_gaps`](FieldReader::with_gaps) if they have any.
pub fn sample<V: Verdict>(
    prior: &Prior,
    sampling: &Sampling,
    observations: &FieldReader,
    out: &Path,
    tick: impl Fn() -> V,
) -> Result<()> {
    check_distinct(observations.path(), out)?;
    let layout = observations.layout();
    check_no_members(observations)?;
    if layout.channel_count() > 1 {
        let (shape, expected) = (layout.shape(), "one channel, as a prior has");
        return Err(IoError::new(observations.path(), Cause::Axes { shape, expected }).into());
    }
    let sampling = &Sampling {
        scale: sampling.scale.or(scale_of(prior, observations)?),
        error: sampling.error.or(recorded_error(observations)?),
        ..*sampling
    };
    // A bad value is reported now, and not after hours of sampling.
    let readings = layout
        .indices()
        .map(|index| prior.read(observations.read(index)?.view(), sampling));
    guidance::check_units(readings)?;
    prior.check(sampling)?;
    let [ny, nx] = prior.grid().shape();
    let writer = FieldWriter::create_described(
        out,
        Layout {
            members: Some(sampling.members),
            channels: None,
            ny,
            nx,
            ..layout
        },
        &observations
            .description()
            .resampled([ny, nx], Alignment::Centre),
    )?;

    let mut pending = layout.indices().peekable();
    while pending.peek().is_some() {
        let indices: Vec<_> = pending
            .by_ref()
            .take(MEMBERS_HELD.div_ceil(sampling.members))
            .collect();
        let frames = indices.iter().map(|&index| observations.read(index));
        let frames = frames.collect::<crate::io::Result<Vec<_>>>()?;
        let frames: Vec<_> = indices
            .iter()
            .copied()
            .zip(frames.iter().map(|frame| frame.view()))
            .collect();
        for (&index, members) in indices.iter().zip(prior.sample_frames(&frames, sampling)?) {
            for (member, field) in members.outer_iter().enumerate() {
                writer.write(FrameIndex { member, ..index }, field)?;
            }
            tick().proceed()?;
        }
    }
    Ok(writer.finish()?)
}
