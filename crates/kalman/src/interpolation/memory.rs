//! The correlation of one mode in time.
//!
//! ```text
//! κ(τ) = (1 + b τ) λ^τ,   κ(−τ) = κ(τ)*
//! ```
//!
//! The phase of `λ` is a drift. `b = 0` is a Markov process, and `b = −ln |λ|` is Matérn's kernel of
//! order 3/2, which is smooth.

use ndarray::{Array2, Zip};
use num_traits::NumAssign;
use whorls_spectral::Complex;

/// The lags, in frames, from which the correlation is continued.
pub(super) const LAGS: [usize; 2] = [1, 2];

/// `κ`, with a complex `λ` for a Fourier mode and a real one for a pattern.
#[derive(Debug, Clone, Copy)]
pub(super) struct Memory<T = Complex<f32>> {
    pub decay: T,
    pub slope: f32,
}

impl Memory {
    /// The one with these correlations at the [`LAGS`], and then with time `stretch` times slower.
    pub fn through([one, two]: [Complex<f64>; 2], stretch: f64) -> Self {
        let first = one.norm().clamp(1e-3, 0.9999);
        let second = (two * Complex::cis(-2.0 * one.arg()))
            .re
            .clamp(0.0, first * first);
        // A double root `|λ| = e⁻ᵃ` meets both.
        let root = (first - (first * first - second).sqrt()).max(1e-6);
        let (mut rate, mut slope) = (-root.ln(), first / root - 1.0);
        if slope > rate {
            // No covariance is smoother than `b = a`, and Newton's method takes that through the first.
            for _ in 0..8 {
                rate += ((1.0 + rate).ln() - rate - first.ln()) * (1.0 + rate) / rate;
            }
            slope = rate;
        }
        let decay = Complex::from_polar((-rate / stretch).exp(), one.arg());
        Self {
            decay: Complex::new(decay.re as f32, decay.im as f32),
            slope: (slope / stretch) as f32,
        }
    }

    /// `|κ(lag)|`.
    pub fn at(self, lag: usize) -> f32 {
        (1.0 + self.slope * lag as f32) * self.decay.norm_sqr().sqrt().powi(lag as i32)
    }

    /// That of a real series.
    pub fn real(self) -> Memory<f32> {
        Memory {
            decay: self.decay.re,
            slope: self.slope,
        }
    }
}

/// `Σₛ κ(t − s) zₛ` for `z`, `[time, mode]`, by a recursion forwards and one backwards.
pub(super) fn through_time<T>(
    z: Array2<T>,
    memory: &[Memory<T>],
    conjugate: impl Fn(T) -> T,
) -> Array2<T>
where
    T: NumAssign + Copy + std::ops::Mul<f32, Output = T>,
{
    let (frames, modes) = z.dim();
    let mut out = z.clone();
    for backwards in [false, true] {
        // `Σ λ^τ z` and `Σ τ λ^τ z` over the frames that have been passed.
        let (mut plain, mut weighted) = (vec![T::zero(); modes], vec![T::zero(); modes]);
        for step in 1..frames {
            let [from, to] =
                [step - 1, step].map(|frame| if backwards { frames - 1 - frame } else { frame });
            let sums = Zip::from(&mut plain[..]).and(&mut weighted[..]);
            sums.and(memory)
                .and(z.row(from))
                .and(out.row_mut(to))
                .for_each(|plain, weighted, memory, &z, out| {
                    let decay = if backwards {
                        conjugate(memory.decay)
                    } else {
                        memory.decay
                    };
                    *plain = decay * (*plain + z);
                    *weighted = decay * *weighted + *plain;
                    *out += *plain + *weighted * memory.slope;
                });
        }
    }
    out
}

/// Series `[time, mode]` with these correlations, from two `white` ones of the same variance.
///
/// Each is the first entry of a state `sₜ = λ M sₜ₋₁ + Q^½ eₜ`, with `M = [[1 + b, b], [−b, 1 − b]]`
/// and `Q = I − |λ|² M Mᵀ`. The first entry of `M^τ` is `1 + b τ`.
pub(super) fn correlate<T>(
    [mut first, second]: [Array2<T>; 2],
    memory: &[Memory<T>],
    modulus: impl Fn(T) -> f32,
) -> Array2<T>
where
    T: NumAssign + Copy + std::ops::Mul<f32, Output = T>,
{
    let series = first.columns_mut().into_iter().zip(second.columns());
    for ((mut first, second), &Memory { decay, slope }) in series.zip(memory) {
        let (kept, b) = (f64::from(modulus(decay)).powi(2), f64::from(slope));
        let upper = (1.0 - kept * ((1.0 + b).powi(2) + b * b)).max(0.0);
        let lower = 1.0 - kept * ((1.0 - b).powi(2) + b * b);
        // Cholesky's method, from the larger entry of the diagonal.
        let shared = 2.0 * kept * b * b / lower.max(1e-30).sqrt();
        let [own, shared, lower] = [
            (upper - shared * shared).max(0.0).sqrt() as f32,
            shared as f32,
            lower.max(0.0).sqrt() as f32,
        ];
        let mut state: Option<[T; 2]> = None;
        for (e, &f) in first.iter_mut().zip(second) {
            let next = state.map_or([*e, f], |[u, v]| {
                let turn = (u + v) * slope;
                [
                    decay * (u + turn) + *e * own + f * shared,
                    decay * (v - turn) + f * lower,
                ]
            });
            (*e, state) = (next[0], Some(next));
        }
    }
    first
}
