//! Bicubic resizing, as `torch.nn.functional.interpolate` does it without aligned corners.

use ndarray::Array2;

/// The matrix `[to, from]` that resizes one axis. Edges are repeated.
pub(super) fn bicubic(from: usize, to: usize) -> Array2<f32> {
    const A: f64 = -0.75;
    let mut matrix = Array2::zeros((to, from));
    for (index, mut row) in matrix.outer_iter_mut().enumerate() {
        let centre = (index as f64 + 0.5) * from as f64 / to as f64 - 0.5;
        for tap in [-1.0, 0.0, 1.0, 2.0].map(|offset| centre.floor() + offset) {
            let t = (tap - centre).abs();
            let weight = if t <= 1.0 {
                ((A + 2.0) * t - (A + 3.0)) * t * t + 1.0
            } else {
                A * (((t - 5.0) * t + 8.0) * t - 4.0)
            };
            row[tap.clamp(0.0, (from - 1) as f64) as usize] += weight as f32;
        }
    }
    matrix
}
