//! The EDSR baseline, which sees one observation at a time.

use whorls_nn::candle::{self, Tensor};
use whorls_nn::ops::Fourier;
use whorls_nn::{Backend, Replay};
use whorls_spectral::Grid;

use crate::Edsr;
use crate::prediction::resample;

/// Runs a trained [`Edsr`] on observations, without their Nyquist modes as in its training.
pub struct Upscaler(Replay);

impl Upscaler {
    /// For a `network` on `backend`, and observations on the grid `coarse`.
    pub fn new(network: Edsr, coarse: Grid, backend: &Backend) -> Self {
        let coarse = Fourier::new(coarse);
        Self(Replay::new(backend, move |inputs| {
            Ok(vec![
                resample(&inputs[0], &coarse, &coarse)?.apply(&network)?,
            ])
        }))
    }

    /// The fine fields of `observed`, both `[batch, 1, y, x]`.
    pub fn apply(&mut self, observed: &Tensor) -> candle::Result<Tensor> {
        Ok(self.0.run(std::slice::from_ref(observed))?.remove(0))
    }
}
