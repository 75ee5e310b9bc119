//! Training the corrector inside running filters, so that it learns from the errors that it leaves.
//!
//! No gradient passes through the forecast or the linear analysis. So they run as they do in any
//! filter, and may be the user's own.

mod inputs;

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use ndarray::Axis;
use whorls_core::{Error, Forecaster, ObservingSystem};
use whorls_nn::candle::{self, Tensor};
use whorls_nn::ops::scale_rows;
use whorls_nn::{Arrays, Objective, Origin, Outcome, Parameters, Symmetry, download, stored};
use whorls_spectral::Draw;

use super::episode::{Augmentations, Episode};
use super::{Experiment, Folds};
use crate::analysis::{ForcedScales, LinearAnalysis};
use crate::corrector::{Conditioning, Corrector, Noising, TensorList};
use crate::train::recipe::SHARD;
use crate::{BandNetworks, LearnedForecaster, Model, Recipe, Result};

/// Batches of filters in the pool. Each batch advances one frame when its turn comes.
const TURNS: usize = 8;
/// The weight of the sampler's loss, beside that of the mean.
const SAMPLER_WEIGHT: f64 = 0.25;

pub(super) struct ClosedLoop<'a> {
    experiment: &'a Experiment<'a>,
    folds: &'a Folds,
    /// The model, with the statistics of each fold.
    models: Vec<Model>,
    augmentations: Augmentations<'a>,
    conditioning: Conditioning,
    corrector: Corrector,
    batch: usize,
    jitter: f64,
    /// Whether some episodes have measurement noise that the model's observations do not.
    meets_noise: bool,
    episodes: Vec<Episode>,
    /// In each turn, this rank's shards.
    shards: Vec<Vec<Mutex<Shard>>>,
    /// One for each shard of a turn.
    forecasters: Vec<Mutex<(Box<dyn Forecaster + Send>, ForcedScales)>>,
    /// One for each filter of a batch.
    systems: Vec<Arc<dyn ObservingSystem>>,
}

/// Filters that advance together.
struct Shard {
    /// Their places in a batch.
    samples: Range<usize>,
    memory: Tensor,
    /// The linear analysis of each, once it has run.
    analyses: Vec<Option<LinearAnalysis>>,
}

fn turn(step: u64) -> usize {
    (step % TURNS as u64) as usize
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> ClosedLoop<'a> {
    /// Trains a corrector for the forecaster and the linear analysis of `model`.
    pub fn new(
        experiment: &'a Experiment<'a>,
        folds: &'a Folds,
        model: &Model,
        networks: &BandNetworks,
        recipe: &Recipe,
        symmetries: &'a [Symmetry],
    ) -> Result<(Self, Parameters)> {
        let (backend, batch) = (experiment.data.backend, recipe.batch);
        let grids = Corrector::grids(&model.config)?;
        let conditioning = Conditioning::new(model, networks, backend)?;
        let (corrector, parameters) =
            Parameters::build(Origin::Random(recipe.seed), backend, |builder| {
                Corrector::new(builder, model, networks, &grids)
            })?;
        let shard = |samples: Range<usize>| -> Result<_> {
            Ok(Mutex::new(Shard {
                memory: conditioning.blank_memory(samples.len())?,
                analyses: samples.clone().map(|_| None).collect(),
                samples,
            }))
        };
        let shards = || backend.shards(batch, SHARD).into_iter();
        let forecaster = |_| -> Result<_> {
            let learned =
                || LearnedForecaster::new(model, backend).map(|learned| Box::new(learned) as _);
            let forecaster = experiment.own_forecaster().map_or_else(learned, Ok)?;
            Ok(Mutex::new((forecaster, ForcedScales::new(model, backend)?)))
        };
        let objective = Self {
            shards: (0..TURNS)
                .map(|_| shards().map(shard).collect())
                .collect::<Result<_>>()?,
            forecasters: shards().map(forecaster).collect::<Result<_>>()?,
            systems: (0..batch)
                .map(|_| experiment.observing(model))
                .collect::<Result<_>>()?,
            models: (0..=folds.last())
                .map(|fold| folds.model(model, fold))
                .collect(),
            episodes: vec![Episode::default(); TURNS * batch],
            augmentations: Augmentations::of(model, symmetries),
            jitter: recipe.jitter,
            meets_noise: recipe.jitter > 0.0 && model.imposes_observations(),
            experiment,
            folds,
            conditioning,
            corrector,
            batch,
        };
        Ok((objective, parameters))
    }
}

impl Objective for ClosedLoop<'_> {
    fn batch(&mut self, step: u64) -> whorls_nn::Result<Vec<Vec<Tensor>>> {
        let (data, mut stream) = (
            self.experiment.data,
            self.experiment.seed.stream(Draw::Batch { step }),
        );
        for episode in &mut self.episodes[turn(step) * self.batch..][..self.batch] {
            *episode = episode.advance(
                data,
                self.folds,
                self.augmentations.symmetries.len(),
                &mut stream,
            );
        }
        let shards: Vec<_> = (0..self.forecasters.len()).collect();
        Ok(self
            .experiment
            .each(&shards, |&index| self.inputs(step, index))
            .map_err(candle::Error::wrap)?)
    }

    fn loss(&self, shard: &[Tensor]) -> candle::Result<Outcome> {
        let mut tensors = TensorList(shard);
        let memory = scale_rows(&tensors.take()?, &tensors.take()?)?;
        let levels = tensors.take()?;
        let truth = self.conditioning.fine.forward(&tensors.take()?)?;
        let inputs = self.conditioning.inputs(&memory, &mut tensors)?;
        let (mean, mean_loss) = self.corrector.mean_loss(&inputs, &truth)?;
        let (posterior, memory) = self.conditioning.after(inputs, mean)?;
        // The sampler learns from one sample in every `SHARD`, however the batch is divided.
        let sampled = |x: &Tensor| {
            let shape = [&[levels.dim(0)?], &x.dims()[1..]].concat();
            x.reshape((shape[0], SHARD, ()))?
                .narrow(1, 0, 1)?
                .reshape(shape)
        };
        let part = posterior
            .to_vec()
            .iter()
            .map(sampled)
            .collect::<candle::Result<Vec<_>>>()?;
        let noising = Noising {
            levels: &levels,
            noise: tensors.0,
        };
        let part = self.conditioning.layout.read(&mut TensorList(&part))?;
        let sampler_loss = self
            .corrector
            .sample_loss(&part, &sampled(&truth)?, noising)?;
        Ok(Outcome {
            loss: (mean_loss + (sampler_loss * SAMPLER_WEIGHT)?)?,
            carried: vec![memory],
        })
    }

    fn carry(&mut self, step: u64, carried: Vec<Tensor>) {
        let shards = self.shards[turn(step)].iter();
        shards
            .zip(carried)
            .for_each(|(shard, memory)| lock(shard).memory = memory);
    }

    /// The mean RMSE of the filter on the held-out stretches, from a cold start.
    fn validate(&self, weights: &Arrays) -> whorls_nn::Result<f64> {
        let mut model = self.models[self.folds.last()].clone();
        model.weights.insert("corrector".into(), weights.clone());
        match self.experiment.validate(&model) {
            Err(crate::CascadeError::Core(Error::Diverged { .. })) => Ok(f64::NAN),
            score => Ok(score.map_err(candle::Error::wrap)?.whole() * self.experiment.data.unit()),
        }
    }

    fn state(&self) -> whorls_nn::Result<Arrays> {
        let (backend, like) = (
            self.experiment.data.backend,
            self.conditioning.blank_memory(1)?,
        );
        let turns = self.shards.iter().map(|own| {
            backend.concat(
                &own.iter()
                    .map(|shard| lock(shard).memory.clone())
                    .collect::<Vec<_>>(),
                &like,
            )
        });
        let memories = Tensor::cat(&turns.collect::<candle::Result<Vec<_>>>()?, 0)?;
        Ok(Arrays::from([
            ("pool.episodes".into(), Episode::encode(&self.episodes)),
            ("pool.states".into(), download(&memories)?),
        ]))
    }

    fn restore(&mut self, arrays: &Arrays) -> whorls_nn::Result<()> {
        self.episodes = Episode::decode(arrays, "pool.episodes", self.episodes.len())?;
        let (backend, like) = (
            self.experiment.data.backend,
            self.conditioning.blank_memory(1)?,
        );
        let shape = [&[self.episodes.len()], &like.dims()[1..]].concat();
        let turns = stored(arrays, "pool.states", &shape)?.axis_chunks_iter(Axis(0), self.batch);
        for (own, all) in self.shards.iter().zip(turns) {
            for mut shard in own.iter().map(lock) {
                shard.memory =
                    backend.upload(all.slice_axis(Axis(0), shard.samples.clone().into()))?;
            }
        }
        Ok(())
    }
}
