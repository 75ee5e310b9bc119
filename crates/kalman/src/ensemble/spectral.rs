//! An LETKF for exact observations of the large scales of a forced flow.

use std::ops::Range;

use nalgebra::DMatrix;
use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis};
use whorls_core::{
    Analysis, Domain, Error, Errors, Forecaster, Observations, Result, Sampling, States, Time,
    Update,
};
use whorls_pde::{Solver, System};
use whorls_spectral::{Device, Filter, Grid, Mode, Stream};

use super::localisation::{Localisation, even_places};
use super::members::{anomalies, check_count, forecast, map_members, mean, rms, white};
use super::perturbation::{Displacements, resized};
use super::tuning::Tuning;
use super::weights::ObservationSpace;
use crate::Classical;
use crate::modes::ObservedModes;

/// An LETKF for truncated observations, which are exact, of a flow whose forcing is unknown.
///
/// The innovation has two causes. At large scales it is the forcing, which is therefore put into
/// the forecast. Near the cutoff it is the effect of errors in the unobserved scales, and from that
/// part the LETKF corrects those just beyond it. Every member then takes on the observed modes.
pub struct SpectralAnalysis {
    tuning: Tuning,
    sampling: Sampling,
    modes: ObservedModes,
    localisation: Localisation,
    /// The `[y, x]` place of each observation, in points of the fine grid.
    places: Vec<[f64; 2]>,
    displacements: Displacements,
    /// Keeps the forced scales of an observation.
    forced: Filter<f32>,
    /// Keeps the scales of a field that the innovation can tell about.
    reach: Filter<f32>,
    /// The RMS change that the forcing was last seen to make in one frame.
    forcing_size: f64,
    last_observed: Time,
}

impl SpectralAnalysis {
    /// For one variable on `grid`, and truncations of size `observed`, `[y, x]`. It has
    /// `sampling.members` members; the tunings are for 20.
    pub fn new(
        grid: Grid,
        observed: [usize; 2],
        tuning: Tuning,
        sampling: Sampling,
    ) -> Result<Self> {
        tuning.check()?;
        check_count(sampling.members)?;
        let modes = ObservedModes::new(grid, observed)?;
        let half_widths = [0, 1]
            .map(|axis| tuning.half_width * grid.shape()[axis] as f64 / observed[axis] as f64);
        Ok(Self {
            tuning,
            sampling,
            localisation: Localisation::divided(Domain::from(grid).axes(), observed, half_widths),
            places: even_places(grid.shape(), observed).into_iter().collect(),
            displacements: Displacements::new(&modes, tuning.refinement)?,
            forced: low_pass(modes.coarse, observed, tuning.forced_share),
            reach: low_pass(grid, observed, tuning.reach),
            forcing_size: 0.0,
            last_observed: 0,
            modes,
        })
    }

    /// The states to give a [`Filter`](whorls_core::Filter), which the first observation replaces.
    pub fn prior(&self) -> States {
        States::zeros(self.modes.shape(self.sampling.members))
    }

    /// The first members: displacements of a field whose small scales grew under the observation.
    fn start(
        &mut self,
        forecaster: &mut dyn Forecaster,
        time: Time,
        observation: ArrayView2<f32>,
    ) -> Result<Array3<f32>> {
        self.last_observed = time;
        self.forcing_size = 0.0;
        let mut field = self.modes.start(time, observation)?;
        let filled = self.modes.restrict(field.view())?;
        let octave =
            &filled - low_pass(self.modes.coarse, filled.dim().into(), 0.5).apply(filled.view())?;
        for _ in 0..self.tuning.spin_up {
            field = forecast_one(forecaster, field, time..time.saturating_add(1))?;
            field += &self.modes.increment(field.view(), observation)?;
        }
        let size = self.tuning.initial_spread * rms(&octave);
        Ok(self.displace(field.view(), size, time)? + field)
    }

    /// The forecast under the forcing that `observation` reveals.
    ///
    /// The large scales of the mean's innovation are the forcing's effect over the span. Half of
    /// it goes in before the forecast and half after, which is right to second order (Strang 1968).
    fn forecast_forced(
        &mut self,
        forecaster: &mut dyn Forecaster,
        members: Array3<f32>,
        span: Range<Time>,
        observation: ArrayView2<f32>,
    ) -> Result<Array3<f32>> {
        let unforced = forecast_one(forecaster, mean(&members), span.clone())?;
        let innovation = self.modes.innovation(unforced.view(), observation)?;
        let effect = self.forced.apply(innovation.view())?;
        self.forcing_size = rms(&effect) / span.end.abs_diff(self.last_observed).max(1) as f64;
        let half = self.modes.lift(effect.view())? * 0.5;
        Ok(forecast(forecaster, members + &half, span)? + half)
    }

    /// The forecast of the frame after `time`, without observations. Each member has its own forcing.
    fn forecast_blind(
        &mut self,
        forecaster: &mut dyn Forecaster,
        members: Array3<f32>,
        time: Time,
    ) -> Result<Array3<f32>> {
        let [ny, nx] = self.modes.coarse.shape();
        let noise = anomalies(&white(
            (self.sampling.members, ny, nx),
            &mut self.stream(time + 1),
        ));
        let effects = map_members(&noise, |noise| Ok(self.forced.apply(noise)?))?;
        let halves = resized(effects, self.forcing_size / 2.0);
        let halves = map_members(&halves, |half| self.modes.lift(half))?;
        Ok(forecast(forecaster, members + &halves, time..time + 1)? + halves)
    }

    /// The LETKF's increments of `members`, with the weights that `observation` gives to those of
    /// `background`, and the size of the innovation that it has used.
    fn increments(
        &mut self,
        members: &States,
        background: &States,
        observation: ArrayView2<f32>,
    ) -> Result<(States, f64)> {
        // Each member's Hx − y without its forced scales, to be compared with zero.
        let predicted = map_members(&background.index_axis(Axis(1), 0), |member| {
            let innovation = self.modes.innovation(member, observation)?;
            Ok(self.forced.apply(innovation.view())? - innovation)
        })?;
        let size = rms(&mean(&predicted));
        if !size.is_finite() {
            // The filter reports these states as diverged.
            return Ok((members * f32::NAN, 0.0));
        }
        let innovation = observation.mapv(|y| if y.is_nan() { y } else { 0.0 }) - mean(&predicted);
        let error =
            ((self.tuning.observation_error * size) as f32).clamp(f32::MIN_POSITIVE, f32::MAX);
        let count = self.sampling.members;
        let mut space = ObservationSpace::new(count);
        space.push(&predicted, &innovation, &Errors::Equal(error))?;

        let or_unchanged =
            |weights: Option<_>| weights.unwrap_or_else(|| DMatrix::identity(count, count));
        let mut increments = self
            .localisation
            .analyse(members, &space, &self.places, or_unchanged)
            - members;
        for mut member in increments.outer_iter_mut() {
            for mut field in member.outer_iter_mut() {
                let within_reach = self.reach.apply(field.view())?;
                field.assign(&within_reach);
            }
        }
        Ok((increments, size))
    }

    fn analyse(
        &mut self,
        background: States,
        time: Time,
        observation: ArrayView2<f32>,
    ) -> Result<States> {
        let (increments, size) = self.increments(&background, &background, observation)?;
        let mut members = (increments + background).remove_axis(Axis(1));
        for mut member in members.outer_iter_mut() {
            member += &self.modes.increment(member.view(), observation)?;
        }
        self.last_observed = time;
        members += &self.displace(mean(&members).view(), self.tuning.added_noise * size, time)?;
        Ok(members.insert_axis(Axis(1)))
    }

    /// Whether the first two `members` agree on the observed modes, as those of an observed frame do. A
    /// random forcing would part them by far more than rounding.
    fn has_fixed_modes(&mut self, members: ArrayView3<f32>) -> Result<bool> {
        let [first, second] = [0, 1].map(|member| members.index_axis(Axis(0), member));
        let apart = rms(&self.modes.restrict((&first - &second).view())?);
        Ok(apart <= 1e-5 * rms(&first.to_owned()))
    }

    fn displace(&mut self, field: ArrayView2<f32>, size: f64, time: Time) -> Result<Array3<f32>> {
        let stream = &mut self.stream(time);
        let count = self.sampling.members;
        self.displacements
            .draw(field, count, size, &mut self.modes, stream)
    }

    /// The random numbers of the frame at `time`, which draws either displacements or forcings.
    fn stream(&self, time: Time) -> Stream {
        self.sampling.stream(self.modes.frame(time), 0)
    }
}

impl Analysis for SpectralAnalysis {
    fn background(
        &mut self,
        forecaster: &mut dyn Forecaster,
        states: &mut States,
        mut span: Range<Time>,
        observations: &[Observations],
    ) -> Result<()> {
        self.modes.check(states, self.sampling.members)?;
        let members = states.index_axis(Axis(1), 0).to_owned();
        let members = match self.modes.values(observations)? {
            None if span.is_empty() => Err(Error::Gappy { frame: 0 }),
            Some(values) if span.is_empty() => self.start(forecaster, span.end, values.view()),
            Some(values) => self.forecast_forced(forecaster, members, span, values.view()),
            None => span.try_fold(members, |members, time| {
                self.forecast_blind(forecaster, members, time)
            }),
        };
        *states = members?.insert_axis(Axis(1));
        Ok(())
    }

    fn update(
        &mut self,
        background: States,
        time: Time,
        observations: &[Observations],
    ) -> Result<Update> {
        self.modes.check(&background, self.sampling.members)?;
        Ok(match self.modes.values(observations)? {
            Some(values) if !self.modes.is_start(time) => {
                self.analyse(background, time, values.view())?.into()
            }
            _ => background.into(),
        })
    }

    fn revise(
        &mut self,
        past: &mut States,
        background: &States,
        _: Time,
        observations: &[Observations],
    ) -> Result<()> {
        self.modes.check(background, self.sampling.members)?;
        let (count, _, ny, nx) = background.dim();
        Error::check_shape(
            "the past members",
            past.shape(),
            &[count, past.dim().1, ny, nx],
        )?;
        let Some(values) = self.modes.values(observations)? else {
            return Ok(());
        };
        let (increments, _) = self.increments(past, background, values.view())?;
        for (channel, mut frame) in past.axis_iter_mut(Axis(1)).enumerate() {
            let mut own = increments.index_axis(Axis(1), channel).to_owned();
            // Local weights leak into the modes that a frame's own observation has fixed.
            if self.has_fixed_modes(frame.view())? {
                own -= &map_members(&own, |increment| {
                    let observed = self.modes.restrict(increment)?;
                    self.modes.lift(observed.view())
                })?;
            }
            frame += &own;
        }
        Ok(())
    }
}

/// A [`SpectralAnalysis`] in every frame.
pub type SpectralLetkf<F = Solver> = Classical<F, SpectralAnalysis>;

impl<F: Forecaster> SpectralLetkf<F> {
    /// The filter of [`SpectralAnalysis::new`] with any `forecaster`.
    pub fn new(
        forecaster: F,
        grid: Grid,
        observed: [usize; 2],
        tuning: Tuning,
        sampling: Sampling,
    ) -> Result<Self> {
        let analysis = SpectralAnalysis::new(grid, observed, tuning, sampling)?;
        let prior = analysis.prior();
        let mut filter = whorls_core::Filter::new(forecaster, analysis, prior);
        filter.trajectory = sampling.first_trajectory;
        Self::truncated(filter, grid, observed)
    }
}

impl SpectralLetkf {
    /// The tuned filter with the solver of `flow`.
    pub fn with_solver(
        flow: impl Into<Box<dyn System>>,
        device: Device,
        observed: [usize; 2],
        sampling: Sampling,
    ) -> Result<Self> {
        let solver = Solver::on(flow, device)?;
        let grid = solver.frame_grid();
        Self::new(
            solver,
            grid,
            observed,
            Tuning::for_shape(grid.shape()),
            sampling,
        )
    }
}

fn forecast_one(
    forecaster: &mut dyn Forecaster,
    field: Array2<f32>,
    span: Range<Time>,
) -> Result<Array2<f32>> {
    Ok(forecast(forecaster, field.insert_axis(Axis(0)), span)?.remove_axis(Axis(0)))
}

/// Keeps the modes within `share` of the cutoff of observations of size `observed`, along both
/// axes. Its edge is soft, so that it stays local in space.
fn low_pass(grid: Grid, observed: [usize; 2], share: f64) -> Filter<f32> {
    let [max_y, max_x] = observed.map(|side| share * side as f64 / 2.0);
    let ratio = move |mode: Mode| (mode.my.abs() as f64 / max_y).max(mode.mx as f64 / max_x);
    Filter::new(grid, |mode| (-ratio(mode).powi(8)).exp())
}
