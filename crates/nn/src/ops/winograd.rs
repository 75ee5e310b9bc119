//! 3×3 convolution on the CPU by Winograd's F(4×4, 3×3), with a quarter of the multiplications.
//!
//! Each 4×4 tile of the output is `Aᵀ [(G w Gᵀ) ⊙ (Bᵀ x B)] A`, with `x` the 6×6 pixels around it.
//! Summed over channels, each of the 36 points of `⊙` is one matrix product. Rounding errors are
//! larger than those of the direct sum, but stay below 1e-5 of the result.

use rayon::prelude::*;

use super::direct::Sweep;
use super::images::Images;
use super::planes::{POINTS, Planes};
use super::product::{LANES, Onto, Padded, Strides, Windows, multiply};
use super::transform::{Outputs, Pixels, Taps, Transposed, transform};

/// Tiles that go through a convolution together, which keeps their transforms in cache.
const BLOCK: usize = 32;
/// Tiles that add to the weights' gradient together.
const GRADIENT_BLOCK: usize = 128;

/// A batch of images cut into tiles, numbered row by row.
pub(super) struct Tiles<'a> {
    images: Images<'a>,
    outputs: usize,
    /// Tiles down and across one image.
    shape: [usize; 2],
    /// Where each row and each column of a padded image starts. Inserted zeros lie past the end.
    offsets: [Vec<usize>; 2],
    zeros: Vec<f32>,
}

impl<'a> Tiles<'a> {
    /// `None` unless tiles and vectors fit exactly, and an image has enough tiles to repay the
    /// transform of the weights. The batch has no say, so a sample's result does not depend on it.
    pub fn new(sweep: &Sweep<'a>) -> Option<Self> {
        let Sweep {
            images, outputs, ..
        } = *sweep;
        let [ny, nx] = images.shape;
        let fits =
            ny % 4 == 0 && nx % 4 == 0 && images.channels % LANES == 0 && outputs % LANES == 0;
        (sweep.window == [3, 3] && sweep.stride == [1, 1] && fits && ny * nx >= 256).then(|| Self {
            images,
            outputs,
            shape: [ny / 4, nx / 4],
            offsets: [0, 1].map(|axis| {
                let offset = |index| images.locate(axis, index, 1).map(|i| i * images.step(axis));
                (0..images.shape[axis] + 2)
                    .map(|index| offset(index).unwrap_or(images.data.len()))
                    .collect()
            }),
            zeros: vec![0.0; images.channels],
        })
    }

    /// Pixels that are repeated twice have nothing at −1, which spares 11 of the 36 products.
    fn vanishes(&self, point: usize) -> bool {
        self.images.spread == [2, 2] && !self.images.sparse && (point / 6 == 2 || point % 6 == 2)
    }

    /// Where the top left pixel of `tile` starts in the output, and the length of a row there.
    #[inline(always)]
    fn place(&self, tile: usize) -> (usize, usize) {
        let row = 4 * self.shape[1] * self.outputs;
        (
            4 * (tile / self.shape[1] * row + tile % self.shape[1] * self.outputs),
            row,
        )
    }

    /// Writes `Bᵀ x B` of `count` tiles from `first` on, as `[tile, channel]` at each point.
    fn transform_pixels(&self, first: usize, count: usize, planes: &mut [&mut [f32]; POINTS]) {
        let (images, channels) = (&self.images, self.images.channels);
        transform::<Pixels, 6, 6>(
            [count, channels],
            #[inline(always)]
            |n, square| {
                let (row, x) = ((first + n) / self.shape[1], (first + n) % self.shape[1]);
                let (sample, y) = (row / self.shape[0], row % self.shape[0]);
                let image = images.image(sample);
                let (rows, columns) = (
                    &self.offsets[0][4 * y..][..6],
                    &self.offsets[1][4 * x..][..6],
                );
                for (pixels, row) in square.iter_mut().zip(rows) {
                    for (pixel, column) in pixels.iter_mut().zip(columns) {
                        *pixel = image
                            .get(row + column..row + column + channels)
                            .unwrap_or(&self.zeros);
                    }
                }
            },
            into_planes(planes, channels),
        );
    }

    /// `G w Gᵀ`, as `[input, output]` at each point.
    fn transform_taps(&self, weight: &[f32]) -> Planes {
        let (size, part) = (weight.len() / 9, LANES * self.outputs);
        let mut planes = Planes::new(size);
        planes
            .split(part)
            .into_par_iter()
            .enumerate()
            .for_each(|(index, mut planes)| {
                transform::<Taps, 3, 6>(
                    [1, part],
                    #[inline(always)]
                    |_, square| {
                        for (tap, values) in square.as_flattened_mut().iter_mut().enumerate() {
                            *values = &weight[tap * size + index * part..];
                        }
                    },
                    into_planes(&mut planes, part),
                );
            });
        planes
    }

    /// As [`Sweep::correlate`].
    pub fn correlate(&self, weight: &[f32], bias: Option<&[f32]>, out: &mut [f32]) {
        let (inputs, outputs, [down, across]) = (self.images.channels, self.outputs, self.shape);
        let taps = self.transform_taps(weight);
        // Tiles do not meet, so how they are shared out has no effect on the result.
        let share = (self.images.batch * down).div_ceil(rayon::current_num_threads());
        let band = BLOCK.div_ceil(across).min(share) * across;
        out.par_chunks_mut(band * 16 * outputs)
            .enumerate()
            .for_each(|(index, out)| {
                let total = out.len() / (16 * outputs);
                let block = total.div_ceil((total / BLOCK).max(1));
                let (mut pixels, mut sums) =
                    (Planes::new(block * inputs), Planes::new(block * outputs));
                for first in (0..total).step_by(block) {
                    let count = block.min(total - first);
                    self.transform_pixels(index * band + first, count, &mut pixels.all_mut());
                    for (point, sums) in sums.all_mut().into_iter().enumerate() {
                        if self.vanishes(point) {
                            sums.fill(0.0);
                            continue;
                        }
                        let left = Windows {
                            data: pixels.get(point),
                            rows: Strides::even(inputs, count),
                            columns: Strides::even(1, inputs),
                        };
                        // The point (1, 1) reaches every output with a factor of one.
                        let onto = bias.filter(|_| point == 7).map_or(Onto::Zero, Onto::Bias);
                        multiply(
                            &mut sums[..count * outputs],
                            onto,
                            left,
                            &Padded::new(taps.get(point), outputs),
                        );
                    }
                    let places: Vec<_> = (first..first + count)
                        .map(|tile| self.place(tile))
                        .collect();
                    transform::<Outputs, 6, 4>(
                        [count, outputs],
                        from_planes(&sums, outputs),
                        #[inline(always)]
                        |n, [j, i], c, values| {
                            let (start, row) = places[n];
                            out[start + j * row + i * outputs + c..][..values.len()]
                                .copy_from_slice(values);
                        },
                    );
                }
            });
    }

    /// As [`Sweep::weight_gradient`]: `Gᵀ [Σ (Bᵀ x B) ⊙ (A grad Aᵀ)] G`, summed in the tiles' order.
    pub fn weight_gradient(&self, grad: &[f32], out: &mut [f32]) {
        const PART: usize = 16;
        let (inputs, outputs) = (self.images.channels, self.outputs);
        let total = self.images.batch * self.shape[0] * self.shape[1];
        let mut sums = Planes::new(inputs * outputs);
        for first in (0..total).step_by(GRADIENT_BLOCK) {
            let count = GRADIENT_BLOCK.min(total - first);
            let (mut pixels, mut grads) =
                (Planes::new(count * inputs), Planes::new(count * outputs));
            let parts = pixels
                .split(PART * inputs)
                .into_par_iter()
                .zip(grads.split(PART * outputs));
            parts
                .enumerate()
                .for_each(|(index, (mut pixels, mut grads))| {
                    let (first, count) = (first + index * PART, pixels[0].len() / inputs);
                    self.transform_pixels(first, count, &mut pixels);
                    transform::<Transposed<Outputs>, 4, 6>(
                        [count, outputs],
                        #[inline(always)]
                        |n, square| {
                            let (start, row) = self.place(first + n);
                            for (k, pixel) in square.as_flattened_mut().iter_mut().enumerate() {
                                *pixel = &grad[start + k / 4 * row + k % 4 * outputs..];
                            }
                        },
                        into_planes(&mut grads, outputs),
                    );
                });
            sums.all_mut()
                .into_par_iter()
                .enumerate()
                .for_each(|(point, sum)| {
                    if self.vanishes(point) {
                        return sum.fill(0.0);
                    }
                    let left = Windows {
                        data: pixels.get(point),
                        rows: Strides::even(1, inputs),
                        columns: Strides::even(inputs, count),
                    };
                    let onto = if first == 0 { Onto::Zero } else { Onto::Output };
                    multiply(sum, onto, left, &Padded::new(grads.get(point), outputs));
                });
        }
        let size = inputs * outputs;
        transform::<Transposed<Taps>, 6, 3>(
            [1, size],
            from_planes(&sums, size),
            #[inline(always)]
            |_, [j, i], c, values| {
                out[(3 * j + i) * size + c..][..values.len()].copy_from_slice(values)
            },
        );
    }
}

/// Reads squares from planes that are `[square, channel]`.
fn from_planes<'a>(
    planes: &'a Planes,
    channels: usize,
) -> impl Fn(usize, &mut [[&'a [f32]; 6]; 6]) {
    #[inline(always)]
    move |n, square| {
        for (point, values) in square.as_flattened_mut().iter_mut().enumerate() {
            *values = &planes.get(point)[n * channels..];
        }
    }
}

/// Writes squares to planes that are `[square, channel]`.
fn into_planes(
    planes: &mut [&mut [f32]; POINTS],
    channels: usize,
) -> impl FnMut(usize, [usize; 2], usize, &[f32]) {
    #[inline(always)]
    move |n, [j, i], c, values| {
        planes[6 * j + i][n * channels + c..][..values.len()].copy_from_slice(values);
    }
}
