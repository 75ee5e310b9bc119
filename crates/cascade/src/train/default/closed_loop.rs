//! Training the corrector inside running filters, so that it learns from the errors that it leaves.
//!
//! No gradient passes through the forecast or the linear analysis. So they run as they do in any
//! filter, and may be the user's own.

use std::f64::consts::FRAC_PI_2;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use ndarray::{Array3, Axis, s};
use rand::Rng;
use rayon::prelude::*;
use whorls_core::{Error, Forecaster, Observations, ObservingSystem, States, Time};
use whorls_diffusion::NoiseLevel;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::ops::scale_rows;
use whorls_nn::{
    Arrays, Objective, Origin, Outcome, Parameters, Symmetry, download, stored, white_noise,
};
use whorls_spectral::Draw;

use super::episode::{Augmentations, Episode};
use super::{Experiment, Folds};
use crate::analysis::LinearAnalysis;
use crate::corrector::{Conditioning, Corrector, LinearFields, Noising, TensorList};
use crate::embedding::{download4, upload_all};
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
    episodes: Vec<Episode>,
    /// In each turn, this rank's shards.
    shards: Vec<Vec<Mutex<Shard>>>,
    /// One for each shard of a turn.
    forecasters: Vec<Mutex<Box<dyn Forecaster + Send>>>,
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

/// One frame of one filter, up to the corrector.
struct Sample {
    fields: LinearFields<Array3<f32>>,
    /// The truth less the climatology, embedded.
    truth: Array3<f32>,
    /// Whether it continues from the frame before.
    is_warm: bool,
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
            experiment
                .own_forecaster()
                .map_or_else(learned, Ok)
                .map(Mutex::new)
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
            experiment,
            folds,
            conditioning,
            corrector,
            batch,
        };
        Ok((objective, parameters))
    }

    /// The truth of `episode`, and its observations by `system`. Both depend on the episode alone.
    fn observe(
        &self,
        episode: Episode,
        system: &dyn ObservingSystem,
    ) -> Result<(Array3<f32>, Vec<Observations>)> {
        let data = self.experiment.data;
        let truth = data.state(episode.pick(data, &self.augmentations))?;
        let mut stream = episode.stream(self.experiment.seed);
        let mut observations = system.observe(truth.view(), episode.clock(), &mut stream)?;
        let gaps = episode
            .further_gaps()
            .filter(|_| self.conditioning.layout.inexact);
        let gap_stream = stream.clone();
        for Observations { values, instrument } in &mut observations {
            // Trained without jitter, the corrector learns to read the last digits of the
            // observations, and rounding those to half precision multiplies its error.
            let deviation = data
                .scales
                .get(instrument.channels.start)
                .map_or(0.0, |scales| scales.deviation);
            let jitter = episode.jitter() * self.jitter * deviation;
            values.mapv_inplace(|value| value + (jitter * stream.normal()) as f32);
            if let Some(gaps) = &gaps {
                gaps.hide(
                    values.view_mut().insert_axis(Axis(0)),
                    episode.clock(),
                    &mut gap_stream.clone(),
                );
            }
        }
        Ok((truth, observations))
    }

    /// Brings `analysis` to the frame before `episode`. It is new at a start, and after a checkpoint.
    fn prepare<'b>(
        &self,
        analysis: &'b mut Option<LinearAnalysis>,
        episode: Episode,
        system: &dyn ObservingSystem,
    ) -> Result<&'b mut LinearAnalysis> {
        let model = &self.models[episode.fold(self.experiment.data, self.folds)];
        let kept = analysis
            .take()
            .filter(|_| episode.is_warm() || model.statistics.is_none());
        if let Some(kept) = kept {
            return Ok(analysis.insert(kept));
        }
        let mut fresh = LinearAnalysis::new(model)?;
        for earlier in episode.earlier().filter(|_| model.statistics.is_some()) {
            fresh.observe(earlier.time(), &self.observe(earlier, system)?.1)?;
        }
        Ok(analysis.insert(fresh))
    }

    /// The forecasts of the filters of a shard from their `memory`, unless the model makes none.
    fn forecasts(
        &self,
        memory: &Tensor,
        episodes: &[Episode],
        analyses: &[&mut LinearAnalysis],
        forecaster: &mut dyn Forecaster,
    ) -> Result<Option<States>> {
        if !self.models[0].makes_forecasts() {
            return Ok(None);
        }
        let embedding = &self.experiment.data.embedding;
        let estimates = download4(
            &self
                .conditioning
                .fine
                .inverse(&self.conditioning.estimate(memory)?)?,
        )?;
        let [channels, ny, nx] = embedding.shape();
        let mut states = States::zeros((episodes.len(), channels, ny, nx));
        for (sample, mut state) in states.outer_iter_mut().enumerate() {
            state.assign(&analyses[sample].climatology.at(episodes[sample].time() - 1));
            embedding.add_to(state, estimates.index_axis(Axis(0), sample));
        }
        if !self.models[0].needs_own_forecaster() {
            // A learned forecaster does not depend on the time, so all go at once.
            forecaster.advance(&mut states, 0..1)?;
            return Ok(Some(states));
        }
        for (sample, episode) in episodes
            .iter()
            .enumerate()
            .filter(|(_, episode)| episode.is_warm())
        {
            let mut own = states.slice(s![sample..=sample, .., .., ..]).to_owned();
            forecaster.advance(&mut own, episode.time() - 1..episode.time())?;
            Error::check_shape("the forecast", own.shape(), &[1, channels, ny, nx])?;
            states
                .slice_mut(s![sample..=sample, .., .., ..])
                .assign(&own);
        }
        Ok(Some(states))
    }

    /// The inputs of [`Self::loss`] for shard `index` of `step`. Their noise depends on their place in
    /// the batch, and not on how it is divided.
    fn inputs(&self, step: u64, index: usize) -> Result<Vec<Tensor>> {
        let (backend, mut shard) = (
            self.experiment.data.backend,
            lock(&self.shards[turn(step)][index]),
        );
        let Shard {
            samples,
            memory,
            analyses,
        } = &mut *shard;
        let episodes = &self.episodes[turn(step) * self.batch..][samples.clone()];
        let systems = &self.systems[samples.clone()];
        let filters = analyses.iter_mut().zip(episodes).zip(systems);
        let analyses = filters
            .map(|((analysis, &episode), system)| self.prepare(analysis, episode, &**system));
        let analyses = analyses.collect::<Result<Vec<_>>>()?;
        let forecasts = self.forecasts(
            memory,
            episodes,
            &analyses,
            &mut **lock(&self.forecasters[index]),
        )?;
        let sample = |(i, analysis): (usize, &mut LinearAnalysis)| -> Result<Sample> {
            let (time, is_warm): (Time, _) = (episodes[i].time(), episodes[i].is_warm());
            let (truth, observations) = self.observe(episodes[i], &*systems[i])?;
            let forecast = forecasts
                .as_ref()
                .filter(|_| is_warm)
                .map(|all| all.index_axis(Axis(0), i).to_owned());
            analysis.observe(time, &observations)?;
            let update = analysis.analyse(forecast, time, &observations)?;
            Ok(Sample {
                fields: analysis.fields(&update),
                truth: analysis
                    .embedding
                    .embed(truth.view(), update.climatology.view()),
                is_warm: is_warm && !update.forecast_failed,
            })
        };
        let batch = analyses
            .into_par_iter()
            .enumerate()
            .map(sample)
            .collect::<Result<Vec<_>>>()?;

        let draw = |sample| Draw::SamplerNoise {
            trajectory: sample as u64,
            cycle: step,
            member: u64::MAX,
        };
        let sampled = samples.start / SHARD..samples.end / SHARD;
        let mut streams: Vec<_> = sampled
            .map(|i| self.experiment.seed.stream(draw(i)))
            .collect();
        let levels = streams.iter_mut().flat_map(|stream| {
            let level = NoiseLevel::at_angle(stream.random_range(0.0..=FRAC_PI_2));
            [level.signal as f32, level.noise as f32]
        });
        let mut inputs = vec![
            memory.clone(),
            Tensor::from_iter(
                batch.iter().map(|sample| f32::from(sample.is_warm)),
                backend.device(),
            )?,
            Tensor::from_iter(levels, backend.device())?.reshape(((), 2))?,
            upload_all(batch.iter().map(|sample| &sample.truth), backend)?,
        ];
        inputs.extend(LinearFields::upload(
            &batch
                .iter()
                .map(|sample| &sample.fields)
                .collect::<Vec<_>>(),
            backend,
        )?);
        for shape in self.corrector.noise_shapes() {
            inputs.push(white_noise(&mut streams, &shape, backend)?);
        }
        Ok(inputs)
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
