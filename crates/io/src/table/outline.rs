//! The columns of a table, as far as they can be told without a model.

use std::path::Path;

use super::columns::{Columns, Heading};
use super::header::Header;
use super::{arrays, text};
use crate::formats::Catalogue;
use crate::georeference::target::{Purpose, Target};
use crate::{Georeference, IoError, MatchError, Selection};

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
        let reference = Georeference::from_parts([2; 2], 1, Vec::new(), [None, None], None);
        let selection = Selection::default();
        let target = Target::new(&reference, &selection, [false; 2], Purpose::Places)?;
        let headings = if text::is_text(path) {
            let header = Header::find(&text::open_with_sample(path)?.1, &target);
            Some(header.map_err(|error| error.in_file(path))?.headings)
        } else {
            let catalogue = Catalogue::open(path).map_err(|cause| IoError::new(path, cause))?;
            arrays::headings(&catalogue, &target)
        };
        let Some(headings) = headings else {
            return Ok(None);
        };
        let columns = Columns::assign(&headings, &target).map_err(|error| error.in_file(path))?;
        let place: Vec<_> = columns.place.into_iter().flatten().collect();
        let time: Vec<_> = columns
            .times
            .iter()
            .take(1)
            .flatten()
            .map(|part| part.1)
            .collect();
        let run = Vec::from_iter(columns.run);
        let is_other =
            |column: &usize| ![&place, &time, &run].iter().any(|all| all.contains(column));
        let others: Vec<_> = (0..headings.len()).filter(is_other).collect();
        let [place, time, run, others] = [place, time, run, others].map(|columns| {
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

fn spell(Heading { variable, .. }: &Heading) -> String {
    match variable.units() {
        Some(units) => format!("{} ({units})", variable.name),
        None => variable.name.clone(),
    }
}
