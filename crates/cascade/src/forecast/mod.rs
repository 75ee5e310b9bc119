//! The learned forecasters.

mod closure;
mod driven;
mod dynamics;

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis};
use whorls_core::{Differentiable, Error, Forecaster, States, Time};
use whorls_kalman::ensemble::TrainedModel;
use whorls_kalman::interpolation::InverseModel;
use whorls_kalman::{FlowStatistics, SpectralErrors};
use whorls_nn::candle::{self, Tensor, Var};
use whorls_nn::ops::Fourier;
use whorls_nn::{Backend, Replay};
use whorls_papers::{Fno, PaperNetworks};
use whorls_spectral::Grid;

pub(crate) use self::closure::Closure;
pub(crate) use self::driven::DrivenForecaster;
pub(crate) use self::dynamics::Dynamics;
use crate::embedding::{Embedding, upload_all};
use crate::{CascadeError, ForecastSource, Model, Networks, Result, Scales};

/// The learned dynamics of a [`Model`], on their own. On land the forecast means nothing.
pub struct LearnedForecaster {
    step: Step,
    embedding: Embedding,
    /// With the inverse deviations, so that it embeds by the adjoint of restoring, and restores by that of embedding.
    dual: Embedding,
    /// The mean of each channel, as a frame.
    level: Array3<f32>,
    backend: Backend,
}

/// Takes embedded fields over one frame.
type Network = dyn Fn(&Tensor) -> candle::Result<Tensor> + Send + Sync;

enum Step {
    /// A network, and its recording, which is faster but has no gradient.
    Networks(Arc<Network>, Replay),
    Linear(InverseModel),
}

impl Step {
    fn of(
        backend: &Backend,
        network: impl Fn(&Tensor) -> candle::Result<Tensor> + Send + Sync + 'static,
    ) -> Self {
        let network = Arc::new(network);
        let recorded = network.clone();
        let replay = Replay::new(backend, move |fields: &[Tensor]| {
            Ok(vec![recorded(&fields[0])?])
        });
        Self::Networks(network, replay)
    }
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
                Step::of(backend, move |fields| {
                    fourier.inverse(&dynamics.forecast(&fourier.forward(fields)?)?)
                })
            }
            Networks::Paper(PaperNetworks {
                forecaster: Some(config),
                ..
            }) => {
                let fno =
                    model.build("forecaster", backend, |builder| Fno::new(builder, config))?;
                Step::of(backend, move |fields| fno.forward(fields, &fourier))
            }
            _ => return Err(CascadeError::Unsupported("this model has no forecaster")),
        };
        let inverse = |scales: &Scales| Scales {
            deviation: scales.deviation.recip(),
            ..scales.clone()
        };
        let inverses: Vec<_> = model.scales.iter().map(inverse).collect();
        Ok(Self {
            step,
            dual: Embedding::new(&model.domain, embedding.grid, &inverses),
            level: embedding.level(),
            embedding,
            backend: backend.clone(),
        })
    }

    /// What training measured of the flow of `model` and of this forecaster, with the mean at `time`.
    /// Where it did not measure the forecaster's errors, they are those of persistence.
    pub fn statistics(model: &Model, time: Time) -> Result<FlowStatistics> {
        let errors = |table: &dyn Fn(&Scales) -> &[f64]| {
            let (grid, channels) = (model.config.network_grid(), model.channels());
            SpectralErrors::new(&model.domain, grid, channels, |channel, mode| {
                let scales = &model.scales[channel];
                Scales::of(table(scales), mode) * scales.deviation.powi(2)
            })
        };
        let is_measured = model.forecast_source() == Some(ForecastSource::Networks);
        Ok(FlowStatistics {
            mean: match &model.statistics {
                Some(statistics) => statistics.climatology.at(time),
                None => model.embedding().level(),
            },
            anomalies: errors(&|scales| &scales.power)?,
            model_errors: errors(
                &|scales| match is_measured && !scales.forecast_error.is_empty() {
                    true => &scales.forecast_error,
                    false => &scales.change,
                },
            )?,
        })
    }

    /// `F′(x)ᵀ g` is the gradient of `gᵀ F(x)`.
    fn pulled_back(
        &self,
        state: ArrayView3<f32>,
        gradient: ArrayView3<f32>,
    ) -> Result<Array3<f32>> {
        Error::check_shape("a state", state.shape(), self.level.shape())?;
        Error::check_shape("a gradient", gradient.shape(), self.level.shape())?;
        let Step::Networks(network, _) = &self.step else {
            return Err(CascadeError::Unsupported(
                "this model forecasts with linear modes, which have no adjoint; use an ensemble filter",
            ));
        };
        let zero = Array3::zeros(self.level.dim());
        let state = self.embedding.embed(state, self.level.view());
        let state = Var::from_tensor(&upload_all([&state], &self.backend)?)?;
        let gradient = upload_all([&self.dual.embed(gradient, zero.view())], &self.backend)?;
        let gradients = (network(&state)? * gradient)?.sum_all()?.backward()?;
        let pulled = gradients.get(&state).ok_or(CascadeError::Unsupported(
            "this model's forecaster has no gradient",
        ))?;
        Ok(self.dual.restore(pulled, zero.view())?.remove_axis(Axis(0)))
    }

    fn stepped(&mut self, states: &States, frames: Range<Time>) -> Result<States> {
        Error::check_shape("a state", &states.shape()[1..], self.level.shape())?;
        let step = match &mut self.step {
            Step::Networks(_, step) => step,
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

impl Differentiable for LearnedForecaster {
    fn adjoint(
        &mut self,
        state: ArrayView3<f32>,
        _: Time,
        gradient: ArrayView3<f32>,
    ) -> whorls_core::Result<Array3<f32>> {
        Ok(self.pulled_back(state, gradient)?)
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
