//! Variables, axes and clocks in words, for a report or a figure.

use super::Georeference;
use super::channels::Channel;
use super::units::stated;
use crate::description::text;
use crate::{Axis, Description, Dimension};

/// What a file says of one of its channels.
#[derive(Debug, Clone, PartialEq)]
pub struct ChannelName {
    /// That of its variable, with the level in brackets if there are several. An only channel may have none.
    pub name: String,
    /// The attribute `long_name`.
    pub long_name: Option<String>,
    /// The attribute `units`, unless it is a placeholder.
    pub units: Option<String>,
}

impl Description {
    /// The names of its `count` channels.
    pub fn channel_names(&self, count: usize) -> Vec<ChannelName> {
        let channels = Channel::all(self, count);
        let levels = self
            .dimensions
            .get(&Axis::Channel)
            .and_then(|axis| axis.coordinates.as_ref());
        let named = |own: &[Channel], level: usize| {
            let variable = &own[level].variable;
            let label = levels
                .and_then(|all| all.get(level))
                .map_or(level as f32, |&at| at as f32);
            ChannelName {
                name: match own.len() {
                    1 => variable.name.clone(),
                    _ if variable.name.is_empty() => format!("channel {label}"),
                    _ => format!("{}[{label}]", variable.name),
                },
                long_name: text(&variable.attributes, "long_name").map(str::to_owned),
                units: stated(variable.units()).map(str::to_owned),
            }
        };
        let variables = channels.chunk_by(|a, b| a.name() == b.name());
        variables
            .flat_map(|own| (0..own.len()).map(|level| named(own, level)))
            .collect()
    }
}

impl Dimension {
    /// What its coordinates are, as in `latitudes from 58 to 50`. `None` if it has none.
    pub fn outline(&self) -> Option<String> {
        if let Some(labels) = &self.labels {
            return Some(super::error::listed(labels.iter().map(String::as_str)));
        }
        let all = self.coordinates.as_deref()?;
        let is_dated = self.dating().is_some();
        let spell = |&value: &f64| match is_dated {
            true => self.spell(value),
            // Adding zero turns −0 into 0.
            false => (value as f32 + 0.0).to_string(),
        };
        let span = match all {
            [] => return None,
            [only] => format!("at {}", spell(only)),
            [first, .., last] => format!("from {} to {}", spell(first), spell(last)),
        };
        Some(match self.unit() {
            _ if self.is_latitude() => format!("latitudes {span}"),
            _ if self.is_global() => format!("longitudes {span}, round the globe"),
            _ if self.is_longitude() => format!("longitudes {span}"),
            Some(unit) if !is_dated => format!("{span} {unit}"),
            _ => span,
        })
    }

    /// The time of a frame, as a date or as in `t = 2.5 s`.
    pub fn spell_position(&self, frame: usize) -> Option<String> {
        let time = *self.coordinates.as_ref()?.get(frame)?;
        Some(match self.dating() {
            Some(_) => self.spell(time),
            None => format!("t = {} {}", time as f32, self.unit().unwrap_or_default())
                .trim()
                .into(),
        })
    }

    /// Its times as numbers for an axis, with their units. Dates count hours or days from the first.
    pub fn elapsed(&self, frames: &[usize]) -> Option<(Vec<f64>, Option<String>)> {
        /// Up to three days are counted in hours.
        const MOST_HOURS: f64 = 72.0;
        let all = self.coordinates.as_ref()?;
        let times: Vec<_> = frames
            .iter()
            .map(|&frame| all.get(frame).copied())
            .collect::<Option<_>>()?;
        let Some(seconds) = self.dating().and(self.unit_seconds()) else {
            return Some((times, self.unit().map(str::to_owned)));
        };
        let first = times.iter().copied().reduce(f64::min)?;
        let hours = times.iter().map(|time| (time - first) * seconds / 3600.0);
        let (unit, length) = match hours.clone().all(|hours| hours <= MOST_HOURS) {
            true => ("hours", 1.0),
            false => ("days", 24.0),
        };
        let units = format!("{unit} since {}", self.spell(first));
        Some((hours.map(|hours| hours / length).collect(), Some(units)))
    }
}

impl Georeference {
    /// The step of its clock with its units, as in `6 hours`. `None` without a clock.
    pub fn time_step(&self) -> Option<String> {
        Some(self.clock.as_ref()?.spelled_step())
    }
}
