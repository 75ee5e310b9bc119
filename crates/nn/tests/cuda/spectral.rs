use whorls_nn::Precision;
use whorls_nn::ops::{Fourier, filter, mix_modes};
use whorls_spectral::Grid;

use crate::compare::{F32_TOLERANCE, Gpu};

const GRIDS: [[usize; 2]; 7] = [[8, 12], [9, 7], [6, 5], [1, 16], [1, 9], [6, 1], [48, 64]];

fn fourier([ny, nx]: [usize; 2]) -> Fourier {
    Fourier::new(Grid::new(ny, nx).unwrap())
}

/// The random spectra are not Hermitian, and the comparison also covers the inputs afterwards.
#[test]
fn transforms_match_the_cpu() {
    let gpu = Gpu::new(Precision::F32);
    for shape @ [ny, nx] in GRIDS {
        let fourier = fourier(shape);
        gpu.compare(&[&[3, ny, nx]], F32_TOLERANCE, |x| fourier.forward(&x[0]));
        gpu.compare(&[&[3, ny, nx / 2 + 1, 2]], F32_TOLERANCE, |x| {
            fourier.inverse(&x[0])
        });
    }
}

#[test]
fn resizing_matches_the_cpu() {
    let gpu = Gpu::new(Precision::F32);
    for from @ [ny, nx] in GRIDS {
        for to in GRIDS {
            gpu.compare(&[&[3, ny, nx / 2 + 1, 2]], 0.0, |x| {
                fourier(from).resize(&x[0], &fourier(to))
            });
        }
    }
}

#[test]
fn filters_match_the_cpu() {
    let gpu = Gpu::new(Precision::F32);
    for [batch, given, count] in [[3, 4, 4], [3, 1, 5], [2, 3, 1], [1, 1, 1]] {
        let shapes = [&[batch, given, 9, 35, 2][..], &[count, 9, 35, 2]];
        gpu.compare(&shapes, F32_TOLERANCE, |x| filter(&x[0], &x[1]));
    }
}

#[test]
fn mixing_modes_matches_the_cpu() {
    let gpu = Gpu::new(Precision::F32);
    for (ky, sides, kept) in [(9, 2, [3, 4]), (8, 2, [4, 6]), (1, 1, [1, 5])] {
        let shapes = [&[3, 5, ky, 6, 2][..], &[sides, 4, 7, 5, 9, 2]];
        gpu.compare(&shapes, F32_TOLERANCE, |x| mix_modes(&x[0], &x[1], kept));
    }
}
