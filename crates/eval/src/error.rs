//! What can go wrong in scoring.

use std::path::PathBuf;

use whorls_io::{FrameIndex, IoError, Layout, MatchError};

/// The result of scoring.
pub type Result<T, E = EvalError> = std::result::Result<T, E>;

/// A refusal to score, in one line.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EvalError {
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] IoError),
    /// A transform refused a field.
    #[error(transparent)]
    Spectral(#[from] whorls_spectral::SpectralError),
    /// Two files do not hold the same frames.
    #[error(
        "the estimate has shape {estimate} and the truth {truth}; they must agree, \
         apart from a leading member axis that only the estimate may have"
    )]
    Layouts {
        /// The estimate's axes.
        estimate: Box<Layout>,
        /// The truth's axes.
        truth: Box<Layout>,
    },
    /// A mask could not be read, or does not lie on the truth.
    #[error(transparent)]
    Mask(#[from] MatchError),
    /// An estimate or a spread does not lie on the truth.
    #[error("{path:?} does not match {truth:?}: {cause}")]
    Unmatched {
        /// The estimate or the spread.
        path: PathBuf,
        /// The truth.
        truth: PathBuf,
        /// How they differ.
        cause: Box<MatchError>,
    },
    /// Only some members are NaN where the truth is known, or a spread is NaN or negative there.
    #[error(
        "{path:?} holds {value} at [{y}, {x}] of {index}, where the truth is known; members and spreads must be finite wherever there is an estimate, and spreads not negative"
    )]
    Value {
        /// The file.
        path: PathBuf,
        /// The field.
        index: FrameIndex,
        /// The row.
        y: usize,
        /// The column.
        x: usize,
        /// The value.
        value: f32,
    },
    /// A spread was given with an ensemble, or has members itself.
    #[error("a spread goes with one estimate of the truth's shape; an ensemble has its own")]
    SpreadOfEnsemble,
    /// A field is on the wrong grid.
    #[error("a field has shape {found:?} where {expected:?} is expected; resample it first")]
    Shape {
        /// The field's `[y, x]` shape.
        found: [usize; 2],
        /// The shape it is compared with.
        expected: [usize; 2],
    },
    /// There is nothing to work on.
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
    /// Scoring would start after the last frame.
    #[error("cannot start at frame {first} of {frames}; frames are counted from 0")]
    FirstFrame {
        /// The first frame to score.
        first: usize,
        /// The number of frames.
        frames: usize,
    },
    /// The forecast would be longer than the file that holds it.
    #[error("the last {forecast} frames cannot be a forecast, since the estimate has {frames}")]
    Forecast {
        /// The frames of the forecast.
        forecast: usize,
        /// Those of the estimate.
        frames: usize,
    },
    /// Things that are combined must be alike.
    #[error("{0} must be the same throughout")]
    Mismatch(&'static str),
}

/// Refuses a setting outside `least..=most`, and NaN.
pub(crate) fn check_range(name: &'static str, value: f64, least: f64, most: f64) -> Result<f64> {
    if (least..=most).contains(&value) {
        Ok(value)
    } else {
        Err(EvalError::OutOfRange {
            name,
            value,
            least,
            most,
        })
    }
}

/// Refuses a field that is empty, is not of the `expected` shape, or is not finite.
pub(crate) fn check_field(field: ndarray::ArrayView2<f32>, expected: (usize, usize)) -> Result<()> {
    if field.dim() != expected {
        return Err(EvalError::Shape {
            found: field.dim().into(),
            expected: expected.into(),
        });
    }
    if field.is_empty() {
        return Err(EvalError::Empty("points in the field"));
    }
    // A scan that never stops early is vectorised, so the usual case costs little.
    if !field.fold(true, |finite, value| finite & value.is_finite())
        && let Some(((y, x), &value)) = field.indexed_iter().find(|(_, value)| !value.is_finite())
    {
        return Err(EvalError::NotFinite { value, y, x });
    }
    Ok(())
}
