//! Finding the header of a table in text, under any title, and the sign that parts its cells.

use csv::{ByteRecord, ReaderBuilder};

use super::cells;
use super::columns::{Heading, find_axis, no_axis};
use crate::georeference::target::Target;
use crate::{Attribute, MatchError, Variable};

const SEPARATORS: [u8; 5] = *b",;\t| ";

/// The most lines above the header.
const MAX_TITLE_LINES: usize = 1000;

/// The rows under a header among which data must begin, after units and empty rows.
const ROWS_BELOW: usize = 3;

/// The most columns in a table.
const MAX_COLUMNS: usize = 1 << 10;

#[derive(Debug)]
pub(super) struct Header {
    pub(super) separator: u8,
    pub(super) cells: ByteRecord,
    pub(super) headings: Vec<Heading>,
    /// Its line, counted from 1.
    pub(super) line: u64,
    /// The offset of the next line.
    pub(super) end: usize,
}

impl Header {
    /// The first line in the `start` of a file that names columns for y and x, and has as many
    /// cells as the data below, or else the first that names them.
    pub(super) fn find(start: &[u8], target: &Target) -> Result<Self, MatchError> {
        let newline = if start.contains(&b'\n') { b'\n' } else { b'\r' };
        let mut end = 0;
        let mut widest: Option<Self> = None;
        let mut named: Option<Self> = None;
        for (line, bytes) in (1..).zip(
            start
                .split_inclusive(|&byte| byte == newline)
                .take(MAX_TITLE_LINES),
        ) {
            end += bytes.len();
            for separator in SEPARATORS {
                let cells = first_record(bytes.strip_prefix(b"#").unwrap_or(bytes), separator);
                if cells.len() > MAX_COLUMNS {
                    return Err(MatchError::TooMany {
                        things: "columns",
                        limit: MAX_COLUMNS,
                    });
                }
                let headings = cells
                    .iter()
                    .map(|cell| heading(&cells::text(cell)))
                    .collect();
                let header = Self {
                    separator,
                    cells,
                    headings,
                    line,
                    end,
                };
                if header.missing_axis(target).is_none() {
                    // A title can name the axes too, but no numbers stand under it.
                    let is_data = |row: ByteRecord| {
                        row.len() == header.cells.len()
                            && row.as_slice().iter().any(u8::is_ascii_digit)
                    };
                    let mut below = reader(&start[end..], separator)
                        .into_byte_records()
                        .flatten()
                        .take(ROWS_BELOW);
                    if separator != b' ' && below.any(is_data) {
                        return Ok(header);
                    }
                    if named
                        .as_ref()
                        .is_none_or(|named| named.separator == b' ' && separator != b' ')
                    {
                        named = Some(header);
                    }
                } else if separator != b' '
                    && widest
                        .as_ref()
                        .is_none_or(|widest| header.cells.len() > widest.cells.len())
                {
                    widest = Some(header);
                }
            }
        }
        named.ok_or_else(|| match widest {
            Some(header) => no_axis(
                &header.headings,
                header.missing_axis(target).unwrap_or(0),
                target,
            ),
            None => MatchError::NoObservations,
        })
    }

    fn missing_axis(&self, target: &Target) -> Option<usize> {
        let [y, x] = [0, 1].map(|axis| find_axis(&self.headings, axis, target));
        let needs_y = target.reference.shape[0] > 1;
        // One cell such as `lat;lon` names both, if the separator is another.
        (needs_y && (y.is_none() || y == x))
            .then_some(0)
            .or(x.is_none().then_some(1))
    }
}

/// A reader of rows of any length.
pub(super) fn reader<R: std::io::Read>(source: R, separator: u8) -> csv::Reader<R> {
    let mut builder = ReaderBuilder::new();
    builder
        .delimiter(separator)
        .has_headers(false)
        .flexible(true);
    builder.from_reader(source)
}

/// Drops the empty cells between columns that are aligned with spaces.
pub(super) fn close_up(record: &mut ByteRecord, separator: u8) {
    if separator == b' ' {
        let position = record.position().cloned();
        *record = record.iter().filter(|cell| !cell.is_empty()).collect();
        record.set_position(position);
    }
}

fn first_record(bytes: &[u8], separator: u8) -> ByteRecord {
    let records = reader(bytes, separator).into_byte_records();
    let mut record = records.flatten().next().unwrap_or_default();
    close_up(&mut record, separator);
    record
}

/// A name, with its units if they follow in brackets.
pub(super) fn heading(text: &str) -> Heading {
    let bracketed = text
        .strip_suffix([')', ']'])
        .and_then(|text| text.split_once(['(', '[']));
    let (name, units) = bracketed.unwrap_or((text, ""));
    let mut variable = Variable::called(name.trim().trim_matches('"'));
    set_units(&mut variable, units);
    Heading {
        variable,
        is_numeric: false,
    }
}

pub(super) fn set_units(variable: &mut Variable, units: &str) {
    if !units.trim().is_empty() {
        variable
            .attributes
            .insert("units".into(), Attribute::Text(units.trim().into()));
    }
}
