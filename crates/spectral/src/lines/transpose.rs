use crate::{Complex, Real};

/// Sets `to[c · to_stride + r] = from[r · from_stride + c]` for a block of `[rows, columns]`.
pub fn transpose<T: Real>(
    from: &[Complex<T>],
    from_stride: usize,
    to: &mut [Complex<T>],
    to_stride: usize,
    [rows, columns]: [usize; 2],
) {
    let [tiled_rows, tiled_columns] = match size_of::<T>() {
        #[cfg(target_arch = "x86_64")]
        4 => x86::transpose_tiles(
            bytemuck::cast_slice(from),
            from_stride,
            bytemuck::cast_slice_mut(to),
            to_stride,
            [rows, columns],
        ),
        _ => [0, 0],
    };
    let mut copy = |r: usize, c: usize| to[c * to_stride + r] = from[r * from_stride + c];
    for c in tiled_columns..columns {
        (0..tiled_rows).for_each(|r| copy(r, c));
    }
    for r in tiled_rows..rows {
        (0..columns).for_each(|c| copy(r, c));
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{
        _mm256_loadu2_m128d, _mm256_storeu_pd, _mm256_unpackhi_pd, _mm256_unpacklo_pd,
    };

    use crate::Complex;

    /// Transposes the part of the block that whole 8×4 tiles cover, and returns its shape.
    pub fn transpose_tiles(
        from: &[Complex<f32>],
        from_stride: usize,
        to: &mut [Complex<f32>],
        to_stride: usize,
        [rows, columns]: [usize; 2],
    ) -> [usize; 2] {
        let [rows, columns] = [rows / 8 * 8, columns / 4 * 4];
        if rows == 0 || columns == 0 || !is_x86_feature_detected!("avx") {
            return [0, 0];
        }
        assert!(
            (rows - 1)
                .saturating_mul(from_stride)
                .saturating_add(columns)
                <= from.len()
        );
        assert!((columns - 1).saturating_mul(to_stride).saturating_add(rows) <= to.len());
        let (from, to) = (from.as_ptr().cast(), to.as_mut_ptr().cast());
        // SAFETY: AVX is present, and the assertions put both blocks inside their slices.
        unsafe { tiles(from, from_stride, to, to_stride, [rows, columns]) };
        [rows, columns]
    }

    /// Moves each complex value as one unaligned `f64`.
    ///
    /// # Safety
    /// Both blocks must be in bounds, with `rows` a multiple of 8 and `columns` of 4.
    #[target_feature(enable = "avx")]
    unsafe fn tiles(
        from: *const f64,
        from_stride: usize,
        to: *mut f64,
        to_stride: usize,
        [rows, columns]: [usize; 2],
    ) {
        for top in (0..rows).step_by(8) {
            for left in (0..columns).step_by(4) {
                for (r, c) in [
                    (top, left),
                    (top + 4, left),
                    (top, left + 2),
                    (top + 4, left + 2),
                ] {
                    // SAFETY: this reads rows r..r+4 of columns c..c+2, which lie in the block,
                    // and writes their transpose.
                    unsafe {
                        let row = |i: usize| from.add((r + i) * from_stride + c);
                        let even = _mm256_loadu2_m128d(row(2), row(0));
                        let odd = _mm256_loadu2_m128d(row(3), row(1));
                        let target = to.add(c * to_stride + r);
                        _mm256_storeu_pd(target, _mm256_unpacklo_pd(even, odd));
                        _mm256_storeu_pd(target.add(to_stride), _mm256_unpackhi_pd(even, odd));
                    }
                }
            }
        }
    }
}
