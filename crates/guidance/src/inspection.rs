//! What observations show of their own scale and units.

use ndarray::{ArrayView2, Axis};
use whorls_theory::{LinearGaussian, Matrix};

use crate::{GuidanceError, Reading, Result};

/// The factor by which observations may be larger or smaller than a prior expects. It lies between
/// what one frame of a flow differs from another by, and a change of units by a power of ten.
const SIZE_TOLERANCE: f64 = 5.0;
/// Fewer values than this may be that far off by chance.
const LEAST_VALUES: usize = 16;

/// The side of the blocks over which an output of [`QgOperator`](crate::QgOperator) repeats its
/// values, if the `observation` shows both a change of value and the whole width of a block.
pub fn scale_of(observation: ArrayView2<f32>) -> Option<usize> {
    // The greatest common divisor of the sides, and of every place where the value changes.
    let mut scale = gcd(observation.nrows(), observation.ncols());
    let mut changes = false;
    let mut longest_run = 1;
    for line in [0, 1]
        .into_iter()
        .flat_map(|axis| observation.lanes(Axis(axis)))
    {
        let mut run = 1;
        for place in 1..line.len() {
            let step = line[place] - line[place - 1];
            run = if step == 0.0 { run + 1 } else { 1 };
            longest_run = longest_run.max(run);
            if step.abs() > 0.0 {
                scale = gcd(scale, place);
                changes = true;
            }
        }
    }
    (changes && (2..=longest_run).contains(&scale)).then_some(scale)
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Refuses `readings` that, taken together, are far larger or smaller than their climate expects.
pub fn check_units(readings: impl IntoIterator<Item = Result<Reading>>) -> Result<()> {
    let mut count = 0;
    let mut values = Squares::default();
    let mut anomalies = Squares::default();
    for reading in readings {
        let reading = reading?;
        let seen = reading.values.len();
        if seen == 0 {
            continue;
        }
        // `hᵀ Σ h` for one block, which a stationary covariance makes the same for all.
        let row = reading.problem.adjoint(&Matrix::identity(seen, 1))?;
        let variance = row.dot(&reading.problem.prior().apply(|power| power, &row)?);
        count += seen;
        values.found += (&reading.values + &reading.expected).norm_squared();
        values.expected += reading.expected.norm_squared() + seen as f64 * variance;
        anomalies.found += reading.values.norm_squared();
        anomalies.expected += seen as f64 * (variance + reading.error.powi(2));
    }
    // Values that are too small still differ from the mean field, so only their own size shows it.
    let small = values.ratio();
    let large = anomalies.ratio();
    match count {
        ..LEAST_VALUES => Ok(()),
        _ if small < 1.0 / SIZE_TOLERANCE => Err(GuidanceError::Units(small)),
        _ if large > SIZE_TOLERANCE => Err(GuidanceError::Units(large)),
        _ => Ok(()),
    }
}

/// A sum of squares, and its expectation.
#[derive(Default)]
struct Squares {
    found: f64,
    expected: f64,
}

impl Squares {
    fn ratio(&self) -> f64 {
        (self.found / self.expected).sqrt()
    }
}
