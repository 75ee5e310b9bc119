//! The streaming filter of a trained model, and the schemes that it can run.

pub(crate) mod bands;
mod edsr;
pub(crate) mod paper;
mod scheme;

use ndarray::{Array2, ArrayView2, ArrayView3, Axis, Ix4, s};
use whorls_nn::candle::{self, Tensor};
use whorls_nn::{Backend, NnError, download};
use whorls_spectral::{Grid, Seed};

pub(crate) use self::scheme::white_noise;
use self::scheme::{Draws, Fields, Scheme};
use crate::assimilator::is_present;
use crate::{AssimilateError, Assimilator, Estimate, Model, Networks, Result, Scales};

/// The members that a filter draws beside its mean.
///
/// A member depends only on the observations and on its seed, trajectory and index.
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

/// The filter of a [`Model`]: a forecast, then an analysis from the coarsest level to the finest.
///
/// The default model feeds back its posterior mean, and draws members around it, so asking for them
/// leaves the mean as it is. In the published method each member is a filter of its own; the mean
/// is their average, or one such filter if there are no members.
pub struct Cascade {
    scheme: Box<dyn Scheme>,
    coarse: Grid,
    scales: Scales,
    sampling: Sampling,
    backend: Backend,
    state: Vec<Tensor>,
    /// The number of trajectories, once there has been a cycle.
    batch: Option<usize>,
    frame: u64,
}

impl Cascade {
    /// A filter on the CPU, without members.
    pub fn new(model: &Model) -> Result<Self> {
        Self::on(model, &Backend::cpu())
    }

    /// A filter on `backend`, without members.
    pub fn on(model: &Model, backend: &Backend) -> Result<Self> {
        Ok(Self {
            scheme: match &model.config.networks {
                Networks::Bands(networks) => Box::new(bands::Bands::new(model, networks, backend)?),
                Networks::Paper(networks) => Box::new(paper::Paper::new(model, networks, backend)?),
                Networks::Edsr(network) => {
                    Box::new(edsr::SingleFrame::new(model, network, backend)?)
                }
            },
            coarse: model.config.observation_grid()?,
            scales: model.scales.clone(),
            sampling: Sampling::new(0, Seed::new(0)),
            backend: backend.clone(),
            state: Vec::new(),
            batch: None,
            frame: 0,
        })
    }

    /// A filter that also draws members, and has seen nothing.
    pub fn with_sampling(self, sampling: Sampling) -> Result<Self> {
        NnError::check(
            "the number of members",
            sampling.members,
            0..=Sampling::MAX_MEMBERS,
        )?;
        Ok(Self {
            sampling,
            state: Vec::new(),
            batch: None,
            frame: 0,
            ..self
        })
    }

    /// One cycle of several trajectories side by side, from observations `[trajectory, y, x]`.
    ///
    /// A frame may be missing only from all of them. After an error the filter is as it was.
    pub fn assimilate_batch(&mut self, observations: ArrayView3<f32>) -> Result<Vec<Estimate>> {
        let (batch, frame) = (observations.len_of(Axis(0)), self.frame);
        NnError::check("the number of trajectories", batch, 1..=4096)?;
        if let Some(expected) = self.batch.filter(|&expected| expected != batch) {
            return Err(AssimilateError::WrongBatch {
                found: batch,
                expected,
            });
        }
        let present = observations
            .outer_iter()
            .map(|y| is_present(y, self.coarse, frame).map(usize::from));
        let observed = match present.sum::<Result<usize>>()? {
            0 => None,
            count if count == batch => {
                let standard = observations.mapv(|value| self.scales.standardize(value));
                Some(self.backend.upload(standard.view().insert_axis(Axis(1)))?)
            }
            _ => return Err(AssimilateError::NotFinite { frame }),
        };

        let draws = Draws {
            sampling: self.sampling,
            batch,
            frame,
            backend: &self.backend,
        };
        let cycle = self.scheme.cycle(&self.state, observed.as_ref(), &draws)?;
        let mut estimates: Vec<_> = self
            .restore(&[cycle.mean], 1)?
            .into_iter()
            .map(Estimate::from)
            .collect();
        for (index, member) in self
            .restore(&cycle.members, self.sampling.members)?
            .into_iter()
            .enumerate()
        {
            estimates[index / self.sampling.members]
                .members
                .push(member);
        }
        (self.state, self.batch, self.frame) = (cycle.state, Some(batch), frame + 1);
        Ok(estimates)
    }

    /// The fields of `parts` in the data's units, `each` from every trajectory, if all are sound.
    fn restore(&self, parts: &[Fields], each: usize) -> Result<Vec<Array2<f32>>> {
        let mut restored = Vec::new();
        for Fields { values, sound } in parts {
            let values = download(values)?
                .into_dimensionality::<Ix4>()
                .map_err(candle::Error::wrap)?;
            let sound = sound.as_ref().map(Tensor::to_vec1::<f32>).transpose()?;
            for (index, field) in values.slice(s![.., 0, .., ..]).outer_iter().enumerate() {
                let field = field.mapv(|value| self.scales.restore(value));
                let finite = field.fold(true, |finite, value| finite & value.is_finite());
                if !finite || sound.as_ref().is_some_and(|sound| sound[index] == 0.0) {
                    let trajectory = self
                        .sampling
                        .first_trajectory
                        .wrapping_add((restored.len() / each) as u64);
                    return Err(AssimilateError::Diverged {
                        trajectory,
                        frame: self.frame,
                    });
                }
                restored.push(field);
            }
        }
        Ok(restored)
    }
}

impl Assimilator for Cascade {
    fn assimilate(&mut self, observation: ArrayView2<f32>) -> Result<Estimate> {
        Ok(self
            .assimilate_batch(observation.insert_axis(Axis(0)))?
            .remove(0))
    }
}
