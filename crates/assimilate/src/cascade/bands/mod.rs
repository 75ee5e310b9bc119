//! The default scheme: one forecast, then a correction of each band of scales in turn.

mod band;
mod corrector;
mod level;
mod prior;

use whorls_diffusion::ProbabilityFlow;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::{
    Arrays, Backend, GatedConfig, GatedDynamics, GatedOperator, Origin, Parameters, Replay,
};

pub(crate) use self::band::{mask, variance};
pub(crate) use self::corrector::{Corrector, Noising};
pub(crate) use self::prior::{Evidence, Prior, forecast};
use super::scheme::{Cycle, Draws, Fields, Group, Scheme, white_noise};
use crate::{AssimilateError, BandNetworks, Model, Result};

/// The forecaster with finished `weights`.
pub(crate) fn dynamics(
    config: &GatedConfig,
    weights: &Arrays,
    backend: &Backend,
) -> whorls_nn::Result<GatedDynamics> {
    let (operator, _) = Parameters::build(Origin::Stored(weights), backend, |builder| {
        GatedOperator::new(builder, config)
    })?;
    Ok(operator.dynamics()?)
}

pub(super) struct Bands {
    prior: Prior,
    corrector: Corrector,
    sampler: ProbabilityFlow,
    analysis: Replay,
    draw: Replay,
}

impl Bands {
    pub fn new(model: &Model, networks: &BandNetworks, backend: &Backend) -> Result<Self> {
        let (grids, scales) = (Corrector::grids(&model.config)?, &model.scales);
        let operator = model.build("forecaster", backend, |builder| {
            GatedOperator::new(builder, &networks.forecaster)
        })?;
        Ok(Self {
            prior: Prior::new(
                operator.dynamics()?,
                &model.config,
                scales,
                backend.device(),
            )?,
            corrector: model.build("corrector", backend, |builder| {
                Corrector::new(builder, &grids, &networks.corrector, scales)
            })?,
            sampler: ProbabilityFlow::new(networks.sampler_steps)?,
            analysis: Replay::new(backend),
            draw: Replay::new(backend),
        })
    }

    /// The members of `group`, from the `evidence` after the mean.
    fn members(
        &mut self,
        evidence: &[Tensor],
        mut group: Group,
        backend: &Backend,
    ) -> candle::Result<Fields> {
        let (prior, corrector, sampler) = (&self.prior, &self.corrector, self.sampler);
        let mut inputs = evidence
            .iter()
            .map(|tensor| group.gather(tensor))
            .collect::<candle::Result<Vec<_>>>()?;
        for shape in corrector.noise_shapes() {
            inputs.push(white_noise(&mut group.streams, shape, backend)?);
        }
        let mut outputs = self.draw.run(&inputs, |inputs| {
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
        Ok(Fields {
            sound: outputs.pop(),
            values: outputs.remove(0),
        })
    }

    /// A cycle without an observation: the forecast, with the memory kept for the next analysis.
    fn coast(&self, state: &Tensor) -> candle::Result<Cycle> {
        let forecast = self.prior.forecast(state)?;
        Ok(Cycle {
            state: vec![Tensor::cat(&[&forecast, &state.narrow(1, 1, 1)?], 1)?],
            mean: Fields {
                values: self.prior.fine.inverse(&forecast)?,
                sound: Some(self.prior.believable(&forecast)?),
            },
            members: Vec::new(),
        })
    }
}

impl Scheme for Bands {
    fn cycle(
        &mut self,
        state: &[Tensor],
        observed: Option<&Tensor>,
        draws: &Draws,
    ) -> Result<Cycle> {
        let (prior, corrector) = (&self.prior, &self.corrector);
        let state = state
            .first()
            .cloned()
            .map_or_else(|| prior.cold_start(draws.batch), Ok)?;
        let observed = match (observed, draws.sampling.members) {
            (Some(observed), _) => observed.clone(),
            (None, 0) => return Ok(self.coast(&state)?),
            (None, _) => {
                let reason = format!(
                    "frame {} is missing, and this model draws members only where it has an observation",
                    draws.frame
                );
                return Err(AssimilateError::Unsuited(reason));
            }
        };
        let outputs = self.analysis.run(&[state, observed], |inputs| {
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
        let groups = draws.groups(draws.sampling.members).into_iter();
        let members = groups.map(|group| self.members(&outputs[3..], group, draws.backend));
        Ok(Cycle {
            members: members.collect::<candle::Result<_>>()?,
            state: vec![outputs[2].clone()],
            mean: Fields {
                values: outputs[0].clone(),
                sound: Some(outputs[1].clone()),
            },
        })
    }
}
