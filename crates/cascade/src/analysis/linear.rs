//! The linear analysis, which the corrector starts from and the filter falls back on.

use ndarray::{Array2, Array3, ArrayView3};
use whorls_core::{Domain, Observations, Time, is_observed};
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
    /// Whether that is a forecast.
    pub is_forecast: bool,
    /// `y − H x̃` and `y − H m` of each of the observations.
    pub innovations: Vec<Array2<f32>>,
    pub anomalies: Vec<Array2<f32>>,
    /// `dᵀ S⁻¹ d` for each value.
    pub chi_square: f64,
    /// Under a diagonal gain, `d` with its gaps filled.
    filled: Option<Array3<f32>>,
    /// `x̄ − x̃`. That of a diagonal gain is on the grid of the observations.
    pub increment: Array3<f32>,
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
                    climatological: Interpolation::of_climatology(
                        statistics.anomalies.covariance.clone(),
                    ),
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
        match &mut self.gain {
            Gain::Diagonal(gain) => gain.announce(observations),
            Gain::Interpolated { climatological, .. } => {
                climatological.observe(self.climatology.at(time).view(), time, observations)?;
                self.coverage.advance(observations)?;
            }
        }
        Ok(())
    }

    /// Whether a `forecast` has not blown up.
    pub fn admits(&self, forecast: ArrayView3<f32>) -> bool {
        self.guard.admits(forecast)
    }

    /// The background that `forecast` makes beside this `climatology`, unless it has blown up.
    pub fn admit(
        &self,
        mut forecast: Array3<f32>,
        climatology: &Array3<f32>,
    ) -> Option<Array3<f32>> {
        let is_sound = self.admits(forecast.view());
        if let Some(retention) = self.retention {
            forecast.zip_mut_with(climatology, |x, mean| *x = mean + retention * (*x - mean));
        }
        is_sound.then_some(forecast)
    }

    /// What the frames that come `later` add to `update`, if that is an analysis of the climatology.
    pub fn hindsight(
        &self,
        update: &LinearUpdate,
        later: &[Vec<Observations>],
    ) -> Result<Option<Array3<f32>>> {
        Ok(match &self.gain {
            Gain::Interpolated {
                climatological,
                cycled: None,
            } if later.iter().any(|frame| is_observed(frame)) => Some(
                climatological
                    .solve_ahead(&self.climatology, later)?
                    .increment
                    - &update.increment,
            ),
            _ => None,
        })
    }

    /// Corrects the `forecast` of `time`. Without one, or if it has failed, it corrects the climatology.
    pub fn analyse(
        &mut self,
        forecast: Option<Array3<f32>>,
        time: Time,
        observations: &[Observations],
    ) -> Result<LinearUpdate> {
        let climatology = self.climatology.at(time);
        let forecast = forecast.and_then(|forecast| self.admit(forecast, &climatology));
        self.correct(forecast, climatology, time, observations)
    }

    /// The same for the `forecast` of a known field. That had no errors to keep from growing, so all is retained.
    pub fn analyse_after_known(
        &mut self,
        forecast: Option<Array3<f32>>,
        time: Time,
        observations: &[Observations],
    ) -> Result<LinearUpdate> {
        let forecast = forecast.filter(|forecast| self.admits(forecast.view()));
        self.correct(forecast, self.climatology.at(time), time, observations)
    }

    fn correct(
        &mut self,
        mut forecast: Option<Array3<f32>>,
        climatology: Array3<f32>,
        time: Time,
        observations: &[Observations],
    ) -> Result<LinearUpdate> {
        let innovations_of = |background: &Array3<f32>| -> Result<Vec<_>> {
            let each = observations
                .iter()
                .map(|each| each.innovation(background.view()));
            Ok(each.collect::<whorls_core::Result<_>>()?)
        };
        let anomalies = match self.gain {
            // Its climatology is flat, and its operators keep a mean.
            Gain::Diagonal(_) if self.domain.is_torus() => (observations.iter())
                .map(|each| &each.values - climatology[[each.instrument.channels.start, 0, 0]])
                .collect(),
            _ => innovations_of(&climatology)?,
        };
        let mut innovations = forecast
            .as_ref()
            .map_or_else(|| Ok(anomalies.clone()), innovations_of)?;
        if matches!(self.gain, Gain::Interpolated { .. }) && is_unrelated(&innovations, &anomalies)
        {
            (forecast, innovations) = (None, anomalies.clone());
        }

        let (increment, chi_square, filled, seen) = match &mut self.gain {
            Gain::Diagonal(gain) => {
                let arranged = gain.arrange(observations, &innovations)?;
                let solution = gain.solve(&arranged, forecast.is_some())?;
                let seen = arranged.mapv(|d| f32::from(!d.is_nan()));
                (
                    solution.increment,
                    solution.chi_square,
                    Some(solution.filled),
                    seen,
                )
            }
            Gain::Interpolated {
                climatological,
                cycled,
            } => {
                let solution = match cycled.as_mut().zip(forecast.as_ref()) {
                    Some((cycled, forecast)) => {
                        cycled.observe(forecast.view(), time, observations)?;
                        cycled.solve()?
                    }
                    None => climatological.solve()?,
                };
                let seen = self.coverage.now.mapv(|seen| seen.min(1.0));
                (solution.increment, solution.chi_square, None, seen)
            }
        };
        Ok(LinearUpdate {
            is_forecast: forecast.is_some(),
            background: forecast.unwrap_or_else(|| climatology.clone()),
            climatology,
            innovations,
            anomalies,
            chi_square,
            filled,
            increment,
            seen,
        })
    }

    /// Learns from the filter's own `update` of a frame whether its observations have unexpected noise,
    /// and says if they have.
    pub fn find_noise(&mut self, update: &LinearUpdate) -> Result<bool> {
        let Gain::Diagonal(gain) = &mut self.gain else {
            return Ok(false);
        };
        let is_telling = update.is_forecast && update.seen.iter().any(|&seen| seen > 0.0);
        gain.learn(update.filled.as_ref().filter(|_| is_telling))?;
        Ok(gain.has_found_noise())
    }

    /// Whether the χ² of `update` can be set beside those of training. That of the climatology is on another
    /// scale than those of forecasts, and noise takes some frames to be found.
    pub fn is_comparable(&self, update: &LinearUpdate) -> bool {
        let may_hide_noise = matches!(&self.gain, Gain::Diagonal(gain) if gain.may_hide_noise());
        !self.takes_forecasts() || (update.is_forecast && !may_hide_noise)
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
