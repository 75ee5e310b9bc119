//! Units that are measured on reference fields.

use ndarray::{Array1, ArrayView2, ArrayView3, Axis};

/// One mean and one standard deviation for all the values of a flow.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Moments {
    mean: f64,
    deviation: f64,
}

impl Moments {
    /// The moments of some blocks of `[field, y, x]`. Constant fields keep their units.
    pub fn of(blocks: &[ArrayView3<f32>]) -> Self {
        let count = blocks.iter().map(|block| block.len()).sum::<usize>() as f64;
        let average = |term: &dyn Fn(f64) -> f64| {
            let add =
                |sum, block: &ArrayView3<f32>| block.fold(sum, |sum, &x| sum + term(x.into()));
            blocks.iter().fold(0.0, add) / count
        };
        let mean = average(&|x| x);
        let deviation = average(&|x| (x - mean).powi(2)).sqrt();
        Self {
            mean,
            deviation: if deviation > 0.0 { deviation } else { 1.0 },
        }
    }

    pub fn standardize(self, value: f32) -> f32 {
        ((f64::from(value) - self.mean) / self.deviation) as f32
    }
}

/// The standard deviation of each column of `[example, coordinate]`.
///
/// The mean variance of the columns counts as one more example, so that a few examples cannot give
/// a column a scale near zero. If nothing varies, as with one example, every scale is 1.
pub(crate) fn deviations(examples: ArrayView2<f32>) -> Array1<f32> {
    let count = examples.nrows() as f64;
    let squares = examples.mapv(f64::from).var_axis(Axis(0), 0.0) * count;
    match squares.mean() {
        Some(mean) if mean > 0.0 => {
            let pooled = mean / (count - 1.0);
            squares.mapv(|sum| ((sum + pooled) / count).sqrt() as f32)
        }
        _ => Array1::ones(examples.ncols()),
    }
}
