//! The matrix product under convolution and both of its gradients.
//!
//! The left factor is read in place through strides, so the overlapping windows of an image never
//! have to be copied out.

use std::borrow::Cow;

use pulp::{Simd, WithSimd};

/// The right factor's rows are padded to a multiple of the widest vector.
const LANES: usize = 16;
/// The left factor must be readable up to this many rows past its last.
pub(super) const SPARE_ROWS: usize = 8;

/// A matrix whose element `(i, (s, k))` is `data[i·row + s·segment + k·step]`,
/// for `s < segments` and `k < depth`.
#[derive(Clone, Copy)]
pub(super) struct Windows<'a> {
    pub data: &'a [f32],
    pub row: usize,
    pub segment: usize,
    pub step: usize,
    pub segments: usize,
    pub depth: usize,
}

/// A row-major matrix with its rows padded to whole vectors.
pub(super) struct Padded<'a> {
    data: Cow<'a, [f32]>,
    columns: usize,
}

impl<'a> Padded<'a> {
    pub fn new(data: &'a [f32], columns: usize) -> Self {
        let stride = columns.next_multiple_of(LANES);
        let data = if stride == columns {
            Cow::Borrowed(data)
        } else {
            let mut padded = vec![0.0; data.len() / columns * stride];
            for (to, from) in padded.chunks_mut(stride).zip(data.chunks(columns)) {
                to[..columns].copy_from_slice(from);
            }
            Cow::Owned(padded)
        };
        Self { data, columns }
    }
}

/// `out += left · right`, with `out` row-major.
pub(super) fn accumulate(out: &mut [f32], left: Windows, right: &Padded) {
    pulp::Arch::new().dispatch(Product { out, left, right });
}

struct Product<'a> {
    out: &'a mut [f32],
    left: Windows<'a>,
    right: &'a Padded<'a>,
}

impl WithSimd for Product<'_> {
    type Output = ();

    /// Covers the columns with strips of up to three vectors, as tall as the registers allow.
    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let vectors = self.right.columns.div_ceil(S::F32_LANES);
        let mut done = 0;
        while done < vectors {
            let column = done * S::F32_LANES;
            done += match (vectors - done, S::REGISTER_COUNT >= 32) {
                (1, _) => self.strip::<S, 8, 1>(simd, column),
                (2 | 4, true) => self.strip::<S, 8, 2>(simd, column),
                (2 | 4, false) => self.strip::<S, 6, 2>(simd, column),
                (_, true) => self.strip::<S, 8, 3>(simd, column),
                (_, false) => self.strip::<S, 4, 3>(simd, column),
            };
        }
    }
}

impl Product<'_> {
    /// Adds the `V` vectors of columns from `column` on, `R` rows at a time. Returns `V`.
    #[inline(always)]
    fn strip<S: Simd, const R: usize, const V: usize>(&mut self, simd: S, column: usize) -> usize {
        let columns = self.right.columns;
        for (block, out) in self.out.chunks_mut(R * columns).enumerate() {
            let sums = tile::<S, R, V>(simd, self.left, block * R, self.right, column);
            for (row, sums) in out.chunks_mut(columns).zip(&sums) {
                let sums: &[f32] = bytemuck::cast_slice(sums);
                match row.get_mut(column..column + sums.len()) {
                    Some(whole) => add(whole, sums),
                    None => add(&mut row[column..], sums),
                }
            }
        }
        V
    }
}

#[inline(always)]
pub(super) fn add(out: &mut [f32], values: &[f32]) {
    for (out, value) in out.iter_mut().zip(values) {
        *out += value;
    }
}

/// `R` rows by `V` vectors of the product, summed in registers.
#[inline(always)]
fn tile<S: Simd, const R: usize, const V: usize>(
    simd: S,
    left: Windows,
    row: usize,
    right: &Padded,
    column: usize,
) -> [[S::f32s; V]; R] {
    let stride = right.columns.next_multiple_of(LANES);
    let mut sums = [[simd.splat_f32s(0.0); V]; R];
    for s in 0..left.segments {
        let a = &left.data[row * left.row + s * left.segment..]
            [..=(R - 1) * left.row + (left.depth - 1) * left.step];
        let b = &right.data[s * left.depth * stride + column..]
            [..(left.depth - 1) * stride + V * S::F32_LANES];
        for k in 0..left.depth {
            // SAFETY: `b` was sliced to hold `V` vectors at `k · stride` for every `k < depth`.
            let b: [S::f32s; V] = unsafe {
                b.as_ptr()
                    .add(k * stride)
                    .cast::<[S::f32s; V]>()
                    .read_unaligned()
            };
            for (i, sums) in sums.iter_mut().enumerate() {
                // SAFETY: `a` was sliced to hold this index for every `i < R` and `k < depth`.
                let a = simd.splat_f32s(unsafe { *a.get_unchecked(i * left.row + k * left.step) });
                for (sum, b) in sums.iter_mut().zip(b) {
                    *sum = simd.mul_add_e_f32s(a, b, *sum);
                }
            }
        }
    }
    sums
}
