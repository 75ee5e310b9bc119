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
use whorls_nn::ops::Fourier;

use crate::{Equation, Result, Summand, Unit};

/// The terms of the series. What they leave out of `W` has 1.4% of its variance at the end of the frame.
pub(crate) const HARMONICS: usize = 4;

/// The [driven](Equation::driven) waves of an equation.
pub struct Wiener {
    /// `[wave, channel · ky · kx · 2]`: their spectra, with their coefficients.
    waves: Tensor,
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
        let fourier = Fourier::new(self.grid);
        let spectrum = |wave: &Summand, channel| {
            let size = f64::from(channel == wave.channel) * wave.coefficient * wave.scale(units);
            fourier.symbol(device, |mode| size * wave.term.amplitude(mode))
        };
        let mut spectra = Vec::new();
        for wave in &self.driven {
            for channel in 0..units.len() {
                spectra.push(spectrum(wave, channel)?);
            }
        }
        Ok(Some(Wiener {
            waves: Tensor::cat(&spectra, 0)?.reshape((self.driven.len(), ()))?,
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
        let (waves, samples) = (self.waves.dim(0)?, paths.ncols());
        Error::check_shape("a path", &[paths.nrows()], &[HARMONICS * waves])?;
        let shape = [&[samples], x.dims().get(1..).unwrap_or_default()].concat();
        let h = 1.0 / dynamics.substeps() as f64;
        let kicked = |x: &Tensor, substep: usize| -> Result<Tensor> {
            let t = substep as f64 * h;
            let terms = (0..HARMONICS).map(|p| {
                paths.rows(p * waves, waves) * (integral(p, t + h / 2.0) - integral(p, t - h / 2.0))
            });
            let increments: DMatrix<f32> = terms.sum::<DMatrix<f64>>().cast();
            let increments =
                Tensor::from_slice(increments.as_slice(), (samples, waves), x.device())?;
            Ok((increments.matmul(&self.waves)?.reshape(&shape[..])?).broadcast_add(x)?)
        };
        (1..=dynamics.substeps()).try_fold(kicked(x, 0)?, |x, substep| {
            kicked(&dynamics.substep(&x)?, substep)
        })
    }
}
