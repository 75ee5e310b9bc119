//! Clocks, coordinates and units of one file, matched with those of another.

mod clocks;
mod grids;
mod tables;

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use ndarray::Array2;
use whorls_io::{
    Attribute, Attributes, Axis, Description, Dimension, FieldWriter, FrameIndex, Georeference,
    Layout, MatchError, ObservationFiles, Selection, Variable,
};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const HOURS: &str = "hours since 2019-03-01";

fn units(units: &str) -> Attributes {
    let entry = ("units".to_owned(), Attribute::Text(units.into()));
    (!units.is_empty()).then_some(entry).into_iter().collect()
}

fn dimension(name: &str, unit: &str, coordinates: &[f64]) -> Dimension {
    Dimension {
        name: name.into(),
        coordinates: Some(coordinates.into()),
        labels: None,
        attributes: units(unit),
    }
}

/// A gridded file in the making.
#[derive(Clone)]
struct Gridded(Description);

impl Gridded {
    /// Three hours of `t2m` in kelvins and `wind`, from 52°N to 50°N and from 2°W to 1°E.
    fn britain() -> Self {
        Self(Description::default())
            .of(&[("t2m", "K"), ("wind", "m s-1")])
            .along(Axis::Time, "time", HOURS, &[0.0, 1.0, 2.0])
            .along(Axis::Y, "latitude", "degrees_north", &[52.0, 51.0, 50.0])
            .along(
                Axis::X,
                "longitude",
                "degrees_east",
                &[-2.0, -1.0, 0.0, 1.0],
            )
    }

    /// With these names and units.
    fn of(mut self, variables: &[(&str, &str)]) -> Self {
        let variable = |&(name, unit): &(&str, &str)| Variable {
            name: name.into(),
            attributes: units(unit),
        };
        self.0.variables = variables.iter().map(variable).collect();
        self
    }

    fn along(mut self, axis: Axis, name: &str, unit: &str, coordinates: &[f64]) -> Self {
        self.0
            .dimensions
            .insert(axis, dimension(name, unit, coordinates));
        self
    }

    fn layout(&self) -> Layout {
        let count = |axis| Some(self.0.dimensions.get(&axis)?.coordinates.as_ref()?.len());
        Layout {
            members: None,
            trajectories: count(Axis::Trajectory),
            frames: count(Axis::Time).unwrap_or(1),
            channels: Some(self.0.variables.len()).filter(|&count| count > 1),
            ny: count(Axis::Y).unwrap_or(1),
            nx: count(Axis::X).unwrap_or(1),
        }
    }

    /// As a model file returns it.
    fn reference(&self) -> Outcome<Georeference> {
        let reference = Georeference::of(&self.0, self.layout())?;
        let stored: Georeference = serde_json::from_str(&serde_json::to_string(&reference)?)?;
        assert_eq!(stored, reference);
        Ok(stored)
    }

    /// Writes values whose digits are their trajectory, channel, frame, row and column.
    fn write(&self, folder: &Path, name: &str) -> Outcome<PathBuf> {
        let path = folder.join(name);
        let layout = self.layout();
        let writer = FieldWriter::create_described(&path, layout, &self.0)?;
        for index @ FrameIndex {
            trajectory,
            channel,
            time,
            ..
        } in layout.indices()
        {
            let value = |(y, x)| {
                [trajectory, channel, time, y, x]
                    .iter()
                    .fold(0.0, |sum, &digit| 10.0 * sum + digit as f32)
            };
            writer.write(
                index,
                Array2::from_shape_fn((layout.ny, layout.nx), value).view(),
            )?;
        }
        writer.finish()?;
        Ok(path)
    }
}

fn open(paths: &[PathBuf], reference: &Georeference) -> Result<ObservationFiles, MatchError> {
    let periodic = reference.wraps().map(|wraps| wraps == Some(true));
    ObservationFiles::open(paths, &Selection::default(), reference, periodic)
}

fn coordinates(description: &Description, axis: Axis) -> &[f64] {
    description.dimensions[&axis]
        .coordinates
        .as_deref()
        .unwrap_or_default()
}

/// Asserts an error of one line that holds all these `words`.
#[track_caller]
fn assert_refused<T: Debug>(result: Result<T, impl ToString + Debug>, words: &[&str]) {
    let message = result.expect_err(words[0]).to_string();
    for word in words {
        assert!(message.contains(word), "`{message}` lacks `{word}`");
    }
    assert!(!message.contains(char::is_control), "{message:?}");
}
