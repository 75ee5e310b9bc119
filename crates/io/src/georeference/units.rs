//! Units as the CF conventions spell them, and conversions between them.

use std::collections::BTreeMap;

use super::MatchError;
use crate::Variable;
use crate::description::text;

/// Spellings, then the size in the SI units that follow.
const KNOWN: &[(&str, f64, &str)] = &[
    ("m meter metre gpm", 1.0, "m"),
    ("km kilometer kilometre", 1e3, "m"),
    ("cm centimeter centimetre", 1e-2, "m"),
    ("mm millimeter millimetre", 1e-3, "m"),
    ("ft foot feet", 0.3048, "m"),
    ("ns nanosecond", 1e-9, "s"),
    ("us µs microsecond", 1e-6, "s"),
    ("ms msec millisecond", 1e-3, "s"),
    ("s sec second", 1.0, "s"),
    ("min minute", 60.0, "s"),
    ("h hr hour", 3600.0, "s"),
    ("d day", 86_400.0, "s"),
    ("week", 604_800.0, "s"),
    ("kg kilogram", 1.0, "kg"),
    ("g gram", 1e-3, "kg"),
    ("kt kn knot", 1852.0 / 3600.0, "m s-1"),
    ("mph", 0.447_04, "m s-1"),
    ("pa pascal", 1.0, "kg m-1 s-2"),
    ("hpa mb mbar millibar hectopascal", 1e2, "kg m-1 s-2"),
    ("kpa", 1e3, "kg m-1 s-2"),
    ("dbar decibar", 1e4, "kg m-1 s-2"),
    ("bar", 1e5, "kg m-1 s-2"),
    ("w watt", 1.0, "kg m2 s-3"),
    ("j joule", 1.0, "kg m2 s-2"),
    ("hz", 1.0, "s-1"),
    ("1 fraction dimensionless", 1.0, ""),
    ("% percent", 1e-2, ""),
    ("psu pss-78 1e-3 0.001", 1.0, "salinity"),
];

/// A change of units: `to = factor · from + offset`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Conversion {
    /// The size of the old unit in the new. It alone converts a difference or a spread.
    pub factor: f64,
    /// The old zero in the new units.
    pub offset: f64,
}

impl Conversion {
    /// No change.
    pub const NONE: Self = Self {
        factor: 1.0,
        offset: 0.0,
    };

    /// `None` for unlike quantities. Units that are not stated are taken to be the other side's.
    pub(crate) fn between(from: Option<&str>, to: Option<&str>) -> Option<Self> {
        let (Some(from), Some(to)) = (stated(from), stated(to)) else {
            return Some(Self::NONE);
        };
        let [from, to] = [from, to].map(Unit::parse);
        (from.powers == to.powers).then_some(Self {
            factor: from.size / to.size,
            offset: (from.zero - to.zero) / to.size,
        })
    }

    /// For a variable's values. An anomaly is the same in kelvins and in degrees Celsius.
    pub(crate) fn of_values(from: &Variable, to: &Variable) -> Result<Self, MatchError> {
        let conversion = Self::between(from.units(), to.units());
        let conversion =
            conversion.ok_or_else(|| MatchError::units(&from.name, from.units(), to.units()))?;
        let is_difference = |variable: &Variable| {
            let keys = ["long_name", "standard_name", "units_metadata"].into_iter();
            let mut names = keys.filter_map(|key| text(&variable.attributes, key));
            let says = |name: &str| {
                ["anom", "difference"]
                    .iter()
                    .any(|word| name.to_lowercase().contains(word))
            };
            says(&variable.name) || names.any(says)
        };
        Ok(match is_difference(from) || is_difference(to) {
            true => Self {
                offset: 0.0,
                ..conversion
            },
            false => conversion,
        })
    }

    /// A value in the new units.
    pub fn apply(self, value: f64) -> f64 {
        self.factor * value + self.offset
    }
}

/// The units, unless they are a placeholder.
pub(crate) fn stated(units: Option<&str>) -> Option<&str> {
    let is_blank = |units: &str| {
        matches!(
            &*units.to_lowercase(),
            "" | "-" | "~" | "none" | "unknown" | "n/a"
        )
    };
    units.map(str::trim).filter(|units| !is_blank(units))
}

/// A product of powers of SI units, and of words that are not known.
struct Unit {
    size: f64,
    /// Where its zero lies, in SI units.
    zero: f64,
    powers: BTreeMap<String, i32>,
}

impl Unit {
    fn parse(text: &str) -> Self {
        let mut unit = Self {
            size: 1.0,
            zero: 0.0,
            powers: BTreeMap::new(),
        };
        // A degree sign in Latin-1 arrives as the replacement character.
        let mut bare = text.to_lowercase();
        for filler in ["degrees", "degree", "deg", "°", "º", "\u{fffd}", "_", " "] {
            bare = bare.replace(filler, "");
        }
        (unit.size, unit.zero) = match &*bare {
            "k" | "kelvin" | "kelvins" => (1.0, 0.0),
            "c" | "celsius" | "celcius" | "℃" => (1.0, 273.15),
            "f" | "fahrenheit" => (5.0 / 9.0, 459.67 * 5.0 / 9.0),
            "" | "east" | "north" | "e" | "n" => return unit.times("degree"),
            _ => return unit.times(text),
        };
        unit.times("k")
    }

    /// Multiplies by units such as `m s-1`, `m/s`, `m s**-1` or `m.s^-1`.
    fn times(mut self, text: &str) -> Self {
        let mut text = text.to_lowercase().replace(" per ", "/");
        for (sign, plain) in [
            ("**", ""),
            ("^", ""),
            ("²", "2"),
            ("³", "3"),
            ("⁻", "-"),
            ("¹", "1"),
        ] {
            text = text.replace(sign, plain);
        }
        for (part, factors) in text.split('/').enumerate() {
            let is_number = factors.trim().parse::<f64>().is_ok();
            let is_gap = |c: char| " *·(){}".contains(c) || (c == '.' && !is_number);
            for factor in factors.split(is_gap).filter(|factor| !factor.is_empty()) {
                let (word, power) = match known(factor) {
                    Some(_) => (factor, 1),
                    None => split_power(factor),
                };
                let power = if part == 0 { power } else { -power };
                let (size, bases) = known(word).unwrap_or((1.0, word));
                self.size *= size.powi(power);
                for (base, inner) in bases.split_whitespace().map(split_power) {
                    let total = self.powers.entry(base.to_owned()).or_default();
                    *total = total.saturating_add(inner * power);
                }
            }
        }
        self.powers.retain(|_, power| *power != 0);
        self
    }
}

fn known(word: &str) -> Option<(f64, &'static str)> {
    let singular = word.strip_suffix('s').filter(|stem| stem.len() > 1);
    let is_word = |spelling| spelling == word || Some(spelling) == singular;
    let found = KNOWN
        .iter()
        .find(|(spellings, ..)| spellings.split(' ').any(is_word));
    found.map(|&(_, size, bases)| (size, bases))
}

/// `s-2` as `("s", -2)`.
fn split_power(factor: &str) -> (&str, i32) {
    let word = factor.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-' || c == '+');
    match factor[word.len()..].parse::<i8>() {
        Ok(power) if word.starts_with(char::is_alphabetic) => (word, power.into()),
        _ => (factor, 1),
    }
}
