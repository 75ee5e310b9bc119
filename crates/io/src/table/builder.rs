//! Collecting the rows of a table, whatever its format.

use std::collections::HashMap;

use super::columns::{Columns, Heading};
use super::{MAX_ROWS, MAX_VALUES, Point, Table};
use crate::georeference::fill::is_fill_value;
use crate::georeference::ruler::Ruler;
use crate::georeference::target::{Purpose, Target};
use crate::georeference::units::Conversion;
use crate::{Dimension, MatchError, Variable};

/// Where and when the values of a row are.
#[derive(Debug, Clone, Copy)]
pub(super) struct Row {
    /// Y and x, in the file's units.
    pub(super) coordinates: [f64; 2],
    /// An index of the table's times.
    pub(super) time: u32,
    /// As [`Builder::run`] numbers it.
    pub(super) run: u16,
}

/// The values of one variable, on their way to a channel.
#[derive(Debug, Clone)]
pub(super) struct Series {
    name: String,
    channel: u16,
    conversion: Conversion,
}

impl Series {
    pub(super) fn new(
        variable: &Variable,
        channel: usize,
        target: &mut Target,
    ) -> Result<Self, MatchError> {
        let conversion = target.conversion(variable, channel)?;
        Ok(Self {
            name: variable.name.clone(),
            channel: channel as u16,
            conversion,
        })
    }
}

pub(super) struct Builder {
    table: Table,
    /// Y and x. An axis of one point needs none.
    rulers: [Option<Ruler>; 2],
    domain: String,
    purpose: Purpose,
    runs: HashMap<String, u16>,
}

impl Builder {
    pub(super) fn new(
        headings: &[Heading],
        columns: &Columns,
        target: &Target,
    ) -> Result<Self, MatchError> {
        let reference = target.reference;
        let extent = |axis: usize| match reference.axes[axis].coordinates {
            Some(_) => reference.axes[axis].extent(),
            None => format!(
                "indices from 0 to {}",
                reference.shape[axis].saturating_sub(1)
            ),
        };
        let ruler = |axis: usize| {
            let Some(column) = columns.place[axis].filter(|_| reference.shape[axis] > 1) else {
                return Ok(None);
            };
            let own = headings[column].dimension();
            match target.ruler(axis, &own)? {
                None if own.is_latitude() || own.is_longitude() => {
                    let expected = format!(
                        "a grid without coordinates, whose y and x are {}",
                        extent(axis)
                    );
                    Err(MatchError::Domain {
                        found: own.extent(),
                        expected,
                    })
                }
                None => Ok(Some(Ruler::of_indices(
                    reference.shape[axis],
                    target.periodic[axis],
                ))),
                ruler => Ok(ruler),
            }
        };
        let run_name = columns
            .run
            .map(|column| headings[column].variable.name.clone());
        Ok(Self {
            table: Table {
                run_name,
                headings: headings.to_vec(),
                ..Table::default()
            },
            rulers: [ruler(0)?, ruler(1)?],
            domain: format!("{} by {}", extent(0), extent(1)),
            purpose: target.purpose,
            runs: HashMap::new(),
        })
    }

    /// The number of the run with this label.
    pub(super) fn run(&mut self, label: &str) -> Result<u16, MatchError> {
        if let Some(&number) = self.runs.get(label) {
            return Ok(number);
        }
        // 1, 1.0 and 01 are one run.
        let plain = label
            .parse::<f64>()
            .map_or_else(|_| label.to_owned(), |number| number.to_string());
        let runs = &mut self.table.runs;
        let number = self
            .runs
            .get(&plain)
            .map_or(runs.len(), |&number| number.into());
        if number == runs.len() {
            runs.push(plain.clone());
        }
        let number = u16::try_from(number).map_err(|_| MatchError::TooMany {
            things: "runs",
            limit: 1 << 16,
        })?;
        self.runs
            .extend([(plain, number), (label.to_owned(), number)]);
        Ok(number)
    }

    /// Adds a value, unless it is missing or outside the domain. An `error` of NaN is not given.
    pub(super) fn push(
        &mut self,
        row: Row,
        series: &Series,
        value: f64,
        error: f64,
    ) -> Result<(), MatchError> {
        if is_missing(value) {
            return Ok(());
        }
        let error = if is_missing(error) {
            f32::NAN
        } else {
            (series.conversion.factor * error) as f32
        };
        if error < 0.0 {
            return Err(MatchError::NegativeError {
                name: series.name.clone(),
                value: error,
            });
        }
        let index = |axis: usize| match &self.rulers[axis] {
            // A huge longitude is a marker, and would wrap to anywhere.
            Some(_) if row.coordinates[axis].abs() > 1e19 => None,
            Some(ruler) => Some(ruler.index(row.coordinates[axis])? as f32),
            None => Some(0.0),
        };
        let table = &mut self.table;
        table.bounds.include(row.coordinates);
        let (Some(y), Some(x)) = (index(0), index(1)) else {
            table.outside += 1;
            let spell = || {
                [
                    format!("first point {:?}, like all others,", row.coordinates),
                    self.domain.clone(),
                ]
            };
            table.first_outside.get_or_insert_with(spell);
            return Ok(());
        };
        if table.points.len() == MAX_VALUES {
            return Err(MatchError::TooMany {
                things: "values",
                limit: MAX_VALUES,
            });
        }
        let value = match self.purpose {
            Purpose::Values => series.conversion.apply(value) as f32,
            Purpose::Places => 0.0,
        };
        table.points.push(Point {
            run: row.run,
            frame: row.time,
            channel: series.channel,
            place: [y, x],
            value,
            error,
        });
        Ok(())
    }

    pub(super) fn finish(self, time: Option<Dimension>) -> Table {
        Table { time, ..self.table }
    }
}

pub(super) fn is_missing(value: f64) -> bool {
    value.is_nan() || is_fill_value(value as f32)
}

pub(super) fn check_rows(rows: usize) -> Result<(), MatchError> {
    match rows > MAX_ROWS {
        true => Err(MatchError::TooMany {
            things: "rows",
            limit: MAX_ROWS,
        }),
        false => Ok(()),
    }
}
