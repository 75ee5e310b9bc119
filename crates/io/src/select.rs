//! Choosing a file's variables, and finding what their axes mean.

use std::collections::HashSet;

use crate::axes::{self, Roles};
use crate::description::text;
use crate::dtype::Kind;
use crate::formats::netcdf::dimension_attribute;
use crate::formats::{Array, Catalogue, bytes};
use crate::{Attributes, Axes, Axis, Cause};

/// Which part of a file to read, and what its axes mean. The default leaves both to the file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selection {
    /// The variables, as `name` or `group/name`. Several become channels, in this order.
    /// A `.npy` file holds one array without a name, and ignores them.
    pub variables: Vec<String>,
    /// The meaning of each stored axis, in place of what its name or position suggests.
    pub axes: Option<Axes>,
}

/// The arrays called `names`, or without names the file's one array of fields.
pub(crate) fn variables<'a>(
    catalogue: &'a Catalogue,
    names: &[String],
) -> Result<Vec<&'a Array>, Cause> {
    if let [only] = &catalogue.arrays[..]
        && (only.name.is_empty() || names.is_empty())
    {
        return Ok(vec![only]);
    }
    let fields = fields(catalogue);
    if names.is_empty() {
        return match fields[..] {
            [] => Err(Cause::NoVariables),
            [_] => Ok(fields),
            _ => Err(Cause::SeveralVariables(listed(&fields))),
        };
    }
    let find = |name: &String| {
        let array = catalogue.find(bare(name));
        array.ok_or_else(|| Cause::NoSuchVariable {
            name: name.clone(),
            known: listed(&fields),
        })
    };
    names.iter().map(find).collect()
}

/// A variable's name as a catalogue has it.
pub(crate) fn bare(name: &str) -> &str {
    name.trim().trim_start_matches('/')
}

/// As [`variables`], for a file that need hold only some of the `names`.
pub(crate) fn those_present<'a>(
    catalogue: &'a Catalogue,
    names: &[String],
) -> Result<Vec<&'a Array>, Cause> {
    let mut present = names.to_vec();
    present.retain(|name| catalogue.find(bare(name)).is_some());
    variables(catalogue, if present.is_empty() { names } else { &present })
}

/// The field with the most values, and those on the same dimensions, in any order.
pub(crate) fn largest(catalogue: &Catalogue) -> Vec<&Array> {
    fn dimensions(array: &Array) -> Vec<(Option<&str>, usize)> {
        let axes = (0..array.shape.len()).map(|i| (dimension(array, i), array.shape[i]));
        let mut axes: Vec<_> = axes.filter(|&(_, length)| length != 1).collect();
        axes.sort_by_key(|&(name, _)| name);
        axes
    }
    let mut fields = fields(catalogue);
    fields.retain(|array| {
        array
            .dtype
            .as_ref()
            .is_ok_and(|dtype| dtype.kind != Kind::Boolean)
    });
    let largest = fields
        .iter()
        .rev()
        .max_by_key(|array| bytes(&array.shape, 1));
    let wanted = largest.map(|array| dimensions(array));
    fields.retain(|array| Some(dimensions(array)) == wanted);
    fields
}

/// The single number that gives the time of an array without a time axis.
pub(crate) fn scalar_time<'a>(catalogue: &'a Catalogue, array: &Array) -> Option<&'a Array> {
    let listed = text(&array.attributes, "coordinates").unwrap_or_default();
    let listed = listed
        .split_whitespace()
        .filter_map(|name| catalogue.find(name));
    let times = listed.chain(&catalogue.arrays).filter(|other| {
        matches!(other.shape[..], [] | [1])
            && other.dtype.is_ok()
            && hint(catalogue, &other.name) == Some(Axis::Time)
    });
    // A forecast also has the time at which it was started.
    times.min_by_key(|time| text(&time.attributes, "standard_name") != Some("time"))
}

/// The arrays of numbers that are not coordinates. Beside arrays of three axes or more, those of
/// two are taken for masks and the like.
fn fields(catalogue: &Catalogue) -> Vec<&Array> {
    let attributes = catalogue.arrays.iter().map(|array| &array.attributes);
    let auxiliary: HashSet<_> = attributes
        .chain([&catalogue.attributes])
        .flat_map(|attributes| ["coordinates", "bounds"].map(|name| text(attributes, name)))
        .flat_map(|names| names.unwrap_or_default().split_whitespace())
        .collect();
    let mut fields: Vec<_> = catalogue.arrays.iter().collect();
    fields.retain(|array| array.dtype.is_ok() && !auxiliary.contains(short(&array.name)));
    let least = if fields.iter().any(|array| array.shape.len() > 2) {
        3
    } else {
        2
    };
    fields.retain(|array| array.shape.len() >= least);
    fields
}

fn listed(arrays: &[&Array]) -> String {
    const SHOWN: usize = 20;
    let names = arrays
        .iter()
        .take(SHOWN)
        .map(|array| format!("{:.80}", array.name));
    let rest = (arrays.len() > SHOWN).then(|| format!("and {} more", arrays.len() - SHOWN));
    let none = arrays.is_empty().then(|| "no fields".to_owned());
    names.chain(rest).chain(none).collect::<Vec<_>>().join(", ")
}

/// A name without its groups.
pub(crate) fn short(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

/// The name of a stored axis, unless it is a placeholder such as xarray's `dim_0`.
pub(crate) fn dimension(array: &Array, axis: usize) -> Option<&str> {
    let name = array.dimensions[axis].as_deref()?;
    let stem = short(name).trim_end_matches(|c: char| c.is_ascii_digit());
    (!["dim_", "phony_dim_"].contains(&stem)).then_some(name)
}

pub(crate) fn has_named_axes(array: &Array) -> bool {
    (0..array.shape.len()).any(|axis| dimension(array, axis).is_some())
}

/// What each axis of an array means: what is `given`, or else what names or positions tell.
pub(crate) fn roles(
    catalogue: &Catalogue,
    array: &Array,
    given: Option<&Axes>,
) -> Result<Roles, Cause> {
    let shape = &array.shape;
    let roles = match given {
        Some(axes) => axes::given(shape, axes),
        None if has_named_axes(array) => {
            let hints = (0..shape.len()).map(|axis| hint(catalogue, dimension(array, axis)?));
            axes::by_name(shape, hints.collect())
        }
        None => axes::by_position(shape),
    };
    roles.map_err(|reason| Cause::AmbiguousAxes {
        shape: labelled_shape(array),
        reason,
    })
}

/// The shape as `[time: 3, lat: 4, lon: 5]`.
fn labelled_shape(array: &Array) -> String {
    let axes = array
        .shape
        .iter()
        .zip(&array.dimensions)
        .map(|(length, name)| match name {
            Some(name) => format!("{:.40}: {length}", short(name)),
            None => length.to_string(),
        });
    format!("[{}]", axes.collect::<Vec<_>>().join(", "))
}

/// The axis that a dimension stands for, by the file's word, its coordinates' attributes or its name.
fn hint(catalogue: &Catalogue, name: &str) -> Option<Axis> {
    let is_recorded =
        |&axis: &Axis| text(&catalogue.attributes, &dimension_attribute(axis)) == Some(name);
    let recorded = Axis::ALL.into_iter().find(is_recorded);
    recorded
        .or_else(|| by_convention(&catalogue.find(name)?.attributes))
        .or_else(|| Axis::called(short(name)))
}

/// The axis of coordinates that follow the CF conventions.
fn by_convention(attributes: &Attributes) -> Option<Axis> {
    let [axis, name, units] =
        ["axis", "standard_name", "units"].map(|key| text(attributes, key).unwrap_or_default());
    Some(match (axis, name, units) {
        ("T", ..) | (_, "time", _) => Axis::Time,
        ("Z", ..) => Axis::Channel,
        ("Y", ..) | (_, "latitude" | "projection_y_coordinate", _) | (.., "degrees_north") => {
            Axis::Y
        }
        ("X", ..) | (_, "longitude" | "projection_x_coordinate", _) | (.., "degrees_east") => {
            Axis::X
        }
        ("E", ..) | (_, "realization", _) => Axis::Member,
        _ if units.contains(" since ") => Axis::Time,
        _ => return None,
    })
}
