//! The EDSR baseline, which sees one observation at a time.

use whorls_nn::Backend;
use whorls_nn::candle::Tensor;
use whorls_papers::{Edsr, EdsrConfig, Upscaler};
use whorls_spectral::Grid;

use super::scheme::{Cycle, Draws, Observed, Scheme};
use crate::{AssimilateError, Model, Result};

pub(super) struct SingleFrame {
    upscaler: Upscaler,
    fine: Grid,
}

impl SingleFrame {
    pub fn new(model: &Model, config: &EdsrConfig, backend: &Backend) -> Result<Self> {
        let network = model.build("edsr", backend, |builder| Edsr::new(builder, config))?;
        Ok(Self {
            upscaler: Upscaler::new(network, model.config.observation_grid()?, backend),
            fine: model.config.grid,
        })
    }
}

impl Scheme for SingleFrame {
    /// A missing frame gets the estimate of the one before.
    fn cycle(&mut self, state: &[Tensor], observed: &Observed, draws: &Draws) -> Result<Cycle> {
        if draws.sampling.members > 0 {
            return Err(AssimilateError::Unsuited(
                "EDSR gives one estimate, and has no members".into(),
            ));
        }
        let state = match observed.whole(draws.frame)? {
            None => state.to_vec(),
            Some(observed) => vec![self.upscaler.apply(observed)?],
        };
        Ok(Cycle {
            mean: state[0].clone().into(),
            members: None,
            innovation: None,
            state,
        })
    }

    fn state_shapes(&self, _members: usize) -> Vec<Vec<usize>> {
        vec![vec![1, 1, self.fine.ny(), self.fine.nx()]]
    }
}
