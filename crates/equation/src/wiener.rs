//! Forecasts along a given path of the noise that drives an equation.
//!
//! Over one frame, each white noise is cut off after the first terms of its Karhunen-Loève series:
//!
//! ```text
//! Ẇ(t) = z₀ + √2 Σₚ zₚ cos(p π t),      0 ≤ t ≤ 1
//! ```
//!
//! A *path* lists these standard normal `z`: first `z₀` of every wave, then `z₁`, and so on.

use std::f64::consts::{PI, SQRT_2};

use nalgebra::DMatrix;
use whorls_core::Error;
use whorls_nn::Semilinear;
use whorls_nn::candle::{Device, Tensor};

use crate::{Equation, Result, Unit};

/// The terms of the series. With more, the error of a frame of the stochastic benchmark falls no further.
pub(crate) const HARMONICS: usize = 4;

/// The [driven](Equation::driven) waves of an equation.
pub struct Wiener {
    /// The places in a flattened state `[channel, ky, kx, 2]` that they have a part in.
    places: Tensor,
    /// `[place, wave]`: those parts, with their coefficients.
    parts: DMatrix<f64>,
}

/// `W(t)`, where the `z` of this `harmonic` is one and the others are zero.
fn integral(harmonic: usize, t: f64) -> f64 {
    let (frequency, t) = (harmonic as f64 * PI, t.clamp(0.0, 1.0));
    match harmonic {
        0 => t,
        _ => SQRT_2 * (frequency * t).sin() / frequency,
    }
}

impl Equation {
    /// Its driven waves on `device`, for spectra of channels in these `units`, if it has any.
    pub fn wiener(&self, units: &[Unit], device: &Device) -> Result<Option<Wiener>> {
        self.check(units.len())?;
        if self.driven.is_empty() {
            return Ok(None);
        }
        let (mut places, mut parts) = (Vec::new(), Vec::new());
        let modes = (0..units.len()).flat_map(|own| self.grid.modes().map(move |mode| (own, mode)));
        for (index, (channel, mode)) in (0_u32..).zip(modes) {
            let amplitudes = self.driven.iter().map(|wave| {
                let size = f64::from(channel == wave.channel) * wave.coefficient;
                size * wave.scale(units) * wave.term.amplitude(mode)
            });
            if amplitudes
                .clone()
                .any(|amplitude| amplitude.norm_sqr() > 0.0)
            {
                places.extend([2 * index, 2 * index + 1]);
                parts.extend(amplitudes.clone().map(|amplitude| amplitude.re));
                parts.extend(amplitudes.map(|amplitude| amplitude.im));
            }
        }
        Ok(Some(Wiener {
            parts: DMatrix::from_row_slice(places.len(), self.driven.len(), &parts),
            places: Tensor::new(places, device)?,
        }))
    }

    /// The length of a path.
    pub fn path_len(&self) -> usize {
        HARMONICS * self.driven.len()
    }
}

impl Wiener {
    /// The spectra `x` one frame later, along each column of `paths`. `x` has as many samples, or one for all.
    ///
    /// The noise of each substep goes in half before it and half after (Strang 1968).
    pub fn forecast(
        &self,
        dynamics: &Semilinear,
        x: &Tensor,
        paths: &DMatrix<f64>,
    ) -> Result<Tensor> {
        let (waves, samples) = (self.parts.ncols(), paths.ncols());
        Error::check_shape("a path", &[paths.nrows()], &[HARMONICS * waves])?;
        let shape = [&[samples], x.dims().get(1..).unwrap_or_default()].concat();
        let h = 1.0 / dynamics.substeps() as f64;
        let kicked = |x: &Tensor, substep: usize| -> Result<Tensor> {
            let t = substep as f64 * h;
            let terms = (0..HARMONICS).map(|p| {
                paths.rows(p * waves, waves) * (integral(p, t + h / 2.0) - integral(p, t - h / 2.0))
            });
            let kicks: DMatrix<f32> = (&self.parts * terms.sum::<DMatrix<f64>>()).cast();
            let kicks = Tensor::from_slice(kicks.as_slice(), (samples, kicks.nrows()), x.device())?;
            let flat = x.broadcast_as(&shape[..])?.reshape((samples, ()))?;
            Ok((flat.index_add(&self.places, &kicks, 1)?).reshape(&shape[..])?)
        };
        (1..=dynamics.substeps()).try_fold(kicked(x, 0)?, |x, substep| {
            kicked(&dynamics.substep(&x)?, substep)
        })
    }
}
