//! Tables of observations at scattered points, from text or from arrays.

mod arrays;
mod bounds;
mod builder;
mod cells;
mod columns;
mod header;
mod outline;
mod text;
mod times;

pub(crate) use arrays::read_arrays;
pub(crate) use bounds::Bounds;
pub use outline::TableColumns;
pub(crate) use outline::TableOutline;
pub(crate) use text::{is_text, read_text};

use crate::{Dimension, MatchError, Readings};

/// The most rows in a table.
const MAX_ROWS: usize = 1 << 25;

/// The most values in a table, which take 1.5 GiB.
const MAX_VALUES: usize = 1 << 26;

/// The most values of a table in one frame.
const MAX_FRAME_VALUES: usize = 1 << 22;

/// One value of a table.
#[derive(Debug, Clone, Copy)]
struct Point {
    run: u16,
    /// The index of its time, until [`Table::schedule`] makes that its frame in the span.
    frame: u32,
    channel: u16,
    /// Fractional `[y, x]` indices of the reference's grid.
    place: [f32; 2],
    value: f32,
    /// NaN if it is not given.
    error: f32,
}

/// A table that was matched with a reference.
#[derive(Debug, Default)]
pub(crate) struct Table {
    points: Vec<Point>,
    /// The times to which the points refer.
    pub(crate) time: Option<Dimension>,
    /// Those of its columns.
    headings: Vec<columns::Heading>,
    /// The heading of its column of runs.
    pub(crate) run_name: Option<String>,
    /// The labels of the runs to which the points refer.
    pub(crate) runs: Vec<String>,
    /// The number of values outside the domain.
    pub(crate) outside: u64,
    /// How far its places reach, inside the domain or not.
    bounds: Bounds,
    /// The first value outside the domain, and the domain, as a message shows them.
    first_outside: Option<[String; 2]>,
}

impl Table {
    /// Gives each point the frame of its time, and sorts them, so that the rows' order is forgotten.
    pub(crate) fn schedule(&mut self, frame: impl Fn(usize) -> u32) -> Result<(), MatchError> {
        self.time = None;
        for point in &mut self.points {
            point.frame = frame(point.frame as usize);
        }
        self.points.shrink_to_fit();
        let when = |point: &Point| (point.run, point.frame);
        self.points.sort_unstable_by_key(when);
        for frame in self.points.chunk_by_mut(|a, b| when(a) == when(b)) {
            if frame.len() > MAX_FRAME_VALUES {
                return Err(MatchError::TooMany {
                    things: "values in one frame",
                    limit: MAX_FRAME_VALUES,
                });
            }
            // The bits of positive numbers ascend as they do, and places are above −1.
            frame.sort_unstable_by_key(
                |&Point {
                     channel,
                     place: [y, x],
                     value,
                     error,
                     ..
                 }| {
                    (
                        channel,
                        [y + 1.0, x + 1.0, y, x, value, error].map(f32::to_bits),
                    )
                },
            );
        }
        Ok(())
    }

    /// The readings of a frame, which is counted from the start of the span.
    pub(crate) fn read(&self, run: usize, frame: u32) -> impl Iterator<Item = Readings> {
        let when = |point: &Point| (usize::from(point.run), point.frame);
        let start = self
            .points
            .partition_point(|point| when(point) < (run, frame));
        let end = self
            .points
            .partition_point(|point| when(point) <= (run, frame));
        let channels = self.points[start..end].chunk_by(|a, b| a.channel == b.channel);
        channels.map(|points| {
            let errors = points.iter().map(|point| point.error);
            Readings::Points {
                channel: points[0].channel.into(),
                places: points
                    .iter()
                    .map(|point| point.place.map(f64::from))
                    .collect(),
                values: points.iter().map(|point| point.value).collect(),
                errors: (!errors.clone().all(f32::is_nan)).then(|| errors.collect()),
            }
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.points.is_empty()
    }

    /// The error that shows a point outside the domain, if there is one.
    pub(crate) fn why_outside(&self) -> Option<MatchError> {
        let [found, expected] = self.first_outside.clone()?;
        Some(MatchError::Domain { found, expected })
    }
}
