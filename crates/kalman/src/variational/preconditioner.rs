//! The diagonal of the Hessian in Fourier space, from random probes of the adjoint.

use ndarray::{Array2, Array3, ArrayView3};
use whorls_core::{Differentiable, Observations, Result, Sampling, Time};
use whorls_spectral::{Seed, Stream};

use super::window::{Window, over_errors};

/// The probes of each frame's observations, which give their information on a mode to about a fifth.
const PROBES: usize = 24;

/// `P = (1 + λ h)^(−½)` for each frame of `window`, `[channel, mode]`. `λ` are the eigenvalues of `B` or
/// `Q`, and `h` is the information that the frame's own and later observations have on a mode.
///
/// That is the mean periodogram of `Σₛ F′ᵀ … F′ᵀ Hᵀ R^(−½) ξₛ` for white `ξ`. It has a part that
/// persistence would give, which is cheap and may be sharp, and a part that the dynamics scatter from
/// other modes, which is smooth. So one sweep of the adjoint, averaged over shells, gives the second.
pub(super) fn preconditioner(
    window: &Window,
    forecaster: &mut dyn Differentiable,
) -> Result<Vec<Array2<f32>>> {
    // The minimum does not depend on these draws, so they need no seed of the caller's.
    let stream = &mut Sampling::new(0, Seed::default()).stream(0, 0);
    let trajectory = window.trajectory(forecaster, &window.controls)?;
    let mut direct = Array2::zeros(window.model_errors.eigenvalues().dim());
    let mut carried = Array3::zeros(window.background.dim());
    let mut persisted = carried.clone();
    let mut gains = Vec::new();
    for (frame, state) in trajectory.iter().enumerate().rev() {
        let (errors, observations) = (window.errors(frame), &window.observations[frame]);
        if frame + 1 < trajectory.len() {
            let time = window.start + frame as Time;
            carried = forecaster.adjoint(state.view(), time, carried.view())?;
        }
        for _ in 0..PROBES {
            let periodogram =
                errors.periodogram(probe(state.view(), observations, stream)?.view())?;
            direct.scaled_add(1.0 / PROBES as f32, &periodogram);
        }
        let scattered = errors.shell_means(errors.periodogram((&carried - &persisted).view())?);
        let hessian = (scattered + &direct) * errors.eigenvalues() + 1.0;
        gains.push(hessian.sqrt().recip());

        let own = probe(state.view(), observations, stream)?;
        carried += &own;
        persisted += &own;
    }
    gains.reverse();
    Ok(gains)
}

/// `Hᵀ R^(−½) ξ`, for white noise `ξ` on the `observations`, with `H` linearised about `state`.
fn probe(
    state: ArrayView3<f32>,
    observations: &[Observations],
    stream: &mut Stream,
) -> Result<Array3<f32>> {
    let mut probe = Array3::zeros(state.dim());
    for each in observations {
        let white = (each.values).mapv(|y| {
            if y.is_nan() {
                y
            } else {
                stream.normal() as f32
            }
        });
        let scaled = over_errors(each, white);
        (each.instrument).add_adjoint_at(state, scaled.view(), probe.view_mut())?;
    }
    Ok(probe)
}
