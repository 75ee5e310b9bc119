//! Whether a grid of observations would fit the climatology better the other way round.

use ndarray::{ArrayView2, s};

/// For each of a flip of y, a flip of x and a transposition: the roughness `‖Δ(y − H m)‖²` of the
/// `values` as they are, and as they would be then. Both are over the points that have a value either way.
///
/// `Δ` is along both axes, or a transposition would gain from any flow that is rougher along one of them.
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
        let rows = anomalies.rows().into_iter().zip(others.rows());
        let columns = anomalies.columns().into_iter().zip(others.columns());
        for (own, other) in rows.chain(columns) {
            for i in (1..own.len()).filter(|&i| (other[i] - other[i - 1]).is_finite()) {
                sums[0] += f64::from(own[i] - own[i - 1]).powi(2);
                sums[1] += f64::from(other[i] - other[i - 1]).powi(2);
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

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;

    /// Stripes along y, with a gap.
    fn stripes() -> Array2<f32> {
        let value = |y: f32, x: f32| (1.3 * x).sin() + 0.1 * (0.4 * y).cos();
        let mut values = Array2::from_shape_fn((12, 12), |(y, x)| value(y as f32, x as f32));
        values[[2, 7]] = f32::NAN;
        values
    }

    #[test]
    fn no_mirror_gains_about_a_uniform_mean() {
        let values = stripes();
        let gain = largest_gain(roughness(values.view(), (&values - 3.0).view()));
        assert!(gain.abs() < 1e-5, "{gain}");
    }

    #[test]
    fn a_transposed_mean_map_shows() {
        let mean = stripes();
        let values = &mean.t() * 1.1;
        let gain = largest_gain(roughness(values.view(), (&values - &mean).view()));
        assert!(gain > 2.0, "{gain}");
    }
}
