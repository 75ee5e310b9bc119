use whorls_nn::Precision;
use whorls_nn::candle::{Result, Tensor};
use whorls_nn::ops::{
    attention, concat, fold, gate, gelu, group_norm, group_norm_silu, mean_square, modulated_silu,
    relu, scale_rows, silu, sum, unfold,
};

use crate::compare::{F32_TOLERANCE, Gpu};

#[test]
fn activations_match_the_cpu() {
    let gpu = Gpu::new(Precision::F32);
    for shape in [
        [3, 5, 7, 3],
        [2, 40, 33, 48],
        [3, 23, 41, 5],
        [2, 3, 4, 1028],
        [1, 2, 9, 259],
    ] {
        for activation in [silu, gelu, relu] {
            gpu.compare(&[&shape], F32_TOLERANCE, |x| activation(&(&x[0] * 5.0)?));
        }
        gpu.compare(&[&shape, &shape], F32_TOLERANCE, |x| sum(&x[0], &x[1]));
        let film = [shape[0], 2 * shape[3]];
        gpu.compare(&[&shape, &film], F32_TOLERANCE, |x| {
            modulated_silu(&x[0], &x[1])
        });
    }
}

#[test]
fn gates_match_the_cpu() {
    let gpu = Gpu::new(Precision::F32);
    for shape in [[3, 2, 5, 7], [2, 10, 12, 30]] {
        gpu.compare(&[&shape], F32_TOLERANCE, |x| gate(&x[0]));
    }
}

#[test]
fn row_operations_match_the_cpu() {
    let gpu = Gpu::new(Precision::F32);
    for shape in [[3, 2, 7], [2, 3, 1000], [1, 3, 40_001], [2, 1, 140_000]] {
        for kept in 0..=2 {
            gpu.compare(&[&shape], F32_TOLERANCE, |x| mean_square(&x[0], kept));
            gpu.compare(&[&shape, &shape[..kept]], F32_TOLERANCE, |x| {
                scale_rows(&x[0], &x[1])
            });
        }
    }
}

#[test]
fn a_factor_of_zero_clears_what_is_not_finite() -> Result<()> {
    let gpu = Gpu::new(Precision::F32);
    let x = Tensor::new(
        &[[f32::NAN, f32::INFINITY], [1.0, 2.0]],
        gpu.backend.device(),
    )?;
    let factors = Tensor::new(&[0f32, 2.0], gpu.backend.device())?;
    assert_eq!(
        whorls_nn::values::<f32>(&scale_rows(&x, &factors)?)?,
        [0.0, 0.0, 2.0, 4.0]
    );
    Ok(())
}

#[test]
fn folds_match_the_cpu() {
    let gpu = Gpu::new(Precision::F32);
    for (block, channels) in [([2, 3], 1), ([1, 2], 3), ([4, 2], 6)] {
        gpu.compare(&[&[2, 3, 12, 18, channels]], 0.0, |x| fold(&x[0], block));
        let folded = [2, 5, 7, block[0] * block[1] * channels];
        gpu.compare(&[&folded], 0.0, |x| unfold(&x[0], block));
    }
}

#[test]
fn views_at_any_offset_and_stride_are_read_rightly() {
    let gpu = Gpu::new(Precision::F32);
    gpu.compare(&[&[19]], F32_TOLERANCE, |x| silu(&x[0].narrow(0, 3, 12)?));
    gpu.compare(&[&[6, 10]], F32_TOLERANCE, |x| silu(&x[0].t()?));
}

#[test]
fn group_normalisation_matches_the_cpu() {
    let gpu = Gpu::new(Precision::F32);
    for (shape, groups) in [
        ([3, 5, 7, 6], 2),
        ([2, 70, 45, 48], 8),
        ([2, 3, 4, 1028], 1),
        ([1, 9, 9, 259], 7),
    ] {
        let (affine, film) = ([2, shape[3]], [shape[0], 2 * shape[3]]);
        gpu.compare(&[&shape, &affine], F32_TOLERANCE, |x| {
            group_norm(&x[0], &x[1], groups)
        });
        for shapes in [&[&shape[..], &affine][..], &[&shape, &affine, &film]] {
            gpu.compare(shapes, F32_TOLERANCE, |x| {
                group_norm_silu(&(&x[0] + 3.0)?, x.get(2), &x[1], groups)
            });
        }
    }
}

#[test]
fn attention_matches_the_cpu() {
    let gpu = Gpu::new(Precision::F32);
    for shape in [[3, 5, 7, 9], [2, 20, 30, 24]] {
        gpu.compare(&[&shape], F32_TOLERANCE, |x| attention(&x[0]));
    }
}

#[test]
fn joining_channels_matches_the_cpu() {
    let gpu = Gpu::new(Precision::F32);
    for [c, d] in [[3, 5], [4, 2], [8, 12]] {
        gpu.compare(&[&[2, 5, 7, c], &[2, 5, 7, d]], 0.0, |x| {
            concat(&x[0], &x[1])
        });
    }
}

/// candle's sums are wrong if its kernels come from another release than its core.
#[test]
fn candles_own_sums_match_the_cpu() {
    let gpu = Gpu::new(Precision::F32);
    gpu.compare(&[&[3, 5, 70]], F32_TOLERANCE, |x| x[0].sum(2)?.mean(0));
}
