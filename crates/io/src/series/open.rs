//! Opening the variables of one file.

use std::path::Path;
use std::sync::Arc;

use super::part::Part;
use crate::describe::{describe, read_numbers};
use crate::description::text;
use crate::dtype::Kind;
use crate::evidence::{Evidence, hint};
use crate::formats::{Array, Catalogue};
use crate::roles::{self, Found};
use crate::select::{Runs, dimension, short};
use crate::source::Source;
use crate::{Axes, Axis, Cause, Description, Layout};

/// A [`Part`] with what its file says of it.
pub(crate) struct Described {
    pub(super) part: Part,
    pub(super) description: Description,
    pub(super) axes_are_known: bool,
    /// The coordinate of its one level, where the file gives that.
    pub(super) level: Option<f64>,
}

/// An array whose axes are understood, and whose values have not been touched.
struct Planned<'a> {
    array: &'a Array,
    evidence: Evidence<'a>,
    axes: Found,
    layout: Layout,
}

impl Described {
    /// Opens variables of one file, and returns the parts of each. Every shape is checked before
    /// any values are unpacked.
    pub(crate) fn open_all(
        path: &Path,
        catalogue: &Catalogue,
        variables: &[Runs],
        given: Option<&Axes>,
    ) -> Result<Vec<Vec<Self>>, Cause> {
        let mut planned = Vec::<Planned>::new();
        for &array in variables.iter().flatten() {
            let evidence = Evidence::of(catalogue, array);
            let axes = roles::find(catalogue, array, &evidence, given)?;
            let layout = Layout::from_roles(&array.shape, &axes.roles)?;
            if let Some(first) = planned.first().filter(|first| first.layout != layout) {
                return Err(Cause::UnlikeVariables {
                    names: [first.array.name.clone(), array.name.clone()],
                    shapes: [first.layout.shape(), layout.shape()],
                });
            }
            planned.push(Planned {
                array,
                evidence,
                axes,
                layout,
            });
        }
        let open = |plan: Planned| {
            let source = Source::open(catalogue, plan.array, &plan.axes.roles)?;
            Ok(Self {
                part: Part::new(path, &plan.array.name, plan.layout, source)?,
                description: plan.describe(catalogue)?,
                level: level(catalogue, plan.array),
                axes_are_known: plan.axes.are_known,
            })
        };
        let mut parts = planned.into_iter().map(open);
        variables
            .iter()
            .map(|runs| parts.by_ref().take(runs.len()).collect())
            .collect()
    }
}

impl Planned<'_> {
    /// An axis that has no array of its own name takes the coordinates beside it, such as WRF's
    /// `XTIME`, and keeps its name if it has one.
    fn describe(&self, catalogue: &Catalogue) -> Result<Description, Cause> {
        let roles = self.axes.roles.iter().enumerate();
        let axes: Vec<(usize, Axis)> = roles.filter_map(|(i, role)| Some((i, (*role)?))).collect();
        let mut linked = self.array.clone();
        for &(i, axis) in &axes {
            if dimension(self.array, i)
                .and_then(|name| catalogue.find(name))
                .is_none()
                && let Some(line) = self.evidence.coordinates(self.array, i, axis)
            {
                linked.dimensions[i] = Some(Arc::from(&*line.name));
            }
            // A run that was stopped leaves more times than frames.
            let times = dimension(&linked, i).and_then(|name| catalogue.find(name));
            if let (Axis::Time, Some(&[count])) = (axis, times.map(|times| &times.shape[..])) {
                linked.shape[i] = linked.shape[i].max(count);
            }
        }
        let mut description = describe(catalogue, &[&linked], &self.axes.roles)?;
        for (i, axis) in axes {
            let Some(described) = description.dimensions.get_mut(&axis) else {
                continue;
            };
            if let Some(name) = dimension(self.array, i) {
                short(name).clone_into(&mut described.name);
            }
            if let Some(coordinates) = &mut described.coordinates {
                coordinates.truncate(self.array.shape[i]);
            }
        }
        Ok(description)
    }
}

/// The single value of a vertical coordinate that an array has as a dimension, or lists.
fn level(catalogue: &Catalogue, array: &Array) -> Option<f64> {
    let listed = text(&array.attributes, "coordinates")
        .unwrap_or_default()
        .split_whitespace();
    let mut names = (0..array.shape.len())
        .filter_map(|i| dimension(array, i))
        .chain(listed);
    names
        .find_map(|name| {
            let level = catalogue
                .find(name)
                .filter(|level| matches!(level.shape[..], [] | [1]))?;
            (hint(catalogue, name) == Some(Axis::Channel))
                .then(|| read_numbers(catalogue, level).ok()?.pop())?
        })
        .filter(|level| level.is_finite())
}

/// Refuses arrays that make no field. Booleans make only masks.
pub(crate) fn require_numbers(variables: &[Runs]) -> Result<(), Cause> {
    for array in variables.iter().flatten() {
        if array.numbers()?.kind == Kind::Boolean {
            return Err(Cause::Dtype("booleans".into()));
        }
    }
    Ok(())
}
