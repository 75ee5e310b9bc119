//! One variable of one file.

use std::path::{Path, PathBuf};

use crate::describe::describe;
use crate::dtype::Kind;
use crate::error::about;
use crate::formats::{Array, Catalogue};
use crate::source::Source;
use crate::writer::first_refused;
use crate::{Axes, Axis, Cause, Description, Dimension, FrameIndex, Layout, Result, select};

/// One variable of one file, ready to be read.
#[derive(Debug)]
pub(crate) struct Part {
    pub(super) path: PathBuf,
    pub(super) layout: Layout,
    source: Source,
}

/// A [`Part`] with what its file says of it.
pub(crate) struct Described {
    pub(super) part: Part,
    /// With its groups. That of a `.npy` file is empty.
    pub(super) name: String,
    pub(super) description: Description,
    pub(super) axes_are_known: bool,
}

impl Described {
    /// Opens arrays of one file. Every shape is checked before any values are unpacked.
    pub(crate) fn open_all(
        path: &Path,
        catalogue: &Catalogue,
        arrays: &[&Array],
        axes: Option<&Axes>,
    ) -> Result<Vec<Self>, Cause> {
        let mut planned = Vec::<(&Array, _, Layout)>::new();
        for &array in arrays {
            let roles = select::roles(catalogue, array, axes)?;
            let layout = Layout::from_roles(&array.shape, &roles)?;
            if let Some((first, _, expected)) = planned.first()
                && *expected != layout
            {
                return Err(Cause::UnlikeVariables {
                    names: [first.name.clone(), array.name.clone()],
                    shapes: [expected.shape(), layout.shape()],
                });
            }
            planned.push((array, roles, layout));
        }
        let open = |(array, roles, layout): (&Array, Vec<_>, Layout)| {
            let source = Source::open(catalogue, array, &roles)?;
            let mut description = describe(catalogue, &[array], &roles)?;
            if !roles.contains(&Some(Axis::Time))
                && let Some(time) = select::scalar_time(catalogue, array)
            {
                let value = Source::open(catalogue, time, &vec![None; time.shape.len()])?
                    .read_wide(FrameIndex::default())?;
                let dimension = Dimension {
                    name: select::short(&time.name).to_owned(),
                    coordinates: Some(value),
                    attributes: describe(catalogue, &[time], &[])?
                        .variables
                        .remove(0)
                        .attributes,
                    ..Dimension::default()
                };
                description.dimensions.insert(Axis::Time, dimension);
            }
            Ok(Self {
                part: Part {
                    path: path.to_owned(),
                    layout,
                    source,
                },
                name: array.name.clone(),
                description,
                axes_are_known: axes.is_some() || select::has_named_axes(array),
            })
        };
        planned.into_iter().map(open).collect()
    }
}

/// Refuses arrays that make no field. Booleans make only masks.
pub(crate) fn require_numbers(arrays: &[&Array]) -> Result<(), Cause> {
    for array in arrays {
        if array.dtype.clone().map_err(Cause::Dtype)?.kind == Kind::Boolean {
            return Err(Cause::Dtype("booleans".into()));
        }
    }
    Ok(())
}

impl Part {
    /// Reads a field in single precision. NaN is an error unless there may be `gaps`.
    pub(super) fn fill(&self, index: FrameIndex, values: &mut [f32], gaps: bool) -> Result<()> {
        about(&self.path, || {
            self.source.read(index, values)?;
            let Some(point) = first_refused(values, gaps) else {
                return Ok(());
            };
            let value = self.source.read_wide(index)?[point];
            Err(self.refusal(index, point, value))
        })
    }

    /// The same in double precision.
    pub(super) fn read_wide(&self, index: FrameIndex, gaps: bool) -> Result<Vec<f64>> {
        about(&self.path, || {
            let values = self.source.read_wide(index)?;
            let is_refused = |value: &f64| value.is_infinite() || (value.is_nan() && !gaps);
            match values.iter().position(is_refused) {
                Some(point) => Err(self.refusal(index, point, values[point])),
                None => Ok(values),
            }
        })
    }

    fn refusal(&self, index: FrameIndex, point: usize, value: f64) -> Cause {
        let index = self.layout.subscript(index, point);
        if value.is_finite() {
            Cause::OutOfRange { index, value }
        } else {
            Cause::NotFinite { index, value }
        }
    }

    /// Whether frame `time` holds what frame `other_time` of `other` does, in every field.
    pub(super) fn repeats(&self, time: usize, other: &Self, other_time: usize) -> Result<bool> {
        let frame = Layout {
            frames: 1,
            ..self.layout
        };
        for index in frame.indices() {
            let read = |part: &Self, time| part.read_wide(FrameIndex { time, ..index }, true);
            let mut pairs = read(self, time)?.into_iter().zip(read(other, other_time)?);
            if !pairs.all(|(a, b)| a == b || (a.is_nan() && b.is_nan())) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
