//! Files of observations, matched with a model's grid, variables and clock.

mod describe;
mod extent;
mod grid;
mod open;
mod runs;
mod timeline;

use std::ops::Range;
use std::path::PathBuf;

use ndarray::Array2;

use super::clock::Clock;
use super::target::{Purpose, Target};
use super::{Georeference, MatchError};
use crate::description::text;
use crate::table::Table;
use crate::{Dimension, FrameIndex, Note, Selection, Variable};
pub use extent::Extent;
use grid::Grid;
pub(crate) use runs::labels;

/// What one file holds of one channel in one frame, in the reference's units and less its
/// [offset](Georeference::offsets).
///
/// Places are fractional `[y, x]` indices of the reference's grid, whose point `j` is at exactly
/// `j`. Along an axis of `n` points they lie from −½ to `n` − ½.
#[derive(Debug, Clone, PartialEq)]
pub enum Readings {
    /// Values on a grid of their own.
    Grid {
        /// The reference's channel.
        channel: usize,
        /// The ascending places of the rows and the columns, where both sides have coordinates.
        places: [Option<Vec<f64>>; 2],
        /// Shaped `[y, x]`, with NaN in gaps.
        values: Array2<f32>,
    },
    /// Values at scattered points, sorted by place.
    Points {
        /// The reference's channel.
        channel: usize,
        /// The place of each value.
        places: Vec<[f64; 2]>,
        /// All finite.
        values: Vec<f32>,
        /// The standard deviation of each value's error, or NaN where the table gives none.
        errors: Option<Vec<f32>>,
    },
}

/// Any mix of gridded files and tables, each of some of the variables or of some of the times.
///
/// Tables are held in memory, at 24 bytes a value, and grids are read a frame at a time.
#[derive(Debug)]
pub struct ObservationFiles {
    reference: Georeference,
    files: Vec<File>,
    readers: grid::Readers,
    frames: Range<i64>,
    has_times: bool,
    usual_step: Option<f64>,
    /// The times of `frames`.
    time: Option<Dimension>,
    /// The clock that they lie on.
    clock: Option<Clock>,
    runs: Option<runs::Runs>,
    /// What the files say of each channel.
    variables: Vec<Option<Variable>>,
    notes: Vec<Note>,
}

#[derive(Debug)]
struct File {
    contents: Contents,
    /// Its own number for each trajectory that it holds. Without that axis it serves them all.
    runs: Option<Vec<Option<usize>>>,
    /// Of a grid: the frame toward which each stored one counts, and its index, in time's order.
    frames: Vec<(i64, usize)>,
}

#[derive(Debug)]
enum Contents {
    Grid(Box<Grid>),
    Table(Box<Table>),
}

impl ObservationFiles {
    /// Opens `paths`, and matches them with a `reference` whose y and x are `periodic` or not.
    ///
    /// # Errors
    /// If a file cannot be read or matched, or is beyond a limit: 2²⁵ rows or 2²⁶ values in a table,
    /// 2²² of its values in a frame, or 2²⁴ frames from the first time to the last.
    pub fn open(
        paths: &[PathBuf],
        selection: &Selection,
        reference: &Georeference,
        periodic: [bool; 2],
    ) -> Result<Self, MatchError> {
        open::open(
            paths,
            Target::new(reference, selection, periodic, Purpose::Values)?,
        )
    }

    /// As [`open`](Self::open), for files of which only places, times, gaps and errors matter.
    /// Every value reads as 0, and a table without values observes every variable.
    pub fn open_places(
        paths: &[PathBuf],
        selection: &Selection,
        reference: &Georeference,
        periodic: [bool; 2],
    ) -> Result<Self, MatchError> {
        open::open(
            paths,
            Target::new(reference, selection, periodic, Purpose::Places)?,
        )
    }

    /// The number of trajectories, or `None` if no file has that axis.
    pub fn trajectories(&self) -> Option<usize> {
        self.runs.as_ref().map(|runs| runs.labels.len())
    }

    /// The observations' span on the reference's clock, or from 0 if they are not on it.
    pub fn frames(&self) -> Range<i64> {
        self.frames.clone()
    }

    /// Whether [`frames`](Self::frames) are numbered on the archive's clock.
    pub fn has_times(&self) -> bool {
        self.has_times
    }

    /// Whether any file holds grids.
    pub fn has_grids(&self) -> bool {
        self.grids().next().is_some()
    }

    /// The median interval between the times of the gridded files, in the reference's steps.
    pub fn usual_step(&self) -> Option<f64> {
        self.usual_step
    }

    /// The number of values that are left out because they lie outside the domain, which ends
    /// half a cell beyond the outer points of a bounded axis. Of a grid, gaps count too.
    pub fn outside(&self) -> u64 {
        let each = self.files.iter().map(|file| match &file.contents {
            Contents::Grid(grid) => grid.outside(),
            Contents::Table(table) => table.outside,
        });
        each.sum()
    }

    /// What was aligned, converted or put right, each from the first file that needed it.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The latest entry of a text attribute such as `whorls_sensing`, if the gridded files that
    /// have it agree.
    pub fn recorded(&self, key: &str) -> Option<&str> {
        let mut entries = self
            .grids()
            .filter_map(|grid| text(&grid.attributes, key)?.lines().next());
        let first = entries.next()?;
        entries.all(|other| other == first).then_some(first)
    }

    /// The observations that count toward a frame, file by file. There may be none.
    pub fn read(&self, trajectory: usize, frame: i64) -> Result<Vec<Readings>, MatchError> {
        let mut readings = Vec::new();
        for file in self.files.iter().filter(|_| self.frames.contains(&frame)) {
            let run = file
                .runs
                .as_ref()
                .map_or(Some(0), |runs| *runs.get(trajectory)?);
            match (&file.contents, run) {
                (_, None) => {}
                (Contents::Table(table), Some(run)) => {
                    readings.extend(table.read(run, (frame - self.frames.start) as u32))
                }
                (Contents::Grid(grid), Some(run)) => {
                    let rest = &file.frames[file.frames.partition_point(|&(own, _)| own < frame)..];
                    for &(_, stored) in rest.iter().take_while(|&&(own, _)| own == frame) {
                        grid.read(FrameIndex::new(run, stored), &self.readers, &mut readings)?;
                    }
                }
            }
        }
        Ok(readings)
    }

    fn grids(&self) -> impl Iterator<Item = &Grid> {
        self.files.iter().filter_map(|file| file.contents.grid())
    }
}

impl Contents {
    fn grid(&self) -> Option<&Grid> {
        match self {
            Self::Grid(grid) => Some(grid),
            Self::Table(_) => None,
        }
    }
}
