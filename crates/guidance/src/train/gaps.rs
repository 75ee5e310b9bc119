//! The gaps that the network trains with.

use std::f64::consts::TAU;

use ndarray::Array2;
use rand::Rng;
use whorls_spectral::Stream;

use crate::operator::Blocks;
use crate::swaths;

/// Which blocks are seen: all, the paper's swaths, or a random pattern that leaves 15% to 95%.
pub(super) fn random_mask(blocks: Blocks, rng: &mut Stream) -> Array2<bool> {
    let shape = blocks.coarse.shape();
    let heights = match rng.random_range(0..16) {
        0..5 => return Array2::from_elem(shape, true),
        5..10 => return blocks.any(swaths(blocks.fine.shape()).view()),
        // Tracks, coasts, clouds, and blocks lost one by one.
        10..12 => waves(shape, 1, 3, rng),
        12..14 => waves(shape, 6, 1, rng),
        14 => waves(shape, 12, 3, rng),
        _ => Array2::from_shape_simple_fn(shape, || rng.normal()),
    };
    let mut sorted: Vec<_> = heights.iter().copied().collect();
    sorted.sort_by(f64::total_cmp);
    let level = sorted[(rng.random_range(0.15..0.95) * sorted.len() as f64) as usize];
    heights.map(|&height| height <= level)
}

/// The sum of `count` random plane waves of up to `reach` periods along each axis.
fn waves([ny, nx]: [usize; 2], count: usize, reach: i32, rng: &mut Stream) -> Array2<f64> {
    (0..count).fold(Array2::zeros((ny, nx)), |sum, _| {
        let [ky, kx] =
            [ny, nx].map(|n| TAU * f64::from(rng.random_range(-reach..=reach)) / n as f64);
        let phase = rng.random_range(0.0..TAU);
        sum + Array2::from_shape_fn((ny, nx), |(y, x)| {
            (ky * y as f64 + kx * x as f64 + phase).cos()
        })
    })
}
