use whorls_spectral::{Complex, Mode, Real};

use crate::Band;

/// An equation `∂û/∂t = L û + N(û)`, with `L` diagonal in Fourier space.
///
/// A flow owns its scratch space, so each thread needs its own.
pub trait Flow<T: Real> {
    /// The modes of the state `û`.
    fn band(&self) -> Band;

    /// The entry of `L` for `mode`, which all channels share. What sets them apart belongs to `N`.
    fn symbol(&self, mode: Mode) -> Complex<f64>;

    /// Overwrites `out` with the dealiased `N(û)`. Both slices have [`Band::state_len`] values.
    ///
    /// Returns a bound on the frequencies at which `N` turns the modes, which limits the time
    /// step: for advection, the maximum of `|u| kx + |v| ky` over the grid and the band.
    fn nonlinear(&mut self, state: &[Complex<T>], out: &mut [Complex<T>]) -> f64;

    /// Whether `N` is that of [`Vorticity`](crate::Vorticity), the one term that the GPU computes.
    fn is_vorticity_advection(&self) -> bool {
        false
    }
}

impl<T: Real, F: Flow<T> + ?Sized> Flow<T> for Box<F> {
    fn band(&self) -> Band {
        (**self).band()
    }

    fn symbol(&self, mode: Mode) -> Complex<f64> {
        (**self).symbol(mode)
    }

    fn nonlinear(&mut self, state: &[Complex<T>], out: &mut [Complex<T>]) -> f64 {
        (**self).nonlinear(state, out)
    }

    fn is_vorticity_advection(&self) -> bool {
        (**self).is_vorticity_advection()
    }
}
