//! Two-dimensional advection with one complex transform each way.
//!
//! Write the velocity as `w = u + iv` and the wavevector as `κ = kx + i ky`. Then `ŵ = κ ω̂ / |κ|²`.
//! Basdevant's form of the advection,
//!
//! ```text
//! u·∇ω = ∂x∂y (v² − u²) + (∂x² − ∂y²) uv,
//! ```
//!
//! needs only the two parts of `s = w² = (u² − v²) + 2i uv`. Separating them gives
//!
//! ```text
//! −(u·∇ω)^(k) = g ŝ(k) + conj(g ŝ(−k)),    g = −i conj(κ)² / 4.
//! ```

use pulp::{Simd, WithSimd};
use whorls_spectral::{
    Complex, Grid, Mode, Real,
    lines::{Aligned, Columns, LANES, Pack, PackFft, Values, arch},
};

use crate::{Band, Flow};

/// The vorticity equation `∂ω/∂t + u·∇ω + βv = ν∇²ω − μω`, with `ω = ∇²ψ`, `u = −∂ψ/∂y`, `v = ∂ψ/∂x`.
pub struct Vorticity<T> {
    band: Band,
    /// The `[y, x]` points on which `s` is formed. Any number that is as fine as the band's grid
    /// leaves the band free of aliases, so this is the next that transforms quickly.
    points: [usize; 2],
    viscosity: f64,
    drag: f64,
    beta: f64,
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
    /// For `+mx` and for `−mx`: `w` or `s`, transformed along x only.
    lines: [Vec<Pack<T>>; 2],
    /// Where their lanes lie in a line along x.
    places: [Columns; 2],
}

impl<T: Real> Vorticity<T> {
    /// The equation on `grid` with viscosity `ν` and drag `μ`, and with `β = 0`.
    pub fn new(grid: Grid, viscosity: f64, drag: f64) -> Self {
        let (band, [ny, nx]) = (Band::new(grid), grid.shape().map(PackFft::<T>::fast_len));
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
            band,
            points: [ny, nx],
            viscosity,
            drag,
            beta: 0.0,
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

    /// The same equation on a β-plane.
    pub fn with_beta(self, beta: f64) -> Self {
        Self { beta, ..self }
    }

    /// Fills the blocks with `w`.
    #[inline(always)]
    fn spread_velocity(&mut self, simd: impl Simd, state: &[Complex<T>]) {
        let columns = state.chunks(LANES * self.modes.len());
        for (block, columns) in self.blocks.iter_mut().zip(columns) {
            let (kx, [plus, minus]) = (block.kx, &mut block.lines);
            self.column.gather(columns, plus);
            for &(ky, [up, down]) in &self.modes {
                for v in Pack::<T>::vectors(simd) {
                    let kappa = kx.get(simd, v) + Values::splat(simd, Complex::new(T::zero(), ky));
                    // The floor is lost to rounding, except in the mean.
                    let (gain, omega) = (
                        kappa.over_norm(T::min_positive_value()),
                        plus[up].get(simd, v),
                    );
                    plus[up].set(v, gain * omega);
                    minus[down].set(v, (gain * omega.conj()).scaled(-T::one()));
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

    /// Turns `w` into `s = w²` 16 rows at a time, and returns the advective frequency.
    #[inline(always)]
    fn square(&mut self, simd: impl Simd) -> f64 {
        let grid = self.band.grid();
        let ([ny, nx], [max_y, max_x]) = (self.points, grid.dealiased_extent());
        let corner = grid.mode(max_y as i64, max_x as i64);
        // The real part of its product with `|u| + i|v|` is the frequency `|u| kx + |v| ky`.
        let corner = Values::splat(simd, Complex::new(T::of(corner.kx), T::of(-corner.ky)));
        // A maximum may drop NaN, but a sum keeps it.
        let [mut fastest, mut sum] = [Values::splat(simd, Complex::default()); 2];
        for top in (0..ny).step_by(LANES) {
            let bottom = ny.min(top + LANES);
            for Block { lines, places, .. } in &self.blocks {
                // Both lines hold `mx = 0`, and that of `+mx` has the last word.
                for (line, places) in lines.iter().zip(places).rev() {
                    places.gather(&line[top..bottom], &mut self.rows);
                }
            }
            for &place in &self.dealiased[1] {
                self.rows[place] = Pack::zero();
            }
            self.along_x.inverse(&mut self.rows, &mut self.scratch);
            for pack in &mut self.rows[..nx] {
                for v in Pack::<T>::vectors(simd) {
                    let w = pack.get(simd, v);
                    (fastest, sum) = (
                        fastest.max_parts(w.abs_parts() * corner),
                        sum + w.abs_parts(),
                    );
                    pack.set(v, w * w);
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

    /// Writes `−u·∇ω` from the `s` in the blocks.
    #[inline(always)]
    fn gather_advection(&mut self, simd: impl Simd, out: &mut [Complex<T>]) {
        let scale = T::of(-0.25 / (self.points[0] * self.points[1]) as f64);
        let columns = out.chunks_mut(LANES * self.modes.len());
        for (block, columns) in self.blocks.iter_mut().zip(columns) {
            let (kx, [plus, minus]) = (block.kx, &mut block.lines);
            self.along_y.forward(minus, &mut self.scratch);
            self.along_y.forward(plus, &mut self.scratch);
            for &(ky, [up, down]) in &self.modes {
                for v in Pack::<T>::vectors(simd) {
                    let kappa = kx.get(simd, v) + Values::splat(simd, Complex::new(T::zero(), ky));
                    let g = (kappa * kappa).conj().times_i().scaled(scale);
                    let (s, mirror) = (plus[up].get(simd, v), minus[down].get(simd, v));
                    plus[up].set(v, g * s + (g * mirror).conj());
                }
            }
            self.column.scatter(plus, columns);
        }
    }
}

impl<T: Real> Flow<T> for Vorticity<T> {
    fn band(&self) -> Band {
        self.band
    }

    fn is_vorticity_advection(&self) -> bool {
        true
    }

    fn symbol(&self, mode: Mode) -> Complex<f64> {
        let square = mode.norm().powi(2);
        let turning = if square > 0.0 {
            self.beta * mode.kx / square
        } else {
            0.0
        };
        Complex::new(-self.viscosity * square - self.drag, turning)
    }

    fn nonlinear(&mut self, state: &[Complex<T>], out: &mut [Complex<T>]) -> f64 {
        arch().dispatch(Advection(self, state, out))
    }
}

/// The arguments of [`Flow::nonlinear`].
struct Advection<'a, T>(&'a mut Vorticity<T>, &'a [Complex<T>], &'a mut [Complex<T>]);

impl<T: Real> WithSimd for Advection<'_, T> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let Self(flow, state, out) = self;
        flow.spread_velocity(simd, state);
        let frequency = flow.square(simd);
        flow.gather_advection(simd, out);
        frequency
    }
}
