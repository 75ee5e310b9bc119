//! The forecaster of an equation that a white noise drives.

use nalgebra::DMatrix;
use ndarray::{ArrayView4, Axis};
use rayon::prelude::*;
use whorls_core::{Error, States};
use whorls_equation::Wiener;
use whorls_nn::{Backend, Semilinear, candle};

use super::Dynamics;
use crate::embedding::{Embedding, upload_all};
use crate::{BandNetworks, Model, Result, Scales};

/// The points of the equation's grid, over all samples, that a core steps at once. They stay in its cache.
const BATCH_POINTS: usize = 1 << 14;

/// `F(x, z)`, for a state `x` and a path `z` of the noise.
pub(crate) struct DrivenForecaster {
    dynamics: Dynamics,
    wiener: Wiener,
    /// The samples that are stepped together.
    batch: usize,
    embedding: Embedding,
    backend: Backend,
}

impl DrivenForecaster {
    /// That of `model` on a grid that is at most so many `times` coarser, if a noise drives its equation.
    pub fn new(model: &Model, times: usize, backend: &Backend) -> Result<Option<Self>> {
        if !model.bands().is_some_and(BandNetworks::is_driven) {
            return Ok(None);
        }
        let model = model.with_equation(|equation| Ok(equation.sketch(times)?))?;
        let Some((networks, equation)) = model.bands().zip(model.equation()) else {
            return Ok(None);
        };
        let units: Vec<_> = model.scales.iter().map(Scales::unit).collect();
        let dynamics = Dynamics::new(&model, networks, backend)?;
        let wiener = equation.wiener(&units, backend.device())?;
        Ok(wiener.map(|wiener| Self {
            batch: match backend.device().is_cpu() {
                true => BATCH_POINTS.div_ceil(equation.grid.points()),
                false => usize::MAX,
            },
            embedding: model.embedding(),
            backend: backend.clone(),
            dynamics,
            wiener,
        }))
    }

    /// Each of `states` one frame later, along its own column of `paths`.
    pub fn forecast(&self, states: ArrayView4<f32>, paths: &DMatrix<f64>) -> Result<States> {
        let (level, fourier) = (self.embedding.level(), &self.dynamics.fine);
        let batch = self.batch.min(paths.ncols());
        let forecast = |(index, states): (usize, &ArrayView4<f32>)| -> Result<States> {
            let paths = paths.columns(index * batch, states.dim().0).into_owned();
            let embed = |state| self.embedding.embed(state, level.view());
            let embedded: Vec<_> = states.outer_iter().map(embed).collect();
            let spectra = fourier.forward(&upload_all(&embedded, &self.backend)?)?;
            let next = self
                .dynamics
                .forecast_by(&spectra, |operator: &Semilinear, x| {
                    (self.wiener.forecast(operator, x, &paths)).map_err(candle::Error::wrap)
                })?;
            Ok(self
                .embedding
                .restore(&fourier.inverse(&next)?, level.view())?)
        };
        let batches: Vec<_> = states.axis_chunks_iter(Axis(0), batch).collect();
        let forecasts = batches.par_iter().enumerate().map(forecast);
        let forecasts = forecasts.collect::<Result<Vec<_>>>()?;
        let views: Vec<_> = forecasts.iter().map(|states| states.view()).collect();
        Ok(ndarray::concatenate(Axis(0), &views).map_err(Error::other)?)
    }
}
