//! The loss of the network's correction.

use std::ops::Range;

use rand::Rng;
use rayon::prelude::*;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::ops::mean_square;
use whorls_nn::{Arrays, Backend, Objective, Origin, Outcome, Parameters, Result, scalar};
use whorls_spectral::{Draw, Seed};

use super::PriorRecipe;
use super::example::{Examples, GROUP, Group};
use crate::PriorConfig;
use crate::model::network;
use crate::network::{CONTEXT, Inputs, Network};

/// Batches of held-out examples.
const VALIDATION_BATCHES: u64 = 8;

/// The mean square of what the Gaussian estimate and the network's correction together miss.
pub(super) struct Denoising<'a> {
    config: &'a PriorConfig,
    examples: &'a Examples<'a>,
    backend: &'a Backend,
    seed: Seed,
    groups: usize,
    network: Network,
    validation: Vec<Vec<Tensor>>,
}

impl<'a> Denoising<'a> {
    pub fn new(
        config: &'a PriorConfig,
        examples: &'a Examples<'a>,
        recipe: &PriorRecipe,
        backend: &'a Backend,
    ) -> Result<(Self, Parameters)> {
        let (seed, groups) = (recipe.seed, recipe.batch / GROUP);
        let (network, parameters) = Parameters::build(Origin::Random(seed), backend, |builder| {
            Network::new(builder, config)
        })?;
        let mut objective = Self {
            config,
            examples,
            backend,
            seed,
            groups,
            network,
            validation: Vec::new(),
        };
        for batch in 0..VALIDATION_BATCHES {
            objective.validation.extend(objective.shards(batch, true)?);
        }
        Ok((objective, parameters))
    }

    /// This rank's shards of whole groups, or all of them if they are `held_out`. The groups spread
    /// evenly over the noise levels.
    fn shards(&self, step: u64, held_out: bool) -> Result<Vec<Vec<Tensor>>> {
        let shards = match held_out {
            true => self.backend.alone().shards(self.groups, 1),
            false => self.backend.shards(self.groups, 1),
        };
        let size = shards.first().map_or(1, Range::len);
        let indices: Vec<_> = shards.into_iter().flatten().collect();
        let groups = indices.into_par_iter().with_max_len(1).map(|index| {
            let mut rng = self.seed.stream(Draw::Batch {
                step: step * self.groups as u64 + index as u64,
            });
            let quantile = (index as f64 + rng.random::<f64>()) / self.groups as f64;
            self.examples
                .group(quantile, held_out, &mut rng)
                .map_err(candle::Error::wrap)
        });
        let groups = groups.collect::<candle::Result<Vec<_>>>()?;
        Ok(groups
            .chunks(size)
            .map(|groups| self.upload(groups))
            .collect::<candle::Result<_>>()?)
    }

    fn upload(&self, groups: &[Group]) -> candle::Result<Vec<Tensor>> {
        let (batch, [ny, nx]) = (groups.len() * GROUP, self.config.grid.shape());
        let shapes: [&[usize]; 4] = [
            &[batch, 1, ny, nx],
            &[batch, CONTEXT, ny, nx],
            &[batch, groups[0][2].len() / GROUP],
            &[batch, 1, ny, nx],
        ];
        let joined: Vec<Vec<f32>> = (0..shapes.len())
            .into_par_iter()
            .map(|part| {
                groups
                    .iter()
                    .map(|group| &group[part][..])
                    .collect::<Vec<_>>()
                    .concat()
            })
            .collect();
        let parts = joined.into_iter().zip(shapes);
        parts
            .map(|(values, shape)| Tensor::from_vec(values, shape, self.backend.device()))
            .collect()
    }
}

fn loss(network: &Network, shard: &[Tensor]) -> candle::Result<Tensor> {
    let inputs = Inputs {
        estimate: &shard[0],
        context: &shard[1],
        features: &shard[2],
    };
    mean_square(&(network.forward(inputs)? - &shard[3])?, 0)
}

impl Objective for Denoising<'_> {
    fn batch(&mut self, step: u64) -> Result<Vec<Vec<Tensor>>> {
        self.shards(step, false)
    }

    fn loss(&self, shard: &[Tensor]) -> candle::Result<Outcome> {
        Ok(Outcome {
            loss: loss(&self.network, shard)?,
            carried: Vec::new(),
        })
    }

    /// The loss, relative to that of no correction.
    fn validate(&self, weights: &Arrays) -> Result<f64> {
        let network = network(self.config, weights, self.backend)?;
        let (mut corrected, mut gaussian) = (0.0, 0.0);
        for shard in &self.validation {
            corrected += scalar(&loss(&network, shard)?)?;
            gaussian += scalar(&mean_square(&shard[3], 0)?)?;
        }
        Ok(corrected / gaussian)
    }
}
