//! From a file's coordinates to the fractional indices of another grid.

use super::MatchError;
use super::units::{Conversion, stated};
use crate::description::text;
use crate::{Axis, Description, Dimension, Finding};

/// The degrees of longitude round the globe.
pub(crate) const TURN: f64 = 360.0;

/// The part of a cell by which coordinates that were printed with a few digits are off.
const PRINTED: f64 = 1e-3;

impl Dimension {
    /// Whether its units or its name say that it holds longitudes in degrees.
    pub fn is_longitude(&self) -> bool {
        self.is_angle(
            &["longitude", "lon", "lons", "long", "lng", "rlon", "xlong"],
            "e",
            2.0 * TURN,
        )
    }

    /// Whether its units or its name say that it holds latitudes in degrees.
    pub fn is_latitude(&self) -> bool {
        self.is_angle(
            &["latitude", "lat", "lats", "rlat", "xlat"],
            "n",
            TURN / 4.0,
        )
    }

    fn is_angle(&self, words: &[&str], direction: &str, most: f64) -> bool {
        let units = stated(self.units()).map(str::to_lowercase);
        let points_there = units.as_deref().is_some_and(|units| {
            let rest = units
                .trim_start_matches("degrees")
                .trim_start_matches("degree");
            rest.len() < units.len() && rest.trim_start_matches(['_', ' ']).starts_with(direction)
        });
        let names = [Some(&*self.name), text(&self.attributes, "standard_name")];
        let mut parts = names
            .into_iter()
            .flatten()
            .flat_map(|name| name.split(['_', ' ', '.']));
        let is_named = parts.any(|part| words.iter().any(|word| word.eq_ignore_ascii_case(part)));
        let mut values = self.coordinates.iter().flatten();
        (points_there || is_named)
            && Conversion::between(units.as_deref(), Some("degrees")).is_some()
            && !values.any(|value| value.abs() > most + 0.01)
    }

    /// Its coordinates, with longitudes running on past the date line.
    pub fn unwrapped(&self) -> Option<Vec<f64>> {
        let coordinates = self.coordinates.clone()?;
        Some(if self.is_longitude() {
            unwrap(coordinates)
        } else {
            coordinates
        })
    }

    /// The mean distance between neighbours.
    pub fn spacing(&self) -> Option<f64> {
        let all = self.unwrapped()?;
        let spacing = (all.last()? - all[0]).abs() / (all.len() - 1) as f64;
        spacing.is_normal().then_some(spacing)
    }

    /// Whether its longitudes go once round the globe.
    pub(crate) fn is_global(&self) -> bool {
        let count = self.coordinates.as_ref().map_or(0, Vec::len) as f64;
        let closes = |spacing: f64| (spacing * count - TURN).abs() < spacing / 2.0;
        self.is_longitude() && self.spacing().is_some_and(closes)
    }

    /// The area of each row of cells on a sphere, relative to the mean, if these are latitudes.
    fn areas(&self) -> Option<Vec<f64>> {
        let latitudes = self
            .coordinates
            .as_ref()
            .filter(|all| all.len() > 1 && self.is_latitude())?;
        let last = latitudes.len() - 1;
        // The edges of a cell lie half-way to its neighbours, and not beyond a pole.
        let edge = |index: usize| match index {
            0 => 1.5 * latitudes[0] - 0.5 * latitudes[1],
            _ if index > last => 1.5 * latitudes[last] - 0.5 * latitudes[last - 1],
            _ => (latitudes[index - 1] + latitudes[index]) / 2.0,
        };
        let height = |index| {
            edge(index)
                .clamp(-TURN / 4.0, TURN / 4.0)
                .to_radians()
                .sin()
        };
        let areas: Vec<_> = (0..=last)
            .map(|row| (height(row + 1) - height(row)).abs())
            .collect();
        let mean = areas.iter().sum::<f64>() / areas.len() as f64;
        areas
            .iter()
            .all(|area| area.is_normal())
            .then(|| areas.iter().map(|area| area / mean).collect())
    }

    /// Its name and extent, as a message shows them.
    pub(crate) fn extent(&self) -> String {
        match self.coordinates.as_deref() {
            Some(all @ [first, .., last]) => format!(
                "{:?} ({} points from {first} to {last})",
                self.name,
                all.len()
            ),
            _ => format!("{:?}", self.name),
        }
    }

    fn spatial_units(&self) -> Option<&str> {
        let is_angle = self.is_longitude() || self.is_latitude();
        stated(self.units()).or(is_angle.then_some("degrees"))
    }
}

impl Description {
    /// The area of a cell in each row, relative to the mean, if y holds latitudes.
    pub fn row_areas(&self) -> Option<Vec<f64>> {
        self.dimensions.get(&Axis::Y)?.areas()
    }
}

/// Adds whole turns, so that no longitude is more than half a turn from the one before.
fn unwrap(mut longitudes: Vec<f64>) -> Vec<f64> {
    for i in 1..longitudes.len() {
        let jump = longitudes[i] - longitudes[i - 1];
        longitudes[i] -= TURN * (jump / TURN).round_ties_even();
    }
    longitudes
}

/// One axis of a reference grid, which measures the coordinates of another file.
#[derive(Debug)]
pub(crate) struct Ruler {
    /// The reference's coordinates times `sign`, which ascend.
    points: Vec<f64>,
    sign: f64,
    /// The widths of the cells before the first point and after the last.
    ends: [f64; 2],
    /// From the other file's units.
    conversion: Conversion,
    is_longitude: bool,
    is_periodic: bool,
    /// The part of a cell within which only rounding parts two coordinates.
    rounding: f64,
}

/// The rows or columns of a grid that lie in the domain, in the order of the reference's.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Placed {
    pub(crate) stored: Vec<usize>,
    pub(crate) places: Vec<f64>,
    /// How many lie in the domain, with one that repeats another.
    pub(crate) inside: usize,
}

impl Placed {
    /// How the order along `axis` differs from the stored one, if it does.
    pub(crate) fn finding(&self, axis: Axis) -> Option<Finding> {
        if self.stored.is_sorted() {
            None
        } else if self.stored.iter().rev().is_sorted() {
            Some(Finding::Reversed(axis))
        } else {
            Some(Finding::Reordered(axis))
        }
    }
}

impl Ruler {
    /// Measures the coordinates of `own` against those of `reference`, if that has any.
    pub(crate) fn new(
        reference: &Dimension,
        own: &Dimension,
        is_periodic: bool,
    ) -> Result<Option<Self>, MatchError> {
        let Some(mut points) = reference.coordinates.clone().filter(|all| all.len() > 1) else {
            return Ok(None);
        };
        let [from, to] = [own, reference].map(Dimension::spatial_units);
        let conversion =
            Conversion::between(from, to).ok_or_else(|| MatchError::units(&own.name, from, to))?;
        let is_longitude = reference.is_longitude() || own.is_longitude();
        if is_longitude {
            points = unwrap(points);
        }
        let sign = (points[1] - points[0]).signum();
        points.iter_mut().for_each(|point| *point *= sign);
        if !points.windows(2).all(|pair| pair[0] < pair[1]) {
            return Err(MatchError::Unordered(reference.name.clone()));
        }
        let last = points.len() - 1;
        let length = points[last] - points[0];
        let mut ends = [points[1] - points[0], points[last] - points[last - 1]];
        if reference.is_global() {
            ends = [TURN - length; 2];
        } else if is_periodic {
            ends = [(ends[0] + ends[1]) / 2.0; 2];
        }
        let single = f64::from(f32::EPSILON) * points[0].abs().max(points[last].abs());
        let rounding = PRINTED + (2.0 * single * last as f64 / length).min(10.0 * PRINTED);
        Ok(Some(Self {
            points,
            sign,
            ends,
            conversion,
            is_longitude,
            is_periodic,
            rounding,
        }))
    }

    /// For coordinates that are the indices of `count` points.
    pub(crate) fn of_indices(count: usize, is_periodic: bool) -> Self {
        Self {
            points: (0..count.max(1)).map(|index| index as f64).collect(),
            sign: 1.0,
            ends: [1.0; 2],
            conversion: Conversion::NONE,
            is_longitude: false,
            is_periodic,
            rounding: PRINTED,
        }
    }

    /// The length of the domain, which ends half a cell beyond the outer points.
    fn length(&self) -> f64 {
        self.points[self.points.len() - 1] - self.points[0] + (self.ends[0] + self.ends[1]) / 2.0
    }

    /// The index of a coordinate, from −½ to ½ past the last point. `None` is outside the domain.
    pub(crate) fn index(&self, coordinate: f64) -> Option<f64> {
        let points = &self.points;
        let mut at = self.sign * self.conversion.apply(coordinate);
        let centre = points[0] - self.ends[0] / 2.0 + self.length() / 2.0;
        for (wraps, period) in [(self.is_longitude, TURN), (self.is_periodic, self.length())] {
            if wraps {
                at -= period * ((at - centre) / period).round();
            }
        }
        let before = points
            .partition_point(|&point| point <= at)
            .saturating_sub(1);
        let width = match points.get(before + 1) {
            _ if at < points[0] => self.ends[0],
            Some(next) => next - points[before],
            None => self.ends[1],
        };
        let index = before as f64 + (at - points[before]) / width;
        // Points of the grid, and the centres of its blocks. Adding zero turns −0 into 0.
        let half = (2.0 * index).round() / 2.0 + 0.0;
        let index = if (index - half).abs() < self.rounding {
            half
        } else {
            index
        };
        let end = points.len() as f64 - 0.5;
        let index = if self.is_periodic && index == end {
            -0.5
        } else {
            index
        };
        (-0.5..=end).contains(&index).then_some(index)
    }

    /// Places the axis of a grid, which must overlap the domain and not cover it twice.
    pub(crate) fn place(
        &self,
        own: &Dimension,
        reference: &Dimension,
    ) -> Result<Placed, MatchError> {
        let coordinates = own.coordinates.as_deref().unwrap_or_default();
        let indexed = coordinates.iter().enumerate();
        let mut inside: Vec<_> = indexed
            .filter_map(|(stored, &at)| Some((stored, self.index(at)?)))
            .collect();
        inside.sort_by(|a, b| a.1.total_cmp(&b.1));
        let count = inside.len();
        inside.dedup_by_key(|(_, place)| *place);
        let span = own.spacing().unwrap_or(0.0) * (coordinates.len().max(1) - 1) as f64;
        let overlaps =
            self.is_periodic && span * self.conversion.factor > self.length() * (1.0 + PRINTED);
        // A periodic axis may repeat its first point at the end.
        if inside.is_empty() || inside.len() + 1 < count || overlaps {
            return Err(MatchError::Domain {
                found: own.extent(),
                expected: reference.extent(),
            });
        }
        let (stored, places) = inside.into_iter().unzip();
        Ok(Placed {
            stored,
            places,
            inside: count,
        })
    }
}
