//! The statistical surrogate: a posterior sample of a Gaussian process.
//!
//! ```text
//! x = m + K (y − H m) + δ,   δ a draw of that mean's error
//! ```
//!
//! The climatology `m` and the covariance are fitted to the observations in turn. Where those reach
//! every grid point, the covariance is then measured on the sample, and a new one drawn (stochastic
//! EM, Celeux and Diebolt 1985), for as long as hidden observations are restored better.

use ndarray::Axis;
use rayon::prelude::*;
use whorls_kalman::interpolation::{
    Climatology, Cycles, Fitted, Increments, Matern, ObservedSequence, Sequence,
};
use whorls_nn::Stretch;
use whorls_spectral::{Draw, Seed};

use super::hidden::Hidden;
use super::{Archive, Prior, Record, Surrogate, variography};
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
/// The fewest times that the draw of unresolved scales forgets itself over the archive. One that
/// lasted longer would pass for a map of the errors.
const LEAST_RENEWALS: f64 = 32.0;
/// In standard deviations of the values: the residual beyond their errors which shows that the solver
/// has failed, and the error that they then get at least.
const MISSED: f64 = 0.3;
const FLOOR: f64 = 0.04;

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

    let (mut prior, mut fitted) = sampler.first_prior(record)?;
    let mut noise: Vec<_> = fitted.iter().map(|own| own.noise).collect();
    let record = &mut record.with_noise(|channel| noise[channel]);
    if let Some(floors) = sampler.floors(record, &prior, &noise)? {
        (noise.iter_mut().zip(&floors)).for_each(|(noise, floor)| *noise = noise.max(*floor));
        *record = record.with_errors(|channel, error| error.max(floors[channel] as f32));
        (prior, fitted) = sampler.first_prior(record)?;
    }
    let (prior, errors, rounds) = if is_resolved {
        sampler.resolved(record, prior)?
    } else {
        let [prior, of_errors] = sampler.unresolved(record, prior, &fitted)?;
        (prior, sampler.errors(record, &of_errors)?, 0)
    };
    let sample = add(sampler.mean(record, &prior)?, &errors);
    let trajectories = sampler.stretches.iter().map(|own| own.trajectory);
    Ok(Surrogate {
        equation: None,
        kind: SurrogateKind::Gaussian { rounds },
        archive: Archive::new(record, trajectories.zip(sample)),
        noise,
        is_linear,
        // Once a round of EM has paid, the statistics that training measures are one more.
        prior: (is_linear && rounds == 0).then_some(prior),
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
    fn first_prior(&mut self, record: &Record) -> Result<(Prior, Vec<Fitted>)> {
        let channels = self.channels();
        let fitted = variography::first_fit(record, &channels)?;
        let noisy = record.with_noise(|channel| fitted[channel].noise);
        let covariances = fitted.iter().map(|own| own.covariance);
        let mut prior = Prior::matern(record.domain(), variography::uniform(record), covariances)?;
        for _ in 0..PASSES {
            let mean = self.mean(&noisy, &prior)?;
            prior.climatology = self.climatology(&mean)?;
        }
        let fitted = variography::fit(record, &prior.climatology, &channels, usize::MAX)?;
        let covariances = fitted.iter().map(|own| own.covariance);
        Ok((
            Prior::matern(record.domain(), prior.climatology, covariances)?,
            fitted,
        ))
    }

    /// The least error of each channel's values, if without that the posterior mean misses them. The
    /// solver does not converge on all but exact values of a very smooth field.
    fn floors(
        &mut self,
        record: &Record,
        prior: &Prior,
        noise: &[f64],
    ) -> Result<Option<Vec<f64>>> {
        let deviation = |channel| variography::moments(record, channel)[1];
        let deviations: Vec<_> = self.channels().into_iter().map(deviation).collect();
        if noise
            .iter()
            .zip(&deviations)
            .all(|(noise, own)| *noise >= FLOOR * own)
        {
            return Ok(None);
        }
        let mean = self.mean(record, prior)?;
        let misfits = Hidden::all(record, &self.stretches).misfits(&mean)?;
        let mut pairs = misfits.iter().zip(&deviations);
        let has_missed = pairs.any(|(misfit, own)| *misfit > (MISSED * own).powi(2));
        Ok(has_missed.then(|| deviations.iter().map(|own| FLOOR * own).collect()))
    }

    /// Where observations reach the whole grid: the prior after as many rounds of stochastic EM as pay,
    /// a draw of the errors with the size that hidden patches show, and the number of rounds.
    fn resolved(
        &mut self,
        record: &Record,
        mut prior: Prior,
    ) -> Result<(Prior, Vec<Sequence>, usize)> {
        let (shown, hidden) = Hidden::split(record, &self.stretches);
        let mut mean = self.mean(&shown, &prior)?;
        let mut errors = self.errors(&shown, &prior)?;
        let mut rounds = 0;
        // A round takes two solves, and so does the sample after it.
        while rounds < MAX_ROUNDS && self.effort >= 4.0 * self.cost {
            let climatology = self.climatology(&mean)?;
            let mut anomalies = add(mean.clone(), &errors);
            shift(&mut anomalies, &climatology, -1.0);
            let next = Prior::measured(record.domain(), climatology, &anomalies)?;
            let next_mean = self.mean(&shown, &next)?;
            if hidden.log_error(&next_mean)? > hidden.log_error(&mean)? - LEAST_GAIN {
                break;
            }
            errors = self.errors(&shown, &next)?;
            (prior, mean) = (next, next_mean);
            rounds += 1;
        }
        let factors = hidden.calibration(&mean, &errors)?;
        let mut errors = self.errors(record, &prior)?;
        for Sequence { frames, .. } in &mut errors {
            for (mut fields, &factor) in frames.axis_iter_mut(Axis(1)).zip(&factors) {
                fields *= factor;
            }
        }
        Ok((prior, errors, rounds))
    }

    /// Where observations leave fine scales unseen: the prior, and the one that errors are drawn from.
    ///
    /// The climatology has unseen scales too, so the spectrum that is carried on to them is that of the
    /// whole field. A grid of observations also shows where the field varies most.
    fn unresolved(
        &mut self,
        record: &Record,
        prior: Prior,
        fitted: &[Fitted],
    ) -> Result<[Prior; 2]> {
        let whole = variography::fit(record, &variography::uniform(record), &self.channels(), 0)?;
        let frames: usize = self.stretches.iter().map(|own| own.times.len()).sum();
        let joined = whole.iter().zip(fitted).map(|(whole, anomalies)| Matern {
            deviation: whole.covariance.deviation,
            lengths: whole.covariance.lengths,
            peaks: whole.covariance.peaks,
            exponent: whole.covariance.exponent,
            rate: (anomalies.covariance.rate).max(LEAST_RENEWALS / frames as f64),
            ..anomalies.covariance
        });
        let of_errors = Prior::matern(record.domain(), prior.climatology.clone(), joined)?;
        if record.grid().is_none() {
            return Ok([prior, of_errors]);
        }
        let mut anomalies = self.mean(record, &prior)?;
        shift(&mut anomalies, &prior.climatology, -1.0);
        let modulated = |prior: Prior| prior.modulated(record.domain(), &anomalies);
        Ok([modulated(prior)?, modulated(of_errors)?])
    }

    fn climatology(&self, fields: &[Sequence]) -> Result<Climatology> {
        let (domain, cycles) = (self.record.domain(), self.cycles.clone());
        Ok(Climatology::fit(domain, fields, cycles)?)
    }

    /// `m + K (y − H m)`.
    fn mean(&mut self, record: &Record, prior: &Prior) -> Result<Vec<Sequence>> {
        let covariance = prior.covariance(record.domain())?;
        let mut mean = self.solve(record, |_, observations| {
            covariance.increments(&observations.less(&prior.climatology)?)
        })?;
        shift(&mut mean, &prior.climatology, 1.0);
        Ok(mean)
    }

    /// `δ`.
    fn errors(&mut self, record: &Record, prior: &Prior) -> Result<Vec<Sequence>> {
        let covariance = prior.covariance(record.domain())?;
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
