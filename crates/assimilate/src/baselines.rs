//! The simple estimators that a filter has to beat.

use ndarray::{Array2, ArrayView2};
use whorls_spectral::{Grid, Resampler};

use crate::assimilator::check_observation;
use crate::observation::coarsen;
use crate::{AssimilateError, Assimilator, Estimate, Forecaster, Result};

/// Spectral interpolation of each observation on its own.
pub struct Upsampling {
    coarse: Grid,
    lift: Resampler<f32>,
    frame: u64,
}

impl Upsampling {
    /// Lifts observations of size `observed`, `[y, x]`, to the grid `fine`.
    pub fn new(fine: Grid, observed: [usize; 2]) -> Result<Self> {
        let coarse = coarsen(fine, observed)?;
        Ok(Self {
            coarse,
            lift: Resampler::new(coarse, fine)?,
            frame: 0,
        })
    }
}

impl Assimilator for Upsampling {
    fn assimilate(&mut self, observation: ArrayView2<f32>) -> Result<Estimate> {
        check_observation(observation, self.coarse, self.frame)?;
        self.frame += 1;
        Ok(self.lift.apply(observation)?.into())
    }
}

/// A forecast whose observed modes are replaced by the observation's at every frame.
pub struct Insertion<F> {
    forecaster: F,
    upsampling: Upsampling,
    restriction: Resampler<f32>,
    state: Option<Array2<f32>>,
}

impl<F: Forecaster> Insertion<F> {
    /// A filter on the grid `fine`, for observations of size `observed`, `[y, x]`. It starts from
    /// the first observation, lifted.
    pub fn new(forecaster: F, fine: Grid, observed: [usize; 2]) -> Result<Self> {
        let upsampling = Upsampling::new(fine, observed)?;
        let restriction = Resampler::new(fine, upsampling.coarse)?;
        Ok(Self {
            forecaster,
            upsampling,
            restriction,
            state: None,
        })
    }
}

impl<F: Forecaster> Assimilator for Insertion<F> {
    fn assimilate(&mut self, observation: ArrayView2<f32>) -> Result<Estimate> {
        let Upsampling {
            coarse,
            lift,
            frame,
        } = &mut self.upsampling;
        check_observation(observation, *coarse, *frame)?;
        let state = match &self.state {
            None => lift.apply(observation)?,
            Some(state) => self
                .restriction
                .insert_modes(self.forecaster.forecast(state.view())?.view(), observation)?,
        };
        if !state.iter().all(|value| value.is_finite()) {
            return Err(AssimilateError::Diverged {
                trajectory: 0,
                frame: *frame,
            });
        }
        *frame += 1;
        Ok(self.state.insert(state).clone().into())
    }
}
