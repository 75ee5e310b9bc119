//! The cascade as a streaming filter.

use ndarray::{Array2, ArrayView2, ArrayView3, Axis, Ix4};
use rayon::prelude::*;
use whorls_diffusion::ProbabilityFlow;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::{Backend, NnError, Replay, download};
use whorls_spectral::{Draw, Seed};

use super::{Corrector, Evidence, Prior, Scales};
use crate::assimilator::check_observation;
use crate::{AssimilateError, Assimilator, Estimate, Model, Result};

/// The members that a filter draws beside its mean.
///
/// A member depends only on the observations and on its seed, trajectory, frame and index.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sampling {
    /// How many members to draw for each frame.
    pub members: usize,
    /// The seed of their noise.
    pub seed: Seed,
    /// The index of the filter's first trajectory, so that several filters draw different noise.
    pub first_trajectory: u64,
}

impl Sampling {
    /// The most members that a filter draws.
    pub const MAX_MEMBERS: usize = 1024;

    /// `members` members from `seed`.
    pub fn new(members: usize, seed: Seed) -> Self {
        Self {
            members,
            seed,
            first_trajectory: 0,
        }
    }
}

/// The filter of a [`Model`].
///
/// Each cycle forecasts the last posterior mean, imposes the observed modes, and corrects each
/// finer band in turn. Members are drawn around that mean and do not feed back, so asking for them
/// leaves the mean as it is.
pub struct Cascade {
    prior: Prior,
    corrector: Corrector,
    sampler: ProbabilityFlow,
    scales: Scales,
    sampling: Sampling,
    backend: Backend,
    cycle: Replay,
    draw: Replay,
    state: Option<Tensor>,
    frame: u64,
}

impl Cascade {
    /// A filter on the CPU that gives the posterior mean.
    pub fn new(model: &Model) -> Result<Self> {
        Self::on(model, &Backend::cpu())
    }

    /// A filter on `backend` that gives the posterior mean.
    pub fn on(model: &Model, backend: &Backend) -> Result<Self> {
        let (config, scales) = (model.config(), model.scales());
        Ok(Self {
            prior: Prior::new(model.dynamics(backend)?, config, scales, backend.device())?,
            corrector: model.corrector(backend)?,
            sampler: ProbabilityFlow::new(config.sampler_steps)?,
            scales: scales.clone(),
            sampling: Sampling::new(0, Seed::new(0)),
            backend: backend.clone(),
            cycle: Replay::new(backend),
            draw: Replay::new(backend),
            state: None,
            frame: 0,
        })
    }

    /// Also draws members of the posterior.
    pub fn with_sampling(self, sampling: Sampling) -> Result<Self> {
        NnError::check(
            "the number of members",
            sampling.members,
            0..=Sampling::MAX_MEMBERS,
        )?;
        Ok(Self { sampling, ..self })
    }

    /// Forgets every observation, and goes on to the trajectories from `first_trajectory`.
    pub fn restart(&mut self, first_trajectory: u64) {
        (self.state, self.frame) = (None, 0);
        self.sampling.first_trajectory = first_trajectory;
    }

    /// One cycle of several trajectories side by side, from observations `[trajectory, y, x]`.
    ///
    /// After an error the filter is as it was before the call.
    pub fn assimilate_batch(&mut self, observations: ArrayView3<f32>) -> Result<Vec<Estimate>> {
        let batch = observations.len_of(Axis(0));
        NnError::check("the number of trajectories", batch, 1..=4096)?;
        for observation in observations.outer_iter() {
            check_observation(observation, self.prior.coarse.grid(), self.frame)?;
        }
        let state = match &self.state {
            None => self.prior.cold_start(batch)?,
            Some(state) if state.dim(0)? == batch => state.clone(),
            Some(state) => {
                return Err(AssimilateError::WrongBatch {
                    found: batch,
                    expected: state.dim(0)?,
                });
            }
        };
        let standard = observations.mapv(|value| self.scales.standardize(value));
        let observed = self.backend.upload(standard.view().insert_axis(Axis(1)))?;

        let (prior, corrector) = (&self.prior, &self.corrector);
        let outputs = self.cycle.run(&[state, observed], |inputs| {
            let (evidence, forecast_sound) =
                prior.evidence(&inputs[0], &prior.coarse.forward(&inputs[1])?)?;
            let mean = corrector.mean(&evidence)?;
            let (fields, sound) = (
                prior.fine.inverse(&mean)?,
                (forecast_sound * prior.believable(&mean)?)?,
            );
            let evidence = evidence.after(mean)?;
            Ok([vec![fields, sound, evidence.state()?], evidence.to_vec()].concat())
        })?;

        let means = self.fields(&outputs[0], &outputs[1], |row| row)?;
        let mut estimates: Vec<_> = means.into_iter().map(Estimate::from).collect();
        let draws: Vec<_> = (0..batch)
            .flat_map(|row| (0..self.sampling.members).map(move |m| (row, m)))
            .collect();
        // Drawing a few at a time bounds the memory.
        let at_once = if self.backend.device().is_cpu() {
            2
        } else {
            32
        };
        for draws in draws.chunks(at_once) {
            for (&(row, _), member) in draws.iter().zip(self.members(&outputs[3..], draws)?) {
                estimates[row].members.push(member);
            }
        }
        self.state = Some(outputs[2].clone());
        self.frame += 1;
        Ok(estimates)
    }

    /// Draws each `(row of the batch, member)` from the `evidence` after the mean.
    fn members(
        &mut self,
        evidence: &[Tensor],
        draws: &[(usize, usize)],
    ) -> Result<Vec<Array2<f32>>> {
        let Sampling {
            seed,
            first_trajectory,
            ..
        } = self.sampling;
        let mut streams: Vec<_> = draws
            .iter()
            .map(|&(row, member)| {
                let trajectory = first_trajectory.wrapping_add(row as u64);
                seed.stream(Draw::SamplerNoise {
                    trajectory,
                    cycle: self.frame,
                    member: member as u64,
                })
            })
            .collect();
        let gather = |tensor: &Tensor| {
            let rows = draws.iter().map(|&(row, _)| tensor.narrow(0, row, 1));
            Tensor::cat(&rows.collect::<candle::Result<Vec<_>>>()?, 0)
        };
        let noise = self
            .corrector
            .noise_shapes()
            .map(|shape| white_noise(&mut streams, shape, &self.backend));
        let inputs = evidence
            .iter()
            .map(gather)
            .chain(noise)
            .collect::<candle::Result<Vec<_>>>()?;
        let (prior, corrector, sampler) = (&self.prior, &self.corrector, self.sampler);
        let outputs = self.draw.run(&inputs, |inputs| {
            let members = corrector.sample(
                &Evidence::from_slice(inputs),
                sampler,
                &inputs[evidence.len()..],
            )?;
            Ok(vec![
                prior.fine.inverse(&members)?,
                prior.believable(&members)?,
            ])
        })?;
        self.fields(&outputs[0], &outputs[1], |index| draws[index].0)
    }

    /// Fields `[n, 1, y, x]` in the data's units, if all are `sound` and finite. `row` gives the
    /// row of the batch that each belongs to.
    fn fields(
        &self,
        fields: &Tensor,
        sound: &Tensor,
        row: impl Fn(usize) -> usize,
    ) -> Result<Vec<Array2<f32>>> {
        let fields = download(fields)?
            .into_dimensionality::<Ix4>()
            .map_err(candle::Error::wrap)?;
        let restore = |(index, sound): (usize, f32)| {
            let field = fields
                .slice(ndarray::s![index, 0, .., ..])
                .mapv(|value| self.scales.restore(value));
            if sound > 0.0 && field.fold(true, |finite, value| finite & value.is_finite()) {
                return Ok(field);
            }
            let trajectory = self
                .sampling
                .first_trajectory
                .wrapping_add(row(index) as u64);
            Err(AssimilateError::Diverged {
                trajectory,
                frame: self.frame,
            })
        };
        sound
            .to_vec1()?
            .into_iter()
            .enumerate()
            .map(restore)
            .collect()
    }
}

impl Assimilator for Cascade {
    fn assimilate(&mut self, observation: ArrayView2<f32>) -> Result<Estimate> {
        Ok(self
            .assimilate_batch(observation.insert_axis(Axis(0)))?
            .remove(0))
    }
}

/// Standard normal fields `[stream, 1, y, x]`, each from its own stream.
pub(crate) fn white_noise(
    streams: &mut [whorls_spectral::Stream],
    [ny, nx]: [usize; 2],
    backend: &Backend,
) -> candle::Result<Tensor> {
    let mut values = vec![0.0; streams.len() * ny * nx];
    values
        .par_chunks_mut(ny * nx)
        .zip(&mut *streams)
        .for_each(|(field, stream)| field.fill_with(|| stream.normal() as f32));
    Tensor::from_vec(values, (streams.len(), 1, ny, nx), backend.device())
}
