//! Where, when and what a file's values are, and how they match another's.

pub(crate) mod calendar;
pub(crate) mod channels;
mod clock;
mod correspondence;
pub(crate) mod dates;
pub(crate) mod error;
pub(crate) mod fill;
mod mask;
mod observations;
mod outline;
pub(crate) mod ruler;
pub(crate) mod target;
mod time;
pub(crate) mod units;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Attribute, Attributes, Axis, Description, Dimension, Layout, Variable};
use clock::{Clock, nearest};

pub use clock::Periods;
pub use correspondence::Correspondence;
pub use error::MatchError;
pub use mask::Mask;
pub use observations::{Extent, ObservationFiles, Readings};
pub use outline::ChannelName;
pub use units::Conversion;

/// What an archive says of its variables, its grid and its clock. A model keeps it, to match
/// observations with and to describe its estimates.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Georeference {
    /// The points along y and x.
    pub(crate) shape: [usize; 2],
    pub(crate) channels: usize,
    variables: Vec<Variable>,
    /// The axis along which each variable has several channels.
    levels: Option<Dimension>,
    /// Y and x. One of which the archive says nothing has no name.
    pub(crate) axes: [Dimension; 2],
    /// The name of the axis of trajectories.
    pub(crate) runs: Option<String>,
    pub(crate) clock: Option<Clock>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    offsets: Vec<f64>,
}

impl Georeference {
    /// That of an archive.
    ///
    /// # Errors
    /// If its times repeat, or fit no clock.
    pub fn of(description: &Description, layout: Layout) -> Result<Self, MatchError> {
        let dimension = |axis| {
            let mut dimension: Dimension = description.dimensions.get(&axis)?.clone();
            dimension.attributes = finite(&dimension.attributes);
            dimension
                .coordinates
                .take_if(|all| axis != Axis::Time && all.iter().any(|x| !x.is_finite()));
            Some(dimension)
        };
        let spatial = |axis: Axis| {
            let says_more = |own: &Dimension| own.coordinates.is_some() || own.name != axis.name();
            dimension(axis).filter(says_more).unwrap_or_default()
        };
        let variables = description.variables.iter().map(|variable| Variable {
            name: variable.name.clone(),
            attributes: finite(&variable.attributes),
        });
        let clock = match dimension(Axis::Time) {
            Some(time) => Clock::fit(&time, time.coordinates.as_deref().unwrap_or_default())?,
            None => None,
        };
        Ok(Self {
            shape: [layout.ny, layout.nx],
            channels: layout.channel_count(),
            variables: variables.collect(),
            levels: dimension(Axis::Channel),
            axes: [Axis::Y, Axis::X].map(spatial),
            runs: dimension(Axis::Trajectory).map(|runs| runs.name),
            clock,
            offsets: description.offsets.clone(),
        })
    }

    /// One with the `coordinates` of y and x, and a `time_step` with its units but no epoch.
    /// The observations' first time is then frame 0.
    pub fn from_parts(
        shape: [usize; 2],
        channels: usize,
        variables: Vec<String>,
        coordinates: [Option<Vec<f64>>; 2],
        time_step: Option<(f64, Option<String>)>,
    ) -> Self {
        let clock = time_step
            .filter(|(length, _)| length.is_normal())
            .map(|(length, units)| {
                let units = units.map(|units| ("units".to_owned(), Attribute::Text(units)));
                let time = Dimension {
                    attributes: units.into_iter().collect(),
                    ..Dimension::default()
                };
                Clock::new(&time, None, length.abs())
            });
        Self {
            shape,
            channels,
            variables: variables
                .iter()
                .map(|name| Variable::called(name))
                .collect(),
            axes: coordinates.map(|coordinates| Dimension {
                coordinates,
                ..Dimension::default()
            }),
            clock,
            ..Self::default()
        }
    }

    /// What was subtracted from each channel of the archive, as [`Description::offsets`] says.
    /// [`ObservationFiles`] subtract it too, so a model works on values less these offsets.
    pub fn offsets(&self) -> &[f64] {
        &self.offsets
    }

    /// The same with other [`offsets`](Self::offsets).
    #[must_use]
    pub fn with_offsets(self, mut offsets: Vec<f64>) -> Self {
        if offsets.iter().all(|&offset| offset == 0.0) {
            offsets.clear();
        }
        Self { offsets, ..self }
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The size of a cell along y and x, in one unit. On a sphere that is degrees of a great
    /// circle, at the mean latitude. `None` without coordinates.
    pub fn spacing(&self) -> Option<[f64; 2]> {
        let [y, x] = &self.axes;
        let factor = match &y.coordinates {
            Some(all) if y.is_latitude() && x.is_longitude() => (all.iter().sum::<f64>()
                / all.len() as f64)
                .to_radians()
                .cos(),
            _ => Conversion::between(x.units(), y.units())?.factor,
        };
        Some([y.spacing()?, factor * x.spacing()?])
    }

    /// Whether y and x are periodic, where their coordinates tell: longitudes that go round the
    /// globe are, and other longitudes and latitudes are not.
    pub fn wraps(&self) -> [Option<bool>; 2] {
        self.axes.each_ref().map(|axis| {
            let tells = axis.coordinates.is_some() && (axis.is_longitude() || axis.is_latitude());
            tells.then(|| axis.is_global())
        })
    }

    /// The number on the clock of each stored frame, or `None` where either side has no times.
    ///
    /// The archive's earliest frame is 0, and missing frames are skipped numbers. No number
    /// repeats, but they are in the file's order, so they descend if its times do.
    ///
    /// # Errors
    /// If the times cannot be converted to the clock's, or two count toward one frame.
    pub fn frames_of(&self, description: &Description) -> Result<Option<Vec<i64>>, MatchError> {
        let time = description
            .dimensions
            .get(&Axis::Time)
            .filter(|time| time.coordinates.is_some());
        let (Some(clock), Some(time)) = (&self.clock, time) else {
            return Ok(None);
        };
        let times = time.times_in(&clock.time);
        let (clock, times) = match clock.origin {
            Some(_) => (clock.clone(), times?),
            None => {
                let times = time.coordinates.clone().unwrap_or_default();
                let Some(clock) = clock.restarted(time, &times)? else {
                    return Ok(None);
                };
                (clock, times)
            }
        };
        let ascending = clock::sorted(&clock.time, &times)?;
        let frame = |&time: &f64| nearest(clock.position(time));
        match ascending
            .windows(2)
            .find(|pair| frame(&pair[0]) == frame(&pair[1]))
        {
            Some(pair) => Err(clock.misses(pair[1])),
            None => Ok(Some(times.iter().map(frame).collect())),
        }
    }

    /// The lengths of a day and of a year, in frames.
    pub fn periods(&self) -> Periods {
        self.clock.as_ref().map(Clock::periods).unwrap_or_default()
    }

    /// The description of an output on the archive's grid, with the times of these `frames`.
    pub fn describe(&self, frames: Range<i64>) -> Description {
        let clock = self.clock.as_ref().filter(|clock| clock.origin.is_some());
        let [y, x] = self.axes.clone().map(Some);
        let runs = self.runs.clone().map(|name| Dimension {
            name,
            ..Dimension::default()
        });
        let time = clock.map(|clock| clock.dimension(frames));
        let dimensions = [
            (Axis::Trajectory, runs),
            (Axis::Time, time.or_else(|| Some(Dimension::default()))),
            (Axis::Channel, self.levels.clone()),
            (Axis::Y, y),
            (Axis::X, x),
        ];
        let named = dimensions.into_iter().filter_map(|(axis, dimension)| {
            let mut dimension = dimension?;
            if dimension.name.is_empty() {
                dimension.name = axis.name().into();
            }
            Some((axis, dimension))
        });
        Description {
            variables: self.variables.clone(),
            dimensions: named.collect(),
            attributes: Attributes::new(),
            offsets: self.offsets.clone(),
        }
    }
}

/// The attributes that JSON can hold.
fn finite(attributes: &Attributes) -> Attributes {
    let mut kept = attributes.clone();
    kept.retain(
        |_, value| !matches!(value, Attribute::Numbers(all) if all.iter().any(|x| !x.is_finite())),
    );
    kept
}
