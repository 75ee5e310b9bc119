//! The default scheme: one forecast, then a correction of each band of scales in turn.

mod band;
mod closure;
mod corrector;
mod dynamics;
mod evidence;
mod gain;
mod level;
mod members;
mod prior;
mod spread;
mod view;

use std::sync::Arc;

use whorls_diffusion::ProbabilityFlow;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::ops::scale_rows;
use whorls_nn::{Backend, Replay};

pub(crate) use self::band::{log_rms, mask, variance};
pub(crate) use self::closure::Closure;
pub(crate) use self::corrector::{Corrector, Noising};
pub(crate) use self::dynamics::{Dynamics, Terrain};
pub(crate) use self::evidence::{Clues, Evidence};
pub(crate) use self::prior::{Observation, Prior};
pub(crate) use self::spread::Spread;
use self::view::View;
use super::scheme::{Cycle, Draws, Fields, Observed, Scheme};
use crate::{BandNetworks, Model, Result};

/// The least part of a frame that a corrector which was trained without gaps is given.
pub(crate) const LEAST_COVERAGE: f32 = 0.98;

/// The state is that of [`Prior::after`], and then the spectra of the members if there are any and
/// the model was trained without gaps.
pub(crate) struct Bands {
    pub prior: Arc<Prior>,
    corrector: Arc<Corrector>,
    spread: Arc<Spread>,
    /// For a batch of one.
    terrain: Option<Tensor>,
    /// For frames without gaps, with gaps, and with too many for the corrector.
    analyses: [Replay; 3],
    draw: Replay,
}

/// The rows of `a` where `chosen` is one, and those of `b` where it is zero.
fn choose(chosen: &Tensor, a: &Tensor, b: &Tensor) -> candle::Result<Tensor> {
    scale_rows(a, chosen)? + scale_rows(b, &(1.0 - chosen)?)?
}

/// `terrain` for each of `count` samples.
fn repeated(terrain: &Option<Tensor>, count: usize) -> candle::Result<Option<Tensor>> {
    let repeat = |terrain| Tensor::cat(&vec![terrain; count], 0);
    terrain.as_ref().map(repeat).transpose()
}

impl Bands {
    pub fn new(model: &Model, networks: &BandNetworks, backend: &Backend) -> Result<Self> {
        let grids = Corrector::grids(&model.config)?;
        let prior = Arc::new(Prior::new(model, networks, backend)?);
        let corrector = Arc::new(model.build("corrector", backend, |builder| {
            Corrector::new(builder, model, networks, &grids)
        })?);
        let sampler = ProbabilityFlow::new(networks.sampler_steps)?;
        let spread = Arc::new(Spread::new(model, &prior, backend.device())?);
        let terrain = Terrain::upload(model, backend)?;
        let analysis = |[any, whole]: [bool; 2]| {
            let (prior, corrector, terrain) = (prior.clone(), corrector.clone(), terrain.clone());
            Replay::new(backend, move |inputs| {
                let ([fine, coarse], terrain) =
                    (prior.transforms(), repeated(&terrain, inputs[0].dim(0)?)?);
                let observation = Observation {
                    values: &inputs[1],
                    seen: (!whole).then_some(&inputs[2]),
                };
                let (evidence, [innovation, forecast_sound]) =
                    prior.evidence(&inputs[0], observation, terrain.as_ref().map(Terrain))?;
                let inserted = || {
                    let increment = (&evidence.observed - fine.resize(&evidence.guess, coarse)?)?;
                    &evidence.guess + coarse.resize(&increment, fine)?
                };
                let mean = match (any, whole) {
                    (false, _) => inserted()?,
                    (_, true) => corrector.mean(&evidence)?,
                    _ => choose(&inputs[3], &corrector.mean(&evidence)?, &inserted()?)?,
                };
                let (fields, sound) = (
                    fine.inverse(&mean)?,
                    (forecast_sound * prior.believable(&mean)?)?,
                );
                let (evidence, state) = prior.after(evidence, mean)?;
                Ok([evidence.to_vec(), vec![fields, sound, state, innovation]].concat())
            })
        };
        let draw = {
            let (prior, corrector, spread) = (prior.clone(), corrector.clone(), spread.clone());
            Replay::new(backend, move |inputs| {
                let (evidence, rest) = (Evidence::from_slice(inputs), &inputs[Evidence::LEN..]);
                let departure =
                    (corrector.sample(&evidence, sampler, &rest[1..])? - &evidence.guess)?;
                let correction = prior.part(&evidence.planes, 0)?;
                let departure = spread.calibrate(&prior, [&departure, &correction], &rest[0])?;
                Ok(vec![(evidence.guess + departure)?])
            })
        };
        Ok(Self {
            analyses: [[true, true], [true, false], [false, false]].map(analysis),
            draw,
            prior,
            corrector,
            spread,
            terrain,
        })
    }

    fn fields(&self, spectra: &Tensor) -> candle::Result<Fields> {
        Ok(Fields {
            values: self.prior.dynamics.fine.inverse(spectra)?,
            sound: Some(self.prior.believable(spectra)?),
        })
    }

    fn keeps_members(&self, members: usize) -> bool {
        members > 0 && !self.prior.clues.weighed
    }
}

impl Scheme for Bands {
    /// A corrector that was trained without gaps leaves out a frame that has them. The estimate is
    /// then the forecast, with what was observed put in.
    fn cycle(&mut self, state: &[Tensor], observed: &Observed, draws: &Draws) -> Result<Cycle> {
        let prior = &self.prior;
        let before = state
            .first()
            .cloned()
            .map_or_else(|| prior.cold_start(draws.batch()), Ok)?;
        let suits = |&coverage: &f32| prior.clues.weighed || coverage >= LEAST_COVERAGE;
        let corrected: Vec<_> = observed
            .coverage
            .iter()
            .map(|part| f32::from(suits(part)))
            .collect();
        let whole = !prior.clues.weighed && observed.coverage.iter().all(|&part| part == 1.0);
        let [any, all] = [corrected.contains(&1.0), !corrected.contains(&0.0)];
        let corrected = Tensor::new(corrected, draws.backend.device())?;

        let inputs = [
            before,
            observed.values.clone(),
            observed.seen.clone(),
            corrected.clone(),
        ];
        let replay = &mut self.analyses[usize::from(!whole) + usize::from(!any)];
        let mut outputs = replay.run(&inputs)?;
        let [values, sound, after, innovation] =
            std::array::from_fn(|i| outputs[Evidence::LEN + i].clone());
        outputs.truncate(Evidence::LEN);

        let members = (draws.sampling.members > 0).then(|| {
            let drawn = any.then(|| self.drawn(&outputs, draws)).transpose()?;
            match drawn {
                Some(drawn) if all => Ok(drawn),
                _ => self.carried(state.get(1), observed, (drawn, &corrected), draws),
            }
        });
        let members = members.transpose()?;
        let kept = members.clone().filter(|_| self.keeps_members(1));
        Ok(Cycle {
            state: [after].into_iter().chain(kept).collect(),
            mean: Fields {
                values,
                sound: Some(sound),
            },
            members: members.map(|spectra| self.fields(&spectra)).transpose()?,
            innovation: Some(innovation),
        })
    }

    fn state_shapes(&self, members: usize) -> Vec<Vec<usize>> {
        let (clues, [ky, kx]) = (
            self.prior.clues,
            self.prior.dynamics.fine.grid().spectrum_shape(),
        );
        let kept = self
            .keeps_members(members)
            .then(|| vec![members, clues.channels, ky, kx, 2]);
        [vec![1, clues.state(), ky, kx, 2]]
            .into_iter()
            .chain(kept)
            .collect()
    }

    fn restart(
        &self,
        mut cycle: Cycle,
        chosen: &Tensor,
        fields: &Tensor,
        draws: &Draws,
    ) -> Result<Cycle> {
        let (prior, fine) = (&self.prior, &self.prior.dynamics.fine);
        let (spectra, channels) = (fine.forward(fields)?, prior.clues.channels);
        let blank =
            prior
                .cold_start(draws.batch())?
                .narrow(1, channels, prior.clues.state() - channels)?;
        cycle.state[0] = choose(
            chosen,
            &Tensor::cat(&[&spectra, &blank], 1)?,
            &cycle.state[0],
        )?;
        cycle.mean.values = choose(chosen, fields, &cycle.mean.values)?;
        if let Some(members) = &cycle.members {
            let members =
                self.scattered(&fine.forward(&members.values)?, chosen, &spectra, draws)?;
            cycle.members = Some(self.fields(&members)?);
            cycle.state[1..].fill(members);
        }
        Ok(cycle)
    }
}
