//! Training for observations like those of some files.

use super::Sources;
use super::instruments::{Instruments, covers};
use super::observations::recorded_sensing;
use crate::cascade::Training;
use crate::core::{self, Errors, Instrument, Observations, Operator};
use crate::io::{FieldReader, Georeference, ObservationFiles, Readings};
use crate::nn::mix_hash;
use crate::{Error, Model, Recipe, Result};

/// The most frames and the most values that a pattern keeps. Training goes through them again and again.
const MAX_FRAMES: usize = 4096;
const MAX_VALUES: usize = 1 << 22;

/// A training by `recipe`, on `archive`, for observations with the places, times, gaps and errors of
/// `like`. Their values are never read.
///
/// Their grids come from `operator`, or else from the one that they record. Failing that, a grid is a
/// truncation if its points are those of one, and otherwise holds block means.
pub fn train_like<'a>(
    like: &'a Sources,
    operator: Option<Operator>,
    archive: &FieldReader,
    mut recipe: Recipe,
) -> Result<Training<'a>> {
    let layout = archive.layout();
    let (fine, reference) = (
        [layout.ny, layout.nx],
        Georeference::of(archive.description(), layout)?,
    );
    let files =
        ObservationFiles::open_places(&like.paths, &like.selection, &reference, [false; 2])?;
    let frames = first_frames(&files, fine[0] * fine[1])?;
    let recorded = recorded_sensing(&files);
    let grid = frames.iter().flatten().find_map(|readings| match readings {
        Readings::Grid { places, values, .. } => Some((places, values.dim().into())),
        Readings::Points { .. } => None,
    });
    let is_bounded =
        reference.wraps().contains(&Some(false)) || recipe.periodic.contains(&Some(false));
    let is_truncation = |(places, shape): (&_, [usize; 2])| {
        shape == fine || (!is_bounded && covers(Operator::Truncate, fine, shape, places))
    };
    let inferred = if grid.is_none_or(is_truncation) {
        Operator::Truncate
    } else {
        Operator::Block
    };
    let operator = operator
        .or(recorded.as_ref().map(|sensing| sensing.operator))
        .unwrap_or(inferred);
    recipe.sensing.operator = operator;
    if let Some(recorded) = recorded.filter(|_| recipe.sensing.noise.is_empty()) {
        recipe.sensing.noise = recorded.noise;
    }
    let is_built_in = like.own.instrument.is_none();
    let whole =
        grid.filter(|(places, shape)| is_built_in && covers(operator, fine, *shape, places));
    recipe.observed = whole.map_or(fine, |(_, shape)| shape);

    // Whole grids of every variable in every frame are what a recipe describes by itself.
    let is_whole = |readings: &Readings| {
        matches!(readings, Readings::Grid { places, values, .. }
            if whole == Some((places, values.dim().into())) && !values.iter().any(|value| value.is_nan()))
    };
    if is_built_in
        && frames
            .iter()
            .all(|frame| frame.len() == reference.channels() && frame.iter().all(is_whole))
    {
        return Ok(Training::new(recipe));
    }
    recipe.pattern = Some(
        frames
            .iter()
            .flatten()
            .fold(frames.len() as u64, fingerprint),
    );
    Ok(Training::new(recipe)
        .observed_by(move |model| pattern(like, model).map_err(core::Error::other)))
}

/// A training by `recipe` in which the operator of `instrument` observes each channel in every frame,
/// with the recipe's noise.
pub fn train_with(instrument: &Instrument, recipe: Recipe) -> Result<Training<'_>> {
    if !recipe.sensing.gaps.is_empty() {
        return Err(Error::Method(
            "an operator of your own takes its gaps from example observations; give those as --like",
        ));
    }
    Ok(Training::new(recipe).observed_by(|model| {
        let on_channel = |channel| {
            let noise = Errors::Equal(model.config().sensing.noise_of(channel) as f32);
            instrument.clone().on_channel(channel).with_errors(noise)
        };
        Ok((0..model.channels()).map(on_channel).collect::<Vec<_>>())
    }))
}

/// The observations of each frame of `like`, on the domain of `model`.
fn pattern(like: &Sources, model: &Model) -> Result<Vec<Vec<Observations>>> {
    let (domain, config) = (model.domain(), model.config());
    let periodic = domain.axes().map(|axis| axis.periodic);
    let files = ObservationFiles::open_places(
        &like.paths,
        &like.selection,
        model.georeference(),
        periodic,
    )?;
    let mut instruments =
        Instruments::new(domain, &config.sensing, None).with_own(like.own.instrument.clone());
    let frames = first_frames(&files, config.grid.points())?
        .into_iter()
        .map(|readings| instruments.observations(readings));
    let frames = frames.collect::<Result<Vec<_>>>()?;
    match frames.iter().flatten().any(|each| each.count() > 0) {
        true => Ok(frames),
        false => Err(like.refuse("observes nothing at sea within the domain")),
    }
}

/// The readings of as many frames as a pattern keeps, on a grid of so many `points`.
fn first_frames(files: &ObservationFiles, points: usize) -> Result<Vec<Vec<Readings>>> {
    let runs = 0..files.trajectories().unwrap_or(1);
    let (mut frames, mut size) = (Vec::new(), 0);
    for (trajectory, frame) in runs.flat_map(|run| files.frames().map(move |frame| (run, frame))) {
        let readings = files.read(trajectory, frame)?;
        let count = |readings: &Readings| match readings {
            Readings::Grid { values, .. } => values.len(),
            // An operator of its own takes memory too.
            Readings::Points { values, .. } => 4 * values.len() + points / 8,
        };
        size += readings.iter().map(count).sum::<usize>();
        frames.push(readings);
        if frames.len() == MAX_FRAMES || size > MAX_VALUES {
            break;
        }
    }
    Ok(frames)
}

/// `hash`, changed by any place, gap or error of `readings`.
fn fingerprint(hash: u64, readings: &Readings) -> u64 {
    let (channel, numbers): (_, Vec<f64>) = match readings {
        Readings::Grid {
            channel,
            places,
            values,
        } => {
            let gaps = values.iter().map(|value| f64::from(value.is_nan()));
            (
                channel,
                places
                    .iter()
                    .flatten()
                    .flatten()
                    .copied()
                    .chain(gaps)
                    .collect(),
            )
        }
        Readings::Points {
            channel,
            places,
            errors,
            ..
        } => {
            let errors = errors.iter().flatten().map(|&error| f64::from(error));
            (
                channel,
                places.iter().flatten().copied().chain(errors).collect(),
            )
        }
    };
    let halves = numbers
        .into_iter()
        .flat_map(|number| [number.to_bits() >> 32, number.to_bits() & 0xffff_ffff]);
    halves.fold(mix_hash(hash, *channel as u64), mix_hash)
}
