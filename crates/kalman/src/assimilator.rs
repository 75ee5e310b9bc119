//! The methods as streaming filters of one variable.

use ndarray::ArrayView2;
use whorls_core::{
    Analysis, Assimilator, Estimate, Filter, Forecaster, Instrument, Instrumented, Result,
    Truncation,
};
use whorls_spectral::Grid;

/// A [`Filter`] with its instrument, under the name of its method: [`Insertion`](crate::Insertion),
/// [`SpectralLetkf`](crate::ensemble::SpectralLetkf) and the others are this type.
pub struct Classical<F, A>(pub(crate) Instrumented<F, A>);

impl<F: Forecaster, A: Analysis> Classical<F, A> {
    /// `filter`, of fields on `grid`, for exact truncations of size `observed`.
    pub(crate) fn truncated(
        filter: Filter<F, A>,
        grid: Grid,
        observed: [usize; 2],
    ) -> Result<Self> {
        let instrument = Instrument::new(Truncation::new(grid, observed)?, 0.0);
        Ok(Self(filter.observed_by(instrument, observed)))
    }
}

impl<F: Forecaster, A: Analysis> Assimilator for Classical<F, A> {
    fn assimilate(&mut self, observation: ArrayView2<f32>) -> Result<Estimate> {
        self.0.assimilate(observation)
    }
}
