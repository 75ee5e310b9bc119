//! Whatever steps a field forward by one frame: a solver or a network.

use ndarray::{Array2, ArrayView2, Axis, Ix2};
use whorls_nn::candle::{self, Tensor};
use whorls_nn::ops::Fourier;
use whorls_nn::{Backend, download};
use whorls_papers::Fno;
use whorls_pde::Solver;

use crate::cascade::bands::{Dynamics, Terrain};
use crate::{AssimilateError, Model, Networks, PaperNetworks, Result, Scales};

/// A model of the dynamics.
pub trait Forecaster {
    /// The field one frame after `field`, both `[y, x]`.
    fn forecast(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>>;
}

impl Forecaster for Solver {
    fn forecast(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        Ok(self.advance(field)?)
    }
}

impl<F: Forecaster + ?Sized> Forecaster for Box<F> {
    fn forecast(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        (**self).forecast(field)
    }
}

/// The learned dynamics of a [`Model`] of one variable and no land, on their own.
pub struct LearnedForecaster {
    network: Network,
    fourier: Fourier,
    scales: Scales,
    backend: Backend,
}

enum Network {
    /// With its terrain.
    Bands(Dynamics, Option<Tensor>),
    Fno(Box<Fno>),
}

impl LearnedForecaster {
    /// The forecaster of `model`, on `backend`.
    pub fn new(model: &Model, backend: &Backend) -> Result<Self> {
        if model.channels() > 1 || model.land().is_some() {
            return Err(AssimilateError::Unsuited(
                "the forecaster of a model with several variables or land runs only in its own filter".into(),
            ));
        }
        let network = match &model.config.networks {
            Networks::Bands(networks) => Network::Bands(
                Dynamics::new(model, networks, backend)?,
                Terrain::upload(model, backend)?,
            ),
            Networks::Paper(PaperNetworks {
                forecaster: Some(config),
                ..
            }) => Network::Fno(
                model
                    .build("forecaster", backend, |builder| Fno::new(builder, config))?
                    .into(),
            ),
            _ => {
                return Err(AssimilateError::Unsuited(
                    "this model has no forecaster".into(),
                ));
            }
        };
        Ok(Self {
            network,
            fourier: Fourier::new(model.config().grid),
            scales: model.scales()[0].clone(),
            backend: backend.clone(),
        })
    }
}

impl Forecaster for LearnedForecaster {
    fn forecast(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        self.fourier.grid().check_shape(field.dim())?;
        let standard = field.mapv(|value| self.scales.standardize(value));
        let x = self
            .backend
            .upload(standard.view().insert_axis(Axis(0)).insert_axis(Axis(0)))?;
        let fourier = &self.fourier;
        let next = match &self.network {
            Network::Bands(dynamics, terrain) => fourier.inverse(
                &dynamics.forecast(&fourier.forward(&x)?, terrain.as_ref().map(Terrain))?,
            )?,
            Network::Fno(fno) => fno.forward(&x, fourier)?,
        };
        let next = download(&next.reshape(field.dim())?)?;
        let next = next
            .into_dimensionality::<Ix2>()
            .map_err(candle::Error::wrap)?;
        Ok(next.mapv_into(|value| self.scales.restore(value)))
    }
}
