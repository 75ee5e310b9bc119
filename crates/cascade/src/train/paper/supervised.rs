//! An objective made of independent examples, in which the levels take turns.

use whorls_nn::candle::{self, Tensor};
use whorls_nn::{Arrays, Backend, Builder, Objective, Origin, Outcome, Parameters};
use whorls_spectral::{Draw, Seed, Stream};

use crate::Result;
use crate::train::data::{Pick, TrainingData};
use crate::train::recipe::SHARD;
use whorls_nn::Symmetry;

/// What one network learns.
pub(super) trait Task: Sync {
    type Network: Sync;

    fn network(&self, builder: &mut Builder) -> whorls_nn::Result<Self::Network>;

    /// The number of levels that take turns.
    fn turns(&self) -> usize;

    /// The examples of `turn` at `picks`, with a stream of noise for each.
    fn inputs(
        &self,
        data: &TrainingData,
        picks: &[Pick],
        turn: usize,
        streams: &mut [Stream],
    ) -> candle::Result<Vec<Tensor>>;

    /// Their mean loss. Their shapes tell the level.
    fn loss(&self, network: &Self::Network, inputs: &[Tensor]) -> candle::Result<Tensor>;
}

pub(super) struct Supervised<'a, T: Task> {
    task: T,
    network: T::Network,
    data: &'a TrainingData<'a>,
    seed: Seed,
    batch: usize,
}

impl<'a, T: Task> Supervised<'a, T> {
    pub fn new(
        task: T,
        data: &'a TrainingData<'a>,
        seed: Seed,
        batch: usize,
    ) -> Result<(Self, Parameters)> {
        let (network, parameters) =
            Parameters::build(Origin::Random(seed), data.backend, |builder| {
                task.network(builder)
            })?;
        Ok((
            Self {
                task,
                network,
                data,
                seed,
                batch,
            },
            parameters,
        ))
    }

    /// The shards of `picks` that fall to `backend`.
    fn shards(
        &self,
        picks: &[Pick],
        step: u64,
        backend: &Backend,
    ) -> candle::Result<Vec<Vec<Tensor>>> {
        let stream = |sample| {
            self.seed.stream(Draw::SamplerNoise {
                trajectory: sample,
                cycle: step,
                member: u64::MAX,
            })
        };
        let mut streams: Vec<_> = (0..picks.len() as u64).map(stream).collect();
        let turn = (step % self.task.turns() as u64) as usize;
        let shards = backend.shards(picks.len(), SHARD).into_iter();
        shards
            .map(|at| {
                self.task
                    .inputs(self.data, &picks[at.clone()], turn, &mut streams[at])
            })
            .collect()
    }
}

impl<T: Task> Objective for Supervised<'_, T> {
    fn batch(&mut self, step: u64) -> whorls_nn::Result<Vec<Vec<Tensor>>> {
        let picks = self
            .data
            .picks(self.batch, &mut self.seed.stream(Draw::Batch { step }));
        Ok(self.shards(&picks, step, self.data.backend)?)
    }

    fn loss(&self, shard: &[Tensor]) -> candle::Result<Outcome> {
        Ok(Outcome {
            loss: self.task.loss(&self.network, shard)?,
            carried: Vec::new(),
        })
    }

    /// The mean loss over the levels, on held-out frames and always with the same noise.
    fn validate(&self, weights: &Arrays) -> whorls_nn::Result<f64> {
        let (network, _) =
            Parameters::build(Origin::Stored(weights), self.data.backend, |builder| {
                self.task.network(builder)
            })?;
        let (picks, mut losses) = (self.data.held_out(Symmetry::default()), Vec::new());
        for turn in 0..self.task.turns() as u64 {
            for shard in self.shards(&picks, turn, &self.data.backend.alone())? {
                losses.push(self.task.loss(&network, &shard)?);
            }
        }
        Ok(whorls_nn::scalar(&Tensor::stack(&losses, 0)?.mean_all()?)?)
    }
}
