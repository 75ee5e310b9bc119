//! The published scheme: at every level a forecast, then a diffusion sample.
//!
//! ```text
//! x̃ᵣ = F(x̂ᵣ at t − 1)        cᵣ = lift(x̂ᵣ₋₁ at t),  x̂₀ = y        x̂ᵣ ~ p(x | x̃ᵣ, cᵣ, r)
//! ```

use std::sync::Arc;

use whorls_nn::candle::{self, DType, Tensor};
use whorls_nn::ops::Fourier;
use whorls_nn::{Backend, NnError, Origin, Parameters, Replay, white_noise};
use whorls_spectral::{Grid, Stream};

use crate::prediction::{epsilon, forecast, resample};
use crate::{Fno, PaperNetworks, PaperUnet, Refinement, Result, Signal, Weights};

struct Level {
    fourier: Fourier,
    /// One DDIM step, from `[x_τ, x̃, c, fresh noise, a row of the schedule]`.
    step: Replay,
}

/// Iterative refinement, which advances a batch of independent chains a frame at a time.
pub struct RefinementChain {
    coarse: Fourier,
    levels: Vec<Level>,
    forecaster: Option<Fno>,
    refinement: Refinement,
    /// `[steps, 6]`: each step's timestep, then its coefficients, which start with `α` and `σ`.
    schedule: Tensor,
    backend: Backend,
}

impl RefinementChain {
    /// The method on `grids`, which run from the observations' to the finest.
    pub fn new(
        networks: &PaperNetworks,
        weights: &Weights,
        grids: &[Grid],
        backend: &Backend,
    ) -> Result<Self> {
        networks.check(grids)?;
        let stored = |name: &str| {
            let missing = || NnError::MissingTensor(format!("{name}.*"));
            weights.get(name).map(Origin::Stored).ok_or_else(missing)
        };
        let mut correctors: Vec<Arc<PaperUnet>> = Vec::new();
        let mut levels = Vec::new();
        for (index, &grid) in grids[1..].iter().enumerate() {
            if networks.per_level || index == 0 {
                let origin = stored(&networks.corrector_name(index))?;
                let (corrector, _) = Parameters::build(origin, backend, |builder| {
                    PaperUnet::new(builder, &networks.corrector)
                })?;
                correctors.push(Arc::new(corrector));
            }
            let corrector = correctors[correctors.len() - 1].clone();
            levels.push(Level {
                fourier: Fourier::new(grid),
                step: ddim_step(corrector, networks.clone(), index, backend)?,
            });
        }
        let forecaster = networks.forecaster.as_ref().map(|config| {
            Parameters::build(stored("forecaster")?, backend, |builder| {
                Fno::new(builder, config)
            })
        });
        let sampler = networks.sampler()?;
        let timesteps = sampler.timesteps().iter().map(|&tau| tau as f32);
        let columns = [
            Tensor::from_iter(timesteps, backend.device())?.unsqueeze(1)?,
            sampler.coefficients(DType::F32, backend.device())?,
        ];
        let depth = networks.refinement.depth.unwrap_or(levels.len());
        Ok(Self {
            coarse: Fourier::new(grids[0]),
            levels: levels.split_off(levels.len() - depth),
            forecaster: forecaster.transpose()?.map(|(network, _)| network),
            refinement: networks.refinement,
            schedule: Tensor::cat(&columns, 1)?.contiguous()?,
            backend: backend.clone(),
        })
    }

    /// The grids of the levels that run, the finest last.
    pub fn grids(&self) -> impl ExactSizeIterator<Item = Grid> {
        self.levels.iter().map(|level| level.fourier.grid())
    }

    /// The fields `[chain, 1, y, x]` on each of [`Self::grids`], from those of the frame `before`.
    ///
    /// At the first frame `before` is empty, and the fields are the `observed` ones, interpolated.
    /// A later frame without an observation gets the forecasts. Each chain has one of the `streams`.
    pub fn advance(
        &mut self,
        before: &[Tensor],
        observed: Option<Tensor>,
        streams: &mut [Stream],
    ) -> candle::Result<Vec<Tensor>> {
        let forecasts = (self.levels.iter().zip(before))
            .map(|(level, x)| forecast(self.forecaster.as_ref(), x, &level.fourier));
        let mut fields = forecasts.collect::<candle::Result<Vec<_>>>()?;
        let Some(mut passed) = observed else {
            return Ok(fields);
        };
        let mut passed_on = self.coarse.clone();
        if before.is_empty() {
            let lift = |level: &Level| resample(&passed, &passed_on, &level.fourier);
            return self.levels.iter().map(lift).collect();
        }
        for (position, field) in fields.iter_mut().enumerate() {
            let fourier = self.levels[position].fourier.clone();
            let condition = resample(&passed, &passed_on, &fourier)?;
            let posterior = self.sample(position, field, &condition, streams)?;
            match self.refinement.signal {
                Signal::Posterior => (passed, passed_on) = (posterior.clone(), fourier),
                Signal::Forecast => (passed, passed_on) = (field.clone(), fourier),
                Signal::Observation => {}
            }
            *field = posterior;
        }
        Ok(fields)
    }

    /// A draw from `p(x | forecast, condition, r)` at the level in this `position`.
    fn sample(
        &mut self,
        position: usize,
        forecast: &Tensor,
        condition: &Tensor,
        streams: &mut [Stream],
    ) -> candle::Result<Tensor> {
        let Level { fourier, step } = &mut self.levels[position];
        let [ny, nx] = fourier.grid().shape();
        let mut noise = || white_noise(streams, &[1, ny, nx], &self.backend);
        let mut x = noise()?;
        for row in 0..self.refinement.steps {
            let fresh = if self.refinement.eta > 0.0 {
                noise()?
            } else {
                x.clone()
            };
            let row = self.schedule.get(row)?;
            x = step
                .run(&[x, forecast.clone(), condition.clone(), fresh, row])?
                .remove(0);
        }
        Ok(x)
    }
}

/// The [`Level::step`] of level `index`.
fn ddim_step(
    corrector: Arc<PaperUnet>,
    networks: PaperNetworks,
    index: usize,
    backend: &Backend,
) -> Result<Replay> {
    let sampler = networks.sampler()?;
    Ok(Replay::new(backend, move |inputs| {
        let [x, forecast, condition, fresh, row] = std::array::from_fn(|i| &inputs[i]);
        let noise = row.narrow(0, 0, 3)?.broadcast_left(x.dim(0)?)?;
        let (epsilon, _) = epsilon(
            (&corrector, &networks),
            [x, forecast, condition],
            &noise,
            index,
        )?;
        Ok(vec![sampler.step(
            x,
            &epsilon,
            fresh,
            &row.narrow(0, 1, 5)?,
        )?])
    }))
}
