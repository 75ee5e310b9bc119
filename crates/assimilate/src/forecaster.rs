//! Whatever steps a field forward by one frame: a solver or a network.

use ndarray::{Array2, ArrayView2, Axis, Ix2};
use whorls_nn::ops::Fourier;
use whorls_nn::{Backend, GatedDynamics, candle, download};
use whorls_pde::Solver;

use crate::cascade::forecast;
use crate::{Model, Result, Scales};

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

/// The learned dynamics of a [`Model`], on their own.
pub struct LearnedForecaster {
    dynamics: GatedDynamics,
    fourier: Fourier,
    scales: Scales,
    backend: Backend,
}

impl LearnedForecaster {
    /// The forecaster of `model`, on `backend`.
    pub fn new(model: &Model, backend: &Backend) -> Result<Self> {
        Ok(Self {
            dynamics: model.dynamics(backend)?,
            fourier: Fourier::new(model.config().grid),
            scales: model.scales().clone(),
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
        let next = forecast(&self.dynamics, &self.fourier, &self.fourier.forward(&x)?)?;
        let next = download(&self.fourier.inverse(&next)?.reshape(field.dim())?)?;
        let next = next
            .into_dimensionality::<Ix2>()
            .map_err(candle::Error::wrap)?;
        Ok(next.mapv_into(|value| self.scales.restore(value)))
    }
}
