//! Arrays in which NaN is a gap, or land.

use ndarray::{ArrayRef, Dimension};

/// The mean of the `values` that are not NaN, if there are any.
pub fn mean_present<D: Dimension>(values: &ArrayRef<f32, D>) -> Option<f64> {
    let present = || values.iter().filter(|value| !value.is_nan());
    let count = present().count();
    (count > 0).then(|| present().map(|&value| f64::from(value)).sum::<f64>() / count as f64)
}

/// Overwrites `latest` with `observation`, except in the gaps.
pub fn remember<D: Dimension>(latest: &mut ArrayRef<f32, D>, observation: &ArrayRef<f32, D>) {
    latest.zip_mut_with(observation, |latest, &value| {
        if !value.is_nan() {
            *latest = value;
        }
    });
}
