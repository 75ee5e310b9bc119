//! The simple estimators that a filter has to beat.

use ndarray::{Array2, ArrayView2};
use whorls_spectral::{Grid, Resampler};

use crate::assimilator::is_present;
use crate::observation::coarsen;
use crate::{AssimilateError, Assimilator, Estimate, Forecaster, Result};

/// What the baselines share: a field that starts as the first observation, lifted.
struct Track {
    coarse: Grid,
    lift: Resampler<f32>,
    field: Option<Array2<f32>>,
    frame: u64,
}

impl Track {
    fn new(fine: Grid, observed: [usize; 2]) -> Result<Self> {
        let coarse = coarsen(fine, observed)?;
        Ok(Self {
            coarse,
            lift: Resampler::new(coarse, fine)?,
            field: None,
            frame: 0,
        })
    }

    /// After the first frame, `update(field, present, lift)` gives the next field.
    fn advance(
        &mut self,
        observation: ArrayView2<f32>,
        update: impl FnOnce(ArrayView2<f32>, bool, &mut Resampler<f32>) -> Result<Array2<f32>>,
    ) -> Result<Estimate> {
        let present = is_present(observation, self.coarse, self.frame)?;
        let field = match &self.field {
            None => self.lift.apply(observation)?,
            Some(field) => update(field.view(), present, &mut self.lift)?,
        };
        if !field.iter().all(|value| value.is_finite()) {
            return Err(AssimilateError::Diverged {
                trajectory: 0,
                frame: self.frame,
            });
        }
        self.frame += 1;
        Ok(self.field.insert(field).clone().into())
    }
}

/// Spectral interpolation of the latest observation.
pub struct Upsampling(Track);

impl Upsampling {
    /// Lifts observations of size `observed`, `[y, x]`, to the grid `fine`.
    pub fn new(fine: Grid, observed: [usize; 2]) -> Result<Self> {
        Track::new(fine, observed).map(Self)
    }
}

impl Assimilator for Upsampling {
    fn assimilate(&mut self, observation: ArrayView2<f32>) -> Result<Estimate> {
        self.0.advance(observation, |field, present, lift| {
            Ok(if present {
                lift.apply(observation)?
            } else {
                field.to_owned()
            })
        })
    }
}

/// A forecast from the first observation, which ignores all later ones.
pub struct FreeRun<F>(Track, F);

impl<F: Forecaster> FreeRun<F> {
    /// A run on the grid `fine`, for observations of size `observed`, `[y, x]`.
    pub fn new(forecaster: F, fine: Grid, observed: [usize; 2]) -> Result<Self> {
        Ok(Self(Track::new(fine, observed)?, forecaster))
    }
}

impl<F: Forecaster> Assimilator for FreeRun<F> {
    fn assimilate(&mut self, observation: ArrayView2<f32>) -> Result<Estimate> {
        self.0
            .advance(observation, |field, _, _| self.1.forecast(field))
    }
}

/// A forecast whose observed modes are replaced by the observation's at every frame.
pub struct Insertion<F> {
    track: Track,
    forecaster: F,
    restriction: Resampler<f32>,
}

impl<F: Forecaster> Insertion<F> {
    /// A filter on the grid `fine`, for observations of size `observed`, `[y, x]`.
    pub fn new(forecaster: F, fine: Grid, observed: [usize; 2]) -> Result<Self> {
        let track = Track::new(fine, observed)?;
        Ok(Self {
            restriction: Resampler::new(fine, track.coarse)?,
            track,
            forecaster,
        })
    }
}

impl<F: Forecaster> Assimilator for Insertion<F> {
    fn assimilate(&mut self, observation: ArrayView2<f32>) -> Result<Estimate> {
        self.track.advance(observation, |field, present, _| {
            let forecast = self.forecaster.forecast(field)?;
            Ok(if present {
                self.restriction
                    .insert_modes(forecast.view(), observation)?
            } else {
                forecast
            })
        })
    }
}
