//! The trained denoisers: the exact Gaussian one of a climate, plus the network's correction.

use whorls_diffusion::{Denoiser, NoiseLevel, from_columns, to_columns};
use whorls_nn::candle::{Error, Result, Tensor};
use whorls_nn::ops::filter;
use whorls_theory::{Gain, LinearGaussian, Noising};

use crate::climate::whitening;
use crate::network::{Inputs, features};
use crate::{Prior, Reading};

/// `E[x₀ | xₜ]` for anomalies `[member, 1, y, x]`. It is differentiable.
impl Denoiser for Prior {
    fn denoise(&self, noisy: &Tensor, level: NoiseLevel) -> Result<Tensor> {
        let level = level.noising()?;
        let gaussian = self.filter(noisy, |power| level.gain(power))?;
        self.correction(noisy, level, &gaussian, None)? + gaussian
    }
}

/// `E[x₀ | xₜ, y]`, from the network that was trained with observations.
pub(crate) struct Conditional<'a> {
    pub prior: &'a Prior,
    pub reading: &'a Reading,
}

impl Denoiser for Conditional<'_> {
    /// With `K = P Hᵀ Γ⁻¹`, the Gaussian estimate is `g = Bx + K(y − HBx)`. The network's
    /// correction `δ` may not undo what was observed, so the result is `g + δ − KHδ`.
    fn denoise(&self, noisy: &Tensor, level: NoiseLevel) -> Result<Tensor> {
        let (level, problem) = (level.noising()?, &self.reading.problem);
        let gain = Gain::new(problem, level).map_err(Error::wrap)?;
        let update = |residual| from_columns(&gain.update(&residual).map_err(Error::wrap)?, noisy);

        let unguided = self.prior.filter(noisy, |power| level.gain(power))?;
        let gaussian = (update(self.reading.evidence().residual(&unguided)?)? + unguided)?;
        let correction = self
            .prior
            .correction(noisy, level, &gaussian, Some(self.reading))?;
        let observed = problem
            .apply(&to_columns(&correction)?)
            .map_err(Error::wrap)?;
        (gaussian + correction)? - update(observed)?
    }
}

impl Prior {
    /// What the network adds to the `gaussian` estimate.
    fn correction(
        &self,
        noisy: &Tensor,
        level: Noising,
        gaussian: &Tensor,
        reading: Option<&Reading>,
    ) -> Result<Tensor> {
        let (members, device) = (noisy.dim(0)?, noisy.device());
        let plane =
            |values: Vec<f32>| Tensor::from_vec(values.repeat(members), noisy.shape(), device);
        let reading = reading.filter(|reading| !reading.values.is_empty());
        let mask = match reading {
            Some(Reading { blocks, seen, .. }) => plane(
                blocks
                    .repeat(seen.view())
                    .into_iter()
                    .map(f32::from)
                    .collect(),
            )?,
            None => noisy.zeros_like()?,
        };
        let pattern = plane(self.climate.pattern())?;
        let features = features(
            level,
            reading.map(|r| r.error),
            self.case,
            self.config.cases.len(),
        );
        let correction = self.network.forward(Inputs {
            estimate: &(gaussian + &pattern)?,
            context: &Tensor::cat(&[self.filter(noisy, whitening(level))?, pattern, mask], 1)?,
            features: &Tensor::from_vec(
                features.repeat(members),
                (members, features.len()),
                device,
            )?,
        })?;
        self.filter(&correction, self.climate.unit(level))
    }

    /// `f(Σ) x` for the climate's `Σ`, on the device.
    fn filter(&self, fields: &Tensor, f: impl Fn(f64) -> f64) -> Result<Tensor> {
        let (fourier, power) = (self.network.fourier(), self.climate.covariance.power());
        let gains = fourier.symbol(fields.device(), |mode| {
            f(power[self.grid().index_of(mode)]).into()
        })?;
        fourier.inverse(&filter(&fourier.forward(fields)?, &gains)?)
    }
}
