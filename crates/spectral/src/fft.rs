use std::fmt;

use crate::{
    Complex, Grid, Real, Result, SpectralError,
    lines::{Aligned, BLOCK, LineFft, padded, transpose, vectorised},
};

/// The Fourier transform of real fields on one grid.
///
/// Plan it once and share it; each thread needs its own [`FftScratch`].
#[derive(Clone)]
pub struct Fft<T> {
    grid: Grid,
    along_y: LineFft<T>,
    along_x: LineFft<T>,
}

/// Working memory for an [`Fft`], about the size of one spectrum.
pub struct FftScratch<T> {
    grid: Grid,
    /// The field transformed along x only, with padded rows.
    mixed: Aligned<T>,
    block: Aligned<T>,
    line: Aligned<T>,
}

impl<T: Real> Fft<T> {
    /// Plans the transforms of `grid`.
    pub fn new(grid: Grid) -> Self {
        Self {
            grid,
            along_y: LineFft::new(grid.ny()),
            along_x: LineFft::new(grid.nx()),
        }
    }

    /// The grid of the fields.
    pub fn grid(&self) -> Grid {
        self.grid
    }

    /// Working memory for one thread.
    pub fn scratch(&self) -> FftScratch<T> {
        let [ny, columns] = self.grid.spectrum_shape();
        let block = (BLOCK.min(columns) * ny).max(self.grid.nx());
        FftScratch {
            grid: self.grid,
            mixed: Aligned::zeros(ny * padded(columns)),
            block: Aligned::zeros(block),
            line: Aligned::zeros(self.along_y.scratch_len().max(self.along_x.scratch_len())),
        }
    }

    /// Writes the amplitudes `x̂(k) = mean of x(r) exp(−i k·r)` of a row-major `[ny, nx]` field.
    pub fn forward(
        &self,
        field: &[T],
        spectrum: &mut [Complex<T>],
        scratch: &mut FftScratch<T>,
    ) -> Result<()> {
        self.check(field, spectrum, scratch)?;
        let FftScratch {
            mixed, block, line, ..
        } = scratch;
        let ([ny, columns], nx) = (self.grid.spectrum_shape(), self.grid.nx());
        let stride = padded(columns);
        let scale = T::of(1.0 / self.grid.points() as f64);

        // Two real rows a and b travel as one complex row a + ib. A last odd row pairs with itself.
        let packed = &mut block[..nx];
        vectorised(
            #[inline(always)]
            || {
                for (rows, halves) in field.chunks(2 * nx).zip(mixed.chunks_mut(2 * stride)) {
                    interleave(&rows[..nx], &rows[rows.len() - nx..], packed);
                    self.along_x.forward(packed, line);
                    let (a, b) = halves.split_at_mut(stride);
                    separate(packed, &mut a[..columns], |z, mirror| {
                        (z + mirror) * (scale * T::of(0.5))
                    });
                    if let Some(b) = b.get_mut(..columns) {
                        separate(packed, b, |z, mirror| {
                            times_i(mirror - z) * (scale * T::of(0.5))
                        });
                    }
                }
            },
        );

        for left in (0..columns).step_by(BLOCK) {
            let width = BLOCK.min(columns - left);
            let block = &mut block[..width * ny];
            transpose(&mixed[left..], stride, block, ny, [ny, width]);
            self.along_y.forward(block, line);
            transpose(block, ny, &mut spectrum[left..], columns, [width, ny]);
        }
        Ok(())
    }

    /// Writes the field `x(r) = Σ x̂(k) exp(i k·r)`, summed over the full plane of modes.
    ///
    /// The columns `mx = 0` and `mx = nx/2` are their own mirror images. As in NumPy's `irfft2`,
    /// only their Hermitian part counts.
    pub fn inverse(
        &self,
        spectrum: &[Complex<T>],
        field: &mut [T],
        scratch: &mut FftScratch<T>,
    ) -> Result<()> {
        self.check(field, spectrum, scratch)?;
        let FftScratch {
            mixed, block, line, ..
        } = scratch;
        let ([ny, columns], nx) = (self.grid.spectrum_shape(), self.grid.nx());
        let stride = padded(columns);

        vectorised(
            #[inline(always)]
            || {
                for left in (0..columns).step_by(BLOCK) {
                    let width = BLOCK.min(columns - left);
                    let block = &mut block[..width * ny];
                    transpose(&spectrum[left..], columns, block, ny, [ny, width]);
                    // Padded and dealiased spectra have many empty columns.
                    if !is_zero(block) {
                        self.along_y.inverse(block, line);
                    }
                    transpose(block, ny, &mut mixed[left..], stride, [width, ny]);
                }

                let packed = &mut block[..nx];
                for (rows, halves) in field.chunks_mut(2 * nx).zip(mixed.chunks(2 * stride)) {
                    let b = &halves[halves.len() - stride..];
                    combine(&halves[..columns], &b[..columns], packed);
                    self.along_x.inverse(packed, line);
                    let (a, b) = rows.split_at_mut(nx);
                    deinterleave(packed, a, b);
                }
            },
        );
        Ok(())
    }

    fn check(&self, field: &[T], spectrum: &[Complex<T>], scratch: &FftScratch<T>) -> Result<()> {
        let grid = self.grid;
        for (what, found, expected) in [
            ("field", field.len(), grid.points()),
            ("spectrum", spectrum.len(), grid.spectrum_len()),
        ] {
            if found != expected {
                return Err(SpectralError::Length {
                    what,
                    found,
                    expected,
                    grid,
                });
            }
        }
        if scratch.grid.shape() != grid.shape() {
            return Err(SpectralError::Scratch {
                found: scratch.grid,
                grid,
            });
        }
        Ok(())
    }
}

#[inline(always)]
fn times_i<T: Real>(z: Complex<T>) -> Complex<T> {
    Complex::new(-z.im, z.re)
}

#[inline(always)]
fn is_zero<T: Real>(values: &[Complex<T>]) -> bool {
    // The inner fold has no early exit, so that it vectorises.
    let mut chunks = bytemuck::cast_slice::<_, T>(values).chunks(256);
    chunks.all(
        #[inline(always)]
        |chunk| chunk.iter().fold(true, |zero, x| zero & x.is_zero()),
    )
}

#[inline(always)]
fn interleave<T: Real>(a: &[T], b: &[T], packed: &mut [Complex<T>]) {
    for ((z, &a), &b) in packed.iter_mut().zip(a).zip(b) {
        *z = Complex::new(a, b);
    }
}

/// The real parts go to `a` and the imaginary parts to `b`, which may be empty.
#[inline(always)]
fn deinterleave<T: Real>(packed: &[Complex<T>], a: &mut [T], b: &mut [T]) {
    for ((z, a), b) in packed.iter().zip(&mut *a).zip(&mut *b) {
        (*a, *b) = (z.re, z.im);
    }
    for (z, a) in packed.iter().zip(a).skip(b.len()) {
        *a = z.re;
    }
}

/// Sets `half[m] = part(z[m], conj z[−m])`, where `z` is the spectrum of a packed row.
#[inline(always)]
fn separate<T: Real>(
    packed: &[Complex<T>],
    half: &mut [Complex<T>],
    part: impl Fn(Complex<T>, Complex<T>) -> Complex<T>,
) {
    half[0] = part(packed[0], packed[0].conj());
    let pairs = packed[1..].iter().zip(packed[1..].iter().rev());
    for (out, (&z, mirror)) in half[1..].iter_mut().zip(pairs) {
        *out = part(z, mirror.conj());
    }
}

/// The full spectrum of `a + ib` from the half spectra of the real rows `a` and `b`.
#[inline(always)]
fn combine<T: Real>(a: &[Complex<T>], b: &[Complex<T>], packed: &mut [Complex<T>]) {
    let n = packed.len();
    for ((z, &a), &b) in packed[1..].iter_mut().zip(&a[1..]).zip(&b[1..]) {
        *z = a + times_i(b);
    }
    for ((z, a), b) in packed[1..].iter_mut().rev().zip(&a[1..]).zip(&b[1..]) {
        *z = a.conj() + times_i(b.conj());
    }
    packed[0] = Complex::new(a[0].re, b[0].re);
    if n.is_multiple_of(2) {
        packed[n / 2] = Complex::new(a[n / 2].re, b[n / 2].re);
    }
}

impl<T> fmt::Debug for Fft<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Fft({})", self.grid)
    }
}

impl<T> fmt::Debug for FftScratch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FftScratch({})", self.grid)
    }
}
