//! Whether a grid of observations would fit the climatology better the other way round.

use ndarray::{ArrayView2, s};

/// For each of a flip of y, a flip of x and a transposition: the roughness `‖Δ(y − H m)‖²` of the
/// `values` as they are, and as they would be then. Both are over the points that have a value either way.
pub(super) fn roughness(values: ArrayView2<f32>, anomalies: ArrayView2<f32>) -> [[f64; 2]; 3] {
    [
        values.slice(s![..;-1, ..]),
        values.slice(s![.., ..;-1]),
        values.t(),
    ]
    .map(|mirrored| {
        if mirrored.dim() != values.dim() {
            return [0.0; 2];
        }
        let others = &mirrored - &values + anomalies;
        let mut sums = [0.0; 2];
        for (own, other) in anomalies.outer_iter().zip(others.outer_iter()) {
            for x in (1..own.len()).filter(|&x| (other[x] - other[x - 1]).is_finite()) {
                sums[0] += f64::from(own[x] - own[x - 1]).powi(2);
                sums[1] += f64::from(other[x] - other[x - 1]).powi(2);
            }
        }
        sums
    })
}

/// The log of the largest factor by which a mirror lowers the RMS, among those that could be tried.
pub(super) fn largest_gain(roughnesses: [[f64; 2]; 3]) -> f64 {
    let tried = roughnesses
        .into_iter()
        .filter(|&[own, other]| own > 0.0 && other > 0.0);
    let gains = tried.map(|[own, other]| (own / other).ln() / 2.0);
    gains.reduce(f64::max).unwrap_or(0.0)
}
