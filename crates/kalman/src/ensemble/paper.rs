//! The EnKF that *Iterative Refinement Diffusion for Super-Resolved Data Assimilation of Multiscale
//! Physical Systems* compares with.

use std::ops::Range;

use ndarray::{Array2, Array3, ArrayView2, Axis};
use serde::{Deserialize, Serialize};
use whorls_core::{
    Analysis, Error, Errors, Filter, Forecaster, Observations, Result, Sampling, States, Time,
    Update,
};
use whorls_pde::{FlowConfig, Solver};
use whorls_spectral::{Device, Grid, Stream};

use super::members::{anomalies, check_count, map_members, mean, white};
use super::weights::{ObservationSpace, recombine};
use crate::Classical;
use crate::modes::ObservedModes;

/// The standard deviation of the Kraichnan flow, in whose units the settings were published.
const KRAICHNAN_DEVIATION: f64 = 2.0;

/// That of the Burgers flow.
const BURGERS_DEVIATION: f64 = 0.9;

/// The settings of a [`PaperEnkf`], in the units of the field. The default is the published one
/// for the Kraichnan solver.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PaperSettings {
    /// The standard deviation of the first members about the first observation. Default 0.5.
    pub initial_spread: f64,
    /// That which the update assumes for the observations. Default 0.01.
    pub observation_noise: f64,
    /// The factor on the forecast's anomalies. Default 1.05.
    pub inflation: f64,
    /// The standard deviation of the noise added to each forecast's observed modes. Default 0.15.
    pub added_noise: f64,
}

impl Default for PaperSettings {
    fn default() -> Self {
        Self {
            initial_spread: 0.5,
            observation_noise: 0.01,
            inflation: 1.05,
            added_noise: 0.15,
        }
    }
}

impl PaperSettings {
    /// The published settings for a learned forecaster, whose added noise is 0.2.
    pub fn learned() -> Self {
        Self {
            added_noise: 0.2,
            ..Self::default()
        }
    }

    /// These settings, which are for the Kraichnan flow, for a field with this standard deviation.
    #[must_use]
    pub fn scaled(self, deviation: f64) -> Self {
        let scale = deviation / KRAICHNAN_DEVIATION;
        Self {
            initial_spread: self.initial_spread * scale,
            observation_noise: self.observation_noise * scale,
            added_noise: self.added_noise * scale,
            ..self
        }
    }
}

/// A perturbed-observation EnKF that updates only the observed modes, and then sets their mean to
/// the observation. The other modes follow through the forecasts alone.
pub struct PaperAnalysis {
    settings: PaperSettings,
    /// Settings that are scaled to the first observation, where the field's deviation is not known.
    unscaled: Option<PaperSettings>,
    sampling: Sampling,
    modes: ObservedModes,
}

impl PaperAnalysis {
    /// For one variable on `grid`, and truncations of size `observed`, `[y, x]`. It has
    /// `sampling.members` members; the paper uses 20.
    pub fn new(
        grid: Grid,
        observed: [usize; 2],
        settings: PaperSettings,
        sampling: Sampling,
    ) -> Result<Self> {
        Error::check_not_negative("initial_spread", settings.initial_spread)?;
        Error::check_positive("observation_noise", settings.observation_noise)?;
        Error::check_positive("inflation", settings.inflation)?;
        Error::check_not_negative("added_noise", settings.added_noise)?;
        check_count(sampling.members)?;
        Ok(Self {
            settings,
            unscaled: None,
            sampling,
            modes: ObservedModes::new(grid, observed)?,
        })
    }

    /// With the published settings, scaled to `flow`. For flows that the paper does not have,
    /// they are scaled to the deviation of the first observation.
    pub fn for_flow(flow: FlowConfig, observed: [usize; 2], sampling: Sampling) -> Result<Self> {
        let published = PaperSettings::default();
        let mut analysis = Self::new(flow.frame_grid()?, observed, published, sampling)?;
        match flow {
            FlowConfig::Kraichnan(_) => {}
            FlowConfig::Burgers(_) => analysis.settings = published.scaled(BURGERS_DEVIATION),
            FlowConfig::Qg(_) | FlowConfig::Stochastic(_) | FlowConfig::Sqg(_) => {
                analysis.unscaled = Some(published)
            }
        }
        Ok(analysis)
    }

    /// The states to give a [`Filter`], which the first observation replaces.
    pub fn prior(&self) -> States {
        States::zeros(self.modes.shape(self.sampling.members))
    }

    /// White noise on the observed modes of each member, with a mean of zero over the members.
    fn noise(&mut self, deviation: f64, stream: &mut Stream) -> Result<Array3<f32>> {
        let [ny, nx] = self.modes.coarse.shape();
        let noise = anomalies(&white((self.sampling.members, ny, nx), stream)) * deviation as f32;
        map_members(&noise, |noise| self.modes.lift(noise))
    }

    fn analyse(
        &mut self,
        mut members: Array3<f32>,
        observation: ArrayView2<f32>,
        stream: &mut Stream,
    ) -> Result<Array3<f32>> {
        members += &(anomalies(&members) * (self.settings.inflation as f32 - 1.0));
        let predicted = map_members(&members, |member| self.modes.restrict(member))?;
        let innovation: Array2<f32> = &observation - mean(&predicted);
        let mut space = ObservationSpace::new(self.sampling.members);
        space.push(
            &predicted,
            &innovation,
            &Errors::Equal(self.settings.observation_noise as f32),
        )?;
        space.perturb(stream);
        let increments = recombine(&space.weights(), &predicted) - predicted;
        members += &map_members(&increments, |increment| self.modes.lift(increment))?;
        let insertion = self.modes.increment(mean(&members).view(), observation)?;
        Ok(members + insertion)
    }
}

impl Analysis for PaperAnalysis {
    fn background(
        &mut self,
        forecaster: &mut dyn Forecaster,
        states: &mut States,
        span: Range<Time>,
        observations: &[Observations],
    ) -> Result<()> {
        self.modes.check(states, self.sampling.members)?;
        if !span.is_empty() {
            return forecaster.advance(states, span);
        }
        let first = self
            .modes
            .values(observations)?
            .ok_or(Error::Gappy { frame: 0 })?;
        let field = self.modes.start(span.end, first.view())?;
        let deviation = field.mapv(f64::from).std(0.0);
        if let Some(settings) = self.unscaled.filter(|_| deviation > 0.0) {
            self.settings = settings.scaled(deviation);
        }
        let noise = self.noise(
            self.settings.initial_spread,
            &mut self.sampling.stream(0, 0),
        )?;
        *states = (noise + field).insert_axis(Axis(1));
        Ok(())
    }

    fn update(
        &mut self,
        background: States,
        time: Time,
        observations: &[Observations],
    ) -> Result<Update> {
        self.modes.check(&background, self.sampling.members)?;
        if self.modes.is_start(time) {
            return Ok(background.into());
        }
        let stream = &mut self.sampling.stream(self.modes.frame(time), 0);
        let mut members =
            background.remove_axis(Axis(1)) + self.noise(self.settings.added_noise, stream)?;
        if let Some(values) = self.modes.values(observations)? {
            members = self.analyse(members, values.view(), stream)?;
        }
        Ok(members.insert_axis(Axis(1)).into())
    }
}

/// A [`PaperAnalysis`] in every frame.
pub type PaperEnkf<F = Solver> = Classical<F, PaperAnalysis>;

impl<F: Forecaster> PaperEnkf<F> {
    /// The filter of [`PaperAnalysis::new`] with any `forecaster`.
    pub fn new(
        forecaster: F,
        grid: Grid,
        observed: [usize; 2],
        settings: PaperSettings,
        sampling: Sampling,
    ) -> Result<Self> {
        Self::with_analysis(
            forecaster,
            PaperAnalysis::new(grid, observed, settings, sampling)?,
        )
    }

    fn with_analysis(forecaster: F, analysis: PaperAnalysis) -> Result<Self> {
        let ObservedModes { fine, coarse, .. } = analysis.modes;
        let prior = analysis.prior();
        let mut filter = Filter::new(forecaster, analysis, prior);
        filter.trajectory = filter.analysis.sampling.first_trajectory;
        Self::truncated(filter, fine, coarse.shape())
    }
}

impl PaperEnkf {
    /// The filter of [`PaperAnalysis::for_flow`] with the solver of `flow`.
    pub fn with_solver(
        flow: impl Into<FlowConfig>,
        device: Device,
        observed: [usize; 2],
        sampling: Sampling,
    ) -> Result<Self> {
        let flow: FlowConfig = flow.into();
        let analysis = PaperAnalysis::for_flow(flow, observed, sampling)?;
        Self::with_analysis(Solver::on(flow, device)?, analysis)
    }
}
