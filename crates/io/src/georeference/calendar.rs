//! The calendars of the CF conventions, section 4.4.

use std::fmt;

use chrono::{Datelike, NaiveDate};

/// Nanoseconds since the start of 1970-01-01 in some [`Calendar`].
pub(crate) type Instant = i128;

pub(crate) const SECOND: Instant = 1_000_000_000;
pub(crate) const DAY: Instant = 86_400 * SECOND;

/// The first day of the Gregorian calendar.
const REFORM: (i32, u32, u32) = (1582, 10, 15);

/// The days from Julian 0000-01-01 to Gregorian 1970-01-01.
const JULIAN_DAYS_TO_1970: i64 = 719_530;

/// The furthest year from 0 that has dates, within the range of `chrono`.
const MAX_YEAR: i32 = 250_000;

/// A date and a time of day, which need not exist in every calendar.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Date {
    pub(crate) year: i32,
    pub(crate) month: u32,
    pub(crate) day: u32,
    /// Nanoseconds since midnight UTC. A time zone can take it outside the day.
    pub(crate) time: Instant,
}

impl Date {
    /// The months since the start of year 0.
    pub(crate) fn months(self) -> i64 {
        12 * i64::from(self.year) + i64::from(self.month) - 1
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.time / SECOND;
        write!(f, "{:04}-{:02}-{:02} ", self.year, self.month, self.day)?;
        let [hour, minute, second] = [seconds / 3600, seconds / 60 % 60, seconds % 60];
        write!(f, "{hour:02}:{minute:02}:{second:02}")
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Calendar {
    /// Julian until October 1582, and Gregorian after.
    Standard,
    ProlepticGregorian,
    Julian,
    NoLeap,
    AllLeap,
    Days360,
}

impl Calendar {
    /// The calendar that a `calendar` attribute names.
    pub(crate) fn called(name: &str) -> Option<Self> {
        Some(match &*name.trim().to_lowercase() {
            "" | "standard" | "gregorian" | "utc" => Self::Standard,
            "proleptic_gregorian" => Self::ProlepticGregorian,
            "julian" => Self::Julian,
            "noleap" | "no_leap" | "365_day" | "365" => Self::NoLeap,
            "all_leap" | "366_day" | "366" => Self::AllLeap,
            "360_day" | "360" => Self::Days360,
            _ => return None,
        })
    }

    /// Whether an instant means the same in both.
    pub(crate) fn shares_instants(self, other: Self) -> bool {
        let is_real = |c| matches!(c, Self::Standard | Self::ProlepticGregorian | Self::Julian);
        self == other || (is_real(self) && is_real(other))
    }

    /// The mean length of a year, in days.
    pub(crate) fn year(self) -> f64 {
        match self {
            Self::Standard | Self::ProlepticGregorian => 365.2425,
            Self::Julian => 365.25,
            Self::NoLeap => 365.0,
            Self::AllLeap => 366.0,
            Self::Days360 => 360.0,
        }
    }

    /// The start of a month, which is counted as in [`Date::months`].
    pub(crate) fn month_start(self, months: i64) -> Option<Instant> {
        const DAYS_BEFORE: [i64; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];
        let year = i32::try_from(months.div_euclid(12)).ok();
        let year = year.filter(|year| (-MAX_YEAR..=MAX_YEAR).contains(year))?;
        let month = months.rem_euclid(12) as u32 + 1;
        let within = |leap: bool| DAYS_BEFORE[month as usize - 1] + i64::from(leap && month > 2);
        let years = i64::from(year);
        let days = match self {
            Self::Standard if (year, month, 1) < REFORM => return Self::Julian.month_start(months),
            Self::Standard | Self::ProlepticGregorian => {
                let first = NaiveDate::from_ymd_opt(year, month, 1)?;
                i64::from(first.num_days_from_ce() - NaiveDate::default().num_days_from_ce())
            }
            Self::Julian => {
                let leap_days = (years + 3).div_euclid(4);
                365 * years + leap_days + within(years % 4 == 0) - JULIAN_DAYS_TO_1970
            }
            Self::NoLeap => 365 * (years - 1970) + within(false),
            Self::AllLeap => 366 * (years - 1970) + within(true),
            Self::Days360 => 30 * (months - 12 * 1970),
        };
        Some(Instant::from(days) * DAY)
    }

    /// `None` if the calendar has no such date.
    pub(crate) fn instant(self, date: Date) -> Option<Instant> {
        if self == Self::Standard && (date.year, date.month, date.day) >= REFORM {
            return Self::ProlepticGregorian.instant(date);
        }
        let day = self.month_start(date.months())? + (Instant::from(date.day) - 1) * DAY;
        (day < self.month_start(date.months() + 1)?).then_some(day + date.time)
    }

    pub(crate) fn date(self, instant: Instant) -> Option<Date> {
        if self == Self::Standard {
            let date = Self::ProlepticGregorian.date(instant)?;
            let is_gregorian = (date.year, date.month, date.day) >= REFORM;
            return if is_gregorian {
                Some(date)
            } else {
                Self::Julian.date(instant)
            };
        }
        // The mean month finds the right one or its neighbour.
        let guess = (12.0 * (1970.0 + (instant / DAY) as f64 / self.year())).floor() as i64;
        let (months, start) = [1, 0, -1].into_iter().find_map(|shift| {
            let months = guess.checked_add(shift)?;
            let start = self.month_start(months).filter(|&start| start <= instant)?;
            Some((months, start))
        })?;
        Some(Date {
            year: months.div_euclid(12) as i32,
            month: months.rem_euclid(12) as u32 + 1,
            day: ((instant - start) / DAY) as u32 + 1,
            time: (instant - start) % DAY,
        })
    }

    /// The months since the start of year 0, with the elapsed part of the last.
    pub(crate) fn months(self, instant: Instant) -> Option<f64> {
        let months = self.date(instant)?.months();
        let start = self.month_start(months)?;
        let length = self.month_start(months + 1)? - start;
        Some(months as f64 + (instant - start) as f64 / length as f64)
    }

    /// The inverse of [`Self::months`], to the second.
    pub(crate) fn after_months(self, months: f64) -> Option<Instant> {
        let whole = months.floor() as i64;
        let start = self.month_start(whole)?;
        let seconds = (self.month_start(whole + 1)? - start) / SECOND;
        Some(start + ((months - months.floor()) * seconds as f64).round() as Instant * SECOND)
    }
}
