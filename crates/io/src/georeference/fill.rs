//! Numbers that mark a missing value in files that do not declare them.

/// The markers of common models and loggers. No measurement is likely to equal one exactly.
const MARKERS: [f32; 14] = [
    -999.0, -999.9, -999.99, -9999.0, -9999.9, -9999.99, -99999.0, -999_999.0, -32767.0, -32768.0,
    -9.99e8, 1e20, -1e20, -1e10,
];

/// Beyond this every number is a marker, such as 1e30, −9.99e33 or 9.97e36: its square overflows
/// single precision by twenty orders of magnitude.
const HUGE: f32 = 1e30;

/// Whether a value is a customary marker of a gap, such as −9999 or 1e30.
pub fn is_fill_value(value: f32) -> bool {
    value.abs() >= HUGE || (value.abs() >= 999.0 && MARKERS.contains(&value))
}
