//! Numbers as spreadsheets and people write them.

use std::borrow::Cow;

/// What stands in a cell that has no value.
const BLANKS: [&str; 14] = [
    "", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "missing", "-", "--", "–", "?",
];

/// The text of a cell. Bytes that are not UTF-8 can only be in names, which need not be exact.
pub(super) fn text(cell: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(cell) {
        Ok(text) => text.trim().into(),
        Err(_) => String::from_utf8_lossy(cell).trim().to_owned().into(),
    }
}

pub(super) fn is_blank(text: &str) -> bool {
    BLANKS.iter().any(|blank| blank.eq_ignore_ascii_case(text))
}

/// The sign that starts the fraction of a number in a file, which tells what 1,234 and 1.234 are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Decimal {
    Point,
    Comma,
    /// Numbers show both, or neither.
    Unclear,
}

impl Decimal {
    /// By those `cells` that can be read only one way. Without any, commas that separate the
    /// cells are not decimal too.
    pub(super) fn of<'a>(cells: impl Iterator<Item = &'a str> + Clone, separator: u8) -> Self {
        let shows = |sign: char| {
            let mut numbers = cells.clone().filter(|cell| cell.contains(sign));
            numbers.any(|cell| !is_grouped(cell, sign) && parse(cell, sign).is_some())
        };
        match (shows('.'), shows(',')) {
            (false, true) => Self::Comma,
            (true, false) => Self::Point,
            (false, false) if separator == b',' => Self::Point,
            _ => Self::Unclear,
        }
    }

    /// NaN for a blank. The error is the problem, as a message puts it.
    pub(super) fn number(self, text: &str) -> Result<f64, &'static str> {
        let number = match text.parse::<f64>() {
            Ok(number) if self != Self::Comma => Some(number),
            _ if is_blank(text) => Some(f64::NAN),
            _ => match self {
                Self::Comma => parse(text, ',').or_else(|| parse(text, '.')),
                Self::Unclear if !text.contains('.') && is_grouped(text, ',') => {
                    return Err(
                        "may have a decimal comma or thousands; write numbers with a decimal point alone",
                    );
                }
                _ => parse(text, '.').or_else(|| parse(text, ',')),
            },
        };
        number
            .filter(|number| !number.is_infinite())
            .ok_or("is not a finite number; correct it, or leave the cell empty")
    }

    /// A number that may name its hemisphere, as 3.5°W does.
    pub(super) fn coordinate(self, text: &str) -> Result<f64, &'static str> {
        self.number(text).or_else(|problem| {
            let sign = if text.ends_with(['S', 'W', 's', 'w']) {
                -1.0
            } else {
                1.0
            };
            let bare = text.trim_end_matches(|c: char| "NESWnesw°\u{fffd} ".contains(c));
            self.number(bare)
                .ok()
                .filter(|number| !number.is_nan())
                .map(|number| sign * number)
                .ok_or(problem)
        })
    }
}

/// Whether `sign` could part thousands in it, as the comma does in 12,345.6.
fn is_grouped(text: &str, sign: char) -> bool {
    let is_decimal = |c: char| c != sign && matches!(c, '.' | ',');
    let whole = text
        .trim_start_matches(['-', '+', '−'])
        .split(is_decimal)
        .next()
        .unwrap_or_default();
    let mut groups = whole.split(sign);
    let has_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let first = groups.next().unwrap_or_default();
    whole.contains(sign)
        && (1..=3).contains(&first.len())
        && has_digits(first)
        && !first.starts_with('0')
        && groups.all(|group| group.len() == 3 && has_digits(group))
}

/// Reads a number whose fraction starts at `decimal`.
fn parse(text: &str, decimal: char) -> Option<f64> {
    let grouping = if decimal == ',' { '.' } else { ',' };
    let signs = [grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’'];
    let sign = signs
        .into_iter()
        .find(|&sign| text.contains(sign) && is_grouped(text, sign));
    let plain = text.chars().filter(|&c| Some(c) != sign).map(|c| match c {
        _ if c == decimal => '.',
        _ if c == grouping => '_',
        '−' => '-',
        // Fortran's exponent.
        'D' | 'd' => 'e',
        _ => c,
    });
    plain.collect::<String>().parse().ok()
}
