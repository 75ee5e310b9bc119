//! The analysis of the default model: linear first, and then learned.

mod calibrated;
mod diagnosis;
mod diagonal;
mod driving;
mod ensemble;
mod forcing;
mod guard;
mod linear;
mod members;
mod network;
mod noise;
mod saved;
mod spread;

use std::ops::Range;

use ndarray::{Array3, Axis};
use whorls_core::{
    Analysis, Cause, Forecaster, Misfit, Observations, Sampling, States, Time, Update,
};
use whorls_nn::Backend;

pub(crate) use self::calibrated::Calibrated;
pub(crate) use self::ensemble::Ensemble;
pub(crate) use self::forcing::ForcedScales;
pub(crate) use self::linear::{LinearAnalysis, LinearUpdate};
use self::members::Uncertainty;
use self::network::Network;
pub(crate) use self::noise::NoiseState;
use crate::monitor::Monitor;
use crate::{BandNetworks, Model, OnMisfit, Result, Scales};

/// The least part of a frame that a corrector which was trained without gaps is given.
const LEAST_COVERAGE: f32 = 0.98;

/// A [`LinearAnalysis`], and a corrector if the model has one.
pub(crate) struct LearnedAnalysis {
    pub linear: LinearAnalysis,
    pub network: Option<Network>,
    pub monitor: Monitor,
    pub on_misfit: OnMisfit,
    /// The observations of the frames after that of this cycle, if it is a smoother's.
    pub later: Option<Vec<Vec<Observations>>>,
    /// Present if the model makes forecasts.
    forced: Option<ForcedScales>,
    /// Present if its covariances follow the flow.
    ensemble: Option<Ensemble>,
    uncertainty: Uncertainty,
    scales: Vec<Scales>,
    sampling: Sampling,
    /// The correlation of a member's noise with that of the frame before.
    persistence: f64,
    /// Whether the observations are imposed, so that the corrector needs whole frames.
    imposes: bool,
    /// Whether its learned parts were no better than the linear analysis.
    is_untrained: bool,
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
    /// Its mean, if the filter goes on from another.
    fallback: Option<Array3<f32>>,
    /// The later frames that it may use.
    ahead: Vec<Vec<Observations>>,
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
        let assessment = model.assessment.as_ref();
        Ok(Self {
            linear: LinearAnalysis::new(model)?,
            network: model
                .has_corrector()
                .then(|| Network::new(model, networks, backend))
                .transpose()?,
            monitor: Monitor::new(assessment.and_then(|assessment| assessment.ranges.clone())),
            is_untrained: model.config.interpolation.is_none()
                && assessment.is_some_and(|assessment| !assessment.beats_linear()),
            on_misfit: OnMisfit::default(),
            later: None,
            scales: model.scales.clone(),
            persistence: members::persistence(model)?,
            forced: (model
                .makes_forecasts()
                .then(|| ForcedScales::new(model, backend)))
            .transpose()?,
            ensemble: Ensemble::new(model, backend, sampling)?,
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
        let has_forecast = self.previous.is_some() && self.linear.takes_forecasts();
        let forecast = has_forecast.then(|| background.remove_axis(Axis(0)));
        self.linear.observe(time, observations)?;
        let follows_known_field = has_forecast && self.cycles == 0;
        let mut linear = match follows_known_field {
            true => (self.linear).analyse_after_known(forecast, time, observations)?,
            false => self.linear.analyse(forecast, time, observations)?,
        };
        let innovations = linear.innovations.clone();
        let suits = self.suits_corrector(observations);

        let forecast_failed = has_forecast && !linear.is_forecast;
        let misfit = self.diagnose(observations, &linear, forecast_failed, suits)?;
        let unfit = misfit.filter(|misfit| misfit.severe && self.on_misfit == OnMisfit::Linear);
        let falls_back = unfit.is_some();
        // Otherwise the filter goes on by itself, so that its innovations show when it fits again.
        let is_lost = |misfit: Misfit| {
            matches!(
                misfit.cause,
                Cause::Jump | Cause::Units(_) | Cause::Offset(_)
            )
        };
        let starts_again = forecast_failed || unfit.is_some_and(is_lost);
        if forecast_failed || unfit.is_some_and(|misfit| misfit.cause == Cause::Jump) {
            self.monitor.restart();
        }
        let mut fallback = match falls_back && linear.is_forecast {
            true => Some(self.linear.analyse(None, time, observations)?),
            false => None,
        };
        if let Some(climatological) = fallback.take_if(|_| starts_again) {
            linear = climatological;
        }

        if let Some(ensemble) = &mut self.ensemble {
            ensemble.analyse((&self.linear, &mut linear), time, observations)?;
        }

        // The corrector would take the frame after a known field for one after a cold start.
        let corrected = self.correct(&linear, starts_again, suits && !follows_known_field)?;
        let is_corrected = corrected.is_some();
        let states = match corrected {
            Some(states) => states,
            None => self.linear.analysis(&linear)?.insert_axis(Axis(0)),
        };
        if let Uncertainty::Mapped(map) = &mut self.uncertainty {
            let analysis = states.index_axis(Axis(0), 0);
            map.note(
                &self.linear.departure(analysis, linear.background.view()),
                self.cycles,
            );
        }
        self.latest = Some(Latest {
            corrected: is_corrected && !falls_back,
            age: if starts_again || falls_back {
                0
            } else {
                self.age
            },
            fallback: (fallback.as_ref().map(|update| self.linear.analysis(update))).transpose()?,
            linear: fallback.unwrap_or(linear),
            observations: observations.to_vec(),
            ahead: self.later.take().unwrap_or_default(),
            misfit,
            time,
        });
        self.age = match starts_again || !suits {
            true => 0,
            false => self.age.saturating_add(1),
        };
        self.cycles = self.cycles.saturating_add(1);
        Ok(Update {
            states,
            innovations,
        })
    }

    /// The corrector's mean, unless the frame has to go without.
    fn correct(
        &mut self,
        linear: &LinearUpdate,
        starts_again: bool,
        suits: bool,
    ) -> Result<Option<States>> {
        let Some(network) = &mut self.network else {
            return Ok(None);
        };
        if starts_again {
            network.forget()?;
        } else if suits {
            let mean = network.correct(&self.linear.fields(linear))?;
            return Ok(Some(
                self.linear
                    .embedding
                    .restore(&mean, linear.climatology.view())?,
            ));
        } else {
            network.pass(&self.linear.fields(linear))?;
        }
        Ok(None)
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
        // Without the corrector to draw them, members are forecast too.
        let is_uncorrected = !self.suits_corrector(observations) || self.cycles == 0;
        if let Some(kept) = self
            .uncertainty
            .kept()
            .filter(|_| self.cycles == 0 && self.sampling.members > 0)
        {
            *kept = Some(states.select(Axis(0), &vec![0; self.sampling.members]));
        }
        let members = self
            .uncertainty
            .kept()
            .and_then(Option::as_mut)
            .filter(|_| is_uncorrected);
        for states in members.into_iter().chain([states]) {
            let later = self.later.iter().flatten().map(Vec::as_slice);
            match &mut self.forced {
                Some(forced) => forced.forecast(
                    (forecaster, &mut self.linear),
                    states,
                    span.clone(),
                    [observations].into_iter().chain(later),
                )?,
                None => forecaster.advance(states, span.clone())?,
            }
        }
        let driving = (self.forced.as_ref()).and_then(|forced| forced.driving.as_ref());
        if let (Some(ensemble), Some(driving), Some(state)) =
            (&mut self.ensemble, driving, &self.previous)
        {
            ensemble.forecast(state.view(), &driving.path, self.cycles)?;
        }
        Ok(())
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
