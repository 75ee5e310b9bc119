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

/// How [`Rk4`] treats the linear part of a flow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    /// Like the rest of the right-hand side, so that the largest `|L|` limits the step.
    Classical,
    /// Exactly, by stepping `exp(−Lt) û`, so that only the advection limits the step.
    IntegratingFactor,
    /// Apart, by multiplying by `exp(Lh)` after each step of the rest. That is of first order in
    /// `L`, and is how some models apply their hyperdiffusion.
    Split,
}

impl Scheme {
    /// What a linear symbol adds to the frequency that limits the step.
    pub(crate) fn stiffness(self, symbol: &[Complex<f64>]) -> f64 {
        match self {
            Self::Classical => symbol.iter().map(|entry| entry.norm()).fold(0.0, f64::max),
            Self::IntegratingFactor | Self::Split => 0.0,
        }
    }
}

/// The fourth-order Runge-Kutta scheme for a [`Flow`], with substeps where it needs them.
pub struct Rk4<T, F> {
    flow: F,
    scheme: Scheme,
    symbol: Vec<Complex<f64>>,
    stiffness: f64,
    /// `L`, or in the other schemes `exp(Lh/2) − 1`, which keeps the digits of a weak drag.
    linear: Vec<Complex<T>>,
    /// The `h` of that factor.
    factor_step: Option<T>,
    /// The point at which the next slope is taken.
    probe: Aligned<T>,
    /// The nonlinear term and the forcing there.
    source: Aligned<T>,
    /// The weighted slopes so far.
    sum: Aligned<T>,
}

impl<T: Real, F: Flow<T>> Rk4<T, F> {
    /// The classical scheme. Allocates all that the steps need.
    pub fn new(flow: F) -> Self {
        Self::with_scheme(flow, Scheme::Classical)
    }

    /// Any scheme.
    pub fn with_scheme(flow: F, scheme: Scheme) -> Self {
        let band = flow.band();
        let symbol: Vec<_> = band.modes().map(|mode| flow.symbol(mode)).collect();
        Self {
            scheme,
            stiffness: scheme.stiffness(&symbol),
            linear: symbol.iter().copied().map(rounded).collect(),
            factor_step: None,
            symbol,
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
            // Adding −0 changes no number, so the compiler drops the addition.
            let nothing = |_, _| Complex::new(T::neg_zero(), T::neg_zero());
            let carry = |e: Complex<T>, z: Complex<T>| z + e * z;
            match self.scheme {
                Scheme::Classical => self.substep(state, forcing, h, |l, u| l * u, |_, z| z),
                Scheme::IntegratingFactor => {
                    self.set_factor(T::of(h));
                    self.substep(state, forcing, h, nothing, carry);
                }
                Scheme::Split => {
                    self.set_factor(T::of(h));
                    self.substep(state, forcing, h, nothing, |_, z| z);
                    self.stage(state, &[], |[u, ..], e, _| *u = carry(e, carry(e, *u)));
                }
            }
            if substeps <= 1.0 {
                return Ok(());
            }
            remaining -= h;
        }
        Err(Unstable)
    }

    fn set_factor(&mut self, h: T) {
        if self.factor_step.replace(h) != Some(h) {
            for (factor, symbol) in self.linear.iter_mut().zip(&self.symbol) {
                *factor = rounded((symbol * (h.as_f64() / 2.0)).exp() - 1.0);
            }
        }
    }

    /// One step of the scheme, with `N(state)` already in `source`.
    ///
    /// Given a mode's entry of `linear`, `slope` is the linear part of its slope, and `carry`
    /// takes an amplitude over half the step by the integrating factor.
    fn substep(
        &mut self,
        state: &mut [Complex<T>],
        forcing: &[(usize, Complex<T>)],
        h: f64,
        slope: impl Fn(Complex<T>, Complex<T>) -> Complex<T>,
        carry: impl Fn(Complex<T>, Complex<T>) -> Complex<T>,
    ) {
        let [sixth, half, whole] = [h / 6.0, h / 2.0, h].map(T::of);
        self.stage(state, forcing, |[u, probe, sum], linear, source| {
            *sum = carry(linear, slope(linear, *u) + source);
            *u = carry(linear, *u);
            *probe = *u + *sum * half;
        });
        self.flow.nonlinear(&self.probe, &mut self.source);
        self.stage(state, forcing, |[u, probe, sum], linear, source| {
            let k = slope(linear, *probe) + source;
            *sum += k + k;
            *probe = *u + k * half;
        });
        self.flow.nonlinear(&self.probe, &mut self.source);
        self.stage(state, forcing, |[u, probe, sum], linear, source| {
            let k = slope(linear, *probe) + source;
            *sum = carry(linear, *sum + (k + k));
            *probe = carry(linear, *u + k * whole);
        });
        self.flow.nonlinear(&self.probe, &mut self.source);
        self.stage(state, forcing, |[u, probe, sum], linear, source| {
            *u = carry(linear, *u) + (*sum + (slope(linear, *probe) + source)) * sixth;
        });
    }

    /// Adds the forcing to `source`, then calls `update([state, probe, sum], linear, source)` on each mode.
    fn stage(
        &mut self,
        state: &mut [Complex<T>],
        forcing: &[(usize, Complex<T>)],
        update: impl Fn([&mut Complex<T>; 3], Complex<T>, Complex<T>),
    ) {
        for &(index, force) in forcing {
            self.source[index] += force;
        }
        vectorised(
            #[inline(always)]
            || {
                let values = state.iter_mut().zip(&mut *self.probe).zip(&mut *self.sum);
                let terms = self.linear.iter().zip(&*self.source);
                for (((u, probe), sum), (&linear, &source)) in values.zip(terms) {
                    update([u, probe, sum], linear, source);
                }
            },
        );
    }
}
