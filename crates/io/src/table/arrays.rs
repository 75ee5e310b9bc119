//! Tables in NetCDF and the like: points along one dimension, stations by times, or swaths.
//!
//! These are the multidimensional forms of the CF conventions' discrete sampling geometries
//! (chapter 9). Each place, time and error is broadcast over the dimensions of the values.

use std::path::Path;

use super::Table;
use super::builder::{Builder, Row, Series, check_rows, is_missing};
use super::columns::{Columns, Heading, find_axis};
use crate::describe::read_numbers;
use crate::formats::{Array, Catalogue};
use crate::georeference::target::Target;
use crate::select::short;
use crate::{Attribute, IoError, MatchError, Variable};

/// The table in a file, or `None` if it holds grids.
pub(crate) fn read_arrays(
    path: &Path,
    catalogue: &Catalogue,
    target: &mut Target,
) -> Result<Option<Table>, MatchError> {
    let mut arrays = possible_columns(catalogue);
    let Some(places) = places(&arrays, catalogue, target) else {
        return Ok(None);
    };
    // Arrays that say something of each station are no values, beside arrays with times too.
    let along_places = |array: &Array| {
        places
            .dimensions
            .iter()
            .all(|name| array.dimensions.contains(name))
    };
    let rank = arrays
        .iter()
        .filter(|array| along_places(array))
        .map(|array| array.shape.len())
        .max();
    let is_full = |array: &Array| along_places(array) && Some(array.shape.len()) == rank;
    arrays.sort_by_key(|array| !is_full(array));
    let headings: Vec<_> = arrays
        .iter()
        .map(|array| Heading {
            is_numeric: is_full(array),
            ..heading(array)
        })
        .collect();
    let columns = Columns::assign(&headings, target)?;
    let mut builder = Builder::new(&headings, &columns, target)?;

    let time = columns
        .times
        .iter()
        .find_map(|parts| (parts.len() == 1).then(|| parts[0].1));
    let whole = columns
        .observed
        .iter()
        .find_map(|observed| observed.value)
        .map_or(arrays[0], |column| arrays[column]);
    let rows = whole
        .shape
        .iter()
        .fold(1_usize, |rows, &n| rows.saturating_mul(n));
    check_rows(rows)?;
    let read = |column: Option<usize>| {
        column
            .map(|column| Broadcast::read(path, catalogue, arrays[column], whole))
            .transpose()
    };
    let [y, x] = [read(columns.place[0])?, read(columns.place[1])?];
    let runs = read(columns.run)?;
    let times = read(time)?;
    // Padding has no time, so the others are numbered again.
    let stored = times.as_ref().map_or(&[][..], |times| &times.values);
    let numbers = stored.iter().scan(0, |count, time| {
        *count += u32::from(time.is_finite());
        Some(time.is_finite().then(|| *count - 1))
    });
    let numbers: Vec<_> = numbers.collect();

    for observed in &columns.observed {
        let series = Series::new(&observed.variable, observed.channel, target)?;
        let values = read(observed.value)?;
        let errors = read(observed.error)?;
        for row in 0..rows {
            let get = |array: &Option<Broadcast>, absent| {
                array
                    .as_ref()
                    .map_or(absent, |array| array.values[array.index(row)])
            };
            let value = get(&values, 0.0);
            let time = times
                .as_ref()
                .map_or(Some(0), |times| numbers[times.index(row)]);
            let Some(time) = time.filter(|_| !is_missing(value)) else {
                continue;
            };
            let run = if runs.is_some() {
                builder.run(&get(&runs, 0.0).to_string())?
            } else {
                0
            };
            let at = Row {
                coordinates: [get(&y, 0.0), get(&x, 0.0)],
                time,
                run,
            };
            builder.push(at, &series, value, get(&errors, f64::NAN))?;
        }
    }
    let time = time.map(|column| {
        let times = stored.iter().copied().filter(|time| time.is_finite());
        headings[column]
            .dimension()
            .with_coordinates(Some(times.collect()))
    });
    Ok(Some(builder.finish(time)))
}

fn possible_columns(catalogue: &Catalogue) -> Vec<&Array> {
    let arrays = catalogue.arrays.iter();
    arrays
        .filter(|array| array.dtype.is_ok() && array.shape.len() < 4)
        .collect()
}

/// Those of the table in a file, or `None` if it holds grids.
pub(super) fn headings(catalogue: &Catalogue, target: &Target) -> Option<Vec<Heading>> {
    let arrays = possible_columns(catalogue);
    places(&arrays, catalogue, target)?;
    Some(arrays.into_iter().map(heading).collect())
}

fn heading(array: &Array) -> Heading {
    let mut attributes = crate::describe::kept(&array.attributes);
    attributes.retain(|_, value| matches!(value, Attribute::Text(_)));
    Heading {
        variable: Variable {
            name: short(&array.name).into(),
            attributes,
        },
        is_numeric: true,
    }
}

/// The array of x, if y lies along the same dimensions, so that they do not span a grid.
fn places<'a>(arrays: &[&'a Array], catalogue: &Catalogue, target: &Target) -> Option<&'a Array> {
    let headings: Vec<_> = arrays.iter().map(|array| heading(array)).collect();
    let [y, x] = [0, 1].map(|axis| find_axis(&headings, axis, target));
    let [y, x] = [arrays[y?], arrays[x?]];
    let is_named = x.dimensions.iter().all(Option::is_some);
    let are_lists = || catalogue.arrays.iter().all(|array| array.shape.len() < 2);
    let is_table = match x.shape.len() {
        0 => are_lists(),
        1 => is_named || are_lists(),
        // Places of two dimensions may be those of the model's own curved grid.
        _ => {
            is_named
                && target
                    .reference
                    .axes
                    .iter()
                    .all(|axis| axis.coordinates.is_some())
                && x.shape != target.reference.shape
        }
    };
    (is_table && y.dimensions == x.dimensions && y.shape == x.shape).then_some(x)
}

/// An array, seen along the dimensions of a larger one.
struct Broadcast {
    values: Vec<f64>,
    /// For each axis of the larger array from the fastest: its length, and the step in `values`.
    axes: Vec<(usize, usize)>,
}

impl Broadcast {
    fn read(
        path: &Path,
        catalogue: &Catalogue,
        array: &Array,
        whole: &Array,
    ) -> Result<Self, MatchError> {
        let mut steps = vec![0; whole.shape.len()];
        let mut step = 1;
        for (name, &length) in array
            .dimensions
            .iter()
            .zip(&array.shape)
            .rev()
            .filter(|&(_, &n)| n != 1)
        {
            // HDF5 names no axis of the array that holds a dimension's coordinates.
            let is_named =
                |other: Option<&str>| other == name.as_deref() || other == Some(&array.name);
            let is_it = |&axis: &usize| {
                is_named(whole.dimensions[axis].as_deref())
                    && whole.shape[axis] == length
                    && steps[axis] == 0
            };
            let Some(axis) = (0..steps.len()).rev().find(is_it) else {
                let spell = |array: &Array| format!("{:?} of shape {:?}", array.name, array.shape);
                return Err(MatchError::Count {
                    found: spell(array),
                    expected: format!("an array along the dimensions of {}", spell(whole)),
                });
            };
            steps[axis] = step;
            step *= length;
        }
        Ok(Self {
            values: read_numbers(catalogue, array).map_err(|cause| IoError::new(path, cause))?,
            axes: whole.shape.iter().copied().zip(steps).rev().collect(),
        })
    }

    /// The index of the value for a position in the larger array.
    fn index(&self, mut row: usize) -> usize {
        let offset = |&(length, step): &(usize, usize)| {
            let position = row % length;
            row /= length;
            position * step
        };
        self.axes.iter().map(offset).sum()
    }
}
