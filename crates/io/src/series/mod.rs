//! Variables of one or more files, put together as one array of fields.

mod agree;
mod join;
mod open;
mod part;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use join::{Column, Joined};
pub(crate) use open::{Described, require_numbers};

use crate::error::about;
use crate::formats::Catalogue;
use crate::{
    Axis, Cause, Description, Finding, FrameIndex, IoError, Layout, Note, Result, Selection, select,
};

/// The variables, which share the channels equally.
#[derive(Debug)]
pub(crate) struct Series {
    columns: Vec<Column>,
    pub(crate) layout: Layout,
    pub(crate) description: Description,
    pub(crate) axes_are_known: bool,
}

/// The parts of one variable that have been found so far.
struct Variable {
    name: String,
    parts: Vec<Described>,
}

impl Variable {
    fn level(&self) -> Option<f32> {
        self.parts[0].level.map(|level| level as f32)
    }

    fn add(&mut self, mut part: Described) -> Result<()> {
        let first = &self.parts[0];
        let axes = [Axis::Member, Axis::Channel, Axis::Y, Axis::X];
        agree::along(&axes, first, &part)?;
        agree::in_units(first, &part)?;
        // Thousands of copies of the grid would fill the memory.
        part.description
            .dimensions
            .retain(|axis, _| !axes.contains(axis));
        self.parts.push(part);
        Ok(())
    }
}

/// Where a variable has a file for each level, calls the channels `z_500`, `z_850` and so on.
fn name_levels(variables: &mut [Variable]) {
    for i in 0..variables.len() {
        let namesakes = variables
            .iter()
            .filter(|other| other.name == variables[i].name);
        if let Some(level) = variables[i].level().filter(|_| namesakes.count() > 1) {
            for described in &mut variables[i].parts[0].description.variables {
                described.name = format!("{}_{level}", described.name);
            }
        }
    }
}

impl Series {
    /// Opens several files, each of which holds some of the selected variables.
    pub(crate) fn of_files(paths: &[PathBuf], selection: &Selection) -> Result<Self> {
        let scratch = Arc::default();
        let mut variables = Vec::<Variable>::new();
        for path in paths {
            let (names, parts) = about(path, || {
                let catalogue = Catalogue::open(path)?.in_series(path, &scratch)?;
                let present = select::those_present(&catalogue, &selection.variables)?;
                require_numbers(&present)?;
                let names: Vec<_> = present
                    .iter()
                    .map(|runs| select::distinct_names(runs).concat())
                    .collect();
                Ok((
                    names,
                    Described::open_all(path, &catalogue, &present, selection.axes.as_ref())?,
                ))
            })?;
            for (name, parts) in names.into_iter().zip(parts) {
                if let Some(first) = variables
                    .first()
                    .filter(|first| first.name.is_empty() != name.is_empty())
                {
                    let difference = "only one of them names its variable".into();
                    return Err(agree::unlike(&first.parts[0], &parts[0], difference));
                }
                let is_same = |variable: &&mut Variable| {
                    variable.name == name
                        && variable.level() == parts[0].level.map(|level| level as f32)
                };
                match variables.iter_mut().find(is_same) {
                    Some(variable) => parts.into_iter().try_for_each(|part| variable.add(part))?,
                    None => variables.push(Variable { name, parts }),
                }
            }
        }
        let wanted = || selection.variables.iter().map(|name| select::bare(name));
        let held = || variables.iter().map(|variable| &*variable.name);
        if let Some(name) =
            wanted().find(|name| !held().any(|held| held == *name || held.is_empty()))
        {
            let cause = Cause::NoSuchVariable {
                name: name.to_owned(),
                known: held().collect::<Vec<_>>().join(", ") + ", with the files after it",
            };
            return Err(IoError::new(&paths[0], cause));
        }
        variables.sort_by_key(|variable| wanted().position(|name| name == variable.name));
        name_levels(&mut variables);
        Self::new(
            variables
                .into_iter()
                .map(|variable| variable.parts)
                .collect(),
        )
    }

    /// Joins the parts of each of one or more variables, and makes the variables channels.
    pub(crate) fn new(variables: Vec<Vec<Described>>) -> Result<Self> {
        let axes_are_known = variables.iter().flatten().all(|part| part.axes_are_known);
        let joined = variables
            .into_iter()
            .map(join::join)
            .collect::<Result<Vec<_>>>()?;
        let first = &joined[0];
        let path = &first.column.parts[0].path;
        let mut description = first.description.clone();
        for other in &joined[1..] {
            require_alike(first, other)?;
            description
                .variables
                .extend_from_slice(&other.description.variables);
        }
        let mut layout = first.layout;
        if joined.len() > 1 {
            layout.channels = Some(joined.len().saturating_mul(layout.channel_count()));
        }
        Ok(Self {
            layout: about(path, || layout.checked())?,
            columns: joined.into_iter().map(|joined| joined.column).collect(),
            description,
            axes_are_known,
        })
    }

    /// The first file.
    pub(crate) fn path(&self) -> &Path {
        &self.columns[0].parts[0].path
    }

    /// Reads a field less `offset` in single precision. NaN is an error unless there may be `gaps`.
    pub(crate) fn fill(
        &self,
        index: FrameIndex,
        offset: f64,
        values: &mut [f32],
        gaps: bool,
    ) -> Result<()> {
        match self.locate(index, gaps)? {
            Some((part, within)) => part.fill(within, offset, values, gaps)?,
            None => values.fill(f32::NAN),
        }
        Ok(())
    }

    /// Reads a field in double precision.
    pub(crate) fn read_wide(&self, index: FrameIndex, gaps: bool) -> Result<Vec<f64>> {
        match self.locate(index, gaps)? {
            Some((part, within)) => part.read_wide(within, gaps),
            None => Ok(vec![f64::NAN; self.layout.frame_points()]),
        }
    }

    /// The number of undeclared markers in a field that has been read.
    pub(crate) fn count_fill_values(&self, index: FrameIndex) -> Result<usize> {
        self.locate(index, true)?
            .map_or(Ok(0), |(part, within)| part.count_fill_values(within))
    }

    /// For each channel, what to subtract so that single precision keeps its variation.
    pub(crate) fn offsets(&self) -> Result<Vec<f64>> {
        let offset = |channel| match self.locate(
            FrameIndex {
                channel,
                ..FrameIndex::default()
            },
            true,
        )? {
            Some((part, within)) => part.offset(within),
            None => Ok(0.0),
        };
        (0..self.layout.channel_count()).map(offset).collect()
    }

    /// Each finding of each variable, from the first file that has it.
    pub(crate) fn notes(&self) -> Vec<Note> {
        let mut notes = Vec::<Note>::new();
        let parts = self.columns.iter().flat_map(|column| &column.parts);
        for note in parts.flat_map(part::Part::notes) {
            if !notes
                .iter()
                .any(|old| old.variable == note.variable && old.finding == note.finding)
            {
                notes.push(note);
            }
        }
        notes
    }

    /// The note on the first channel that single precision blurs.
    pub(crate) fn small_signal(&self) -> Option<Note> {
        let (channel, offset) = self
            .offsets()
            .ok()?
            .into_iter()
            .enumerate()
            .find(|&(_, offset)| offset != 0.0)?;
        let column = &self.columns[channel * self.columns.len() / self.layout.channel_count()];
        Some(column.parts[0].note(Finding::SmallSignal(offset)))
    }

    /// The part that holds a field and the field's place in it, or `None` after the end of a run.
    fn locate(&self, index: FrameIndex, gaps: bool) -> Result<Option<(&part::Part, FrameIndex)>> {
        about(self.path(), || self.layout.position(index))?;
        let levels = self.layout.channel_count() / self.columns.len();
        let (part, within) = self.columns[index.channel / levels].locate(FrameIndex {
            channel: index.channel % levels,
            ..index
        });
        let frames = part.layout.frames;
        if within.time < frames {
            Ok(Some((part, within)))
        } else if gaps {
            Ok(None)
        } else {
            let longest = self.layout.frames;
            Err(IoError::new(
                &part.path,
                Cause::ShortRun { frames, longest },
            ))
        }
    }
}

/// Refuses variables of different files that cannot be channels of one frame. Those of one file
/// need only have one shape, as on a staggered grid.
fn require_alike(first: &Joined, other: &Joined) -> Result<()> {
    let [first_path, path] = [first, other].map(|joined| &joined.column.parts[0].path);
    let difference = Axis::ALL.into_iter().find_map(|axis| {
        let bare = Description::default();
        let is_compared = axis == Axis::Time || (first_path != path && axis != Axis::Channel);
        let descriptions = match is_compared {
            true => [&first.description, &other.description],
            false => [&bare; 2],
        };
        agree::difference(axis, [first.layout, other.layout], descriptions)
    });
    match difference {
        None => Ok(()),
        Some(difference) => {
            let other = first_path.clone();
            Err(IoError::new(path, Cause::UnlikeFiles { other, difference }))
        }
    }
}
