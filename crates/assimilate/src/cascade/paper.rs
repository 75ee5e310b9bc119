//! The published scheme, as a cycle of the filter.

use whorls_nn::candle::{self, Tensor};
use whorls_papers::RefinementChain;

use super::scheme::{Cycle, Draws, Observed, Scheme};
use crate::Result;

impl Scheme for RefinementChain {
    /// The state holds the fields of every chain at each level.
    fn cycle(&mut self, state: &[Tensor], observed: &Observed, draws: &Draws) -> Result<Cycle> {
        let (chains, observed) = (draws.sampling.members.max(1), observed.whole(draws.frame)?);
        let mut levels = vec![Vec::new(); self.grids().len()];
        for mut group in draws.groups(chains) {
            let observed = observed.map(|y| group.gather(y)).transpose()?;
            let before = state.iter().map(|level| group.own(level));
            let before = before.collect::<candle::Result<Vec<_>>>()?;
            let fields = self.advance(&before, observed, &mut group.streams)?;
            levels
                .iter_mut()
                .zip(fields)
                .for_each(|(level, fields)| level.push(fields));
        }
        let state = levels.iter().map(|groups| Tensor::cat(groups, 0));
        let state = state.collect::<candle::Result<Vec<_>>>()?;
        let all = state[state.len() - 1].clone();
        let mean = all
            .reshape((draws.batch(), chains, all.dim(2)?, all.dim(3)?))?
            .mean_keepdim(1)?;
        Ok(Cycle {
            state,
            mean: mean.into(),
            members: (draws.sampling.members > 0).then(|| all.into()),
            innovation: None,
        })
    }

    fn state_shapes(&self, members: usize) -> Vec<Vec<usize>> {
        let grids = self.grids();
        grids
            .map(|grid| vec![members.max(1), 1, grid.ny(), grid.nx()])
            .collect()
    }
}
