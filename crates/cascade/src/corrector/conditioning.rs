//! From the fields of a linear analysis to the corrector's inputs, and on to the next frame.

use ndarray::Array3;
use whorls_nn::Backend;
use whorls_nn::candle::{self, DType, Tensor};
use whorls_nn::ops::{Fourier, filter};
use whorls_spectral::Complex;

use super::{CorrectorInputs, InputLayout, TensorList, half, mask};
use crate::embedding::upload_all;
use crate::forecast::Dynamics;
use crate::{BandNetworks, Model, Result};

/// The part of the running mean of the coverage that one frame renews.
const COVERAGE_RENEWAL: f64 = 0.25;

/// A linear analysis in the networks' units: arrays `[channel, y, x]`, or tensors of a batch of them.
///
/// The network meets the observations only here, so one corrector serves every kind of them.
pub(crate) struct LinearFields<T> {
    /// `x̃` less the climatology.
    pub background: T,
    /// `x̄ − x̃`. That of a diagonal gain is on the coarse grid.
    pub increment: T,
    /// One where there are observations, on the grid of the increment.
    pub seen: T,
    /// The climatology, unless it is flat.
    pub climatology: Option<T>,
}

impl LinearFields<Array3<f32>> {
    /// The tensors of a batch, in the order in which [`Conditioning::inputs`] takes them.
    pub fn upload(batch: &[&Self], backend: &Backend) -> candle::Result<Vec<Tensor>> {
        let mut tensors = vec![
            upload_all(batch.iter().map(|fields| &fields.background), backend)?,
            upload_all(batch.iter().map(|fields| &fields.increment), backend)?,
            upload_all(batch.iter().map(|fields| &fields.seen), backend)?,
        ];
        if batch[0].climatology.is_some() {
            tensors.push(upload_all(
                batch.iter().flat_map(|fields| &fields.climatology),
                backend,
            )?);
        }
        Ok(tensors)
    }
}

/// The part of a cycle on the device that has no weights to train.
pub(crate) struct Conditioning {
    pub layout: InputLayout,
    /// The transforms on the networks' grid, and on the coarse one below the first level.
    pub fine: Fourier,
    pub coarse: Fourier,
    /// The filter of the modes that the coarse grid lacks.
    pub small_scales: Tensor,
    /// The filter of the finest octave of the coarse grid.
    pub finest_octave: Tensor,
    /// The filters `∇ ∇⁻²` along `[y, x]`, which make a velocity of a vorticity.
    inverse_gradient: [Tensor; 2],
    dynamics: Dynamics,
    /// `[1, 1, y, x]`.
    sea: Tensor,
}

impl Conditioning {
    pub fn new(model: &Model, networks: &BandNetworks, backend: &Backend) -> Result<Self> {
        let (dynamics, device) = (Dynamics::new(model, networks, backend)?, backend.device());
        let fine = dynamics.fine.clone();
        let coarse = Fourier::new(model.config.coarse_grid()?);
        let inverse_gradient = |axis: usize| {
            coarse.symbol(device, |mode| {
                let k = [mode.ky, mode.kx][axis];
                Complex::new(0.0, k / mode.norm().powi(2).max(f64::EPSILON))
            })
        };
        Ok(Self {
            layout: InputLayout::of(model, networks),
            small_scales: mask(&fine, [coarse.grid(), fine.grid()], device)?,
            finest_octave: mask(&coarse, [half(coarse.grid())?, coarse.grid()], device)?,
            inverse_gradient: [inverse_gradient(0)?, inverse_gradient(1)?],
            sea: upload_all([&model.embedding().mask()], backend)?,
            dynamics,
            fine,
            coarse,
        })
    }

    /// The memory of so many filters that have seen nothing.
    pub fn blank_memory(&self, batch: usize) -> candle::Result<Tensor> {
        let [ky, kx] = self.fine.grid().spectrum_shape();
        let shape = (batch, self.layout.memory_planes(), ky, kx, 2);
        Tensor::zeros(shape, DType::F32, self.sea.device())
    }

    /// The spectra of the estimate in a `memory`.
    pub fn estimate(&self, memory: &Tensor) -> candle::Result<Tensor> {
        memory.narrow(1, 0, self.layout.channels)
    }

    /// The spectra of the correction in a `memory`.
    pub fn correction(&self, memory: &Tensor) -> candle::Result<Tensor> {
        memory.narrow(1, self.layout.channels, self.layout.channels)
    }

    /// The inputs for the [uploaded](LinearFields::upload) fields at the start of `tensors`.
    pub fn inputs(
        &self,
        memory: &Tensor,
        tensors: &mut TensorList,
    ) -> candle::Result<CorrectorInputs> {
        let Self {
            layout,
            fine,
            coarse,
            ..
        } = self;
        let fields = LinearFields {
            background: tensors.take()?,
            increment: tensors.take()?,
            seen: tensors.take()?,
            climatology: tensors.take_if(layout.interpolated)?,
        };
        let own = if layout.interpolated { fine } else { coarse };
        let forecast = fine.forward(&fields.background)?;
        let increment = own.forward(&fields.increment)?;
        let correction = self.correction(memory)?;

        let coarse_increment = own.resize(&increment, coarse)?;
        let large_scales = (fine.resize(&forecast, coarse)? + &coarse_increment)?;
        let octave = filter(&coarse_increment, &self.finest_octave)?;
        let mut context = vec![
            filter(&large_scales, &self.inverse_gradient[0])?,
            filter(&large_scales, &self.inverse_gradient[1])?,
            coarse_increment.clone(),
            octave.clone(),
            filter(&fine.resize(&correction, coarse)?, &self.finest_octave)?,
        ];
        let mut coverage = None;
        if layout.inexact {
            context.push(own.resize(&own.forward(&(1.0 - &fields.seen)?)?, coarse)?);
            let now = own.resize(&own.forward(&(&fields.seen * COVERAGE_RENEWAL)?)?, fine)?;
            let before = memory.narrow(1, 2 * layout.channels, layout.channels)?;
            coverage = Some((now + (before * (1.0 - COVERAGE_RENEWAL))?)?);
        }

        let batch = forecast.dim(0)?;
        let forcing = self
            .dynamics
            .statics
            .as_ref()
            .map(|fields| fields.forcing.repeat(batch));
        let statics = fields
            .climatology
            .clone()
            .map(Ok)
            .or(forcing)
            .map(|maps| fine.forward(&Tensor::cat(&[maps?, self.sea.repeat(batch)?], 1)?));
        let statics = statics.transpose()?;
        let whole_forecast = match statics.as_ref().filter(|_| layout.interpolated) {
            Some(statics) => (&forecast + statics.narrow(1, 0, layout.channels)?)?,
            None => forecast.clone(),
        };
        Ok(CorrectorInputs {
            responses: self.dynamics.responses(
                &whole_forecast,
                [&coarse_increment, &octave],
                coarse,
            )?,
            background: if layout.interpolated {
                (forecast + &increment)?
            } else {
                forecast
            },
            increment: layout.interpolated.then_some(increment),
            context: Tensor::cat(&context, 1)?,
            large_scales,
            correction,
            coverage,
            statics,
        })
    }

    /// The spectra of the linear analysis that `inputs` came from.
    pub fn linear_analysis(&self, inputs: &CorrectorInputs) -> candle::Result<Tensor> {
        let large_scales = self.fine.resize(&inputs.background, &self.coarse)?;
        let increment = (&inputs.large_scales - large_scales)?;
        &inputs.background + self.coarse.resize(&increment, &self.fine)?
    }

    /// The inputs once the posterior `mean` is found, which members depart from, and the memory that
    /// the next frame starts with.
    pub fn after(
        &self,
        inputs: CorrectorInputs,
        mean: Tensor,
    ) -> candle::Result<(CorrectorInputs, Tensor)> {
        let mut correction = (&mean - &inputs.background)?;
        if let Some(increment) = &inputs.increment {
            correction = (correction + increment)?;
        }
        let planes: Vec<_> = [&mean, &correction]
            .into_iter()
            .chain(&inputs.coverage)
            .collect();
        let memory = Tensor::cat(&planes, 1)?;
        let inputs = CorrectorInputs {
            large_scales: self.fine.resize(&mean, &self.coarse)?,
            background: mean,
            correction,
            ..inputs
        };
        Ok((inputs, memory))
    }
}
