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
