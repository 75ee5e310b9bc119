//! The columns of a table, as far as they can be told without a model.

use std::path::Path;

use super::columns::{Columns, Heading};
use super::header::Header;
use super::{Bounds, arrays, text};
use crate::formats::Catalogue;
use crate::georeference::target::{Purpose, Target};
use crate::{Dimension, Georeference, IoError, MatchError, Selection, Variable};

/// The headings of a table's columns by what they hold, each with any units in brackets.
#[derive(Debug, Clone, PartialEq)]
pub struct TableColumns {
    /// Those of y and x.
    pub place: Vec<String>,
    /// Those that spell the time.
    pub time: Vec<String>,
    /// That of the run.
    pub run: Vec<String>,
    /// The rest, among which a model finds its variables and their errors.
    pub others: Vec<String>,
}

impl TableColumns {
    /// Those of the file at `path`, or `None` if it holds grids.
    pub fn of(path: &Path) -> Result<Option<Self>, MatchError> {
        let Some((headings, columns)) = assigned(path, [2; 2])? else {
            return Ok(None);
        };
        let [place, time, run, others] = roles(&columns, headings.len()).map(|columns| {
            columns
                .iter()
                .map(|&column| spell(&headings[column]))
                .collect()
        });
        Ok(Some(Self {
            place,
            time,
            run,
            others,
        }))
    }
}

/// What a table says of its places and its variables.
pub(crate) struct TableOutline {
    /// Y and x, without coordinates. A table along a line has no y.
    pub axes: [Option<Dimension>; 2],
    pub bounds: Bounds,
    /// The columns that could hold values. A table in long format has none.
    pub variables: Vec<Variable>,
}

impl TableOutline {
    /// That of the file at `path`, or `None` if it holds grids.
    pub fn of(path: &Path, selection: &Selection) -> Result<Option<Self>, MatchError> {
        let found = assigned(path, [2; 2]).or_else(|error| assigned(path, [1, 2]).or(Err(error)));
        let Some((headings, columns)) = found? else {
            return Ok(None);
        };
        let axes = (columns.place).map(|column| Some(headings[column?].dimension()));
        // Any grid with these axes will do, since places outside it count toward the bounds too.
        let shape = axes.each_ref().map(|axis| 1 + usize::from(axis.is_some()));
        let (names, channels) = (
            selection.variables.clone(),
            selection.variables.len().max(1),
        );
        let mut reference = Georeference::from_parts(shape, channels, names, [None, None], None);
        reference.axes = (axes.each_ref())
            .map(|axis| Some(axis.as_ref()?.with_coordinates(Some(vec![0.0, 1.0]))))
            .map(Option::unwrap_or_default);
        let mut target = Target::new(&reference, selection, [false; 2], Purpose::Places)?;
        let table = match text::is_text(path) {
            true => text::read_text(path, &mut target).map(Some),
            false => arrays::read_arrays(path, &catalogue(path)?, &mut target),
        };
        let Some(table) = table.map_err(|error| error.in_file(path))? else {
            return Ok(None);
        };
        let [.., others] = roles(&columns, headings.len());
        let is_other = |own: &&Heading| {
            let mut names = others.iter().map(|&column| &headings[column].variable.name);
            columns.long.is_none() && names.any(|name| *name == own.variable.name)
        };
        let values = table.headings.iter().filter(is_other);
        let values = values.filter(|own| own.could_be_values());
        Ok(Some(Self {
            axes,
            variables: values.map(|own| own.variable.clone()).collect(),
            bounds: table.bounds,
        }))
    }
}

fn catalogue(path: &Path) -> Result<Catalogue, IoError> {
    Catalogue::open(path).map_err(|cause| IoError::new(path, cause))
}

/// The headings of the table at `path` with their roles on a grid of `shape`, unless it holds grids.
fn assigned(path: &Path, shape: [usize; 2]) -> Result<Option<(Vec<Heading>, Columns)>, MatchError> {
    let reference = Georeference::from_parts(shape, 1, Vec::new(), [None, None], None);
    let selection = Selection::default();
    let target = Target::new(&reference, &selection, [false; 2], Purpose::Places)?;
    let headings = if text::is_text(path) {
        let header = Header::find(&text::open_with_sample(path)?.1, &target);
        Some(header.map_err(|error| error.in_file(path))?.headings)
    } else {
        arrays::headings(&catalogue(path)?, &target)
    };
    let Some(headings) = headings else {
        return Ok(None);
    };
    let columns = Columns::assign(&headings, &target).map_err(|error| error.in_file(path))?;
    Ok(Some((headings, columns)))
}

/// Among so many columns, those of the place, the time and the run, and the others.
fn roles(columns: &Columns, count: usize) -> [Vec<usize>; 4] {
    let place: Vec<_> = columns.place.into_iter().flatten().collect();
    let time: Vec<_> = columns
        .times
        .iter()
        .take(1)
        .flatten()
        .map(|part| part.1)
        .collect();
    let run = Vec::from_iter(columns.run);
    let is_other = |column: &usize| ![&place, &time, &run].iter().any(|all| all.contains(column));
    let others: Vec<_> = (0..count).filter(is_other).collect();
    [place, time, run, others]
}

fn spell(Heading { variable, .. }: &Heading) -> String {
    match variable.units() {
        Some(units) => format!("{} ({units})", variable.name),
        None => variable.name.clone(),
    }
}
