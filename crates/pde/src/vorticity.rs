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

use std::ops::Range;

use whorls_spectral::{
    Complex, Grid, Mode, Real,
    lines::{Aligned, BLOCK, LineFft, padded, transpose, vectorised},
};

use crate::{Band, Flow};

/// The vorticity equation `∂ω/∂t + u·∇ω + βv = ν∇²ω − μω`, with `ω = ∇²ψ`, `u = −∂ψ/∂y`, `v = ∂ψ/∂x`.
pub struct Vorticity<T> {
    band: Band,
    viscosity: f64,
    drag: f64,
    beta: f64,
    /// `ky` down a column of the band.
    ky: Vec<T>,
    along_y: LineFft<T>,
    along_x: LineFft<T>,
    /// `w` or `s`, transformed along x only: a padded line in y for each of `mx = 0..=max_x` and
    /// `−max_x..=−0`. The dealiased columns between them are never stored or transformed.
    mixed: Aligned<T>,
    rows: Aligned<T>,
    scratch: Aligned<T>,
}

impl<T: Real> Vorticity<T> {
    /// The equation on `grid` with viscosity `ν` and drag `μ`, and with `β = 0`.
    pub fn new(grid: Grid, viscosity: f64, drag: f64) -> Self {
        let band = Band::new(grid);
        let (along_y, along_x) = (LineFft::new(grid.ny()), LineFft::new(grid.nx()));
        Self {
            band,
            viscosity,
            drag,
            beta: 0.0,
            ky: band
                .modes()
                .take(band.column_len())
                .map(|mode| T::of(mode.ky))
                .collect(),
            mixed: Aligned::zeros(2 * band.columns() * padded(grid.ny())),
            rows: Aligned::zeros(BLOCK * grid.nx()),
            scratch: Aligned::zeros(along_y.scratch_len().max(along_x.scratch_len())),
            along_y,
            along_x,
        }
    }

    /// The same equation on a β-plane.
    pub fn with_beta(self, beta: f64) -> Self {
        Self { beta, ..self }
    }

    /// Fills `mixed` with `w`.
    ///
    /// The line of `−mx` holds its modes in the order of `−my` and takes the opposite transform,
    /// so that both lines read the state forwards.
    #[inline(always)]
    fn spread_velocity(&mut self, state: &[Complex<T>]) {
        let grid = self.band.grid();
        let columns = state.chunks_exact(self.ky.len());
        for ((kx, plus, minus), column) in line_pairs(&mut self.mixed, grid).zip(columns) {
            fill_line(plus, grid, column, &self.ky, |omega, ky| {
                gain(kx, ky) * omega
            });
            self.along_y.inverse(plus, &mut self.scratch);
            fill_line(minus, grid, column, &self.ky, |omega, ky| {
                -gain(kx, ky) * omega.conj()
            });
            self.along_y.forward(minus, &mut self.scratch);
        }
    }

    /// Turns `w` into `s = w²` a block of rows at a time, and returns the advective frequency.
    #[inline(always)]
    fn square(&mut self) -> f64 {
        let grid = self.band.grid();
        let ([ny, nx], [max_y, max_x]) = (grid.shape(), grid.dealiased_extent());
        let corner = grid.mode(max_y as i64, max_x as i64);
        let (kx, ky) = (T::of(corner.kx), T::of(corner.ky));
        let stride = padded(ny);
        // The first line, its place in a row, and the number of lines, for each sign of mx.
        let halves = [(0, 0, max_x + 1), (max_x + 1, nx - max_x, max_x)];

        // Non-negative floats sort like their bits, with NaN last, and an integer maximum vectorises.
        let mut fastest = 0;
        for top in (0..ny).step_by(BLOCK) {
            let height = BLOCK.min(ny - top);
            let rows = &mut self.rows[..height * nx];
            for (line, x, count) in halves {
                transpose(
                    &self.mixed[line * stride + top..],
                    stride,
                    &mut rows[x..],
                    nx,
                    [count, height],
                );
            }
            for row in rows.chunks_exact_mut(nx) {
                row[max_x + 1..nx - max_x].fill(Complex::default());
            }
            self.along_x.inverse(rows, &mut self.scratch);
            for w in rows.iter_mut() {
                let frequency = w.re.abs() * kx + w.im.abs() * ky;
                fastest = fastest.max((frequency.as_f64() as f32).to_bits());
                *w = *w * *w;
            }
            self.along_x.forward(rows, &mut self.scratch);
            for (line, x, count) in halves {
                transpose(
                    &rows[x..],
                    nx,
                    &mut self.mixed[line * stride + top..],
                    stride,
                    [height, count],
                );
            }
        }
        self.mixed.copy_within(..ny, (2 * max_x + 1) * stride);
        f32::from_bits(fastest).into()
    }

    /// Writes `−u·∇ω` from the `s` in `mixed`.
    #[inline(always)]
    fn gather_advection(&mut self, out: &mut [Complex<T>]) {
        let grid = self.band.grid();
        let scale = T::of(-0.25 / grid.points() as f64);
        let columns = out.chunks_exact_mut(self.ky.len());
        for ((kx, plus, minus), column) in line_pairs(&mut self.mixed, grid).zip(columns) {
            self.along_y.forward(plus, &mut self.scratch);
            self.along_y.inverse(minus, &mut self.scratch);
            for (stored, placed) in runs(grid) {
                let modes = column[stored.clone()].iter_mut().zip(&self.ky[stored]);
                let sources = plus[placed.clone()].iter().zip(&minus[placed]);
                for ((out, &ky), (&plus, &minus)) in modes.zip(sources) {
                    let g = Complex::new((kx + kx) * ky, kx * kx - ky * ky) * scale;
                    *out = g * plus + (g * minus).conj();
                }
            }
        }
    }
}

impl<T: Real> Flow<T> for Vorticity<T> {
    fn band(&self) -> Band {
        self.band
    }

    fn symbol(&self, mode: Mode) -> Complex<f64> {
        let damping = self.viscosity * mode.norm().powi(2) + self.drag;
        Complex::new(-damping, self.beta * gain(mode.kx, mode.ky).re)
    }

    fn nonlinear(&mut self, state: &[Complex<T>], out: &mut [Complex<T>]) -> f64 {
        vectorised(
            #[inline(always)]
            || {
                self.spread_velocity(state);
                let frequency = self.square();
                self.gather_advection(out);
                frequency
            },
        )
    }
}

/// `κ / |κ|²`, and 0 for the mean.
#[inline(always)]
fn gain<T: Real>(kx: T, ky: T) -> Complex<T> {
    // The tiny term is lost to rounding unless both wavenumbers are zero.
    Complex::new(kx, ky) * (kx * kx + ky * ky + T::min_positive_value()).recip()
}

/// Sets a full line to `value(ω̂, ky)` on the band's `column`, and to zero elsewhere.
#[inline(always)]
fn fill_line<T: Real>(
    line: &mut [Complex<T>],
    grid: Grid,
    column: &[Complex<T>],
    ky: &[T],
    value: impl Fn(Complex<T>, T) -> Complex<T>,
) {
    let [(_, low), (_, high)] = runs(grid);
    line[low.end..high.start].fill(Complex::default());
    for (stored, placed) in runs(grid) {
        let modes = column[stored.clone()].iter().zip(&ky[stored]);
        for (out, (&omega, &ky)) in line[placed].iter_mut().zip(modes) {
            *out = value(omega, ky);
        }
    }
}

/// `kx` and the lines of `+mx` and `−mx`, for each column of the band.
#[inline(always)]
fn line_pairs<T: Real>(
    mixed: &mut [Complex<T>],
    grid: Grid,
) -> impl Iterator<Item = (T, &mut [Complex<T>], &mut [Complex<T>])> {
    let (ny, stride) = (grid.ny(), padded(grid.ny()));
    let (plus, minus) = mixed.split_at_mut(mixed.len() / 2);
    let pairs = plus
        .chunks_exact_mut(stride)
        .zip(minus.rchunks_exact_mut(stride));
    let unit = grid.mode(0, 1).kx;
    pairs.enumerate().map(move |(mx, (plus, minus))| {
        (T::of(mx as f64 * unit), &mut plus[..ny], &mut minus[..ny])
    })
}

/// For `my ≥ 0` and for `my < 0`: the range in a column of the band, and in a full line.
#[inline(always)]
fn runs(grid: Grid) -> [(Range<usize>, Range<usize>); 2] {
    let (ny, [max_y, _]) = (grid.ny(), grid.dealiased_extent());
    [
        (0..max_y + 1, 0..max_y + 1),
        (max_y + 1..2 * max_y + 1, ny - max_y..ny),
    ]
}
