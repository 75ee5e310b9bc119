//! What a file says beside its values.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Axis, Cause};

/// The value of an attribute.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Attribute {
    /// Text.
    Text(String),
    /// One or more numbers.
    Numbers(Vec<f64>),
}

/// Attributes by name.
pub type Attributes = BTreeMap<String, Attribute>;

/// The text of the attribute `name`.
pub(crate) fn text<'a>(attributes: &'a Attributes, name: &str) -> Option<&'a str> {
    match attributes.get(name)? {
        Attribute::Text(text) => Some(text),
        Attribute::Numbers(_) => None,
    }
}

/// A variable that was read, or is to be written.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    /// Its name, without the groups that hold it.
    pub name: String,
    /// Its attributes, apart from those that say how values are packed.
    pub attributes: Attributes,
}

impl Variable {
    pub(crate) fn called(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            attributes: Attributes::new(),
        }
    }

    /// The `units` attribute.
    pub fn units(&self) -> Option<&str> {
        text(&self.attributes, "units")
    }
}

/// A named axis.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Dimension {
    /// Its name in the file.
    pub name: String,
    /// The coordinate of each position, if the file has numbers for them.
    pub coordinates: Option<Vec<f64>>,
    /// The name of each position, if the file has text for them.
    pub labels: Option<Vec<String>>,
    /// The attributes of the coordinates, such as `units` and `calendar`.
    pub attributes: Attributes,
}

impl Dimension {
    /// The same axis with other coordinates.
    pub(crate) fn with_coordinates(&self, coordinates: Option<Vec<f64>>) -> Self {
        Self {
            name: self.name.clone(),
            coordinates,
            labels: None,
            attributes: self.attributes.clone(),
        }
    }

    /// The `units` attribute.
    pub fn units(&self) -> Option<&str> {
        text(&self.attributes, "units")
    }
}

/// Where the points of a coarse grid lie in their blocks of fine points.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Alignment {
    /// At the first point, as after spectral truncation or point sampling.
    First,
    /// At the centre, as for block means.
    Centre,
}

/// The interval between frames.
#[derive(Debug, Clone, PartialEq)]
pub struct TimeStep {
    /// Its length. It is negative if time runs backwards.
    pub length: f64,
    /// Its units without the epoch: `hours` for `hours since 2000-01-01`.
    pub units: Option<String>,
}

/// Names, units, coordinates and attributes. A `.npy` file has only the usual names of its axes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Description {
    /// The variables, which share the channels equally and in this order.
    pub variables: Vec<Variable>,
    /// The axes that have names.
    pub dimensions: BTreeMap<Axis, Dimension>,
    /// The attributes of the whole file.
    pub attributes: Attributes,
    /// What the frames in memory lack of each channel's values, so that single precision keeps
    /// their variation. A reader [subtracts](crate::FieldReader::with_offsets) it, and a writer
    /// adds it back. It is empty for most files.
    pub offsets: Vec<f64>,
}

impl Description {
    /// The description of the same domain on a grid of `[y, x]` points, finer or coarser.
    ///
    /// Coordinates are interpolated linearly in the index, and extrapolated at the ends.
    /// Longitudes are interpolated across the date line, and keep their origin. Coordinates that
    /// are coarsened and refined again come back exactly.
    #[must_use]
    pub fn resampled(&self, [ny, nx]: [usize; 2], alignment: Alignment) -> Self {
        let mut resampled = self.clone();
        for (axis, count) in [(Axis::Y, ny), (Axis::X, nx)] {
            if let Some(dimension) = resampled.dimensions.get_mut(&axis) {
                *dimension = dimension.resampled(count, alignment);
            }
        }
        resampled
    }

    /// Records how an output was made, as the file's attribute `key`. Earlier text under that key
    /// stays on the lines below, as is usual for `history`.
    #[must_use]
    pub fn with_provenance(mut self, key: &str, value: impl Into<String>) -> Self {
        let mut lines = value.into();
        if let Some(earlier) = text(&self.attributes, key) {
            lines = format!("{lines}\n{earlier}");
        }
        self.attributes
            .insert(key.to_owned(), Attribute::Text(lines));
        self
    }

    /// The [`offsets`](Self::offsets) that an output adds. A spread has none.
    pub(crate) fn written_offsets(&self) -> &[f64] {
        let content = text(&self.attributes, "whorls_content").and_then(|all| all.lines().next());
        match content {
            Some("standard deviation") => &[],
            _ => &self.offsets,
        }
    }

    /// The interval between frames, or `None` without two time coordinates.
    ///
    /// # Errors
    /// [`Cause::UnevenTimes`] if two intervals differ by more than 1%, beyond rounding.
    pub fn time_step(&self) -> Result<Option<TimeStep>, Cause> {
        let Some(time) = self.dimensions.get(&Axis::Time) else {
            return Ok(None);
        };
        let Some(times @ &[first, second, ..]) = time.coordinates.as_deref() else {
            return Ok(None);
        };
        let (usual, last) = (second - first, times[times.len() - 1]);
        let is_single = times.iter().all(|&t| f64::from(t as f32) == t);
        let rounding = match is_single {
            true => 2.0 * f64::from(f32::EPSILON) * first.abs().max(last.abs()),
            false => 0.0,
        };
        // However coarse the rounding, a skipped or repeated frame counts.
        let tolerance = (0.01 * usual.abs() + rounding).min(0.5 * usual.abs());
        let is_even = |step: f64| (step - usual).abs() < tolerance;
        if let Some(frame) = (1..times.len()).find(|&i| !is_even(times[i] - times[i - 1])) {
            let step = times[frame] - times[frame - 1];
            return Err(Cause::UnevenTimes { frame, step, usual });
        }
        let units = text(&time.attributes, "units").and_then(|units| units.split(" since").next());
        Ok(Some(TimeStep {
            length: (last - first) / (times.len() - 1) as f64,
            units: units.map(|units| units.trim().to_owned()),
        }))
    }
}
