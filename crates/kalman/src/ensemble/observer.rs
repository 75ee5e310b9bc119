//! The textbook filter of one variable on a torus, under observations that never move.

use ndarray::{Array2, Array3, ArrayView2, Axis};
use whorls_core::{
    Domain, Error, Errors, Filter, Forecaster, Instrument, ObservationOperator, Result,
};

use super::localisation::even_places;
use super::members::check_count;
use super::{EnsembleAnalysis, FilterConfig};
use crate::Classical;

/// Observations `y = H x + ε`, with independent Gaussian noise.
pub struct Observer<H> {
    /// `H`.
    pub operator: H,
    /// The `[y, x]` place of each observation, in grid points of the field.
    pub positions: Array2<[f64; 2]>,
    /// The standard deviation of each observation's noise.
    pub noise: Array2<f32>,
}

impl<H> Observer<H> {
    /// Observations with equal `noise`, on an even lattice of size `observed` over a field of size `field`.
    pub fn even(operator: H, field: [usize; 2], observed: [usize; 2], noise: f32) -> Self {
        Self {
            operator,
            positions: even_places(field, observed),
            noise: Array2::from_elem(observed, noise),
        }
    }
}

impl<H: ObservationOperator> ObservationOperator for Observer<H> {
    fn apply(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        self.operator.apply(field)
    }

    fn adjoint(&mut self, observation: ArrayView2<f32>) -> Result<Array2<f32>> {
        self.operator.adjoint(observation)
    }

    fn places(&self) -> Option<Array2<[f64; 2]>> {
        Some(self.positions.clone())
    }
}

/// An [`EnsembleAnalysis`] of one periodic variable in every frame. Observations that are NaN are missing.
pub type EnsembleFilter<F> = Classical<F, EnsembleAnalysis>;

impl<F: Forecaster> EnsembleFilter<F> {
    /// Starts from the `[member, y, x]` prior of the first frame, which is analysed without a forecast.
    pub fn new(
        forecaster: F,
        mut observer: Observer<impl ObservationOperator + Send + 'static>,
        prior: Array3<f32>,
        config: FilterConfig,
    ) -> Result<Self> {
        let (count, ny, nx) = prior.dim();
        check_count(count)?;
        let torus = Domain::new([ny, nx].map(|points| whorls_core::Axis {
            points,
            spacing: 1.0,
            periodic: true,
        }))?;
        if let Some(value) = prior.iter().find(|value| !value.is_finite()) {
            return Err(Error::setting("a value of the prior", value, "finite"));
        }
        for &noise in &observer.noise {
            Error::check_positive("an observation's noise", noise.into())?;
        }
        let shape: [usize; 2] = observer.positions.dim().into();
        let predicted = observer.apply(prior.index_axis(Axis(0), 0))?;
        Error::check_shape("the noise", observer.noise.shape(), &shape)?;
        Error::check_shape("the operator's output", predicted.shape(), &shape)?;

        let errors = Errors::Each(observer.noise.clone());
        let instrument = Instrument::new(observer, 0.0).with_errors(errors);
        let analysis = EnsembleAnalysis::new(&torus, config)?;
        let filter = Filter::new(forecaster, analysis, prior.insert_axis(Axis(1)));
        Ok(Self(filter.observed_by(instrument, shape)))
    }
}
