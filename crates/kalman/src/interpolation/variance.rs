//! A map of variances from few samples.

use ndarray::{Array2, Zip};
use whorls_core::Domain;

/// The widths of smoothing that are tried, in cells.
const WIDTHS: [f64; 7] = [0.0, 1.0, 2.0, 4.0, 8.0, 16.0, f64::INFINITY];
/// The least variance of a point, over the mean of all.
const FLOOR: f32 = 1e-4;

/// The variance at each point, from the mean squares of two independent `halves` of a sample.
///
/// It is smoothed over the width at which each half gives the other the largest Gaussian likelihood.
pub(super) fn variance_map(domain: &Domain, halves: &[Array2<f32>; 2]) -> Array2<f32> {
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
    let best = scores.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
    smoothed(&both, best.map_or(f64::INFINITY, |(_, width)| width))
}
