//! The linear analysis, which the corrector starts from and the filter falls back on.

use ndarray::{Array2, Array3, ArrayView3};
use whorls_core::{Domain, Observations, Time};
use whorls_kalman::interpolation::{Climatology, Coverage, Interpolation};

use std::sync::Arc;

use super::diagonal::DiagonalGain;
use super::guard::Guard;
use crate::corrector::LinearFields;
use crate::embedding::Embedding;
use crate::{Model, Result};

/// A forecast has failed if its innovations have this many times the mean square of the
/// climatology's, as those of an unrelated state do, over at least so many values.
const UNRELATED: f64 = 2.0;
const LEAST_VALUES: usize = 16;

/// `K`, for each kind of model.
pub(crate) enum Gain {
    Diagonal(Box<DiagonalGain>),
    Interpolated {
        /// Of departures from the climatology.
        climatological: Interpolation,
        /// Of departures from a forecast, if the model makes one.
        cycled: Option<Interpolation>,
    },
}

/// `x̄ = x̃ + K (y − H x̃)`.
pub(crate) struct LinearAnalysis {
    pub gain: Gain,
    pub climatology: Arc<Climatology>,
    pub embedding: Embedding,
    pub domain: Domain,
    /// Where the observations have been.
    pub coverage: Coverage,
    guard: Guard,
    /// See [`ForecastConfig::retention`](crate::ForecastConfig::retention).
    retention: Option<f32>,
}

/// The linear analysis of one frame. Fields are `[channel, y, x]`, in the data's units.
pub(crate) struct LinearUpdate {
    /// `m(t)`.
    pub climatology: Array3<f32>,
    /// `x̃`: the forecast, or else the climatology.
    pub background: Array3<f32>,
    /// Whether a forecast was given, and could not be used.
    pub forecast_failed: bool,
    /// `y − H x̃` of each of the observations.
    pub innovations: Vec<Array2<f32>>,
    /// `x̄ − x̃`. That of a diagonal gain is on the grid of the observations.
    increment: Array3<f32>,
    /// From zero in the gaps to one, on the same grid.
    pub seen: Array3<f32>,
}

impl LinearAnalysis {
    pub fn new(model: &Model) -> Result<Self> {
        let embedding = model.embedding();
        let forecast = model
            .config
            .interpolation
            .as_ref()
            .and_then(|config| config.forecast);
        let (gain, climatology) = match &model.statistics {
            None => {
                let means: Vec<_> = model
                    .scales
                    .iter()
                    .map(|scales| scales.mean as f32)
                    .collect();
                let flat = Climatology::uniform(&means, model.domain.shape());
                (
                    Gain::Diagonal(DiagonalGain::new(model)?.into()),
                    Arc::new(flat),
                )
            }
            Some(statistics) => {
                let cycled = statistics.forecast_errors.as_ref();
                let gain = Gain::Interpolated {
                    climatological: Interpolation::new(statistics.anomalies.covariance.clone()),
                    cycled: cycled.map(|errors| Interpolation::new(errors.covariance.clone())),
                };
                (gain, statistics.climatology.clone())
            }
        };
        Ok(Self {
            gain,
            climatology,
            coverage: Coverage::none(embedding.shape()),
            embedding,
            domain: model.domain.clone(),
            guard: Guard::new(model)?,
            retention: forecast.map(|forecast| forecast.retention),
        })
    }

    /// Whether it corrects forecasts, and not only the climatology.
    pub fn takes_forecasts(&self) -> bool {
        !matches!(self.gain, Gain::Interpolated { cycled: None, .. })
    }

    /// Takes note of the `observations` of `time`. It comes once a frame, before [`Self::analyse`].
    pub fn observe(&mut self, time: Time, observations: &[Observations]) -> Result<()> {
        if let Gain::Interpolated { climatological, .. } = &mut self.gain {
            climatological.observe(self.climatology.at(time).view(), time, observations)?;
            self.coverage.advance(observations)?;
        }
        Ok(())
    }

    /// Corrects the `forecast` of `time`. Without one, or if it has failed, it corrects the climatology.
    pub fn analyse(
        &mut self,
        forecast: Option<Array3<f32>>,
        time: Time,
        observations: &[Observations],
    ) -> Result<LinearUpdate> {
        let climatology = self.climatology.at(time);
        let innovations_of = |background: &Array3<f32>| -> Result<Vec<_>> {
            let each = observations
                .iter()
                .map(|each| each.innovation(background.view()));
            Ok(each.collect::<whorls_core::Result<_>>()?)
        };
        let was_given = forecast.is_some();
        let mut forecast = forecast.filter(|forecast| self.guard.admits(forecast.view()));
        if let Some((forecast, retention)) = forecast.as_mut().zip(self.retention) {
            forecast.zip_mut_with(&climatology, |x, mean| *x = mean + retention * (*x - mean));
        }
        let mut innovations = innovations_of(forecast.as_ref().unwrap_or(&climatology))?;
        if forecast.is_some() && matches!(self.gain, Gain::Interpolated { .. }) {
            let without = innovations_of(&climatology)?;
            if is_unrelated(&innovations, &without) {
                (forecast, innovations) = (None, without);
            }
        }

        let (increment, seen) = match (&mut self.gain, &forecast) {
            (Gain::Diagonal(gain), _) => {
                let arranged = gain.arrange(observations, &innovations)?;
                (
                    gain.increment(&arranged)?,
                    arranged.mapv(|d| f32::from(!d.is_nan())),
                )
            }
            (
                Gain::Interpolated {
                    cycled: Some(cycled),
                    ..
                },
                Some(forecast),
            ) => {
                cycled.observe(forecast.view(), time, observations)?;
                (cycled.increment()?, self.coverage.now.clone())
            }
            (Gain::Interpolated { climatological, .. }, _) => {
                (climatological.increment()?, self.coverage.now.clone())
            }
        };
        Ok(LinearUpdate {
            forecast_failed: was_given && forecast.is_none(),
            background: forecast.unwrap_or_else(|| climatology.clone()),
            seen: seen.mapv_into(|seen| seen.min(1.0)),
            climatology,
            innovations,
            increment,
        })
    }

    /// `x̄`.
    pub fn analysis(&mut self, update: &LinearUpdate) -> Result<Array3<f32>> {
        match &mut self.gain {
            Gain::Diagonal(gain) => Ok(gain.add(update.background.clone(), &update.increment)?),
            Gain::Interpolated { .. } => Ok(&update.background + &update.increment),
        }
    }

    /// `update`, as the corrector takes it.
    pub fn fields(&self, update: &LinearUpdate) -> LinearFields<Array3<f32>> {
        let embedding = &self.embedding;
        let background = embedding.embed(update.background.view(), update.climatology.view());
        if let Gain::Diagonal(_) = self.gain {
            return LinearFields {
                background,
                increment: embedding.in_deviations(update.increment.clone()),
                seen: update.seen.clone(),
                climatology: None,
            };
        }
        let (zero, mut seen) = (
            Array3::zeros(embedding.shape()),
            Array3::zeros(background.dim()),
        );
        let [_, ny, nx] = embedding.shape();
        seen.slice_mut(ndarray::s![.., ..ny, ..nx])
            .assign(&update.seen);
        LinearFields {
            background,
            increment: embedding.embed(update.increment.view(), zero.view()),
            seen,
            climatology: Some(embedding.embed(update.climatology.view(), embedding.level().view())),
        }
    }

    /// `frame` less `origin`, in units of the data's deviation.
    pub fn departure(&self, frame: ArrayView3<f32>, origin: ArrayView3<f32>) -> Array3<f32> {
        self.embedding.in_deviations(&frame - &origin)
    }
}

/// Whether the `innovations` of a forecast are those of an unrelated state, beside those `without` it.
fn is_unrelated(innovations: &[Array2<f32>], without: &[Array2<f32>]) -> bool {
    let present = |d: &Array2<f32>| {
        d.iter()
            .filter(|d| !d.is_nan())
            .map(|&d| f64::from(d).powi(2))
            .collect::<Vec<_>>()
    };
    let (mut weighted, mut count) = (0.0, 0);
    for (own, other) in innovations
        .iter()
        .map(present)
        .zip(without.iter().map(present))
    {
        weighted += own.len() as f64 * own.iter().sum::<f64>()
            / other.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        count += own.len();
    }
    count >= LEAST_VALUES && weighted > UNRELATED * count as f64
}
