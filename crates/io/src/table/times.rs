//! The times of a table in text: numbers, or dates in one column or several.

use csv::ByteRecord;

use super::cells::{self, Decimal};
use super::columns::{Heading, Part};
use crate::georeference::calendar::{Calendar, Date, SECOND};
use crate::georeference::dates::meanings;
use crate::georeference::target::Target;
use crate::{Attribute, Dimension};

const NOT_A_DATE: &str =
    "is not a date like the others, or not one of this calendar; write dates as 2019-03-01 12:00";
const AMBIGUOUS: &str = "may have the day or the month first, as may every date in the file; write dates as 2019-03-01 12:00";

/// The times met so far. One that repeats the row above is kept once.
pub(super) struct Times {
    parts: Vec<Part>,
    /// Their name and units.
    dimension: Dimension,
    /// The calendar, if they are dates.
    calendar: Option<Calendar>,
    /// The times if days come before months, until a date shows that they do not.
    day_first: Option<Vec<f64>>,
    /// Likewise. Numbers are only kept above.
    month_first: Option<Vec<f64>>,
    /// The line and text of the first date that differs between the two.
    ambiguous: Option<(u64, String)>,
    /// The text of the row in hand, and of the last one.
    pub(super) text: String,
    previous: String,
    count: u32,
}

impl Times {
    /// Chooses the first of the `ways` in which a `sample` row spells a time.
    pub(super) fn new(
        ways: &[Vec<Part>],
        headings: &[Heading],
        sample: &[ByteRecord],
        decimal: Decimal,
        target: &Target,
    ) -> Option<Self> {
        let clock = target.reference.clock.as_ref().map(|clock| &clock.time);
        let example = |parts: &[Part]| {
            let mut text = String::new();
            sample.iter().find(|row| join(parts, row, &mut text));
            text
        };
        let is_number = |parts: &[Part]| {
            let text = example(parts);
            let is_compact_date = text.len() >= 8
                && meanings(&text)
                    .day_first
                    .is_some_and(|date| (1800..2200).contains(&date.year))
                && headings[parts[0].1].dimension().dating().is_none()
                && clock.is_none_or(|time| time.unit().is_some());
            parts.len() == 1 && decimal.number(&text).is_ok() && !is_compact_date
        };
        let is_date = |parts: &[Part]| {
            let meanings = meanings(&example(parts));
            meanings.day_first.or(meanings.month_first).is_some()
        };
        let parts = ways
            .iter()
            .find(|parts| is_number(parts) || is_date(parts))
            .or(ways.first())?;
        let mut dimension = headings[parts[0].1].dimension();
        let mut calendar = None;
        if !is_number(parts) {
            dimension = Dimension {
                name: "time".into(),
                ..Dimension::default()
            };
            let units = Attribute::Text("seconds since 1970-01-01".into());
            dimension.attributes.insert("units".into(), units);
            calendar = clock
                .and_then(Dimension::calendar)
                .or(Some(Calendar::Standard));
        }
        if let Some(name) = clock
            .filter(|time| time.calendar().is_some())
            .and_then(|time| time.attributes.get("calendar"))
        {
            dimension.attributes.insert("calendar".into(), name.clone());
        }
        Some(Self {
            parts: parts.clone(),
            dimension,
            calendar,
            day_first: Some(Vec::new()),
            month_first: calendar.map(|_| Vec::new()),
            ambiguous: None,
            text: String::new(),
            previous: String::new(),
            count: 0,
        })
    }

    /// The column that a message names.
    pub(super) fn column(&self) -> usize {
        self.parts[0].1
    }

    /// The index of a row's time, if it has one. The error is the problem, as a message puts it.
    pub(super) fn index(
        &mut self,
        row: &ByteRecord,
        line: u64,
        decimal: Decimal,
    ) -> Result<Option<u32>, &'static str> {
        if !join(&self.parts, row, &mut self.text) {
            return Ok(None);
        }
        if self.text != self.previous {
            let [day_first, month_first] = match self.calendar {
                None => [Some(decimal.number(&self.text)?), None],
                Some(calendar) => {
                    let seconds =
                        |date: Option<Date>| Some(calendar.instant(date?)? as f64 / SECOND as f64);
                    let meanings = meanings(&self.text);
                    [meanings.day_first, meanings.month_first].map(seconds)
                }
            };
            for (times, time) in [
                (&mut self.day_first, day_first),
                (&mut self.month_first, month_first),
            ] {
                match (times.as_mut(), time) {
                    (Some(times), Some(time)) => times.push(time),
                    _ => *times = None,
                }
            }
            if self.day_first.is_none() && self.month_first.is_none() {
                return Err(NOT_A_DATE);
            }
            if day_first != month_first {
                self.ambiguous
                    .get_or_insert_with(|| (line, self.text.clone()));
            }
            self.previous.clone_from(&self.text);
            self.count += 1;
        }
        Ok(Some(self.count - 1))
    }

    /// The error holds a line, its text and the problem.
    pub(super) fn finish(self) -> Result<Dimension, (u64, String, &'static str)> {
        match (self.day_first, self.month_first, self.ambiguous) {
            (Some(_), Some(_), Some((line, text))) => Err((line, text, AMBIGUOUS)),
            (day_first, month_first, _) => Ok(Dimension {
                coordinates: day_first.or(month_first),
                ..self.dimension
            }),
        }
    }
}

/// Puts the `parts` of a row's time in `text`, and tells whether they are all there.
fn join(parts: &[Part], row: &ByteRecord, text: &mut String) -> bool {
    text.clear();
    parts.iter().all(|&(before, column)| {
        let cell = cells::text(row.get(column).unwrap_or_default());
        text.push_str(before);
        text.push_str(&cell);
        !cells::is_blank(&cell)
    })
}
