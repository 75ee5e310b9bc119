//! What can go wrong in drawing.

use ndarray::ArrayView2;
use whorls_io::IoError;

/// The result of drawing.
pub type Result<T, E = PlotError> = std::result::Result<T, E>;

/// A refusal to draw, in one line.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PlotError {
    /// A file could not be written.
    #[error(transparent)]
    Io(#[from] IoError),
    /// An estimate is not on the truth's grid.
    #[error("a field has shape {found:?} where {expected:?} is expected; resample it first")]
    Shape {
        /// The field's `[y, x]` shape.
        found: [usize; 2],
        /// The truth's.
        expected: [usize; 2],
    },
    /// There is nothing to draw.
    #[error("there are no {0}; at least one is needed")]
    Empty(&'static str),
    /// A field holds an infinity or a NaN.
    #[error("a field holds {value} at [{y}, {x}]; every value must be finite")]
    NotFinite {
        /// The value.
        value: f32,
        /// Its row.
        y: usize,
        /// Its column.
        x: usize,
    },
    /// A setting is out of range.
    #[error("{name} is {value:?}; it must be between {least:?} and {most:?}")]
    OutOfRange {
        /// The setting.
        name: &'static str,
        /// Its value.
        value: f64,
        /// The least value allowed.
        least: f64,
        /// The greatest value allowed.
        most: f64,
    },
    /// The ends of an axis are reversed or equal.
    #[error("an axis cannot run from {low:?} to {high:?}; the second end must be the greater")]
    AxisRange {
        /// The first end.
        low: f64,
        /// The second end.
        high: f64,
    },
    /// Things that are drawn together must be alike.
    #[error("{0} must be the same throughout")]
    Mismatch(&'static str),
}

/// Refuses a setting outside `least..=most`, and NaN.
pub(crate) fn check_range(name: &'static str, value: f64, least: f64, most: f64) -> Result<f64> {
    match (least..=most).contains(&value) {
        true => Ok(value),
        false => Err(PlotError::OutOfRange {
            name,
            value,
            least,
            most,
        }),
    }
}

/// Refuses a field that is empty, is not of the `expected` shape, or is not finite.
pub(crate) fn check_field(field: ArrayView2<f32>, expected: (usize, usize)) -> Result<()> {
    if field.dim() != expected {
        return Err(PlotError::Shape {
            found: field.dim().into(),
            expected: expected.into(),
        });
    }
    match field.indexed_iter().find(|(_, value)| !value.is_finite()) {
        Some(((y, x), &value)) => Err(PlotError::NotFinite { value, y, x }),
        None if field.is_empty() => Err(PlotError::Empty("points in the field")),
        None => Ok(()),
    }
}
