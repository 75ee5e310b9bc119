//! Products with a velocity `w = u + iv`, by complex transforms that skip the dealiased columns.
//!
//! The wavevector is written `κ = kx + i ky`.

use std::ops::Range;

use pulp::Simd;
use whorls_spectral::{
    Complex, Grid, Real,
    lines::{Aligned, Columns, LANES, Pack, PackFft, Values},
};

/// A complex field on its way from the modes of a band to the points of a grid, and back.
pub(crate) struct ComplexField<T> {
    grid: Grid,
    /// The `[y, x]` points on which products are formed. Any number that is as fine as the band's grid
    /// leaves the band free of aliases, so this is the next that transforms quickly.
    points: [usize; 2],
    along_y: PackFft<T>,
    along_x: PackFft<T>,
    /// `ky` down a column of the band, with the places of `+my` and `−my` in a line along y.
    modes: Vec<(T, [usize; 2])>,
    /// Where a column of the band lies in such a line.
    column: Columns,
    /// The places that dealiasing leaves empty, in a line along y and in one along x.
    dealiased: [Vec<usize>; 2],
    blocks: Vec<Block<T>>,
    /// A line along x, and a place for idle lanes.
    rows: Vec<Pack<T>>,
    scratch: Aligned<T>,
}

/// 16 columns of the band and their mirror images. The dealiased columns between them are never
/// stored or transformed.
struct Block<T> {
    kx: Pack<T>,
    /// For `+mx` and for `−mx`: the field, transformed along x only.
    lines: [Vec<Pack<T>>; 2],
    /// Where their lanes lie in a line along x.
    places: [Columns; 2],
}

impl<T: Real> ComplexField<T> {
    /// Plans the transforms for the band of `grid`.
    pub fn new(grid: Grid) -> Self {
        let [ny, nx] = grid.shape().map(PackFft::<T>::fast_len);
        let (along_y, along_x) = (PackFft::new(ny), PackFft::new(nx));
        let [max_y, max_x] = grid.dealiased_extent().map(|m| m as i64);
        let my = (0..=max_y).chain(-max_y..0);
        let mode = |my| {
            (
                T::of(grid.mode(my, 0).ky),
                [my, -my].map(|m| along_y.place(m)),
            )
        };
        let beyond = |fft: &PackFft<T>, max: i64, n: usize| {
            (max + 1..n as i64 - max).map(|m| fft.place(m)).collect()
        };
        let kx = |first: i64| {
            let (mut pack, kx) = (Pack::zero(), |mx| T::of(grid.mode(0, mx).kx).into());
            pack.load(&(first..=max_x).map(kx).collect::<Vec<_>>());
            pack
        };
        let block = |first: i64| Block {
            kx: kx(first),
            lines: [(); 2].map(|()| vec![Pack::zero(); ny]),
            places: [1, -1].map(|sign| {
                Columns::lanes(|lane| match first + lane as i64 {
                    mx if mx <= max_x => along_x.place(sign * mx),
                    _ => nx,
                })
            }),
        };
        Self {
            grid,
            points: [ny, nx],
            modes: my.clone().map(mode).collect(),
            column: Columns::complex(my.map(|my| along_y.place(my))),
            dealiased: [beyond(&along_y, max_y, ny), beyond(&along_x, max_x, nx)],
            blocks: (0..=max_x).step_by(LANES).map(block).collect(),
            rows: vec![Pack::zero(); nx + 1],
            scratch: Aligned::zeros(along_y.scratch_len().max(along_x.scratch_len())),
            along_y,
            along_x,
        }
    }

    /// The number of points, by which a transform there and back multiplies a field.
    pub fn points(&self) -> f64 {
        (self.points[0] * self.points[1]) as f64
    }

    /// Sets the field. From `κ` and a mode of `state`, `amplitudes` gives its modes at `+k` and `−k`.
    #[inline(always)]
    pub fn spread<S: Simd>(
        &mut self,
        simd: S,
        state: &[Complex<T>],
        amplitudes: impl Fn(Values<T, S>, Values<T, S>) -> [Values<T, S>; 2],
    ) {
        let columns = state.chunks(LANES * self.modes.len());
        for (block, columns) in self.blocks.iter_mut().zip(columns) {
            let (kx, [plus, minus]) = (block.kx, &mut block.lines);
            self.column.gather(columns, plus);
            for &(ky, [up, down]) in &self.modes {
                for v in Pack::<T>::vectors(simd) {
                    let kappa = kx.get(simd, v) + Values::splat(simd, Complex::new(T::zero(), ky));
                    let [at_plus, at_minus] = amplitudes(kappa, plus[up].get(simd, v));
                    plus[up].set(v, at_plus);
                    minus[down].set(v, at_minus);
                }
            }
            for line in [plus, minus] {
                for &place in &self.dealiased[0] {
                    line[place] = Pack::zero();
                }
                self.along_y.inverse(line, &mut self.scratch);
            }
        }
    }

    /// Brings up to 16 rows to their points.
    #[inline(always)]
    fn load_rows(&mut self, rows: Range<usize>) {
        for Block { lines, places, .. } in &self.blocks {
            // Both lines hold `mx = 0`, and that of `+mx` has the last word.
            for (line, places) in lines.iter().zip(places).rev() {
                places.gather(&line[rows.clone()], &mut self.rows);
            }
        }
        for &place in &self.dealiased[1] {
            self.rows[place] = Pack::zero();
        }
        self.along_x.inverse(&mut self.rows, &mut self.scratch);
    }

    /// Multiplies the field, a velocity, by a `factor` on the same grid or else by itself.
    /// Returns the advective frequency of that velocity.
    #[inline(always)]
    pub fn multiply(&mut self, simd: impl Simd, mut factor: Option<&mut Self>) -> f64 {
        let grid = self.grid;
        let ([ny, nx], [max_y, max_x]) = (self.points, grid.dealiased_extent());
        let corner = grid.mode(max_y as i64, max_x as i64);
        // The real part of its product with `|u| + i|v|` is the frequency `|u| kx + |v| ky`.
        let corner = Values::splat(simd, Complex::new(T::of(corner.kx), T::of(-corner.ky)));
        // A maximum may drop NaN, but a sum keeps it.
        let [mut fastest, mut sum] = [Values::splat(simd, Complex::default()); 2];
        for top in (0..ny).step_by(LANES) {
            let bottom = ny.min(top + LANES);
            self.load_rows(top..bottom);
            if let Some(factor) = &mut factor {
                factor.load_rows(top..bottom);
            }
            for (x, pack) in self.rows[..nx].iter_mut().enumerate() {
                for v in Pack::<T>::vectors(simd) {
                    let w = pack.get(simd, v);
                    (fastest, sum) = (
                        fastest.max_parts(w.abs_parts() * corner),
                        sum + w.abs_parts(),
                    );
                    match &factor {
                        Some(factor) => pack.set(v, w * factor.rows[x].get(simd, v)),
                        None => pack.set(v, w * w),
                    }
                }
            }
            self.along_x.forward(&mut self.rows, &mut self.scratch);
            for Block { lines, places, .. } in &mut self.blocks {
                for (line, places) in lines.iter_mut().zip(places) {
                    places.scatter(&self.rows, &mut line[top..bottom]);
                }
            }
        }
        let (mut pack, mut lanes) = (Pack::zero(), [Complex::default(); LANES]);
        pack.set(0, fastest + (sum * corner).scaled(T::zero()));
        pack.store(&mut lanes);
        let frequencies = lanes.iter().map(|z| z.re.as_f64().abs());
        frequencies.max_by(f64::total_cmp).unwrap_or_default()
    }

    /// Writes a state. `amplitude` gives each mode from `κ` and the product's at `+k` and `−k`,
    /// which are too large by the number of [`points`](Self::points).
    #[inline(always)]
    pub fn gather<S: Simd>(
        &mut self,
        simd: S,
        out: &mut [Complex<T>],
        amplitude: impl Fn(Values<T, S>, [Values<T, S>; 2]) -> Values<T, S>,
    ) {
        let columns = out.chunks_mut(LANES * self.modes.len());
        for (block, columns) in self.blocks.iter_mut().zip(columns) {
            let (kx, [plus, minus]) = (block.kx, &mut block.lines);
            self.along_y.forward(minus, &mut self.scratch);
            self.along_y.forward(plus, &mut self.scratch);
            for &(ky, [up, down]) in &self.modes {
                for v in Pack::<T>::vectors(simd) {
                    let kappa = kx.get(simd, v) + Values::splat(simd, Complex::new(T::zero(), ky));
                    let pair = [plus[up].get(simd, v), minus[down].get(simd, v)];
                    plus[up].set(v, amplitude(kappa, pair));
                }
            }
            self.column.scatter(plus, columns);
        }
    }
}
