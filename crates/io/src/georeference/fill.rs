//! Numbers that mark a missing value in files that do not declare them.

/// The markers of common models and loggers.
const MARKERS: [f32; 18] = [
    -999.0,
    -999.9,
    -999.99,
    -9999.0,
    -9999.9,
    -9999.99,
    -99999.0,
    -999_999.0,
    -32767.0,
    -32768.0,
    -9.99e8,
    -1e10,
    1e20,
    -1e20,
    9.969_21e36,
    1.701_41e38,
    f32::MAX,
    f32::MIN,
];

/// The least magnitude of a marker.
const LEAST: f32 = 999.0;

/// From here on every round number is a marker, such as 1e30 or −9.99e33.
const HUGE: f32 = 1e30;

/// Whether a value is a customary marker of a gap.
pub(crate) fn is_fill_value(value: f32) -> bool {
    let is_round = || format!("{value:.2e}").parse() == Ok(value);
    value.abs() >= LEAST
        && (MARKERS.contains(&value) || (value.abs() >= HUGE && value.is_finite() && is_round()))
}

/// Turns customary markers of a gap, such as −9999 or 1e30, into NaN, and counts them.
///
/// A measurement can equal −999 by chance, so a marker must also lie further from the range of
/// the other values than that range is wide.
pub fn drop_fill_values<T: Copy + Into<f64> + From<f32>>(values: &mut [T]) -> usize {
    let is_marker = |value: T| is_fill_value(value.into() as f32);
    // A scan that never stops early is vectorised, so the usual case costs little.
    let is_large = values.iter().fold(false, |any, &value| {
        any | (value.into().abs() >= LEAST.into())
    });
    if !is_large || !values.iter().any(|&value| is_marker(value)) {
        return 0;
    }
    let others = values
        .iter()
        .filter(|&&value| !is_marker(value))
        .map(|&value| value.into());
    let [least, most] = others.fold(
        [f64::INFINITY, f64::NEG_INFINITY],
        |[least, most], value: f64| [least.min(value), most.max(value)],
    );
    let plausible = 2.0 * least - most..=2.0 * most - least;
    let fills = values
        .iter_mut()
        .filter(|value| is_marker(**value) && !plausible.contains(&(**value).into()));
    fills.map(|value| *value = f32::NAN.into()).count()
}
