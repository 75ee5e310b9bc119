//! From stored numbers to physical values, by the CF conventions.

use std::collections::HashSet;

use crate::description::text;
use crate::dtype::{Dtype, Kind};
use crate::formats::Array;
use crate::{Attribute, Cause};

/// What NetCDF leaves in floats that were never written.
const FLOAT_FILL: f64 = 9.969_209_968_386_869e36;

/// The most values that may mark a gap. Each costs a pass over every frame.
const MAX_MARKERS: usize = 16;

/// The most codes, such as those for land and ice, that a file keeps outside its valid range.
const MAX_FLAGS: usize = 8;

const EVERYTHING: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// `value = scale · stored + offset`, or NaN where the stored number marks a gap.
#[derive(Debug)]
pub(crate) struct Packing {
    pub(crate) dtype: Dtype,
    scale: f64,
    offset: f64,
    /// The stored numbers that mark a gap.
    markers: Vec<f64>,
    /// The least and the greatest stored number that is valid.
    valid: [f64; 2],
}

impl Packing {
    /// Reads the attributes of an array whose numbers are of type `stored`.
    pub(crate) fn new(array: &Array, stored: Dtype) -> Result<Self, Cause> {
        let bad = |name| Cause::Packing {
            variable: array.name.clone(),
            attribute: name,
        };
        let numbers = |name| match array.attributes.get(name) {
            None => Ok(Vec::new()),
            Some(Attribute::Numbers(numbers)) if numbers.len() <= MAX_MARKERS => {
                Ok(numbers.clone())
            }
            Some(Attribute::Numbers(_)) => Err(bad(name)),
            Some(Attribute::Text(text)) => Ok(vec![text.trim().parse().map_err(|_| bad(name))?]),
        };
        let number = |name, default| match numbers(name)?[..] {
            [] => Ok(default),
            [value] if !value.is_nan() => Ok(value),
            _ => Err(bad(name)),
        };
        let (scale, offset) = (number("scale_factor", 1.0)?, number("add_offset", 0.0)?);
        for (name, is_usable) in [
            ("scale_factor", scale.is_normal()),
            ("add_offset", offset.is_finite()),
        ] {
            if !is_usable {
                return Err(bad(name));
            }
        }

        let unsigned = text(&array.attributes, "_Unsigned")
            .is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
        let dtype = match stored.kind {
            Kind::Signed if unsigned => Dtype {
                kind: Kind::Unsigned,
                ..stored
            },
            _ => stored,
        };
        let as_stored = |value: f64| match value {
            _ if dtype.is_single() => f64::from(value as f32),
            ..0.0 if dtype != stored => value + 256_f64.powi(dtype.size as i32),
            _ => value,
        };

        let mut markers = numbers("_FillValue")?;
        if markers.is_empty() && array.dimensions.iter().any(Option::is_some) {
            markers.extend(default_fill(stored));
        }
        markers.extend(numbers("missing_value")?);
        markers.retain(|marker| !marker.is_nan());

        let valid = match numbers("valid_range")?[..] {
            [] => [
                number("valid_min", f64::NEG_INFINITY)?,
                number("valid_max", f64::INFINITY)?,
            ],
            [least, most] if as_stored(least) <= as_stored(most) || least <= most => [least, most],
            _ => return Err(bad("valid_range")),
        };
        // A range of floats beside packed integers is one of physical values.
        let is_physical = dtype.kind != Kind::Float
            && array
                .float_attributes
                .iter()
                .any(|name| name.starts_with("valid_"));
        let valid = match valid.map(|value| (value - offset) / scale) {
            [a, b] if is_physical => [a.min(b).round(), a.max(b).round()],
            _ => valid.map(as_stored),
        };
        let markers = markers.into_iter().map(as_stored).collect();
        Ok(Self {
            dtype,
            scale,
            offset,
            markers,
            valid,
        })
    }

    /// The physical values of stored bytes.
    pub(crate) fn unpack(&self, bytes: &[u8]) -> Vec<f64> {
        let mut values = self.dtype.decode(bytes);
        self.mask(&mut values, |value| value);
        if self.is_scaled() {
            values
                .iter_mut()
                .for_each(|value| *value = self.scaled(*value));
        }
        values
    }

    /// The physical value of a stored number.
    pub(crate) fn scaled(&self, stored: f64) -> f64 {
        self.scale * stored + self.offset
    }

    pub(crate) fn has_range(&self) -> bool {
        self.valid != EVERYTHING
    }

    /// Drops the valid range, and says so, if the stored `fields` have more distinct values outside
    /// it than inside. It was then left behind by a change of units: what a true range excludes are
    /// a few flags and outliers.
    pub(crate) fn drop_stale_range(&mut self, fields: &[Vec<u8>]) -> bool {
        /// The values of a field that are looked at.
        const SAMPLE: usize = 1 << 14;
        let mut inside = HashSet::new();
        let mut outside = HashSet::new();
        for field in fields {
            let mut values = self.dtype.decode(field);
            values.retain(|value| value.is_finite() && !self.markers.contains(value));
            for value in values.iter().step_by(values.len() / SAMPLE + 1) {
                match (self.valid[0]..=self.valid[1]).contains(value) {
                    true => inside.insert(value.to_bits()),
                    false => outside.insert(value.to_bits()),
                };
            }
        }
        let is_stale = outside.len() > inside.len().max(MAX_FLAGS);
        if is_stale {
            self.valid = EVERYTHING;
        }
        is_stale
    }

    /// Whether the stored bytes can be read straight into `f32`s, for [`Self::unpack_in_place`].
    pub(crate) fn is_plain(&self) -> bool {
        self.dtype.is_single() && !self.is_scaled()
    }

    pub(crate) fn unpack_in_place(&self, values: &mut [f32]) {
        if self.dtype.big_endian != cfg!(target_endian = "big") {
            values
                .iter_mut()
                .for_each(|value| *value = f32::from_bits(value.to_bits().swap_bytes()));
        }
        self.mask(values, |value| value as f32);
    }

    fn is_scaled(&self) -> bool {
        (self.scale, self.offset) != (1.0, 0.0)
    }

    fn mask<T: Copy + PartialOrd>(&self, values: &mut [T], narrow: impl Fn(f64) -> T) {
        let gap = narrow(f64::NAN);
        for marker in self.markers.iter().map(|&marker| narrow(marker)) {
            for value in &mut *values {
                *value = if *value == marker { gap } else { *value };
            }
        }
        if self.has_range() {
            let [least, most] = self.valid.map(narrow);
            for value in values {
                *value = if (*value < least) | (*value > most) {
                    gap
                } else {
                    *value
                };
            }
        }
    }
}

/// What NetCDF leaves in values that were never written. Bytes have no number to spare.
fn default_fill(dtype: Dtype) -> Option<f64> {
    let range = 256_f64.powi(dtype.size as i32);
    match dtype.kind {
        _ if dtype.size == 1 => None,
        Kind::Float => Some(FLOAT_FILL),
        Kind::Signed => Some(1.0 - range / 2.0),
        Kind::Unsigned | Kind::Boolean => Some(range - 1.0),
    }
}
