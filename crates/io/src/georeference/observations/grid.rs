//! A gridded file of observations.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::Readings;
use crate::formats::Catalogue;
use crate::georeference::MatchError;
use crate::georeference::channels::{self, Channel};
use crate::georeference::ruler::Placed;
use crate::georeference::target::{Purpose, Target};
use crate::georeference::units::Conversion;
use crate::select::short;
use crate::{
    Attributes, Axis, Description, FieldReader, Finding, FrameIndex, Layout, Selection, Variable,
};

/// The most files that are kept open, well within the usual limit of 256 or more.
const MAX_OPEN: usize = 64;

/// The readers that were opened last, each under the number of its file.
#[derive(Debug, Default)]
pub(super) struct Readers(Mutex<VecDeque<(usize, Arc<FieldReader>)>>);

impl Readers {
    fn get(
        &self,
        number: usize,
        path: &Path,
        selection: &Selection,
    ) -> Result<Arc<FieldReader>, MatchError> {
        let mut open = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, reader)) = open.iter().find(|(known, _)| *known == number) {
            return Ok(reader.clone());
        }
        let reader = Arc::new(FieldReader::open_with(path, selection)?.with_gaps());
        open.truncate(MAX_OPEN - 1);
        open.push_front((number, reader.clone()));
        Ok(reader)
    }
}

/// A channel of the file that the reference has too.
#[derive(Debug, PartialEq)]
pub(super) struct Matched {
    stored: usize,
    pub(super) channel: usize,
    conversion: Conversion,
}

#[derive(Debug)]
pub(super) struct Grid {
    number: usize,
    pub(super) path: PathBuf,
    selection: Selection,
    pub(super) layout: Layout,
    pub(super) description: Description,
    /// All the attributes of the file, with those that a description leaves out.
    pub(super) attributes: Attributes,
    pub(super) channels: Vec<Matched>,
    /// Y and x, where both sides have coordinates.
    axes: [Option<Placed>; 2],
    purpose: Purpose,
}

impl Grid {
    pub(super) fn open(
        number: usize,
        path: &Path,
        catalogue: &Catalogue,
        target: &mut Target,
        readers: &Readers,
    ) -> Result<Self, MatchError> {
        let selection = select(catalogue, target);
        let reader = readers.get(number, path, &selection)?;
        let layout = reader.layout();
        let description = reader.description().clone();
        if layout.member_count() > 1 {
            let found = format!("{} members", layout.member_count());
            return Err(MatchError::Count {
                found,
                expected: "one".into(),
            });
        }
        let own = Channel::all(&description, layout.channel_count());
        let mut matched = Vec::new();
        for (channel, stored) in channels::pair(&own, &target.channels)?
            .into_iter()
            .enumerate()
        {
            if let Some(stored) = stored {
                let conversion = target.conversion(&own[stored].variable, channel)?;
                matched.push(Matched {
                    stored,
                    channel,
                    conversion,
                });
            }
        }
        let place = |index: usize, axis| {
            let Some(own) = description
                .dimensions
                .get(&axis)
                .filter(|own| own.coordinates.is_some())
            else {
                return Ok(None);
            };
            let ruler = target.ruler(index, own)?;
            ruler
                .map(|ruler| ruler.place(own, &target.reference.axes[index]))
                .transpose()
        };
        let axes = [place(0, Axis::Y)?, place(1, Axis::X)?];
        for (placed, axis) in axes.iter().zip([Axis::Y, Axis::X]) {
            let finding = placed.as_ref().and_then(|placed| placed.finding(axis));
            target
                .findings
                .extend(finding.map(|finding| (String::new(), finding)));
        }
        let has_offsets = !target.reference.offsets().is_empty();
        let notes = reader.notes().into_iter();
        let notes =
            notes.filter(|note| !(has_offsets && matches!(note.finding, Finding::SmallSignal(_))));
        target
            .findings
            .extend(notes.map(|note| (note.variable, note.finding)));
        Ok(Self {
            axes,
            number,
            path: path.to_owned(),
            selection,
            layout,
            description,
            attributes: catalogue.attributes.clone(),
            channels: matched,
            purpose: target.purpose,
        })
    }

    /// Whether it holds the same channels at the same places as `other`.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let shape = |grid: &Self| [grid.layout.ny, grid.layout.nx];
        self.channels == other.channels && self.axes == other.axes && shape(self) == shape(other)
    }

    /// The values that are cut off, gaps among them.
    pub(super) fn outside(&self) -> u64 {
        let Layout { frames, ny, nx, .. } = self.layout;
        let kept = |axis: usize, all| self.axes[axis].as_ref().map_or(all, |placed| placed.inside);
        let fields = self.layout.trajectory_count() * frames * self.channels.len();
        (ny * nx - kept(0, ny) * kept(1, nx)) as u64 * fields as u64
    }

    /// Adds the readings of one stored frame.
    pub(super) fn read(
        &self,
        index: FrameIndex,
        readers: &Readers,
        readings: &mut Vec<Readings>,
    ) -> Result<(), MatchError> {
        let reader = readers.get(self.number, &self.path, &self.selection)?;
        for matched in &self.channels {
            let index = FrameIndex {
                channel: matched.stored,
                ..index
            };
            // A conversion comes before the rounding to single precision.
            let mut values = match matched.conversion {
                conversion if conversion == Conversion::NONE => reader.read(index)?,
                conversion => reader
                    .read_wide(index)?
                    .mapv(|value| conversion.apply(value) as f32),
            };
            for (axis, placed) in self.axes.iter().enumerate() {
                if let Some(placed) = placed {
                    values = values.select(ndarray::Axis(axis), &placed.stored);
                }
            }
            let convert = |value: f32| match self.purpose {
                _ if value.is_nan() => f32::NAN,
                Purpose::Values => value,
                Purpose::Places => 0.0,
            };
            readings.push(Readings::Grid {
                channel: matched.channel,
                places: self
                    .axes
                    .each_ref()
                    .map(|axis| Some(axis.as_ref()?.places.clone())),
                values: values.as_standard_layout().mapv(convert),
            });
        }
        Ok(())
    }
}

/// The variables of a file that the reference has too, or else the user's choice as it is.
fn select(catalogue: &Catalogue, target: &Target) -> Selection {
    let arrays = catalogue.arrays.iter();
    let arrays: Vec<_> = arrays
        .filter(|array| array.shape.len() > 1 && target.admits(&array.name))
        .collect();
    let own = arrays.iter().map(|array| Variable {
        name: short(&array.name).into(),
        attributes: array.attributes.clone(),
    });
    let own: Vec<_> = own.map(Channel::new).collect();
    let mut variables = target.channels.clone();
    variables.dedup_by(|a, b| (a.name(), &a.alias) == (b.name(), &b.alias));
    let found = channels::by_name(&own, &variables).into_iter().flatten();
    let variables: Vec<_> = found.map(|index| arrays[index].name.clone()).collect();
    let mut selection = target.selection.clone();
    if !variables.is_empty() {
        selection.variables = variables;
    }
    selection
}
