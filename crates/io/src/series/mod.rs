//! Variables of one or more files, put together as one array of fields.

mod agree;
mod join;
mod part;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use join::{Column, Joined};
pub(crate) use part::{Described, require_numbers};

use crate::error::about;
use crate::formats::Catalogue;
use crate::{Axis, Cause, Description, FrameIndex, IoError, Layout, Result, Selection, select};

/// The variables, which share the channels equally.
#[derive(Debug)]
pub(crate) struct Series {
    columns: Vec<Column>,
    pub(crate) layout: Layout,
    pub(crate) description: Description,
    pub(crate) axes_are_known: bool,
}

impl Series {
    /// Opens several files, each of which holds some of the selected variables.
    pub(crate) fn of_files(paths: &[PathBuf], selection: &Selection) -> Result<Self> {
        let scratch = Arc::default();
        let mut variables = Vec::<Vec<Described>>::new();
        for path in paths {
            let parts = about(path, || {
                let catalogue = Catalogue::open(path)?.in_series(path, &scratch)?;
                let arrays = select::those_present(&catalogue, &selection.variables)?;
                require_numbers(&arrays)?;
                Described::open_all(path, &catalogue, &arrays, selection.axes.as_ref())
            })?;
            for mut part in parts {
                match variables
                    .iter_mut()
                    .find(|parts| parts[0].name == part.name)
                {
                    Some(parts) => {
                        let axes = [Axis::Member, Axis::Channel, Axis::Y, Axis::X];
                        agree::along(&axes, &parts[0], &part)?;
                        agree::in_units(&parts[0], &part)?;
                        // Thousands of copies of the grid would fill the memory.
                        let grid = parts[0].description.dimensions.keys();
                        for axis in grid.filter(|axis| axes.contains(axis)) {
                            part.description.dimensions.remove(axis);
                        }
                        parts.push(part);
                    }
                    None => variables.push(vec![part]),
                }
            }
        }
        let wanted = || selection.variables.iter().map(|name| select::bare(name));
        let held = || variables.iter().map(|parts| &*parts[0].name);
        if let Some(name) =
            wanted().find(|name| !held().any(|held| held == *name || held.is_empty()))
        {
            let cause = Cause::NoSuchVariable {
                name: name.to_owned(),
                known: held().collect::<Vec<_>>().join(", ") + ", with the files after it",
            };
            return Err(IoError::new(&paths[0], cause));
        }
        variables.sort_by_key(|parts| wanted().position(|name| name == parts[0].name));
        Self::new(variables)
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

    /// Reads a field in single precision. NaN is an error unless there may be `gaps`.
    pub(crate) fn fill(&self, index: FrameIndex, values: &mut [f32], gaps: bool) -> Result<()> {
        match self.locate(index, gaps)? {
            Some((part, within)) => part.fill(within, values, gaps)?,
            None => values.fill(f32::NAN),
        }
        Ok(())
    }

    /// The same in double precision.
    pub(crate) fn read_wide(&self, index: FrameIndex, gaps: bool) -> Result<Vec<f64>> {
        match self.locate(index, gaps)? {
            Some((part, within)) => part.read_wide(within, gaps),
            None => Ok(vec![f64::NAN; self.layout.frame_points()]),
        }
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
