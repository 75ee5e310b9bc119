//! Dates as people and programs spell them.

use std::sync::LazyLock;

use chrono::format::{Item, Parsed, StrftimeItems, parse_and_remainder};

use super::calendar::{Date, Instant, SECOND};

type Formats = LazyLock<Vec<Vec<Item<'static>>>>;

fn formats(list: &'static str) -> Vec<Vec<Item<'static>>> {
    let items = |format| StrftimeItems::new(format).collect();
    list.split('|').map(items).collect()
}

/// Days that have one meaning, when the year has four digits.
static DAYS: Formats = LazyLock::new(|| {
    formats(
        "%Y-%m-%d|%Y/%m/%d|%Y.%m.%d|%d.%m.%Y|%d %B %Y|%d-%B-%Y|%d/%B/%Y|%d. %B %Y|%B %d, %Y|\
         %B %d %Y|%Y-%B-%d|%A, %d %B %Y|%A, %B %d, %Y|%Y年%m月%d日|%Y%m%d|%Y-%m|%B %Y|\
         %d.%m.%y|%d-%B-%y|%d %B %y",
    )
});
static DAY_FIRST: Formats = LazyLock::new(|| formats("%d/%m/%Y|%d-%m-%Y|%d/%m/%y"));
static MONTH_FIRST: Formats = LazyLock::new(|| formats("%m/%d/%Y|%m-%d-%Y|%m/%d/%y"));
static EPOCHS: Formats = LazyLock::new(|| formats("%Y-%m-%d"));
static TIMES: Formats = LazyLock::new(|| {
    formats("%H:%M:%S%.f|%H:%M|%I:%M:%S%.f %p|%I:%M %p|%I %p|%H%M%S|%H%M|%H|%H.%M.%S|%H.%M")
});
static ZONES: Formats = LazyLock::new(|| formats("%#z"));

/// What a spelling means if days come before months, and if months do. Mostly they are the same.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Meanings {
    pub(crate) day_first: Option<Date>,
    pub(crate) month_first: Option<Date>,
}

/// Reads a date with an optional time and zone. Without a zone it is in UTC.
pub(crate) fn meanings(text: &str) -> Meanings {
    // `%Y` would take the 19 of 01/03/19 for a year.
    let read = |days| parse(text, days, |year| text.contains(&format!("{year:04}")));
    let certain = read(&DAYS);
    Meanings {
        day_first: certain.or_else(|| read(&DAY_FIRST)),
        month_first: certain.or_else(|| read(&MONTH_FIRST)),
    }
}

/// Reads what follows `since` in the units of time, where `1-1-1` is a date.
pub(crate) fn epoch(text: &str) -> Option<Date> {
    parse(text, &EPOCHS, |_| true).or_else(|| {
        let meanings = meanings(text);
        (meanings.day_first).filter(|&date| meanings.month_first == Some(date))
    })
}

fn parse(text: &str, days: &Formats, is_in_full: impl Fn(i32) -> bool) -> Option<Date> {
    days.iter().find_map(|format| {
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, text.trim(), format.iter()).ok()?;
        let year = match parsed.year() {
            Some(year) => (year >= 1000 || is_in_full(year)).then_some(year)?,
            // As POSIX reads two digits.
            None => 1969 + (parsed.year_mod_100()? + 31) % 100,
        };
        let time = rest.trim_start_matches([' ', 'T', '_', ',', '\u{a0}']);
        // Only a run of digits, as in 2019030112, has nothing between the day and the time.
        let is_apart = time.len() < rest.len() || !time.starts_with(|c: char| c.is_ascii_digit());
        let is_run = || text.trim().bytes().all(|byte| byte.is_ascii_digit());
        if !(is_apart || is_run()) || (parsed.day().is_none() && !time.is_empty()) {
            return None;
        }
        Some(Date {
            year,
            month: parsed.month()?,
            day: parsed.day().unwrap_or(1),
            time: time_of_day(time)?,
        })
    })
}

fn time_of_day(text: &str) -> Option<Instant> {
    if zone(text) == Some(0) {
        return Some(0);
    }
    if let Some(rest) = text.strip_prefix("24:00") {
        return Some(86_400 * SECOND + time_of_day(&format!("00:00{rest}"))?);
    }
    TIMES.iter().find_map(|format| {
        let mut parsed = Parsed::new();
        let zone = zone(parse_and_remainder(&mut parsed, text, format.iter()).ok()?)?;
        let hour = 12 * parsed.hour_div_12()? + parsed.hour_mod_12()?;
        let minutes = 60 * hour + parsed.minute().unwrap_or(0);
        let seconds = Instant::from(60 * minutes + parsed.second().unwrap_or(0)) - zone;
        Some(seconds * SECOND + Instant::from(parsed.nanosecond().unwrap_or(0)))
    })
}

/// The seconds by which a zone is ahead of UTC.
fn zone(text: &str) -> Option<Instant> {
    let names = ["UTC", "GMT", "utc", "Z", "z"];
    let text = (names.iter()).fold(text.trim(), |text, name| text.trim_start_matches(name));
    if matches!(text, "" | "0" | "0:00" | "00:00") {
        return Some(0);
    }
    // The CF conventions write -6:00.
    let padded = match text.as_bytes() {
        [b'+' | b'-', _] | [b'+' | b'-', _, b':', ..] => format!("{}0{}", &text[..1], &text[1..]),
        _ => text.to_owned(),
    };
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, &padded, ZONES[0].iter()).ok()?;
    parsed.offset().map(Instant::from)
}
