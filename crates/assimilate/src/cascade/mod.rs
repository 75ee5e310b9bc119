//! The streaming filter of a trained model, and the schemes that it can run.

pub(crate) mod bands;
mod edsr;
pub(crate) mod paper;
pub(crate) mod scheme;
mod snapshot;
mod vigilance;

use ndarray::{Array2, Array3, Array4, ArrayView2, ArrayView3, ArrayView4, Axis, Ix3, Ix4};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use whorls_nn::candle::{self, Tensor};
use whorls_nn::{Backend, NnError, download};
use whorls_spectral::{Grid, Seed};

use self::scheme::{Draws, Fields, Observed, Scheme};
pub use self::snapshot::Snapshot;
use crate::assimilator::check_no_infinity;
use crate::diagnosis::{Watch, Watcher};
use crate::observation::{Lift, hide_land};
use crate::{
    Assessment, AssimilateError, Assimilator, Estimate, Misfit, Model, Networks, OnMisfit, Result,
    Scales, Sensing,
};

/// The members that a filter draws beside its mean.
///
/// A member depends only on the observations and on its seed, trajectory and index.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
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
///
/// The default model also watches its innovations, and reports a [`Misfit`] with its estimate.
pub struct Cascade {
    scheme: Box<dyn Scheme>,
    fingerprint: u64,
    /// The grids of the estimates and of the observations.
    grids: [Grid; 2],
    sensing: Sensing,
    scales: Vec<Scales>,
    land: Option<Array2<bool>>,
    assessment: Option<Assessment>,
    watcher: Watcher,
    lift: Lift,
    sampling: Sampling,
    on_misfit: OnMisfit,
    backend: Backend,
    state: Vec<Tensor>,
    /// One for each trajectory, once there has been a cycle.
    watches: Vec<Watch>,
    frame: u64,
}

/// A tensor of four axes, on the host.
pub(crate) fn download4(tensor: &Tensor) -> candle::Result<Array4<f32>> {
    (download(tensor)?.into_dimensionality::<Ix4>()).map_err(candle::Error::wrap)
}

impl Cascade {
    /// A filter on the CPU, without members.
    pub fn new(model: &Model) -> Result<Self> {
        Self::on(model, &Backend::cpu())
    }

    /// A filter on `backend`, without members.
    pub fn on(model: &Model, backend: &Backend) -> Result<Self> {
        let (config, sensing) = (&model.config, model.config.sensing.clone());
        let grids = [config.grid, config.observation_grid()?];
        Ok(Self {
            scheme: match &config.networks {
                Networks::Bands(networks) => Box::new(bands::Bands::new(model, networks, backend)?),
                Networks::Paper(networks) => Box::new(whorls_papers::RefinementChain::new(
                    networks,
                    &model.weights,
                    &model.config.levels()?,
                    backend,
                )?),
                Networks::Edsr(network) => {
                    Box::new(edsr::SingleFrame::new(model, network, backend)?)
                }
            },
            fingerprint: model.fingerprint()?,
            scales: model.scales.clone(),
            land: model.land(),
            assessment: model.assessment.clone(),
            watcher: Watcher::new(grids[1])?,
            lift: Lift::new(sensing.operator, grids)?,
            sampling: Sampling::new(0, Seed::new(0)),
            on_misfit: OnMisfit::default(),
            backend: backend.clone(),
            state: Vec::new(),
            watches: Vec::new(),
            frame: 0,
            grids,
            sensing,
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
            watches: Vec::new(),
            frame: 0,
            ..self
        })
    }

    /// A filter that does this about a severe misfit.
    #[must_use]
    pub fn on_misfit(self, on_misfit: OnMisfit) -> Self {
        Self { on_misfit, ..self }
    }

    /// One cycle of a flow of several variables, from an observation `[channel, y, x]`.
    pub fn assimilate_channels(&mut self, observation: ArrayView3<f32>) -> Result<Estimate<Ix3>> {
        Ok(self
            .assimilate_batch(observation.insert_axis(Axis(0)))?
            .remove(0))
    }

    /// One cycle of several trajectories side by side, from observations
    /// `[trajectory, channel, y, x]`. After an error the filter is as it was.
    pub fn assimilate_batch(
        &mut self,
        observations: ArrayView4<f32>,
    ) -> Result<Vec<Estimate<Ix3>>> {
        let (values, backend) = (self.standardize(observations)?, self.backend.clone());
        let observed = Observed::new(values.view(), &backend)?;
        let mut watches = self.watches.clone();
        watches.resize(values.dim().0, self.blank_watch());
        let ages: Vec<_> = watches.iter().map(|watch| watch.signs.age).collect();
        let draws = Draws {
            sampling: self.sampling,
            ages: &ages,
            frame: self.frame,
            backend: &backend,
        };
        let mut cycle = self.scheme.cycle(&self.state, &observed, &draws)?;
        let misfits = self.diagnose(&mut watches, values.view(), &cycle)?;
        let severe = misfits
            .iter()
            .map(|misfit| misfit.filter(|misfit| misfit.severe));
        let severe: Vec<_> = severe.collect();
        let mut causes = severe
            .iter()
            .enumerate()
            .filter_map(|(row, misfit)| Some((row, (*misfit)?.cause)));
        if let Some((row, cause)) = causes.next() {
            match self.on_misfit {
                OnMisfit::Upsample => cycle = self.retreat(cycle, &mut watches, &severe, &draws)?,
                OnMisfit::Fail => {
                    let (trajectory, frame) = (self.trajectory(row), self.frame);
                    return Err(AssimilateError::Misfit {
                        trajectory,
                        frame,
                        cause,
                    });
                }
                OnMisfit::Continue => {}
            }
        }

        let means = self.restore(&cycle.mean, &severe)?.into_iter().zip(misfits);
        let members = cycle.members.map(|members| self.restore(&members, &severe));
        let mut members = members.transpose()?.into_iter().flatten();
        let estimates = means.map(|(mean, misfit)| Estimate {
            mean,
            members: members.by_ref().take(self.sampling.members).collect(),
            misfit,
        });
        let estimates = estimates.collect();
        (self.state, self.watches) = (cycle.state, watches);
        self.frame = self.frame.saturating_add(1);
        Ok(estimates)
    }

    /// Checked `observations`, on the coarse grid and in the networks' units.
    fn standardize(&self, observations: ArrayView4<f32>) -> Result<Array4<f32>> {
        let ((batch, channels, ..), [ny, nx]) = (observations.dim(), self.grids[1].shape());
        NnError::check("the number of trajectories", batch, 1..=4096)?;
        if ![0, batch].contains(&self.watches.len()) {
            return Err(AssimilateError::WrongBatch {
                found: batch,
                expected: self.watches.len(),
            });
        }
        AssimilateError::check_channels(channels, self.scales.len())?;
        let mut values = Array4::zeros((batch, channels, ny, nx));
        for (mut out, frame) in values.outer_iter_mut().zip(observations.outer_iter()) {
            check_no_infinity(&frame, self.frame)?;
            out.assign(&self.sensing.gather(frame, self.grids)?);
            Scales::convert(&self.scales, &mut out, Scales::standardize);
        }
        Ok(values)
    }

    /// `fields` in the data's units, if all are sound. Each trajectory has as many of them, and one
    /// of `severe`.
    fn restore(&self, fields: &Fields, severe: &[Option<Misfit>]) -> Result<Vec<Array3<f32>>> {
        let values = download4(&fields.values)?;
        let sound = fields
            .sound
            .as_ref()
            .map(Tensor::to_vec1::<f32>)
            .transpose()?;
        let each = values.dim().0 / severe.len();
        let (scales, land, first) = (&self.scales, &self.land, self.sampling.first_trajectory);
        let frame = self.frame;
        let restored = (0..values.dim().0).into_par_iter().map(|index| {
            let mut field = values.index_axis(Axis(0), index).to_owned();
            Scales::convert(scales, &mut field, Scales::restore);
            let finite = field.fold(true, |finite, value| finite & value.is_finite());
            if !finite || sound.as_ref().is_some_and(|sound| sound[index] == 0.0) {
                return Err(AssimilateError::Diverged {
                    trajectory: first.wrapping_add((index / each) as u64),
                    frame,
                    cause: severe[index / each].map(|misfit| misfit.cause),
                });
            }
            if let Some(land) = land {
                hide_land(&mut field, land);
            }
            Ok(field)
        });
        restored.collect::<Vec<_>>().into_iter().collect()
    }

    fn trajectory(&self, row: usize) -> u64 {
        self.sampling.first_trajectory.wrapping_add(row as u64)
    }
}

impl Assimilator for Cascade {
    fn assimilate(&mut self, observation: ArrayView2<f32>) -> Result<Estimate> {
        let estimate = self.assimilate_channels(observation.insert_axis(Axis(0)))?;
        Ok(estimate.into_first_channel())
    }
}
