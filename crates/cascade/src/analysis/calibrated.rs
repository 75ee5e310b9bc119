//! The size of the members' departures from the mean, under a diagonal gain.

use whorls_nn::candle::{self, Device, Tensor};
use whorls_nn::ops::{filter, scale_rows};

use crate::corrector::{Conditioning, log_rms};
use crate::{Calibration, Model};

/// The largest factor, either way, that calibration puts on a departure. A briefly trained sampler
/// needs large ones.
const LARGEST_FACTOR: f64 = 100.0;

/// A model's [`Calibration`], on the device.
pub(crate) struct Calibrated {
    /// For each channel. It changes nothing if the model has none.
    channels: Vec<Calibration>,
    /// Their slopes, `[1, channel, 3]`.
    slopes: Tensor,
}

impl Calibrated {
    pub fn new(model: &Model, device: &Device) -> candle::Result<Self> {
        let fitted = model
            .assessment
            .iter()
            .flat_map(|assessment| &assessment.calibration);
        let mut channels: Vec<_> = fitted.cloned().collect();
        channels.resize(model.channels(), Calibration::default());
        let slopes = channels
            .iter()
            .flat_map(|channel| channel.slopes.map(|slope| slope as f32));
        Ok(Self {
            slopes: Tensor::from_iter(slopes, device)?.reshape((1, (), 3))?,
            channels,
        })
    }

    /// `[batch, channel, 3]`: the predictors of a [`Calibration`], from spectra.
    pub fn predictors(
        conditioning: &Conditioning,
        departure: &Tensor,
        correction: &Tensor,
    ) -> candle::Result<Tensor> {
        let large_scales = conditioning.fine.resize(correction, &conditioning.coarse)?;
        let sizes = [
            log_rms(departure)?,
            log_rms(&filter(correction, &conditioning.small_scales)?)?,
            log_rms(&filter(&large_scales, &conditioning.finest_octave)?)?,
        ];
        Tensor::stack(&sizes, 2)
    }

    /// `[1, channel]`: the offsets for a filter of this `age`.
    pub fn offsets(&self, age: usize) -> candle::Result<Tensor> {
        let offsets = self
            .channels
            .iter()
            .map(|channel| channel.offset(age) as f32);
        Tensor::from_iter(offsets, self.slopes.device())?.unsqueeze(0)
    }

    /// `departure` at the size that the error is expected to have.
    pub fn scale(
        &self,
        conditioning: &Conditioning,
        [departure, correction]: [&Tensor; 2],
        offsets: &Tensor,
    ) -> candle::Result<Tensor> {
        let terms =
            Self::predictors(conditioning, departure, correction)?.broadcast_mul(&self.slopes)?;
        let log_factor = (terms.sum(2)? + offsets)?;
        let limit = LARGEST_FACTOR.ln();
        scale_rows(departure, &log_factor.clamp(-limit, limit)?.exp()?)
    }
}
