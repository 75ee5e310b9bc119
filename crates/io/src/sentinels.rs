//! Numbers that mark gaps although the file does not say so.

use crate::georeference::fill::is_fill_value;

/// Stored integers that mark gaps, whatever they unpack to.
const STORED: [f64; 6] = [-999.0, -9999.0, -32767.0, -32768.0, 32767.0, 65535.0];

/// The most markers in one field. With more, its data are just that large.
const MAX_MARKERS: usize = 4;

/// The customary markers of one variable, in physical units and single precision.
#[derive(Debug)]
pub(crate) struct Sentinels([f32; STORED.len()]);

impl Sentinels {
    /// For a variable whose stored numbers `unpack` to physical values.
    pub(crate) fn new(unpack: impl Fn(f64) -> f64) -> Self {
        Self(STORED.map(|stored| unpack(stored) as f32))
    }

    fn is_customary(&self, value: f32) -> bool {
        value.is_finite() && (is_fill_value(value) || self.0.contains(&value))
    }

    /// Turns the markers in a field into NaN, and returns one of them if it had any.
    ///
    /// A measurement can equal −999 by chance, so a marker must also lie further from the range of
    /// the other values than that range is wide.
    pub(crate) fn mask<T: Copy + Into<f64> + From<f32>>(&self, field: &mut [T]) -> Option<f32> {
        let narrow = |value: T| value.into() as f32;
        let values = || field.iter().copied().map(narrow);
        if !range(values())
            .into_iter()
            .any(|end| self.is_customary(end))
        {
            return None;
        }
        let mut markers = Vec::new();
        for value in values().filter(|&value| self.is_customary(value)) {
            if !markers.contains(&value) {
                markers.push(value);
            }
            if markers.len() > MAX_MARKERS {
                return None;
            }
        }
        let [least, most] = range(values().filter(|value| !markers.contains(value))).map(f64::from);
        markers.retain(|&marker| {
            let distance = (least - f64::from(marker)).max(f64::from(marker) - most);
            // Beside one other value, the greatest integer is more likely the white of a mask.
            let is_white = least >= most && marker > 0.0 && !is_fill_value(marker);
            distance > most - least && !is_white
        });
        for value in field
            .iter_mut()
            .filter(|value| markers.contains(&narrow(**value)))
        {
            *value = f32::NAN.into();
        }
        markers.first().copied()
    }
}

/// The least and the greatest value, without NaN. Of no values, they are +∞ and −∞.
fn range(values: impl Iterator<Item = f32>) -> [f32; 2] {
    // Integers in the order of the floats let this loop be vectorised.
    let key = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    let none = [f32::INFINITY, f32::NEG_INFINITY].map(|end| key(end.to_bits().cast_signed()));
    let ends = values.fold(none, |[least, most], value| {
        let ordered = key(value.to_bits().cast_signed());
        let [low, high] = if value.is_nan() { none } else { [ordered; 2] };
        [least.min(low), most.max(high)]
    });
    ends.map(|end| f32::from_bits(key(end).cast_unsigned()))
}
