//! Training the corrector inside running filters, so that it learns from the errors that it leaves.

use std::f64::consts::FRAC_PI_2;
use std::ops::Range;

use ndarray::{Array4, Axis};
use rand::Rng;
use whorls_diffusion::NoiseLevel;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::ops::{mean_square, scale_rows};
use whorls_nn::{Arrays, Objective, Origin, Outcome, Parameters, download, stored, white_noise};
use whorls_spectral::{Draw, Grid, Seed, Stream};

use super::episode::Episode;
use crate::cascade::bands::{Corrector, Evidence, Noising, Observation, Prior, Terrain};
use crate::cascade::scheme::Observed;
use crate::train::data::{Dataset, Pick};
use crate::train::recipe::SHARD;
use crate::{BandNetworks, Model, Recipe, Result, Sensor, Symmetry};
use whorls_nn::Augmentation;

/// Batches of filters in the pool. Each batch advances one frame when its turn comes.
const TURNS: usize = 8;
/// The weight of the sampler's loss, beside that of the mean.
const SAMPLER_WEIGHT: f64 = 0.25;

pub(super) struct ClosedLoop<'a> {
    data: &'a Dataset<'a>,
    model: &'a Model,
    networks: &'a BandNetworks,
    grids: Vec<Grid>,
    symmetries: &'a [Symmetry],
    sensor: Sensor,
    prior: Prior,
    corrector: Corrector,
    seed: Seed,
    batch: usize,
    jitter: f64,
    episodes: Vec<Episode>,
    /// The filters' states: in each turn, a tensor for each of this rank's shards.
    states: Vec<Vec<Tensor>>,
}

impl<'a> ClosedLoop<'a> {
    /// Trains a corrector for the forecaster of `model`.
    pub fn new(
        data: &'a Dataset<'a>,
        model: &'a Model,
        networks: &'a BandNetworks,
        recipe: &Recipe,
        symmetries: &'a [Symmetry],
    ) -> Result<(Self, Parameters)> {
        let (config, backend, batch) = (&model.config, data.backend, recipe.batch);
        let (grids, prior) = (
            Corrector::grids(config)?,
            Prior::new(model, networks, backend)?,
        );
        let (corrector, parameters) =
            Parameters::build(Origin::Random(recipe.seed), backend, |builder| {
                Corrector::new(builder, model, networks, &grids)
            })?;
        let shards = backend.shards(batch, SHARD).into_iter();
        let cold = shards.map(|shard| prior.cold_start(shard.len()));
        let cold = cold.collect::<candle::Result<Vec<_>>>()?;
        let objective = Self {
            sensor: Sensor::new(
                &config.sensing,
                model.channels(),
                config.grid,
                config.observed,
            )?,
            states: vec![cold; TURNS],
            episodes: vec![Episode::default(); TURNS * batch],
            seed: recipe.seed,
            jitter: recipe.jitter,
            data,
            model,
            networks,
            grids,
            symmetries,
            prior,
            corrector,
            batch,
        };
        Ok((objective, parameters))
    }

    /// The inputs of [`Self::loss`] for some `samples` of the batch. Their noise depends on their
    /// place in it, and not on how it is divided.
    fn shard(
        &self,
        step: u64,
        samples: Range<usize>,
        state: &Tensor,
    ) -> candle::Result<Vec<Tensor>> {
        let episodes = &self.episodes[turn(step) * self.batch..][samples.clone()];
        let picks: Vec<_> = episodes
            .iter()
            .map(|episode| episode.pick(self.data, self.symmetries))
            .collect();
        let backend = self.data.backend;
        let warm = Tensor::from_iter(
            episodes.iter().map(|episode| f32::from(episode.is_warm())),
            backend.device(),
        )?;
        let draw = |sample| Draw::SamplerNoise {
            trajectory: sample as u64,
            cycle: step,
            member: u64::MAX,
        };
        let mut streams: Vec<_> = (samples.start / SHARD..samples.end / SHARD)
            .map(|i| self.seed.stream(draw(i)))
            .collect();
        let levels = streams.iter_mut().flat_map(|stream| {
            let level = NoiseLevel::at_angle(stream.random_range(0.0..=FRAC_PI_2));
            [level.signal as f32, level.noise as f32]
        });
        let levels = Tensor::from_iter(levels, backend.device())?.reshape(((), 2))?;
        let mut inputs = vec![state.clone(), warm, levels];
        for shape in self.corrector.noise_shapes() {
            inputs.push(white_noise(&mut streams, &shape, backend)?);
        }
        inputs.extend(self.scene(&picks, episodes, &mut self.sensor_streams(samples, step))?);
        Ok(inputs)
    }

    fn sensor_streams(&self, samples: Range<usize>, frame: u64) -> Vec<Stream> {
        let draws = samples.map(|sample| Draw::Observation {
            trajectory: sample as u64,
            frame,
        });
        draws.map(|draw| self.seed.stream(draw)).collect()
    }

    /// The true fields of `picks`, the errors of their observations in these `episodes`, where those
    /// are seen, and the terrain if there is one.
    fn scene(
        &self,
        picks: &[Pick],
        episodes: &[Episode],
        streams: &mut [Stream],
    ) -> candle::Result<Vec<Tensor>> {
        let (config, scales) = (&self.model.config, &self.model.scales);
        let [ny, nx] = config.observed;
        let mut errors = Array4::zeros((picks.len(), scales.len(), ny, nx));
        for ((mut out, episode), stream) in errors.outer_iter_mut().zip(episodes).zip(streams) {
            let made = self.sensor.errors(episode.clock(), stream);
            out.assign(
                &config
                    .sensing
                    .gather(made.view(), [config.grid, self.grids[1]])
                    .map_err(candle::Error::wrap)?,
            );
            // Trained without jitter, the corrector learns to read the last digits of the
            // observations, and rounding those to half precision multiplies its error.
            let jitter = episode.jitter() * self.jitter;
            for (mut errors, scales) in out.axis_iter_mut(Axis(0)).zip(scales) {
                errors.mapv_inplace(|error| {
                    (f64::from(error) / scales.deviation + jitter * stream.normal()) as f32
                });
            }
            if let Some(gaps) = episode.further_gaps().filter(|_| self.prior.clues.weighed) {
                gaps.hide(out, episode.clock(), stream);
            }
        }
        let Observed { values, seen, .. } = Observed::new(errors.view(), self.data.backend)?;
        let mut scene = vec![self.data.gather(picks)?, values, seen];
        scene.extend(self.data.terrain(self.model, picks)?);
        Ok(scene)
    }

    /// The true spectra of a [`Self::scene`], and the evidence from observing it.
    fn observe(&self, state: &Tensor, scene: &[Tensor]) -> candle::Result<(Tensor, Evidence)> {
        let (prior, terrain) = (&self.prior, scene.get(3).map(Terrain));
        let truth = prior.dynamics.fine.forward(&scene[0])?;
        let observation = Observation {
            values: &(prior.view.observe(&truth, terrain)?.0 + &scene[1])?,
            seen: prior.clues.weighed.then_some(&scene[2]),
        };
        let (evidence, _) = prior.evidence(state, observation, terrain)?;
        Ok((truth, evidence))
    }
}

fn turn(step: u64) -> usize {
    (step % TURNS as u64) as usize
}

impl Objective for ClosedLoop<'_> {
    fn batch(&mut self, step: u64) -> whorls_nn::Result<Vec<Vec<Tensor>>> {
        let mut stream = self.seed.stream(Draw::Batch { step });
        for episode in &mut self.episodes[turn(step) * self.batch..][..self.batch] {
            *episode = episode.advance(self.data, self.symmetries.len(), &mut stream);
        }
        let shards = self.data.backend.shards(self.batch, SHARD).into_iter();
        let shards = shards.zip(&self.states[turn(step)]);
        let shards = shards.map(|(samples, state)| self.shard(step, samples, state));
        Ok(shards.collect::<candle::Result<_>>()?)
    }

    fn loss(&self, shard: &[Tensor]) -> candle::Result<Outcome> {
        let [state, warm, levels, rest @ ..] = shard else {
            candle::bail!("a shard of the corrector lacks an input");
        };
        let (noise, scene) = rest.split_at(self.corrector.noise_shapes().count());
        let (truth, evidence) = self.observe(&scale_rows(state, warm)?, scene)?;
        let (mean, mean_loss) = self.corrector.mean_loss(&evidence, &truth)?;
        let (evidence, state) = self.prior.after(evidence, mean)?;
        // The sampler learns from one sample in every `SHARD`, however the batch is divided.
        let sampled = |x: &Tensor| {
            let shape = [&[levels.dim(0)?], &x.dims()[1..]].concat();
            x.reshape((shape[0], SHARD, ()))?
                .narrow(1, 0, 1)?
                .reshape(shape)
        };
        let part = evidence
            .to_vec()
            .iter()
            .map(sampled)
            .collect::<candle::Result<Vec<_>>>()?;
        let sampler_loss = self.corrector.sample_loss(
            &Evidence::from_slice(&part),
            &sampled(&truth)?,
            Noising { levels, noise },
        )?;
        Ok(Outcome {
            loss: (mean_loss + (sampler_loss * SAMPLER_WEIGHT)?)?,
            carried: vec![state],
        })
    }

    fn carry(&mut self, step: u64, carried: Vec<Tensor>) {
        self.states[turn(step)] = carried;
    }

    /// The mean RMSE of the filter on the held-out stretches, from a cold start.
    fn validate(&self, weights: &Arrays) -> whorls_nn::Result<f64> {
        let (corrector, _) =
            Parameters::build(Origin::Stored(weights), self.data.backend, |builder| {
                Corrector::new(builder, self.model, self.networks, &self.grids)
            })?;
        let stretches = &self.data.split.validation;
        let (mut state, mut errors) = (self.prior.cold_start(stretches.len())?, Vec::new());
        let mut streams = self.sensor_streams(0..stretches.len(), u64::MAX);
        for offset in 0..stretches[0].times.len() {
            let picks = stretches.iter().map(|run| Pick {
                trajectory: run.trajectory,
                time: run.times.start + offset,
                pose: Augmentation::default(),
            });
            let episodes = vec![Episode::typical(offset); stretches.len()];
            let scene = self.scene(&picks.collect::<Vec<_>>(), &episodes, &mut streams)?;
            let (_, evidence) = self.observe(&state, &scene)?;
            let mean = corrector.mean(&evidence)?;
            let error = (self.prior.dynamics.fine.inverse(&mean)? - &scene[0])?;
            errors.push(mean_square(&error, 1)?.sqrt()?);
            (_, state) = self.prior.after(evidence, mean)?;
        }
        let error = Tensor::cat(&errors, 0)?.mean_all()?.to_scalar::<f32>()?;
        Ok(f64::from(error) * self.data.unit())
    }

    fn state(&self) -> whorls_nn::Result<Arrays> {
        let (backend, like) = (self.data.backend, self.prior.cold_start(1)?);
        let turns = self.states.iter().map(|own| backend.concat(own, &like));
        let states = Tensor::cat(&turns.collect::<candle::Result<Vec<_>>>()?, 0)?;
        Ok(Arrays::from([
            ("pool.episodes".into(), Episode::encode(&self.episodes)),
            ("pool.states".into(), download(&states)?),
        ]))
    }

    fn restore(&mut self, arrays: &Arrays) -> whorls_nn::Result<()> {
        self.episodes = Episode::decode(arrays, "pool.episodes", self.episodes.len())?;
        let (backend, like) = (self.data.backend, self.prior.cold_start(1)?);
        let shape = [&[self.episodes.len()], &like.dims()[1..]].concat();
        let turns = stored(arrays, "pool.states", &shape)?.axis_chunks_iter(Axis(0), self.batch);
        for (own, all) in self.states.iter_mut().zip(turns) {
            for (state, samples) in own.iter_mut().zip(backend.shards(self.batch, SHARD)) {
                *state = backend.upload(all.slice_axis(Axis(0), samples.into()))?;
            }
        }
        Ok(())
    }
}
