//! The filters of the benchmarks, with the forecaster of a trained model.

use whorls_core::{Forecaster, Result, Sampling};
use whorls_spectral::Grid;

use super::{PaperEnkf, PaperSettings, SpectralLetkf, Tuning};

/// A trained model of one periodic variable, such as that of `whorls-cascade`.
pub trait TrainedModel {
    /// Where its forecaster runs.
    type Backend;
    /// Its forecaster.
    type Forecaster: Forecaster;

    /// The forecaster, on `backend`.
    fn forecaster(&self, backend: &Self::Backend) -> Result<Self::Forecaster>;

    /// The grid of its fields, and their standard deviation.
    fn fields(&self) -> (Grid, f64);
}

impl<F: Forecaster> SpectralLetkf<F> {
    /// The tuned filter with the forecaster of `model`.
    pub fn with_model<M: TrainedModel<Forecaster = F>>(
        model: &M,
        backend: &M::Backend,
        observed: [usize; 2],
        sampling: Sampling,
    ) -> Result<Self> {
        let (grid, _) = model.fields();
        Self::new(
            model.forecaster(backend)?,
            grid,
            observed,
            Tuning::for_shape(grid.shape()),
            sampling,
        )
    }
}

impl<F: Forecaster> PaperEnkf<F> {
    /// The published filter with the forecaster of `model`, and settings that are scaled to its data.
    pub fn with_model<M: TrainedModel<Forecaster = F>>(
        model: &M,
        backend: &M::Backend,
        observed: [usize; 2],
        sampling: Sampling,
    ) -> Result<Self> {
        let (grid, deviation) = model.fields();
        Self::new(
            model.forecaster(backend)?,
            grid,
            observed,
            PaperSettings::learned().scaled(deviation),
            sampling,
        )
    }
}
