//! The EDSR baseline, which sees one observation at a time.

use whorls_nn::candle::Tensor;
use whorls_nn::ops::Fourier;
use whorls_nn::paper::{Edsr, EdsrConfig};
use whorls_nn::{Backend, Replay};

use super::paper::resample;
use super::scheme::{Cycle, Draws, Scheme};
use crate::{AssimilateError, Model, Result};

pub(super) struct SingleFrame {
    network: Edsr,
    coarse: Fourier,
    replay: Replay,
}

impl SingleFrame {
    pub fn new(model: &Model, config: &EdsrConfig, backend: &Backend) -> Result<Self> {
        Ok(Self {
            network: model.build("edsr", backend, |builder| Edsr::new(builder, config))?,
            coarse: Fourier::new(model.config.observation_grid()?),
            replay: Replay::new(backend),
        })
    }
}

impl Scheme for SingleFrame {
    /// A missing frame gets the estimate of the one before.
    fn cycle(
        &mut self,
        state: &[Tensor],
        observed: Option<&Tensor>,
        draws: &Draws,
    ) -> Result<Cycle> {
        if draws.sampling.members > 0 {
            return Err(AssimilateError::Unsuited(
                "EDSR gives one estimate, and has no members".into(),
            ));
        }
        let state = match observed {
            None => state.to_vec(),
            Some(observed) => self.replay.run(std::slice::from_ref(observed), |inputs| {
                Ok(vec![
                    resample(&inputs[0], &self.coarse, &self.coarse)?.apply(&self.network)?,
                ])
            })?,
        };
        Ok(Cycle {
            mean: state[0].clone().into(),
            members: Vec::new(),
            state,
        })
    }
}
