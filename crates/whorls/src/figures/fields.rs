//! The fields of one frame, or of every frame in turn.

use std::path::Path;

use ndarray::Array2;

use super::Options;
use super::scene::{Frame, Scene, with_units};
use crate::io::{Axis, Readings};
use crate::plot::{self, Animation, Colour, Coordinate, FieldFigure, LinePlot, Map, Series};
use crate::{Result, core};

/// The frames, spread over an animation, that its colour scales are fitted to.
const SAMPLES: usize = 16;

/// All that the picture of one frame shows.
struct Picture {
    frame: Frame,
    observations: Option<Vec<Readings>>,
    caption: String,
}

impl Picture {
    /// The scene's frame at this `position` among those that are drawn.
    fn read(scene: &Scene, position: usize) -> Result<Self> {
        let (trajectory, time) = (scene.trajectories[0], scene.frames[position]);
        let caption = scene
            .axis(Axis::Time)
            .and_then(|axis| axis.spell_position(time));
        Ok(Self {
            frame: scene.read(trajectory, time)?,
            observations: scene.observations(trajectory, time)?,
            caption: caption.unwrap_or_else(|| format!("Frame {time}")),
        })
    }

    fn figure<'a>(
        &'a self,
        scene: &Scene,
        map: Option<&'a Map>,
        options: &Options,
    ) -> FieldFigure<'a> {
        let Frame {
            estimate,
            truth,
            spread,
        } = &self.frame;
        let is_alone = spread.is_none() && self.observations.is_none();
        let mut figure = match truth {
            Some(truth) => FieldFigure::new(scene.quantity(), "Truth", truth.view()),
            None if is_alone => FieldFigure::new(scene.quantity(), scene.title(), estimate.view()),
            None => FieldFigure::new(scene.quantity(), "Estimate", estimate.view()),
        };
        if let Some(readings) = &self.observations {
            figure = figure.observations("Observations", readings);
        }
        if truth.is_some() {
            figure = figure.estimate("Estimate", estimate.view());
        }
        if let Some(spread) = spread {
            figure = figure.spread("Spread", spread.view());
        }
        if let Some(map) = map {
            figure = figure.map(map);
        }
        if let Some([low, high]) = options.range {
            figure = figure.field_range(low, high);
        }
        figure.caption(&self.caption)
    }

    /// The curves of fields of one row.
    fn profile(&self, scene: &Scene, options: &Options) -> Result<LinePlot> {
        let x = coordinate(scene, Axis::X)?;
        let curve = |label, field: &Array2<f32>| {
            Series::new(
                label,
                field
                    .iter()
                    .zip(0..)
                    .map(|(&value, i)| (x.at(f64::from(i)), value.into())),
            )
        };
        let mut values = plot::Axis::linear(scene.quantity());
        if let Some([low, high]) = options.range {
            values = values.range(low, high);
        }
        let mut plot =
            LinePlot::new(plot::Axis::linear(label(scene, Axis::X)), values).title(&self.caption);
        let Frame {
            estimate,
            truth,
            spread,
        } = &self.frame;
        if let Some(truth) = truth {
            plot = plot.series(curve("Truth", truth).colour(Colour::Grey).thick());
        }
        let bounds =
            |(&mean, &spread): (&f32, &f32)| ((mean - spread).into(), (mean + spread).into());
        plot = plot.series(match spread {
            Some(spread) => {
                curve("Estimate ± spread", estimate).band(estimate.iter().zip(spread).map(bounds))
            }
            None => curve("Estimate", estimate),
        });
        if let Some(readings) = &self.observations {
            let points = readings
                .iter()
                .flat_map(|each| along_row(each, estimate.len()));
            let points = points.map(|(place, value)| (x.at(place), value.into()));
            plot = plot.series(Series::new("Observations", points).dots());
        }
        Ok(plot)
    }
}

/// The fractional index and the value of each reading, on a row of so many `points`.
fn along_row(readings: &Readings, points: usize) -> Vec<(f64, f32)> {
    match readings {
        Readings::Points { places, values, .. } => places
            .iter()
            .map(|place| place[1])
            .zip(values.iter().copied())
            .collect(),
        Readings::Grid {
            places: [_, places],
            values,
            ..
        } => {
            let step = points as f64 / values.ncols() as f64;
            let place = |x: usize| places.as_ref().map_or(x as f64 * step, |places| places[x]);
            values
                .indexed_iter()
                .map(|((_, x), &value)| (place(x), value))
                .collect()
        }
    }
}

fn label(scene: &Scene, axis: Axis) -> String {
    match scene.axis(axis) {
        Some(own) => with_units(&own.name, own.units()),
        None => format!("Index along {}", axis.name()),
    }
}

/// Those of y or x, or their indices.
fn coordinate(scene: &Scene, axis: Axis) -> Result<Coordinate> {
    let count = scene.shape()[usize::from(axis == Axis::X)];
    let own = scene.axis(axis);
    let points = own.and_then(|own| own.unwrapped());
    let points = points.unwrap_or_else(|| (0..count).map(|index| index as f64).collect());
    Ok(match own {
        Some(own) if own.is_latitude() => Coordinate::latitude(&points)?,
        Some(own) if own.is_longitude() => Coordinate::longitude(&points)?,
        _ => Coordinate::new(label(scene, axis), &points)?,
    })
}

/// `None` for a grid of one row, or without coordinates.
fn map(scene: &Scene) -> Result<Option<Map>> {
    let [ny, nx] = scene.shape();
    if ny == 1 || scene.axis(Axis::Y).or(scene.axis(Axis::X)).is_none() {
        return Ok(None);
    }
    let [dy, dx] = scene.grid.spacing().unwrap_or([1.0; 2]);
    Ok(Some(Map {
        y: coordinate(scene, Axis::Y)?,
        x: coordinate(scene, Axis::X)?,
        aspect: (ny as f64 * dy) / (nx as f64 * dx),
        row_areas: scene.reference.description().row_areas(),
    }))
}

pub(super) fn still(scene: &Scene, options: &Options, out: &Path) -> Result<()> {
    let last = options.first_frame + scene.frames.len() - 1;
    let frame = options.frame.unwrap_or(last);
    core::Error::check("the frame", frame, options.first_frame..=last)?;
    let picture = Picture::read(scene, frame - options.first_frame)?;
    match scene.shape() {
        [1, _] => Ok(picture.profile(scene, options)?.save(out)?),
        _ => Ok(picture
            .figure(scene, map(scene)?.as_ref(), options)
            .save(out)?),
    }
}

pub(super) fn animate(
    scene: &Scene,
    options: &Options,
    out: &Path,
    tick: impl Fn(usize) -> Result<()>,
) -> Result<()> {
    let map = map(scene)?;
    let count = scene.frames.len();
    // The samples of a large grid hold 2²⁴ values of a field at most.
    let [ny, nx] = scene.shape();
    let samples = ((1 << 24) / (ny * nx)).clamp(1, SAMPLES).min(count);
    let middles = (0..samples).map(|sample| (2 * sample + 1) * count / (2 * samples));
    let pictures = middles
        .map(|position| Picture::read(scene, position))
        .collect::<Result<Vec<_>>>()?;
    let figures: Vec<_> = pictures
        .iter()
        .map(|picture| picture.figure(scene, map.as_ref(), options))
        .collect();
    let template = figures[0].clone().scaled_to(&figures)?;
    let mut animation = Animation::create(out, &template, options.frame_rate)?;
    for position in 0..count {
        animation.push(&Picture::read(scene, position)?.figure(scene, map.as_ref(), options))?;
        tick(count)?;
    }
    Ok(animation.finish()?)
}
