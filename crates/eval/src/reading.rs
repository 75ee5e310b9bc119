//! A file's values in the truth's units, and about an origin from which single precision holds them.

use std::ops::Range;

use ndarray::{Array1, Array2};
use whorls_io::{Conversion, FieldReader, FrameIndex};

use crate::Result;

/// The ratio of mean to standard deviation from which the mean is taken out in double precision.
/// Below it, single precision loses six bits of the signal at most.
const LARGE_OFFSET: f64 = 64.0;

/// One field, with NaN in its gaps.
pub(crate) struct Reading {
    pub(crate) field: Array2<f32>,
    /// The number of undeclared markers of a gap that it held.
    pub(crate) fill_values: usize,
}

impl Reading {
    /// Converts before it rounds to single precision.
    pub(crate) fn new(
        file: &FieldReader,
        index: FrameIndex,
        conversion: Conversion,
    ) -> Result<Self> {
        let field = if conversion == Conversion::NONE {
            file.read(index)?
        } else {
            let wide = file.read_wide(index)?;
            wide.mapv(|value| conversion.apply(value) as f32)
        };
        let fill_values = file.count_fill_values(index)?;
        Ok(Self { field, fill_values })
    }
}

/// The mean of the first of `frames` that has values, if it dwarfs their spread, and otherwise 0.
pub(crate) fn find_origin(
    truth: &FieldReader,
    channel: usize,
    frames: Range<usize>,
) -> Result<f64> {
    for time in frames {
        let index = FrameIndex {
            time,
            channel,
            ..FrameIndex::default()
        };
        let field = Reading::new(truth, index, Conversion::NONE)?.field;
        // Zeros may be land, and NaN is a gap.
        let values: Array1<f64> = field
            .into_iter()
            .filter(|value| value.abs() > 0.0)
            .map(f64::from)
            .collect();
        if let Some(mean) = values.mean() {
            // A number in single precision is taken from others exactly.
            let is_large = mean.abs() > LARGE_OFFSET * values.std(0.0);
            return Ok(if is_large {
                f64::from(mean as f32)
            } else {
                0.0
            });
        }
    }
    Ok(0.0)
}
