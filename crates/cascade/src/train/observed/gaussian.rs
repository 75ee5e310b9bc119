//! The statistical surrogate: a posterior sample of a Gaussian process.
//!
//! ```text
//! x = m + K (y − H m) + δ,   δ a draw of that mean's error
//! ```
//!
//! The climatology `m` and the covariance are fitted to the observations in turn. Where those reach
//! every grid point, the covariance is then measured on the sample, and a new one drawn (stochastic
//! EM, Celeux and Diebolt 1985), for as long as hidden observations are restored better.

use ndarray::{Axis, Zip};
use rayon::prelude::*;
use whorls_core::Observations;
use whorls_kalman::interpolation::{
    Climatology, Covariance, Cycles, Fitted, Increments, Matern, Moments, ObservedSequence,
    Sequence, Weights,
};
use whorls_nn::{Stretch, mix_hash};
use whorls_spectral::{Draw, Seed};

use super::record::channel_of;
use super::{Archive, Record, Surrogate, variography};
use crate::train::default::effort;
use crate::{ObservedFit, Recipe, Result, SurrogateKind};

/// The part of the budget that the surrogate may take: where only optimal interpolation follows, and
/// where the networks do too.
const SHARE_IF_LINEAR: f64 = 0.55;
const SHARE: f64 = 0.25;
/// The part of the grid that a frame must observe, on average, for networks to learn from the sample.
const LEAST_COVER: f64 = 0.5;
/// The passes that fit the climatology before any covariance is measured.
const PASSES: usize = 3;
/// The times that a covariance is applied to each value of the archive, in those passes and the sample.
const APPLICATIONS: f64 = 300.0;
/// The most rounds of EM, and the part of the mean square error that each must save.
const MAX_ROUNDS: usize = 8;
const LEAST_GAIN: f64 = 0.01;
/// One patch in so many is hidden. A patch has the size of a usual gap: so many grid points a side,
/// and so many frames.
const HIDDEN: u64 = 10;
const PATCH_POINTS: f64 = 6.0;
const PATCH_FRAMES: usize = 4;
/// The frames over which the solver's preconditioner follows the memory.
const WINDOW: usize = 8;

/// A Gaussian process.
struct Prior {
    climatology: Climatology,
    covariance: Covariance,
}

struct Sampler<'a> {
    record: &'a Record,
    stretches: Vec<Stretch>,
    cycles: Cycles,
    seed: Seed,
    /// The grid values that a covariance may still be applied to.
    effort: f64,
    /// Those that the latest solve took.
    cost: f64,
    /// The draws so far.
    draws: u64,
}

pub(super) fn surrogate(record: &Record, recipe: &Recipe) -> Result<Surrogate> {
    let frames: usize = record.trajectories().iter().map(Vec::len).sum();
    let points = f64::from(record.domain().sea().sum()) * (frames * record.channels()) as f64;
    let is_resolved = record.spacing() < ObservedFit::RESOLVED;
    let is_linear = !is_resolved || (record.count() as f64) < LEAST_COVER * points;
    let share = if is_linear { SHARE_IF_LINEAR } else { SHARE };
    let mut sampler = Sampler::new(record, recipe.seed, share * effort(recipe.budget));

    let (prior, fitted) = sampler.first_prior()?;
    let noise: Vec<_> = fitted.iter().map(|own| own.noise).collect();
    let record = &record.with_noise(|channel| noise[channel]);
    let (prior, rounds) = match is_resolved {
        true => sampler.improve(record, prior)?,
        false => (prior, 0),
    };
    let errors = match is_resolved {
        true => sampler.errors(record, &prior.covariance)?,
        false => sampler.unresolved_errors(record, &fitted)?,
    };
    let sample = add(sampler.mean(record, &prior)?, &errors);
    let trajectories = sampler.stretches.iter().map(|own| own.trajectory);
    Ok(Surrogate {
        equation: None,
        kind: SurrogateKind::Gaussian { rounds },
        archive: Archive::new(record, trajectories.zip(sample)),
        noise,
        is_linear,
        // Optimal interpolation takes less than half of the budget that it is given.
        share: if is_linear { 1.0 } else { 1.0 - SHARE },
    })
}

impl<'a> Sampler<'a> {
    fn new(record: &'a Record, seed: Seed, effort: f64) -> Self {
        let stretches = Archive::stretches(record, effort / APPLICATIONS);
        let times = || stretches.iter().map(|own| own.times.clone());
        let span = times().map(|own| own.end).max().unwrap_or(0)
            - times().map(|own| own.start).min().unwrap_or(0);
        let periods = record.georeference().periods();
        let periods = [periods.day, periods.year].into_iter().flatten();
        Self {
            cycles: Cycles::of(periods, span.min(times().map(|own| own.len()).sum())),
            record,
            stretches,
            seed,
            effort,
            cost: 0.0,
            draws: 0,
        }
    }

    fn channels(&self) -> Vec<usize> {
        (0..self.record.channels()).collect()
    }

    /// The climatology by backfitting, and Matérn's covariance about it.
    fn first_prior(&mut self) -> Result<(Prior, Vec<Fitted>)> {
        let (record, channels) = (self.record, self.channels());
        let mut fitted = variography::first_fit(record, &channels)?;
        let mut climatology = variography::uniform(record);
        for pass in 0..PASSES {
            let covariance = self.matern(fitted.iter().map(|own| own.covariance))?;
            let prior = Prior {
                climatology,
                covariance,
            };
            let mean = self.mean(&record.with_noise(|channel| fitted[channel].noise), &prior)?;
            climatology = self.climatology(&mean)?;
            if pass == PASSES - 1 {
                fitted = variography::fit(record, &climatology, &channels, usize::MAX)?;
            }
        }
        let prior = Prior {
            covariance: self.matern(fitted.iter().map(|own| own.covariance))?,
            climatology,
        };
        Ok((prior, fitted))
    }

    /// The prior after as many rounds of stochastic EM as pay, and their number.
    fn improve(&mut self, record: &Record, mut prior: Prior) -> Result<(Prior, usize)> {
        let shown = patches(record, false);
        let hidden = patches(record, true).sequences(&self.stretches);
        let mut mean = self.mean(&shown, &prior)?;
        let mut error = log_error(&mean, &hidden, record.channels())?;
        for round in 0..MAX_ROUNDS {
            // A round takes two solves, and so does the sample after it.
            if self.effort < 4.0 * self.cost {
                return Ok((prior, round));
            }
            let climatology = self.climatology(&mean)?;
            let mut sample = add(mean, &self.errors(&shown, &prior.covariance)?);
            shift(&mut sample, &climatology, -1.0);
            let moments = Moments::measure(record.domain(), &sample)?;
            let weights = Weights {
                window: WINDOW,
                offset: 0.0,
                ..Weights::default()
            };
            let next = Prior {
                climatology,
                covariance: Covariance::new(record.domain(), &moments, weights)?,
            };
            mean = self.mean(&shown, &next)?;
            let before = error;
            error = log_error(&mean, &hidden, record.channels())?;
            if error < before {
                prior = next;
            }
            if error > before - LEAST_GAIN {
                return Ok((prior, round + usize::from(error < before)));
            }
        }
        Ok((prior, MAX_ROUNDS))
    }

    /// Draws of the error where the observations leave fine scales unseen.
    ///
    /// The climatology has unseen scales too, so the spectrum that is carried on to them is that of the
    /// whole field. The draws get no climatology of their own, which would pass for known detail.
    fn unresolved_errors(&mut self, record: &Record, fitted: &[Fitted]) -> Result<Vec<Sequence>> {
        let whole = variography::fit(record, &variography::uniform(record), &self.channels(), 0)?;
        let joined = whole.iter().zip(fitted).map(|(whole, anomalies)| Matern {
            deviation: whole.covariance.deviation,
            lengths: whole.covariance.lengths,
            exponent: whole.covariance.exponent,
            ..anomalies.covariance
        });
        let mut errors = self.errors(record, &self.matern(joined)?)?;
        let before = squares(&errors, record.channels());
        let chance = Climatology::regressed(record.domain(), &errors, self.cycles.clone())?;
        shift(&mut errors, &chance, -1.0);
        let after = squares(&errors, record.channels());
        for Sequence { frames, .. } in &mut errors {
            for (channel, mut fields) in frames.axis_iter_mut(Axis(1)).enumerate() {
                fields *= (before[channel] / after[channel].max(f64::MIN_POSITIVE)).sqrt() as f32;
            }
        }
        Ok(errors)
    }

    fn matern(&self, channels: impl Iterator<Item = Matern>) -> Result<Covariance> {
        let domain = self.record.domain();
        let moments = Moments::of_matern(domain, &channels.collect::<Vec<_>>())?;
        let as_it_is = Weights {
            window: WINDOW,
            stationary: 1.0,
            reach: 1e9,
            modes: 0.0,
            offset: 0.0,
            ..Weights::default()
        };
        Ok(Covariance::new(domain, &moments, as_it_is)?)
    }

    fn climatology(&self, fields: &[Sequence]) -> Result<Climatology> {
        let (domain, cycles) = (self.record.domain(), self.cycles.clone());
        Ok(Climatology::fit(domain, fields, cycles)?)
    }

    /// `m + K (y − H m)`.
    fn mean(&mut self, record: &Record, prior: &Prior) -> Result<Vec<Sequence>> {
        let mut mean = self.solve(record, |_, observations| {
            (prior.covariance).increments(&observations.less(&prior.climatology)?)
        })?;
        shift(&mut mean, &prior.climatology, 1.0);
        Ok(mean)
    }

    /// `δ`.
    fn errors(&mut self, record: &Record, covariance: &Covariance) -> Result<Vec<Sequence>> {
        self.draws += 1;
        let (seed, member) = (self.seed, u64::MAX - self.draws);
        self.solve(record, |stretch, observations| {
            let mut stream = seed.stream(Draw::SamplerNoise {
                trajectory: stretch.trajectory as u64,
                cycle: stretch.times.start as u64,
                member,
            });
            covariance.draw_errors(observations, &mut stream)
        })
    }

    /// The fields that `solve` makes of each stretch of `record`.
    fn solve(
        &mut self,
        record: &Record,
        solve: impl Fn(&Stretch, &ObservedSequence) -> whorls_core::Result<Increments> + Sync,
    ) -> Result<Vec<Sequence>> {
        let (mut sequences, mut cost) = (Vec::new(), 0.0);
        for (stretch, own) in self.stretches.iter().zip(record.sequences(&self.stretches)) {
            let increments = solve(stretch, &own)?;
            cost += increments.cost;
            sequences.push(Sequence {
                start: own.start,
                frames: increments.fields,
            });
        }
        (self.effort, self.cost) = (self.effort - cost, cost);
        Ok(sequences)
    }
}

fn add(mut sequences: Vec<Sequence>, others: &[Sequence]) -> Vec<Sequence> {
    for (own, other) in sequences.iter_mut().zip(others) {
        own.frames += &other.frames;
    }
    sequences
}

/// Adds `factor` times the `climatology` to each frame.
fn shift(sequences: &mut [Sequence], climatology: &Climatology, factor: f32) {
    sequences.par_iter_mut().for_each(|own| {
        for (time, mut frame) in (own.start..).zip(own.frames.outer_iter_mut()) {
            frame.scaled_add(factor, &climatology.at(time));
        }
    });
}

/// The sum of squares of each channel.
fn squares(sequences: &[Sequence], channels: usize) -> Vec<f64> {
    let of_channel = |channel| {
        let fields = sequences.iter();
        let values = fields.flat_map(|own| own.frames.index_axis(Axis(1), channel));
        values.map(|&x| f64::from(x).powi(2)).sum()
    };
    (0..channels).map(of_channel).collect()
}

/// `record` with only its `hidden` patches, or with only the others.
fn patches(record: &Record, hidden: bool) -> Record {
    record.changed(|[trajectory, time], frame| {
        for Observations { values, instrument } in frame {
            let places = instrument.places().unwrap_or_default();
            Zip::from(values).and(&places).for_each(|value, place| {
                let [j, i] = place.map(|at| (at / PATCH_POINTS) as usize);
                let patch = [trajectory, time / PATCH_FRAMES, j, i, 0].map(|index| index as u64);
                let is_hidden = (patch.into_iter().fold(1, mix_hash) >> 32).is_multiple_of(HIDDEN);
                *value = if is_hidden == hidden {
                    *value
                } else {
                    f32::NAN
                };
            });
        }
    })
}

/// The log of the squared error of `fields` at `observations`, in the mean over the channels.
fn log_error(
    fields: &[Sequence],
    observations: &[ObservedSequence],
    channels: usize,
) -> Result<f64> {
    let mut squares = vec![f64::MIN_POSITIVE; channels];
    for (fields, observations) in fields.iter().zip(observations) {
        for (field, frame) in fields.frames.outer_iter().zip(&observations.frames) {
            for each in frame {
                let present = each.innovation(field)?.into_iter().filter(|d| !d.is_nan());
                squares[channel_of(each)] += present.map(|d| f64::from(d).powi(2)).sum::<f64>();
            }
        }
    }
    Ok(squares.iter().map(|sum| sum.ln()).sum::<f64>() / channels as f64)
}
