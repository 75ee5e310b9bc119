use whorls_spectral::{
    Complex, Real,
    lines::{Aligned, vectorised},
};

use crate::{Flow, band::rounded};

/// The largest `h |λ|` allowed. RK4 is stable on the left half of a disc of radius 2.61.
pub(crate) const STABLE_RADIUS: f64 = 2.5;

/// The most substeps into which one step is divided.
pub(crate) const MAX_SUBSTEPS: usize = 1000;

/// A step needed more than 1,000 substeps, or its state was not finite.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the flow is too fast for {MAX_SUBSTEPS} substeps; shorten the step")]
pub struct Unstable;

/// The classical fourth-order Runge-Kutta scheme for a [`Flow`], with substeps where it needs them.
pub struct Rk4<T, F> {
    flow: F,
    symbol: Vec<Complex<T>>,
    /// The largest `|L|`.
    stiffness: f64,
    /// The point at which the next slope is taken.
    probe: Aligned<T>,
    /// The nonlinear term and the forcing there.
    source: Aligned<T>,
    /// The weighted slopes so far.
    sum: Aligned<T>,
}

impl<T: Real, F: Flow<T>> Rk4<T, F> {
    /// Allocates all that the steps need.
    pub fn new(flow: F) -> Self {
        let band = flow.band();
        let symbol = || band.modes().map(|mode| flow.symbol(mode));
        Self {
            symbol: symbol().map(rounded).collect(),
            stiffness: stiffness(symbol()),
            probe: Aligned::zeros(band.state_len()),
            source: Aligned::zeros(band.state_len()),
            sum: Aligned::zeros(band.state_len()),
            flow,
        }
    }

    /// Advances `∂û/∂t = L û + N(û) + f̂` by `dt > 0`. `forcing` lists the entries of `f̂` that
    /// are not zero, by their index in the state, and is held fixed.
    ///
    /// If `dt` times the fastest frequency exceeds 2.5, the step is divided evenly, and what
    /// remains of it is divided afresh after each substep.
    ///
    /// # Panics
    /// If the state or an index does not fit the flow's [`Band`](crate::Band).
    pub fn step(
        &mut self,
        state: &mut [Complex<T>],
        forcing: &[(usize, Complex<T>)],
        dt: f64,
    ) -> Result<(), Unstable> {
        assert_eq!(
            state.len(),
            self.symbol.len(),
            "the state is not on the flow's band"
        );
        let mut remaining = dt;
        for taken in 0..MAX_SUBSTEPS {
            let frequency = self.flow.nonlinear(state, &mut self.source);
            let substeps = (remaining * (frequency + self.stiffness) / STABLE_RADIUS).floor() + 1.0;
            if substeps.is_nan() || substeps > (MAX_SUBSTEPS - taken) as f64 {
                break;
            }
            let h = remaining / substeps;
            self.substep(state, forcing, h);
            if substeps <= 1.0 {
                return Ok(());
            }
            remaining -= h;
        }
        Err(Unstable)
    }

    /// One step of the scheme, with `N(state)` already in `source`.
    fn substep(&mut self, state: &mut [Complex<T>], forcing: &[(usize, Complex<T>)], h: f64) {
        let [sixth, half, whole] = [h / 6.0, h / 2.0, h].map(T::of);
        self.stage(state, forcing, |u, probe, sum, slope| {
            *sum = slope.at(*u);
            *probe = *u + *sum * half;
        });
        for reach in [half, whole] {
            self.flow.nonlinear(&self.probe, &mut self.source);
            self.stage(state, forcing, |u, probe, sum, slope| {
                let k = slope.at(*probe);
                *sum += k + k;
                *probe = *u + k * reach;
            });
        }
        self.flow.nonlinear(&self.probe, &mut self.source);
        self.stage(state, forcing, |u, probe, sum, slope| {
            *u += (*sum + slope.at(*probe)) * sixth
        });
    }

    /// Adds the forcing to `source`, then calls `update(state, probe, sum, slope)` on each mode.
    fn stage(
        &mut self,
        state: &mut [Complex<T>],
        forcing: &[(usize, Complex<T>)],
        update: impl Fn(&mut Complex<T>, &mut Complex<T>, &mut Complex<T>, Slope<T>),
    ) {
        for &(index, force) in forcing {
            self.source[index] += force;
        }
        vectorised(
            #[inline(always)]
            || {
                let values = state.iter_mut().zip(&mut *self.probe).zip(&mut *self.sum);
                let terms = self.symbol.iter().zip(&*self.source);
                for (((u, probe), sum), (&symbol, &source)) in values.zip(terms) {
                    update(u, probe, sum, Slope { symbol, source });
                }
            },
        );
    }
}

/// The right-hand side of one mode.
struct Slope<T> {
    symbol: Complex<T>,
    source: Complex<T>,
}

impl<T: Real> Slope<T> {
    #[inline(always)]
    fn at(&self, amplitude: Complex<T>) -> Complex<T> {
        self.symbol * amplitude + self.source
    }
}

/// The largest magnitude in a linear symbol.
pub(crate) fn stiffness(symbol: impl Iterator<Item = Complex<f64>>) -> f64 {
    symbol.map(|entry| entry.norm()).fold(0.0, f64::max)
}
