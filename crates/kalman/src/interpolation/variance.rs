//! A map of variances from few samples.

use ndarray::{Array2, Zip};
use whorls_core::Domain;

/// The widths of smoothing that are tried, in cells.
const WIDTHS: [f64; 7] = [0.0, 1.0, 2.0, 4.0, 8.0, 16.0, f64::INFINITY];
/// The least variance of a point, over the mean of all.
const FLOOR: f32 = 1e-4;

/// The variance at each point, from the mean squares of two independent `halves` of a sample.
///
/// It is smoothed over the largest width at which each half gives the other a Gaussian likelihood that
/// is within `allowance`, a point, of the best.
pub(super) fn variance_map(
    domain: &Domain,
    halves: &[Array2<f32>; 2],
    allowance: f64,
) -> Array2<f32> {
    let both = (&halves[0] + &halves[1]) / 2.0;
    let floor = (FLOOR * domain.local_mean(both.view(), f64::INFINITY)[[0, 0]]).max(1e-20);
    let smoothed = |squares: &Array2<f32>, width| {
        let local = domain.local_mean(squares.view(), width);
        local.mapv_into(|variance| variance.max(floor))
    };
    let sea = domain.sea();
    let deviance = |width: f64| -> f64 {
        let of_other = |half: usize| {
            let term = |sum, &variance: &f32, &square: &f32, &sea: &f32| match sea > 0.0 {
                true => sum + f64::from(square / variance + variance.ln()),
                false => sum,
            };
            let variances = smoothed(&halves[half], width);
            Zip::from(&variances)
                .and(&halves[1 - half])
                .and(&sea)
                .fold(0.0, term)
        };
        of_other(0) + of_other(1)
    };
    let scores = WIDTHS.map(|width| (deviance(width), width));
    let least = scores
        .iter()
        .fold(f64::INFINITY, |least, (score, _)| score.min(least));
    let enough = least + allowance * 2.0 * f64::from(sea.sum());
    let widest = scores.into_iter().rfind(|&(score, _)| score <= enough);
    smoothed(&both, widest.map_or(f64::INFINITY, |(_, width)| width))
}
