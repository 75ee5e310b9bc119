//! The analysis of the default model: linear first, and then learned.

mod calibrated;
mod diagonal;
mod guard;
mod linear;
mod members;
mod network;
mod saved;

use std::ops::Range;

use ndarray::{Array3, Axis};
use whorls_core::{
    Analysis, Error, Forecaster, Misfit, Observations, Sampling, States, Time, Update,
};
use whorls_kalman::interpolation::Predictors;
use whorls_nn::Backend;

pub(crate) use self::calibrated::Calibrated;
pub(crate) use self::linear::LinearAnalysis;
use self::linear::LinearUpdate;
use self::members::Uncertainty;
use self::network::Network;
use crate::monitor::Monitor;
use crate::{BandNetworks, Model, OnMisfit, Result};

/// The least part of a frame that a corrector which was trained without gaps is given.
pub(crate) const LEAST_COVERAGE: f32 = 0.98;

/// A [`LinearAnalysis`], and a corrector if the model has one.
pub(crate) struct LearnedAnalysis {
    pub linear: LinearAnalysis,
    pub network: Option<Network>,
    pub monitor: Option<Monitor>,
    pub on_misfit: OnMisfit,
    uncertainty: Uncertainty,
    sampling: Sampling,
    /// Whether the observations are imposed, so that the corrector needs whole frames.
    imposes: bool,
    /// The cycles so far, and those since the filter last had to start again.
    cycles: u64,
    age: usize,
    /// The analysis before the forecast, if there is one.
    previous: Option<Array3<f32>>,
    /// What the latest update leaves for its estimate.
    pub latest: Option<Latest>,
}

/// The latest update.
pub(crate) struct Latest {
    pub linear: LinearUpdate,
    pub misfit: Option<Misfit>,
    /// Whether the corrector had a part in it.
    corrected: bool,
    /// Whether its background was the forecast.
    continued: bool,
    /// The filter's age before it.
    age: usize,
    observations: Vec<Observations>,
    time: Time,
}

impl LearnedAnalysis {
    pub fn new(
        model: &Model,
        networks: &BandNetworks,
        backend: &Backend,
        sampling: Sampling,
    ) -> Result<Self> {
        Ok(Self {
            linear: LinearAnalysis::new(model)?,
            network: model
                .has_corrector()
                .then(|| Network::new(model, networks, backend))
                .transpose()?,
            monitor: Monitor::new(model)?,
            on_misfit: OnMisfit::default(),
            uncertainty: Uncertainty::new(model)?,
            imposes: model.imposes_observations(),
            cycles: 0,
            age: 0,
            previous: None,
            latest: None,
            sampling,
        })
    }

    /// Whether the corrector was trained for a frame with as few `observations`.
    fn suits_corrector(&self, observations: &[Observations]) -> bool {
        let present: usize = observations.iter().map(Observations::count).sum();
        let whole = observations.first().map_or(1, |each| each.values.len())
            * self.linear.embedding.shape()[0];
        !self.imposes || present as f32 >= LEAST_COVERAGE * whole as f32
    }

    fn analyse(
        &mut self,
        background: States,
        time: Time,
        observations: &[Observations],
    ) -> Result<Update> {
        let is_forecast = self.previous.is_some() && self.linear.takes_forecasts();
        let forecast = is_forecast.then(|| background.remove_axis(Axis(0)));
        self.linear.observe(time, observations)?;
        let mut linear = self.linear.analyse(forecast, time, observations)?;
        let innovations = linear.innovations.clone();

        let misfit = self
            .monitor
            .as_mut()
            .map(|monitor| monitor.judge(observations, &innovations));
        let misfit = misfit.transpose()?.flatten();
        let mut starts_again = linear.forecast_failed;
        match (misfit.filter(|misfit| misfit.severe), self.on_misfit) {
            (Some(Misfit { cause, .. }), OnMisfit::Fail) => {
                let (trajectory, frame) = (self.sampling.first_trajectory, self.cycles);
                return Err(Error::Misfit {
                    trajectory,
                    frame,
                    cause,
                }
                .into());
            }
            (Some(_), OnMisfit::Linear) => {
                linear = self.linear.analyse(None, time, observations)?;
                starts_again = true;
            }
            _ => {}
        }

        let suits = self.suits_corrector(observations);
        let mut corrected = None;
        if let Some(network) = &mut self.network {
            let fields = self.linear.fields(&linear);
            if starts_again {
                network.forget()?;
            } else if suits {
                let mean = network.correct(&fields)?;
                corrected = Some(
                    self.linear
                        .embedding
                        .restore(&mean, linear.climatology.view())?,
                );
            } else {
                network.pass(&fields)?;
            }
        }
        let is_corrected = corrected.is_some();
        let states = match corrected {
            Some(states) => states,
            None => self.linear.analysis(&linear)?.insert_axis(Axis(0)),
        };

        self.latest = Some(Latest {
            linear,
            misfit,
            corrected: is_corrected,
            continued: is_forecast && !starts_again,
            age: if starts_again { 0 } else { self.age },
            observations: observations.to_vec(),
            time,
        });
        self.age = if starts_again || !suits {
            0
        } else {
            self.age.saturating_add(1)
        };
        if let Some(monitor) = self.monitor.as_mut().filter(|_| starts_again) {
            monitor.restart();
        }
        self.cycles = self.cycles.saturating_add(1);
        Ok(Update {
            states,
            innovations,
        })
    }

    /// What the size of the error of the latest analysis, `mean`, is predicted from.
    pub fn predictors(&self, latest: &Latest, mean: &Array3<f32>) -> Predictors {
        let (linear, climatology) = (&self.linear, &latest.linear.climatology);
        let anomaly = linear.departure(mean.view(), climatology.view());
        let change = linear.departure(
            mean.view(),
            self.previous.as_ref().unwrap_or(climatology).view(),
        );
        Predictors::new(
            &linear.domain,
            &linear.coverage,
            [anomaly.view(), change.view()],
            latest.age,
        )
    }
}

impl Analysis for LearnedAnalysis {
    fn background(
        &mut self,
        forecaster: &mut dyn Forecaster,
        states: &mut States,
        span: Range<Time>,
        observations: &[Observations],
    ) -> whorls_core::Result<()> {
        self.previous = (!span.is_empty()).then(|| states.index_axis(Axis(0), 0).to_owned());
        if span.is_empty() || !self.linear.takes_forecasts() {
            return Ok(());
        }
        if !self.suits_corrector(observations) {
            self.uncertainty
                .forecast_members(forecaster, span.clone())?;
        }
        forecaster.advance(states, span)
    }

    fn update(
        &mut self,
        background: States,
        time: Time,
        observations: &[Observations],
    ) -> whorls_core::Result<Update> {
        Ok(self.analyse(background, time, observations)?)
    }
}
