//! Training the corrector inside running filters, so that it learns from the errors that it leaves.

use std::f64::consts::FRAC_PI_2;

use rand::Rng;
use whorls_diffusion::NoiseLevel;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::ops::{mean_square, scale_rows};
use whorls_nn::{Arrays, Objective, Origin, Outcome, Parameters, UnetConfig, download, stored};
use whorls_spectral::{Draw, Grid, Seed, Stream};

use super::episode::Episode;
use crate::cascade::bands::{Corrector, Evidence, Noising, Prior, dynamics};
use crate::cascade::white_noise;
use crate::train::data::{Dataset, Pick};
use crate::train::recipe::SHARD;
use crate::train::symmetry::Pose;
use crate::{BandNetworks, ModelConfig, Recipe, Result, Symmetry};

/// Batches of filters in the pool. Each batch advances one frame when its turn comes.
const TURNS: usize = 8;
/// The weight of the sampler's loss, beside that of the mean.
const SAMPLER_WEIGHT: f64 = 0.25;

pub(super) struct ClosedLoop<'a, 'data> {
    data: &'a Dataset<'data>,
    unet: &'a UnetConfig,
    grids: Vec<Grid>,
    symmetries: &'a [Symmetry],
    prior: Prior,
    corrector: Corrector,
    seed: Seed,
    batch: usize,
    jitter: f64,
    episodes: Vec<Episode>,
    /// The filters' states, a tensor for each shard of each turn.
    states: Vec<Tensor>,
}

impl<'a, 'data> ClosedLoop<'a, 'data> {
    pub fn new(
        data: &'a Dataset<'data>,
        config: &ModelConfig,
        networks: &'a BandNetworks,
        recipe: &Recipe,
        forecaster: &Arrays,
        symmetries: &'a [Symmetry],
    ) -> Result<(Self, Parameters)> {
        let (backend, grids, batch) = (data.backend, Corrector::grids(config)?, recipe.batch);
        let prior = Prior::new(
            dynamics(&networks.forecaster, forecaster, backend)?,
            config,
            &data.scales,
            backend.device(),
        )?;
        let (corrector, parameters) =
            Parameters::build(Origin::Random(recipe.seed), backend, |builder| {
                Corrector::new(builder, &grids, &networks.corrector, &data.scales)
            })?;
        let shard = data.shard(batch, SHARD);
        let states = vec![prior.cold_start(shard)?; TURNS * batch / shard];
        let episodes = vec![Episode::default(); TURNS * batch];
        let seed = recipe.seed;
        Ok((
            Self {
                data,
                unet: &networks.corrector,
                grids,
                symmetries,
                prior,
                corrector,
                seed,
                batch,
                jitter: recipe.jitter,
                episodes,
                states,
            },
            parameters,
        ))
    }

    /// The inputs of [`Self::loss`]. `first` is the index in the batch of the shard's first draw of
    /// noise.
    fn shard(
        &self,
        step: u64,
        state: &Tensor,
        episodes: &[Episode],
        first: usize,
        stream: &mut Stream,
    ) -> candle::Result<Vec<Tensor>> {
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
        let mut streams: Vec<_> = (first..first + episodes.len() / SHARD)
            .map(|i| self.seed.stream(draw(i)))
            .collect();
        let levels = streams.iter_mut().flat_map(|stream| {
            let level = NoiseLevel::at_angle(stream.random_range(0.0..=FRAC_PI_2));
            [level.signal as f32, level.noise as f32]
        });
        let levels = Tensor::from_iter(levels, backend.device())?.reshape(((), 2))?;
        let errors = self.errors(episodes.iter().map(|episode| episode.jitter()), stream)?;
        let inputs = [
            state.clone(),
            warm,
            self.data.gather(&picks)?,
            errors,
            levels,
        ]
        .map(Ok);
        let noise = self
            .corrector
            .noise_shapes()
            .map(|shape| white_noise(&mut streams, shape, backend));
        inputs.into_iter().chain(noise).collect()
    }

    /// White errors `[n, 1, y, x]` on the observations' grid, each a part of the largest size.
    ///
    /// Trained without them, the corrector learns to read the last digits of the observations, and
    /// rounding those to half precision multiplies its error.
    fn errors(
        &self,
        parts: impl Iterator<Item = f64>,
        stream: &mut Stream,
    ) -> candle::Result<Tensor> {
        let grid = self.prior.coarse.grid();
        let sizes = parts.flat_map(|part| std::iter::repeat_n(part * self.jitter, grid.points()));
        let values = sizes.map(|size| (size * stream.normal()) as f32);
        Tensor::from_iter(values, self.data.backend.device())?.reshape((
            (),
            1,
            grid.ny(),
            grid.nx(),
        ))
    }

    /// The spectra of the true `fields`, and the evidence from observing them with `errors`.
    fn observe(
        &self,
        state: &Tensor,
        fields: &Tensor,
        errors: &Tensor,
    ) -> candle::Result<(Tensor, Evidence)> {
        let Prior { fine, coarse, .. } = &self.prior;
        let truth = fine.forward(fields)?;
        let observed = (fine.resize(&truth, coarse)? + coarse.forward(errors)?)?;
        let (evidence, _) = self.prior.evidence(state, &observed)?;
        Ok((truth, evidence))
    }

    /// The index in `states` of the first shard of `step`.
    fn first_state(&self, step: u64) -> usize {
        (step % TURNS as u64) as usize * self.states.len() / TURNS
    }
}

impl Objective for ClosedLoop<'_, '_> {
    fn batch(&mut self, step: u64) -> whorls_nn::Result<Vec<Vec<Tensor>>> {
        let (shard, first) = (self.data.shard(self.batch, SHARD), self.first_state(step));
        let mut stream = self.seed.stream(Draw::Batch { step });
        let turn = first * shard..first * shard + self.batch;
        for index in turn.clone() {
            self.episodes[index] =
                self.episodes[index].advance(self.data, self.symmetries.len(), &mut stream);
        }
        let shards = self.episodes[turn]
            .chunks(shard)
            .zip(&self.states[first..])
            .enumerate();
        let shards = shards.map(|(i, (episodes, state))| {
            self.shard(step, state, episodes, i * shard / SHARD, &mut stream)
        });
        Ok(shards.collect::<candle::Result<_>>()?)
    }

    fn loss(&self, shard: &[Tensor]) -> candle::Result<Outcome> {
        let [state, warm, fields, errors, levels, noise @ ..] = shard else {
            candle::bail!("a shard of the corrector lacks an input");
        };
        let (truth, evidence) = self.observe(&scale_rows(state, warm)?, fields, errors)?;
        let (mean, mean_loss) = self.corrector.mean_loss(&evidence, &truth)?;
        let evidence = evidence.after(mean)?;
        let sampled = |x: &Tensor| x.narrow(0, 0, levels.dim(0)?);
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
            carried: vec![evidence.state()?],
        })
    }

    fn carry(&mut self, step: u64, carried: Vec<Tensor>) {
        let first = self.first_state(step);
        self.states[first..][..carried.len()].clone_from_slice(&carried);
    }

    /// The mean RMSE of the filter on the held-out stretches, from a cold start.
    fn validate(&self, weights: &Arrays) -> whorls_nn::Result<f64> {
        let (corrector, _) =
            Parameters::build(Origin::Stored(weights), self.data.backend, |builder| {
                Corrector::new(builder, &self.grids, self.unet, &self.data.scales)
            })?;
        let stretches = &self.data.split.validation;
        let (mut state, mut errors) = (self.prior.cold_start(stretches.len())?, Vec::new());
        let mut stream = self.seed.stream(Draw::Batch { step: u64::MAX });
        for offset in 0..stretches[0].times.len() {
            let picks = stretches.iter().map(|run| Pick {
                trajectory: run.trajectory,
                time: run.times.start + offset,
                pose: Pose::default(),
            });
            let fields = self.data.gather(&picks.collect::<Vec<_>>())?;
            let jitter = self.errors(
                stretches.iter().map(|_| Episode::TYPICAL_JITTER),
                &mut stream,
            )?;
            let (_, evidence) = self.observe(&state, &fields, &jitter)?;
            let mean = corrector.mean(&evidence)?;
            errors.push(mean_square(&(self.prior.fine.inverse(&mean)? - fields)?, 1)?.sqrt()?);
            state = evidence.after(mean)?.state()?;
        }
        let error = Tensor::cat(&errors, 0)?.mean_all()?.to_scalar::<f32>()?;
        Ok(f64::from(error) * self.data.scales.deviation)
    }

    fn state(&self) -> whorls_nn::Result<Arrays> {
        Ok(Arrays::from([
            ("pool.episodes".into(), Episode::encode(&self.episodes)),
            (
                "pool.states".into(),
                download(&Tensor::stack(&self.states, 0)?.flatten_to(1)?)?,
            ),
        ]))
    }

    fn restore(&mut self, arrays: &Arrays) -> whorls_nn::Result<()> {
        self.episodes = Episode::decode(arrays, "pool.episodes", self.episodes.len())?;
        let shape = [&[self.episodes.len()], &self.states[0].dims()[1..]].concat();
        let states = self
            .data
            .backend
            .upload(stored(arrays, "pool.states", &shape)?.view())?;
        self.states = states.chunk(self.states.len(), 0)?;
        Ok(())
    }
}
