use whorls_nn::Precision;
use whorls_nn::ops::{Sampling, conv, resampling_conv};

use crate::compare::{F32_TOLERANCE, Gpu};

/// `[batch, y, x, height, width, inputs, outputs]`, chosen to reach every tiling.
const SHAPES: [[usize; 7]; 13] = [
    [2, 5, 7, 3, 3, 3, 5],
    [3, 9, 20, 3, 3, 20, 36],
    [1, 64, 64, 3, 3, 48, 48],
    [1, 8, 8, 3, 3, 200, 100],
    [9, 50, 70, 3, 3, 16, 64],
    [9, 60, 62, 3, 3, 36, 48],
    [5, 66, 90, 3, 3, 5, 32],
    [3, 17, 12, 1, 1, 96, 50],
    [2, 96, 90, 1, 1, 24, 1],
    [3, 1, 301, 1, 3, 7, 18],
    [2, 2, 3, 5, 7, 6, 4],
    [1, 13, 1, 3, 1, 1, 8],
    [1, 12, 14, 11, 11, 4, 20],
];

fn compare_all(precision: Precision, tolerance: f64) {
    let gpu = Gpu::new(precision);
    for [batch, ny, nx, height, width, inputs, outputs] in SHAPES {
        let shapes = [
            &[batch, ny, nx, inputs][..],
            &[height, width, inputs, outputs],
            &[outputs],
        ];
        gpu.compare(&shapes, tolerance, |x| conv(&x[0], &x[1], &x[2], precision));
        if batch * ny * nx < 1000 {
            for sampling in [Sampling::Down, Sampling::Up] {
                gpu.compare(&shapes, tolerance, |x| {
                    resampling_conv(&x[0], &x[1], &x[2], sampling, precision)
                });
            }
        }
    }
}

#[test]
fn single_precision_matches_the_cpu() {
    compare_all(Precision::F32, F32_TOLERANCE);
}

/// Rounding both factors to 11 bits leaves a product an RMS error of 3e-4.
#[test]
fn tf32_matches_the_cpu_to_its_rounding() {
    compare_all(Precision::Tf32, 6e-4);
}

/// With 8 bits it is eight times that.
#[test]
fn bf16_matches_the_cpu_to_its_rounding() {
    compare_all(Precision::Bf16, 5e-3);
}

#[test]
fn dense_layers_on_few_rows_stay_in_single_precision() {
    let gpu = Gpu::new(Precision::Bf16);
    for [rows, inputs, outputs] in [[1, 2, 32], [5, 12, 1], [33, 300, 70]] {
        let shapes = [
            &[1, 1, rows, inputs][..],
            &[1, 1, inputs, outputs],
            &[outputs],
        ];
        gpu.compare(&shapes, F32_TOLERANCE, |x| {
            conv(&x[0], &x[1], &x[2], Precision::Bf16)
        });
    }
}

#[test]
fn a_window_too_wide_is_refused() {
    let gpu = Gpu::new(Precision::F32);
    let [x, weight, bias] =
        [&[1, 4, 4, 1][..], &[15, 15, 1, 1], &[1]].map(|shape| gpu.random(shape, 0));
    let message = conv(&x, &weight, &bias, Precision::F32)
        .unwrap_err()
        .to_string();
    assert!(message.contains("window is 15"), "{message}");
}
