//! The learned forecasters.

mod closure;
mod dynamics;

use std::ops::Range;

use ndarray::{Array2, Array3, ArrayView2, Axis};
use whorls_core::{Error, Forecaster, States, Time};
use whorls_kalman::ensemble::TrainedModel;
use whorls_kalman::interpolation::InverseModel;
use whorls_nn::candle::Tensor;
use whorls_nn::ops::Fourier;
use whorls_nn::{Backend, Replay};
use whorls_papers::{Fno, PaperNetworks};
use whorls_spectral::Grid;

pub(crate) use self::closure::Closure;
pub(crate) use self::dynamics::Dynamics;
use crate::embedding::{Embedding, upload_all};
use crate::{CascadeError, ForecastSource, Model, Networks, Result};

/// The learned dynamics of a [`Model`], on their own. On land the forecast means nothing.
pub struct LearnedForecaster {
    step: Step,
    embedding: Embedding,
    /// The mean of each channel, as a frame.
    level: Array3<f32>,
    backend: Backend,
}

enum Step {
    /// Takes embedded fields over one frame.
    Networks(Replay),
    Linear(InverseModel),
}

impl LearnedForecaster {
    /// The forecaster of `model`, on `backend`. It is persistence if training found nothing better.
    pub fn new(model: &Model, backend: &Backend) -> Result<Self> {
        let embedding = model.embedding();
        let fourier = Fourier::new(embedding.grid);
        let is_linear = model.forecast_source() == Some(ForecastSource::InverseModel);
        let step = match &model.config.networks {
            _ if is_linear && let Some(statistics) = &model.statistics => {
                Step::Linear(statistics.inverse_model(&model.domain)?)
            }
            Networks::Bands(networks) => {
                let dynamics = Dynamics::new(model, networks, backend)?;
                Step::Networks(Replay::new(backend, move |fields: &[Tensor]| {
                    let next = dynamics.forecast(&fourier.forward(&fields[0])?)?;
                    Ok(vec![fourier.inverse(&next)?])
                }))
            }
            Networks::Paper(PaperNetworks {
                forecaster: Some(config),
                ..
            }) => {
                let fno =
                    model.build("forecaster", backend, |builder| Fno::new(builder, config))?;
                Step::Networks(Replay::new(backend, move |fields: &[Tensor]| {
                    Ok(vec![fno.forward(&fields[0], &fourier)?])
                }))
            }
            _ => return Err(CascadeError::Unsupported("this model has no forecaster")),
        };
        Ok(Self {
            step,
            level: embedding.level(),
            embedding,
            backend: backend.clone(),
        })
    }

    fn stepped(&mut self, states: &States, frames: Range<Time>) -> Result<States> {
        Error::check_shape("a state", &states.shape()[1..], self.level.shape())?;
        let step = match &mut self.step {
            Step::Networks(step) => step,
            Step::Linear(inverse_model) => {
                let mut states = states.clone();
                inverse_model.advance(&mut states, frames)?;
                return Ok(states);
            }
        };
        let embed = |state| self.embedding.embed(state, self.level.view());
        let embedded: Vec<_> = states.outer_iter().map(embed).collect();
        let mut fields = vec![upload_all(&embedded, &self.backend)?];
        for _ in frames {
            fields = step.run(&fields)?;
        }
        Ok(self.embedding.restore(&fields[0], self.level.view())?)
    }
}

impl Forecaster for LearnedForecaster {
    fn forecast(&mut self, field: ArrayView2<f32>) -> whorls_core::Result<Array2<f32>> {
        let states = field.insert_axis(Axis(0)).insert_axis(Axis(0)).to_owned();
        Ok(self
            .stepped(&states, 0..1)?
            .remove_axis(Axis(0))
            .remove_axis(Axis(0)))
    }

    fn advance(&mut self, states: &mut States, span: Range<Time>) -> whorls_core::Result<()> {
        *states = self.stepped(states, span)?;
        Ok(())
    }
}

impl TrainedModel for Model {
    type Backend = Backend;
    type Forecaster = LearnedForecaster;

    fn forecaster(&self, backend: &Backend) -> whorls_core::Result<LearnedForecaster> {
        Ok(LearnedForecaster::new(self, backend)?)
    }

    fn fields(&self) -> (Grid, f64) {
        (self.config.grid, self.scales[0].deviation)
    }
}
