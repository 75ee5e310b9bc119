//! Which field and point of one gridded file is each of another's.

use std::collections::HashMap;

use ndarray::Array2;

use super::MatchError;
use super::channels::{self, Channel};
use super::clock::sorted;
use super::error::listed;
use super::observations::labels;
use super::ruler::Ruler;
use super::units::Conversion;
use crate::{Axis, Description, Dimension, FrameIndex, Layout};

/// How far apart two times may be and still be one, in steps.
const SAME_TIME: f64 = 0.1;

/// How far apart two points may be and still be one, in cells. Coordinates that were interpolated
/// on an uneven grid are a little off, and a staggered grid is off by a half.
const SAME_PLACE: f64 = 0.25;

/// For each position along an axis of the reference, the file's own, if it has one.
type Positions = Vec<Option<usize>>;

/// How a file lies on a reference of the same grid and step, such as an estimate on the truth.
///
/// The two may differ in the order and direction of each axis, in the origin of their longitudes,
/// in their units and epochs, and in how much they cover. An axis that lacks coordinates on either
/// side matches by position.
#[derive(Debug, Clone, PartialEq)]
pub struct Correspondence {
    trajectories: Positions,
    times: Positions,
    channels: Vec<(usize, Conversion)>,
    /// The rows and the columns, unless they are the same in both.
    points: Option<[Positions; 2]>,
}

/// One axis of the file and of the reference.
struct Sides<'a> {
    axis: Axis,
    counts: [usize; 2],
    dimensions: [Option<&'a Dimension>; 2],
}

impl Correspondence {
    /// Matches a file with a reference, given the description and the layout of each.
    ///
    /// # Errors
    /// If the file lacks a channel, has other units, has another grid, or shares no time or run.
    pub fn new(
        own: (&Description, Layout),
        reference: (&Description, Layout),
    ) -> Result<Self, MatchError> {
        Self::build(own, reference, false)
    }

    /// As [`new`](Self::new) for a mask, of which one trajectory, frame or channel serves them all.
    pub(crate) fn build(
        own: (&Description, Layout),
        reference: (&Description, Layout),
        is_mask: bool,
    ) -> Result<Self, MatchError> {
        let sides = |axis: Axis| Sides {
            axis,
            counts: [own.1, reference.1].map(|layout| layout.counts()[axis as usize]),
            dimensions: [own.0, reference.0].map(|description| description.dimensions.get(&axis)),
        };
        let along =
            |axis: Axis, by_coordinates: fn(&Sides) -> Result<Option<Positions>, MatchError>| {
                let sides = sides(axis);
                match sides.counts {
                    [1, count] if is_mask && axis < Axis::Y => Ok(vec![Some(0); count]),
                    _ => by_coordinates(&sides)?.map_or_else(|| sides.by_position(), Ok),
                }
            };
        if !is_mask && (own.0.variables.is_empty() || reference.0.variables.is_empty()) {
            sides(Axis::Channel).by_position()?;
        }
        let channels =
            match is_mask {
                true => along(Axis::Channel, |_| Ok(None))?
                    .into_iter()
                    .flatten()
                    .map(|own| (own, Conversion::NONE))
                    .collect(),
                false => by_variable([own, reference].map(|(description, layout)| {
                    Channel::all(description, layout.channel_count())
                }))?,
            };
        let points = [along(Axis::Y, by_place)?, along(Axis::X, by_place)?];
        let is_same = |axis: Axis, positions: &Positions| {
            positions
                .iter()
                .copied()
                .eq((0..sides(axis).counts[0]).map(Some))
        };
        Ok(Self {
            trajectories: along(Axis::Trajectory, by_label)?,
            times: along(Axis::Time, by_time)?,
            channels,
            points: (!is_same(Axis::Y, &points[0]) || !is_same(Axis::X, &points[1]))
                .then_some(points),
        })
    }

    /// The file's own index of a field of the reference, if it has that field.
    pub fn index(&self, index: FrameIndex) -> Option<FrameIndex> {
        Some(FrameIndex {
            member: index.member,
            trajectory: (*self.trajectories.get(index.trajectory)?)?,
            time: (*self.times.get(index.time)?)?,
            channel: self.channels.get(index.channel)?.0,
        })
    }

    /// The reference's frames from the first that the file has to the last.
    pub fn frames(&self) -> std::ops::Range<usize> {
        let first = self.times.iter().position(Option::is_some).unwrap_or(0);
        first
            ..self
                .times
                .iter()
                .rposition(Option::is_some)
                .map_or(0, |last| last + 1)
    }

    /// From the file's units to those of a channel of the reference.
    pub fn conversion(&self, channel: usize) -> Conversion {
        self.channels
            .get(channel)
            .map_or(Conversion::NONE, |&(_, conversion)| conversion)
    }

    /// A field of the file on the reference's grid, with `absent` where the file does not reach.
    pub fn arrange<T: Copy>(&self, field: Array2<T>, absent: T) -> Array2<T> {
        let Some([rows, columns]) = &self.points else {
            return field;
        };
        let value = |(y, x): (usize, usize)| field.get(rows[y].zip(columns[x])?).copied();
        Array2::from_shape_fn((rows.len(), columns.len()), |point| {
            value(point).unwrap_or(absent)
        })
    }
}

impl Sides<'_> {
    /// Both dimensions, if they have a coordinate for each position and differ.
    fn with_coordinates(&self) -> Option<[&Dimension; 2]> {
        let [own, reference] = [self.dimensions[0]?, self.dimensions[1]?];
        let counts = [
            own.coordinates.as_ref()?.len(),
            reference.coordinates.as_ref()?.len(),
        ];
        let is_same = own.coordinates == reference.coordinates
            && own.units() == reference.units()
            && own.calendar() == reference.calendar();
        (counts == self.counts && !is_same).then_some([own, reference])
    }

    fn by_position(&self) -> Result<Positions, MatchError> {
        let [own, reference] = self.counts;
        match own == reference {
            true => Ok((0..own).map(Some).collect()),
            false => Err(MatchError::Length {
                axis: self.axis.name(),
                found: own,
                expected: reference,
            }),
        }
    }
}

fn by_place(sides: &Sides) -> Result<Option<Positions>, MatchError> {
    let Some([own, reference]) = sides.with_coordinates() else {
        return Ok(None);
    };
    let Some(ruler) = Ruler::new(reference, own, reference.is_global())? else {
        return Ok(None);
    };
    let placed = ruler.place(own, reference)?;
    let mut positions = vec![None; sides.counts[1]];
    let is_on_grid = placed
        .stored
        .iter()
        .zip(&placed.places)
        .all(|(&stored, &place)| {
            let slot = positions.get_mut(place.round() as usize);
            (place - place.round()).abs() < SAME_PLACE
                && slot.is_some_and(|slot| slot.replace(stored).is_none())
        });
    // A region of longitudes may wrap round the end. Any other gap shows a coarser grid.
    let gaps = placed
        .places
        .windows(2)
        .filter(|pair| pair[1] - pair[0] > 1.5)
        .count();
    match is_on_grid && gaps <= usize::from(reference.is_global()) {
        true => Ok(Some(positions)),
        false => Err(MatchError::Domain {
            found: own.extent(),
            expected: reference.extent(),
        }),
    }
}

fn by_time(sides: &Sides) -> Result<Option<Positions>, MatchError> {
    let Some([own, reference]) = sides.with_coordinates() else {
        return Ok(None);
    };
    let times = match own.times_in(reference) {
        // Numbers without units say nothing about dates.
        Err(_) if own.unit().is_none() || reference.unit().is_none() => return Ok(None),
        times => times?,
    };
    let wanted = reference.coordinates.as_deref().unwrap_or_default();
    let ascending = [sorted(reference, &times)?, sorted(reference, wanted)?];
    let intervals = ascending
        .iter()
        .flat_map(|all| all.windows(2).map(|pair| pair[1] - pair[0]));
    let rounding = f64::from(f32::EPSILON) * wanted[0].abs();
    let tolerance = intervals
        .reduce(f64::min)
        .map_or(rounding, |step| SAME_TIME * step);
    let mut order: Vec<_> = (0..times.len()).collect();
    order.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
    let find = |&time: &f64| {
        let next = *order.get(order.partition_point(|&own| times[own] < time - tolerance))?;
        (times[next] <= time + tolerance).then_some(next)
    };
    let spell = |all: &Vec<f64>| {
        format!(
            "{} to {}",
            reference.spell(all[0]),
            reference.spell(all[all.len() - 1])
        )
    };
    shared(wanted.iter().map(find).collect(), "times", || {
        ascending.each_ref().map(spell)
    })
}

fn by_label(sides: &Sides) -> Result<Option<Positions>, MatchError> {
    let names = |side: usize| {
        let dimension = sides.dimensions[side]
            .filter(|own| own.labels.is_some() || own.coordinates.is_some())?;
        Some(labels(dimension, sides.counts[side])).filter(|all| all.len() == sides.counts[side])
    };
    let Some((own, reference)) = names(0)
        .zip(names(1))
        .filter(|(own, reference)| own != reference)
    else {
        return Ok(None);
    };
    let numbers: HashMap<_, _> = own.iter().zip(0..).collect();
    let positions = reference
        .iter()
        .map(|label| numbers.get(label).copied())
        .collect();
    shared(positions, "runs", || {
        [&own, &reference].map(|all| listed(all.iter().map(String::as_str)))
    })
}

/// Refuses an axis of which the two sides share nothing.
fn shared(
    positions: Positions,
    things: &'static str,
    spell: impl Fn() -> [String; 2],
) -> Result<Option<Positions>, MatchError> {
    if positions.iter().any(Option::is_some) {
        return Ok(Some(positions));
    }
    let [found, expected] = spell();
    Err(MatchError::Disjoint {
        things,
        found,
        expected,
    })
}

fn by_variable(
    [own, reference]: [Vec<Channel>; 2],
) -> Result<Vec<(usize, Conversion)>, MatchError> {
    let found = channels::pair_all(&own, &reference)?;
    let convert = |(stored, wanted): (usize, &Channel)| {
        Ok((
            stored,
            Conversion::of_values(&own[stored].variable, &wanted.variable)?,
        ))
    };
    found.into_iter().zip(&reference).map(convert).collect()
}
