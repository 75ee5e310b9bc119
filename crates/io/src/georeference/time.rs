//! Times as numbers with units, and their conversion to other units, epochs and calendars.

use super::calendar::{Calendar, DAY, Instant, SECOND};
use super::units::{Conversion, stated};
use super::{MatchError, dates};
use crate::description::text;
use crate::{Attribute, Dimension};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Unit {
    Nanoseconds(Instant),
    /// Months of the calendar, which differ in length.
    Months(f64),
}

impl Unit {
    fn called(name: &str) -> Option<Self> {
        match name.to_lowercase().trim_end_matches('s') {
            "month" => Some(Self::Months(1.0)),
            "year" | "yr" | "common_year" => Some(Self::Months(12.0)),
            _ => {
                let length = Conversion::between(Some(stated(Some(name))?), Some("ns"))?.factor;
                (0.5..1e18)
                    .contains(&length)
                    .then(|| Self::Nanoseconds(length.round() as Instant))
            }
        }
    }

    /// The mean length.
    fn seconds(self, calendar: Calendar) -> f64 {
        match self {
            Self::Nanoseconds(length) => length as f64 / SECOND as f64,
            Self::Months(count) => count / 12.0 * calendar.year() * (DAY / SECOND) as f64,
        }
    }
}

/// Units such as `hours since 2000-01-01`, which make dates of numbers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Dating {
    unit: Unit,
    epoch: Instant,
    pub(crate) calendar: Calendar,
}

impl Dating {
    pub(crate) fn instant(self, time: f64) -> Option<Instant> {
        // No calendar reaches further, in any unit.
        if time.is_nan() || time.abs() > 1e19 {
            return None;
        }
        match self.unit {
            Unit::Nanoseconds(length) => {
                let part = (time.fract() * length as f64).round() as Instant;
                Some(self.epoch + time as Instant * length + part)
            }
            Unit::Months(count) => {
                (self.calendar).after_months(self.calendar.months(self.epoch)? + count * time)
            }
        }
    }

    pub(crate) fn time(self, instant: Instant) -> Option<f64> {
        match self.unit {
            Unit::Nanoseconds(length) => {
                let elapsed = instant - self.epoch;
                // Whole seconds convert exactly, so that the division rounds only once.
                let common = if (elapsed % SECOND, length % SECOND) == (0, 0) {
                    SECOND
                } else {
                    1
                };
                Some((elapsed / common) as f64 / (length / common) as f64)
            }
            Unit::Months(count) => {
                Some((self.calendar.months(instant)? - self.calendar.months(self.epoch)?) / count)
            }
        }
    }

    /// A time in the units of `other`. Between unlike calendars it keeps its date.
    fn convert(self, time: f64, other: Self) -> Option<f64> {
        let mut instant = self.instant(time)?;
        if !self.calendar.shares_instants(other.calendar) {
            instant = other.calendar.instant(self.calendar.date(instant)?)?;
        }
        other.time(instant)
    }
}

impl Dimension {
    /// Its times in the units, epoch and calendar of `other`. It has none without coordinates.
    ///
    /// Numbers without units are taken to be in the other's units, unless those have an epoch.
    ///
    /// # Errors
    /// If only one side has dates, if the units are unlike, or if the other calendar lacks a date.
    pub fn times_in(&self, other: &Dimension) -> Result<Vec<f64>, MatchError> {
        let times = self.coordinates.as_deref().unwrap_or_default();
        let unlike = || MatchError::Times {
            found: self.spelled_units(),
            expected: other.spelled_units(),
        };
        match (self.dating(), other.dating()) {
            (Some(from), Some(to)) if from == to => Ok(times.to_vec()),
            (Some(from), Some(to)) => {
                let convert = |&time: &f64| match from.convert(time, to) {
                    None if time.is_nan() => Ok(time),
                    None => Err(MatchError::NoSuchDate {
                        date: self.spell(time),
                        calendar: other.spelled_units(),
                    }),
                    Some(time) => Ok(time),
                };
                times.iter().map(convert).collect()
            }
            (None, None)
                if self.epoch().is_none_or(|_| other.epoch().is_none())
                    || self.epoch() == other.epoch() =>
            {
                let factor = self.unit_in(other).ok_or_else(unlike)?;
                Ok(times.iter().map(|time| time * factor).collect())
            }
            _ => Err(unlike()),
        }
    }

    /// The length of its unit of time in that of `other`.
    pub(crate) fn unit_in(&self, other: &Dimension) -> Option<f64> {
        match (self.unit_seconds(), other.unit_seconds()) {
            (Some(from), Some(to)) => Some(from / to),
            _ => Some(Conversion::between(self.unit(), other.unit())?.factor),
        }
    }

    /// The units without the epoch.
    pub(crate) fn unit(&self) -> Option<&str> {
        stated(Some(self.split_units()?.0))
    }

    fn epoch(&self) -> Option<&str> {
        self.split_units()?.1
    }

    fn split_units(&self) -> Option<(&str, Option<&str>)> {
        const SINCE: &str = " since ";
        let units = self.units()?;
        Some(match units.to_ascii_lowercase().find(SINCE) {
            Some(at) => (units[..at].trim(), Some(units[at + SINCE.len()..].trim())),
            None => (units, None),
        })
    }

    pub(crate) fn calendar(&self) -> Option<Calendar> {
        Calendar::called(text(&self.attributes, "calendar").unwrap_or_default())
    }

    /// The mean length of its unit, if that is one of real time.
    pub(crate) fn unit_seconds(&self) -> Option<f64> {
        Some(Unit::called(self.unit()?)?.seconds(self.calendar().unwrap_or(Calendar::Standard)))
    }

    /// `None` unless its numbers stand for dates.
    pub(crate) fn dating(&self) -> Option<Dating> {
        let calendar = self.calendar()?;
        Some(Dating {
            unit: Unit::called(self.unit()?)?,
            epoch: calendar.instant(dates::epoch(self.epoch()?)?)?,
            calendar,
        })
    }

    /// A time as a message shows it: as a date, if it is one.
    pub(crate) fn spell(&self, time: f64) -> String {
        let date = self
            .dating()
            .and_then(|dating| dating.calendar.date(dating.instant(time)? + SECOND / 2));
        date.map_or_else(|| time.to_string(), |date| date.to_string())
    }

    pub(crate) fn spelled_units(&self) -> String {
        match (self.units(), text(&self.attributes, "calendar")) {
            (None, _) => "plain numbers".into(),
            (Some(units), None) => format!("{units:?}"),
            (Some(units), Some(calendar)) => format!("{units:?} (calendar {calendar:?})"),
        }
    }

    /// Takes integer times that double precision would round, such as nanoseconds since 1970,
    /// and moves the epoch to the second of the first, from which it holds them exactly.
    pub(crate) fn set_exact_times(&mut self, times: &[i64]) -> Option<()> {
        let dating = self.dating()?;
        let Unit::Nanoseconds(length @ ..=SECOND) = dating.unit else {
            return None;
        };
        times
            .iter()
            .find(|&&time| time as f64 as i128 != i128::from(time))?;
        let first = dating.epoch + Instant::from(times[0]) * length;
        let epoch = first - first.rem_euclid(SECOND);
        let shift = Some(epoch - dating.epoch).filter(|shift| shift % length == 0)? / length;
        let units = format!("{} since {}", self.unit()?, dating.calendar.date(epoch)?);
        self.attributes
            .insert("units".into(), Attribute::Text(units));
        self.coordinates = Some(
            times
                .iter()
                .map(|&time| (Instant::from(time) - shift) as f64)
                .collect(),
        );
        Some(())
    }
}
