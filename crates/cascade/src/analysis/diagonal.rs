//! The linear analysis of a regular grid on a periodic domain, whose gain is diagonal in Fourier space.

use ndarray::{Array2, Array3, ArrayView2, Axis};
use whorls_core::{Error, Errors, Footprints, Observations, Result};
use whorls_spectral::{Filter, Grid, Mode, Resampler};

use super::noise::{NoiseEstimator, NoiseState};
use crate::{Model, Scales};

/// Conjugate-gradient steps that fill the gaps. The first ones smooth the edges, which is what
/// matters, and later ones would reach further in.
const FILL_STEPS: usize = 12;
/// The weakest mode that filling tells from the others, over the strongest, in power.
const FILL_RANGE: f64 = 1e-3;
/// A mode that the operator keeps less of than this, in power, is not restored.
const LEAST_RESPONSE: f64 = 3e-4;
/// White innovations of this size, in deviations, are no sign of a misfit. They leave a filter far better than
/// its fallback, and an exact forecaster would otherwise take the rounding of the observations for one.
const HARMLESS: f64 = 0.01;

/// `K` for each channel, on the grid of the observations.
pub(crate) struct DiagonalGain {
    footprints: Footprints,
    coarse: Grid,
    channels: Vec<Channel>,
    lift: Resampler<f32>,
}

struct Channel {
    /// The inverse of the innovation's spectrum.
    precision: Filter<f32>,
    /// `P h* / (Σ |h|² P + R)`, with the data's spectrum as `P` and the sum over a mode's aliases: the
    /// gain of a filter that knows nothing yet. It is one for exact observations.
    gain: Filter<f32>,
    /// `S⁻¹` on the observed modes, where `S` is what a forecast adds in one frame, with the noise.
    whitener: Filter<f32>,
    /// Present if the observations should be exact.
    noise: Option<NoiseEstimator>,
    deviation: f32,
}

/// What a [`DiagonalGain`] makes of the innovations of a frame.
pub(crate) struct DiagonalSolution {
    /// `K d` on the coarse grid.
    pub increment: Array3<f32>,
    /// `d` with its gaps filled, in deviations of the data.
    pub filled: Array3<f32>,
    /// `dᵀ S⁻¹ d` for each value.
    pub chi_square: f64,
}

/// `mode`, and the nearest ones that `coarse` cannot tell from it.
fn aliases(coarse: Grid, mode: Mode) -> impl Iterator<Item = Mode> {
    let shifts = |n: usize| {
        [0, -(n as i64), n as i64]
            .into_iter()
            .take(if n > 1 { 3 } else { 1 })
    };
    shifts(coarse.ny()).flat_map(move |dy| {
        shifts(coarse.nx()).map(move |dx| coarse.mode(mode.my + dy, mode.mx + dx))
    })
}

impl DiagonalGain {
    pub fn new(model: &Model) -> crate::Result<Self> {
        let (config, sensing) = (&model.config, &model.config.sensing);
        let [fine, coarse] = [config.grid, config.observation_grid()?];
        let response = |mode: Mode| sensing.operator.response([fine, coarse], mode);
        let channel = |(channel, scales): (usize, &Scales)| {
            // The variance that the noise gives to each mode.
            let noise =
                (sensing.noise_of(channel) / scales.deviation).powi(2) / coarse.points() as f64;
            let [power, change] =
                [&scales.power, &scales.change].map(|shells| Scales::envelope(shells));
            let floor = noise + FILL_RANGE * change.first().unwrap_or(&0.0) + 1e-30;
            let prior = |mode| Scales::of(&power, mode) + 1e-30;
            let seen =
                |mode| f64::from(fine.resolves(mode)) * response(mode).norm_sqr() * prior(mode);
            Channel {
                precision: Filter::new(coarse, |mode| {
                    floor / (response(mode).norm_sqr() * Scales::of(&change, mode) + floor)
                }),
                gain: Filter::new(coarse, |mode| {
                    let total = aliases(coarse, mode).map(seen).sum::<f64>() + noise;
                    response(mode).conj() * f64::from(coarse.resolves(mode))
                        / (total / prior(mode)).max(LEAST_RESPONSE)
                }),
                whitener: Filter::new(coarse, |mode| {
                    let added = response(mode).norm_sqr().max(LEAST_RESPONSE)
                        * scales.least_innovation(mode);
                    let variance = (added + noise) * coarse.points() as f64;
                    f64::from(coarse.resolves(mode)) / (variance + HARMLESS.powi(2))
                }),
                noise: (model.imposes_observations()).then(|| NoiseEstimator::new(coarse, scales)),
                deviation: scales.deviation as f32,
            }
        };
        Ok(Self {
            footprints: Footprints::Grid(sensing.operator, config.observed),
            channels: model.scales.iter().enumerate().map(channel).collect(),
            lift: Resampler::new(coarse, fine)?,
            coarse,
        })
    }

    /// `values`, one array for each of `observations`, as a frame with NaN where there are none.
    pub fn arrange<'a>(
        &self,
        observations: &[Observations],
        values: impl IntoIterator<Item = &'a Array2<f32>>,
    ) -> Result<Array3<f32>> {
        let mut frame = Array3::from_elem(
            (self.channels.len(), self.coarse.ny(), self.coarse.nx()),
            f32::NAN,
        );
        for (Observations { instrument, .. }, values) in observations.iter().zip(values) {
            let (found, expected) = (values.dim().into(), self.coarse.shape());
            if found != expected {
                return Err(Error::WrongGrid { found, expected });
            } else if instrument.footprints() != Some(&self.footprints)
                || instrument.channels.len() != 1
            {
                let allowed = "the one that this model was trained for; train one for yours";
                return Err(Error::setting(
                    "the observation operator",
                    "another",
                    allowed,
                ));
            }
            whorls_core::missing::remember(
                &mut frame.index_axis_mut(Axis(0), instrument.channels.start),
                values,
            );
        }
        Ok(frame)
    }

    /// The analysis of `innovations` with NaN in their gaps. Those of a forecast get the gain for any
    /// noise that has been found.
    pub fn solve(
        &mut self,
        innovations: &Array3<f32>,
        of_forecast: bool,
    ) -> Result<DiagonalSolution> {
        let mut solution = DiagonalSolution {
            increment: Array3::zeros(innovations.dim()),
            filled: Array3::zeros(innovations.dim()),
            chi_square: 0.0,
        };
        let count = innovations.iter().filter(|d| !d.is_nan()).count().max(1);
        for (index, channel) in self.channels.iter_mut().enumerate() {
            let d = innovations.index_axis(Axis(0), index);
            let filled = channel.fill((&d / channel.deviation).view())?;
            solution
                .filled
                .index_axis_mut(Axis(0), index)
                .assign(&filled);
            let weighed = match channel.noise.as_ref().filter(|_| of_forecast) {
                Some(noise) => noise.weigh(filled)?,
                None => filled,
            };
            let whitened = channel.whitener.apply(weighed.view())?;
            let terms = weighed.iter().zip(&whitened);
            let sum: f64 = terms.map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
            solution.chi_square += sum / count as f64;
            let increment = channel.gain.apply(weighed.view())? * channel.deviation;
            solution
                .increment
                .index_axis_mut(Axis(0), index)
                .assign(&increment);
        }
        Ok(solution)
    }

    /// Takes note of the errors that the `observations` say they have.
    pub fn announce(&mut self, observations: &[Observations]) {
        for Observations { instrument, .. } in observations {
            if let Some(channel) = self.channels.get_mut(instrument.channels.start)
                && let (Some(noise), Errors::Equal(error)) =
                    (&mut channel.noise, &instrument.errors)
            {
                let variance =
                    f64::from(error / channel.deviation).powi(2) / self.coarse.points() as f64;
                noise.announced = (variance > 0.0).then_some(variance);
            }
        }
    }

    /// Learns of the noise from the `filled` innovations of a forecast, or notes that a frame has none.
    pub fn learn(&mut self, filled: Option<&Array3<f32>>) -> Result<()> {
        self.estimators()
            .enumerate()
            .try_for_each(|(index, noise)| {
                noise.learn(filled.map(|filled| filled.index_axis(Axis(0), index)))
            })
    }

    /// Whether observations that should be exact have shown noise.
    pub fn has_found_noise(&self) -> bool {
        let mut estimators = self.channels.iter().flat_map(|channel| &channel.noise);
        estimators.any(|noise| noise.variance().is_some())
    }

    /// Whether they may have noise that cannot have shown yet.
    pub fn may_hide_noise(&self) -> bool {
        let mut estimators = self.channels.iter().flat_map(|channel| &channel.noise);
        estimators.any(NoiseEstimator::is_undecided)
    }

    /// The [persistence](NoiseEstimator::persistence) of the innovations, over all channels.
    pub fn persistence(&self) -> f64 {
        let estimators = self.channels.iter().flat_map(|channel| &channel.noise);
        estimators.map(NoiseEstimator::persistence).sum::<f64>() / self.channels.len() as f64
    }

    pub fn save(&self) -> Vec<NoiseState> {
        let estimators = self.channels.iter().flat_map(|channel| &channel.noise);
        estimators.map(|noise| noise.state.clone()).collect()
    }

    pub fn restore(&mut self, states: &[NoiseState]) -> Result<()> {
        (self.estimators().zip(states)).try_for_each(|(noise, state)| noise.restore(state))
    }

    fn estimators(&mut self) -> impl Iterator<Item = &mut NoiseEstimator> {
        self.channels
            .iter_mut()
            .flat_map(|channel| &mut channel.noise)
    }

    /// `background` plus an [increment](DiagonalSolution::increment).
    pub fn add(
        &mut self,
        mut background: Array3<f32>,
        increment: &Array3<f32>,
    ) -> Result<Array3<f32>> {
        for (mut field, increment) in background.outer_iter_mut().zip(increment.outer_iter()) {
            field += &self.lift.apply(increment)?;
        }
        Ok(background)
    }
}

impl Channel {
    /// `d` with the likeliest values in its gaps: those that minimise `dᵀ S⁻¹ d`.
    ///
    /// Zeros there would make edges, which are all small scales.
    fn fill(&mut self, d: ArrayView2<f32>) -> Result<Array2<f32>> {
        let gaps = d.mapv(|d| f32::from(d.is_nan()));
        let mut filled = d.mapv(|d| if d.is_nan() { 0.0 } else { d });
        let mut weigh = |x: &Array2<f32>| self.precision.apply(x.view()).map(|image| image * &gaps);
        let dot = |a: &Array2<f32>, b: &Array2<f32>| (a * b).sum();
        let mut residual = -weigh(&filled)?;
        let mut direction = residual.clone();
        let mut size = dot(&residual, &residual);
        // Once the residual is down to rounding, further steps would amplify that.
        let enough = 1e-10 * size;
        for _ in 0..FILL_STEPS {
            if size <= enough {
                break;
            }
            let image = weigh(&direction)?;
            let step = size / dot(&direction, &image).max(1e-30);
            filled.scaled_add(step, &direction);
            residual.scaled_add(-step, &image);
            let before = std::mem::replace(&mut size, dot(&residual, &residual));
            direction = direction * (size / before) + &residual;
        }
        Ok(filled)
    }
}
