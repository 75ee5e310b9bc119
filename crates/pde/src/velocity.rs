//! One-dimensional advection with a complex transform of half the length each way.
//!
//! The `n = 2h` real values travel as `zⱼ = u₂ⱼ + i u₂ⱼ₊₁`. With `tₘ = i exp(2πi m/n)`,
//!
//! ```text
//! ẑ(m) = mix(tₘ, û(m), conj û(h − m)),    û(m) = ¼ mix(conj tₘ, ẑ(m), conj ẑ(h − m)),
//! ```
//!
//! where `mix(t, a, b) = (a + b) + t (a − b)`.

use std::f64::consts::TAU;

use whorls_spectral::{
    Complex, Grid, Mode, Real,
    lines::{Aligned, LineFft, vectorised},
};

use crate::{Band, Flow, PdeError, Result, band::rounded};

/// Burgers' equation for the velocity on a line: `∂u/∂t + u ∂u/∂x = ν ∂²u/∂x² − μu`.
pub struct Velocity<T> {
    band: Band,
    viscosity: f64,
    drag: f64,
    fft: LineFft<T>,
    /// `tₘ` for `m < h`.
    twiddles: Vec<Complex<T>>,
    /// `k/2` on the band, times the transform's scale.
    slopes: Vec<T>,
    /// `û(m)` for `m ≤ h`, zero beyond the band.
    padded: Aligned<T>,
    /// `z`, and a place to repeat its first value.
    packed: Aligned<T>,
    scratch: Aligned<T>,
}

impl<T: Real> Velocity<T> {
    /// The equation on `grid`, one row of even length, with viscosity `ν` and drag `μ`.
    pub fn new(grid: Grid, viscosity: f64, drag: f64) -> Result<Self> {
        check_line(grid)?;
        let (band, n, half) = (Band::new(grid), grid.nx() as f64, grid.nx() / 2);
        let fft = LineFft::new(half);
        let twiddle = |m| rounded(Complex::<f64>::i() * Complex::cis(TAU * m as f64 / n));
        let slope = |mode: Mode| T::of(mode.kx / (4.0 * n));
        Ok(Self {
            band,
            viscosity,
            drag,
            twiddles: (0..half).map(twiddle).collect(),
            slopes: band.modes().map(slope).collect(),
            padded: Aligned::zeros(half + 1),
            packed: Aligned::zeros(half + 1),
            scratch: Aligned::zeros(fft.scratch_len()),
            fft,
        })
    }

    /// Writes `−∂(u²/2)/∂x`, and returns the largest `|u|`.
    #[inline(always)]
    fn advect(&mut self, state: &[Complex<T>], out: &mut [Complex<T>]) -> f32 {
        let half = self.twiddles.len();
        self.padded[..state.len()].copy_from_slice(state);
        let packed = &mut self.packed[..half];
        let pairs = self.padded.iter().zip(self.padded.iter().rev());
        for ((z, &twiddle), (&u, mirror)) in packed.iter_mut().zip(&self.twiddles).zip(pairs) {
            *z = mix(twiddle, u, mirror.conj());
        }
        self.fft.inverse(packed, &mut self.scratch);

        // Non-negative floats sort like their bits, with NaN last, and an integer maximum vectorises.
        let mut largest = 0;
        for u in bytemuck::cast_slice_mut::<_, T>(packed) {
            *u = *u * *u;
            largest = largest.max((u.as_f64() as f32).abs().to_bits());
        }

        self.fft.forward(packed, &mut self.scratch);
        self.packed[half] = self.packed[0];
        let pairs = self.packed.iter().zip(self.packed.iter().rev());
        let factors = self.twiddles.iter().zip(&self.slopes);
        for ((out, (twiddle, &slope)), (&z, mirror)) in out.iter_mut().zip(factors).zip(pairs) {
            let square = mix(twiddle.conj(), z, mirror.conj());
            *out = Complex::new(square.im, -square.re) * slope;
        }
        f32::from_bits(largest).sqrt()
    }
}

impl<T: Real> Flow<T> for Velocity<T> {
    fn band(&self) -> Band {
        self.band
    }

    fn symbol(&self, mode: Mode) -> Complex<f64> {
        (-self.viscosity * mode.kx * mode.kx - self.drag).into()
    }

    fn nonlinear(&mut self, state: &[Complex<T>], out: &mut [Complex<T>]) -> f64 {
        let speed = vectorised(
            #[inline(always)]
            || self.advect(state, out),
        );
        let last = self.slopes.len() as i64 - 1;
        f64::from(speed) * self.band.grid().mode(0, last).kx
    }
}

#[inline(always)]
fn mix<T: Real>(twiddle: Complex<T>, a: Complex<T>, b: Complex<T>) -> Complex<T> {
    (a + b) + twiddle * (a - b)
}

pub(crate) fn check_line(grid: Grid) -> Result<()> {
    if grid.ny() == 1 && grid.nx().is_multiple_of(2) {
        Ok(())
    } else {
        Err(PdeError::NotALine(grid))
    }
}
