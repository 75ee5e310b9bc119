//! Tables in text, as spreadsheets and scripts save them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use csv::ByteRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::builder::{Builder, Row, Series, check_rows, is_missing};
use super::cells::{self, Decimal};
use super::columns::{Columns, Long, find_axis};
use super::header::{self, Header};
use super::times::Times;
use super::{MAX_ROWS, Table};
use crate::georeference::channels::{self, Channel};
use crate::georeference::error::listed;
use crate::georeference::target::Target;
use crate::{IoError, MatchError};

/// The bytes at the start of a file that show its header and its style.
const SAMPLE_BYTES: u64 = 1 << 18;

/// The most variables that a table in long format names.
const MAX_NAMES: usize = 1 << 12;

const EMPTY: &str = "a row with a value needs; fill it in, or remove the row";

/// Whether the name of a file says that it is a table in text.
pub(crate) fn is_text(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["csv", "tsv", "txt", "tab", "dat"]
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

pub(crate) fn read_text(path: &Path, target: &mut Target) -> Result<Table, MatchError> {
    let failed = |error: std::io::Error| MatchError::from(IoError::new(path, error));
    check_rows(count_lines_if_large(path).map_err(failed)?)?;
    let (decoded, start) = open_with_sample(path)?;

    let header = Header::find(&start, target)?;
    let separator = header.separator;
    let below = &start[header.end..];
    let mut sample: Vec<_> = header::reader(below, separator)
        .into_byte_records()
        .flatten()
        .collect();
    if start.len() as u64 == SAMPLE_BYTES {
        // The last row may be cut short.
        sample.pop();
    }
    sample
        .iter_mut()
        .for_each(|row| header::close_up(row, separator));
    let mut rows = Rows::new(header, sample, target)?;

    let mut reader = header::reader(below.chain(decoded), separator);
    let mut row = ByteRecord::new();
    while reader
        .read_byte_record(&mut row)
        .map_err(|error| failed(error.into()))?
    {
        header::close_up(&mut row, separator);
        rows.add(&row, target)?;
    }
    rows.finish(target)
}

/// The first bytes of a file as UTF-8, after a reader of the rest.
pub(super) fn open_with_sample(path: &Path) -> Result<(impl Read + use<>, Vec<u8>), IoError> {
    let failed = |error| IoError::new(path, error);
    let mut decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(crate::file::open_text(path).map_err(failed)?);
    let mut start = Vec::new();
    (&mut decoded)
        .take(SAMPLE_BYTES)
        .read_to_end(&mut start)
        .map_err(failed)?;
    Ok((decoded, start))
}

/// The rows of a file that could hold too many, which are far quicker to count than to parse.
fn count_lines_if_large(path: &Path) -> std::io::Result<usize> {
    /// As in `0,0,0`.
    const SHORTEST_ROW: u64 = 6;
    if crate::memory::bytes(path).is_some()
        || path.metadata()?.len() < SHORTEST_ROW * MAX_ROWS as u64
    {
        return Ok(0);
    }
    let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
    let mut lines = 0;
    while lines <= MAX_ROWS + 1 && file.skip_until(b'\n')? > 0 {
        lines += 1;
    }
    Ok(lines.saturating_sub(1))
}

/// A table in the reading.
struct Rows {
    header: Header,
    /// The row of units under the header.
    units: Option<ByteRecord>,
    columns: Columns,
    decimal: Decimal,
    times: Option<Times>,
    /// One for each of the observed columns.
    series: Vec<Series>,
    /// In long format: what becomes of each variable and its units, if the reference has it.
    named: HashMap<[String; 2], Option<Series>>,
    builder: Builder,
    count: usize,
}

impl Rows {
    fn new(
        mut header: Header,
        mut sample: Vec<ByteRecord>,
        target: &mut Target,
    ) -> Result<Self, MatchError> {
        sample.retain(|row| !is_remark(row, &header));
        let x = find_axis(&header.headings, 1, target).unwrap_or(0);
        let has_no_digit = |row: &&ByteRecord| {
            let text = cell(row, x);
            !cells::is_blank(&text) && !text.contains(|c: char| c.is_ascii_digit())
        };
        let units = sample.first().filter(has_no_digit).cloned();
        let sample = &sample[usize::from(units.is_some())..];
        let texts: Vec<_> = sample.iter().flatten().map(cells::text).collect();
        let decimal = Decimal::of(texts.iter().map(|text| &**text), header.separator);
        for (column, heading) in header.headings.iter_mut().enumerate() {
            let mut texts = sample.iter().map(|row| cell(row, column));
            heading.is_numeric =
                texts.any(|text| decimal.number(&text).is_ok_and(|number| !number.is_nan()));
            if let Some(units) = &units {
                header::set_units(
                    &mut heading.variable,
                    cell(units, column).trim_matches(['(', ')', '[', ']']),
                );
            }
        }
        let columns = Columns::assign(&header.headings, target)?;
        let series = columns
            .observed
            .iter()
            .map(|own| Series::new(&own.variable, own.channel, target));
        Ok(Self {
            series: series.collect::<Result<_, _>>()?,
            times: Times::new(&columns.times, &header.headings, sample, decimal, target),
            builder: Builder::new(&header.headings, &columns, target)?,
            named: HashMap::new(),
            count: 0,
            header,
            units,
            columns,
            decimal,
        })
    }

    fn add(&mut self, row: &ByteRecord, target: &mut Target) -> Result<(), MatchError> {
        self.count += 1;
        check_rows(self.count)?;
        if is_remark(row, &self.header) || self.units.as_ref() == Some(row) {
            return Ok(());
        }
        let Self {
            header,
            decimal,
            builder,
            ..
        } = self;
        let line = header.line + row.position().map_or(0, csv::Position::line);
        let expected = header.cells.len();
        // A short row has empty cells, unless a stray quote has swallowed the lines below.
        let is_swallowed =
            row.len() < expected && (row.as_slice().contains(&b'\n') || header.separator == b' ');
        if is_swallowed
            || row
                .iter()
                .skip(expected)
                .any(|cell| !cell.trim_ascii().is_empty())
        {
            return Err(MatchError::Cells {
                line,
                found: row.len(),
                expected,
            });
        }
        let bad =
            |column: usize, problem| header.bad_cell(line, column, &cell(row, column), problem);
        let number = |column: Option<usize>, absent| {
            column.map_or(Ok(absent), |column| {
                decimal
                    .number(&cell(row, column))
                    .map_err(|problem| bad(column, problem))
            })
        };

        let mut at = Row {
            coordinates: [0.0; 2],
            time: 0,
            run: 0,
        };
        let mut empty = None;
        for (coordinate, column) in at.coordinates.iter_mut().zip(self.columns.place) {
            if let Some(column) = column {
                *coordinate = decimal
                    .coordinate(&cell(row, column))
                    .map_err(|problem| bad(column, problem))?;
                empty = empty.or(coordinate.is_nan().then_some(column));
            }
        }
        if let Some(times) = &mut self.times {
            let index = times.index(row, line, *decimal);
            match index
                .map_err(|problem| header.bad_cell(line, times.column(), &times.text, problem))?
            {
                Some(index) => at.time = index,
                None => empty = Some(times.column()),
            }
        }
        match self.columns.run.map(|column| (column, cell(row, column))) {
            Some((column, label)) if label.is_empty() => empty = Some(column),
            Some((_, label)) => at.run = builder.run(&label)?,
            None => {}
        }
        let mut push = |series: &Series, value: Option<usize>, error: Option<usize>| match (
            number(value, 0.0)?,
            empty,
        ) {
            (value, Some(column)) if !is_missing(value) => Err(bad(column, EMPTY)),
            (value, _) => builder.push(at, series, value, number(error, f64::NAN)?),
        };
        for (series, observed) in self.series.iter().zip(&self.columns.observed) {
            push(series, observed.value, observed.error)?;
        }
        if let Some(long) = self.columns.long
            && let Some(series) = named_series(&mut self.named, long, row, target)?
        {
            push(series, Some(long.value), long.error)?;
        }
        Ok(())
    }

    fn finish(self, target: &Target) -> Result<Table, MatchError> {
        if !self.named.is_empty() && self.named.values().all(Option::is_none) {
            let mut names: Vec<_> = self.named.keys().map(|[name, _]| &**name).collect();
            names.sort_unstable();
            return Err(MatchError::Variables {
                found: listed(names),
                expected: channels::spell(&target.channels),
            });
        }
        let time = self.times.map(|times| {
            let column = times.column();
            times
                .finish()
                .map_err(|(line, text, problem)| self.header.bad_cell(line, column, &text, problem))
        });
        Ok(self.builder.finish(time.transpose()?))
    }
}

impl Header {
    fn bad_cell(&self, line: u64, column: usize, text: &str, problem: &'static str) -> MatchError {
        let column = format!("{:.60}", self.headings[column].variable.name);
        MatchError::Cell {
            line,
            column,
            text: format!("{text:.60}"),
            problem,
        }
    }
}

/// The series of the variable that a row in long format names.
fn named_series<'a>(
    named: &'a mut HashMap<[String; 2], Option<Series>>,
    long: Long,
    row: &ByteRecord,
    target: &mut Target,
) -> Result<Option<&'a Series>, MatchError> {
    let key = [Some(long.variable), long.units].map(|column| {
        column
            .map(|column| cell(row, column).into_owned())
            .unwrap_or_default()
    });
    if !named.contains_key(&key) {
        if named.len() == MAX_NAMES {
            return Err(MatchError::TooMany {
                things: "variables",
                limit: MAX_NAMES,
            });
        }
        let [name, units] = &key;
        let mut variable = header::heading(name).variable;
        header::set_units(&mut variable, units);
        let found = channels::by_name(&[Channel::new(variable.clone())], &target.channels);
        let channel = found
            .iter()
            .position(Option::is_some)
            .filter(|_| target.admits(&variable.name));
        named.insert(
            key.clone(),
            channel
                .map(|channel| Series::new(&variable, channel, target))
                .transpose()?,
        );
    }
    Ok(named[&key].as_ref())
}

fn cell(row: &ByteRecord, column: usize) -> Cow<'_, str> {
    cells::text(row.get(column).unwrap_or_default())
}

/// Whether a row is empty, a comment, or the header again, as where files were joined.
fn is_remark(row: &ByteRecord, header: &Header) -> bool {
    let bytes = row.as_slice();
    let is_comment = bytes.starts_with(b"#")
        && (row.len() != header.cells.len() || row.iter().skip(1).all(<[u8]>::is_empty));
    // 0x1A ends the files of some old programs.
    is_comment
        || bytes
            .iter()
            .all(|&byte| byte.is_ascii_whitespace() || byte == 0x1A)
        || *row == header.cells
}
