//! One cycle of the filters in the pool, up to the corrector.

use std::f64::consts::FRAC_PI_2;

use ndarray::{Array3, Axis, s};
use rand::Rng;
use rayon::prelude::*;
use whorls_core::{Error, Errors, Forecaster, Observations, ObservingSystem, States, Time};
use whorls_diffusion::NoiseLevel;
use whorls_nn::candle::Tensor;
use whorls_nn::white_noise;
use whorls_spectral::Draw;

use super::{ClosedLoop, Episode, Shard, lock, turn};
use crate::Result;
use crate::analysis::{ForcedScales, LinearAnalysis};
use crate::corrector::LinearFields;
use crate::embedding::{download4, upload_all};
use crate::train::recipe::SHARD;

/// A true field, and its observations.
type Frame = (Array3<f32>, Vec<Observations>);

/// One frame of one filter, up to the corrector.
struct Sample {
    fields: LinearFields<Array3<f32>>,
    /// The truth less the climatology, embedded.
    truth: Array3<f32>,
    /// Whether it continues from the frame before.
    is_warm: bool,
}

impl ClosedLoop<'_> {
    /// The truth of `episode`, and its observations by `system`. Both depend on the episode alone.
    fn observe(&self, episode: Episode, system: &dyn ObservingSystem) -> Result<Frame> {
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
            let mut error = episode.jitter() * self.jitter * deviation;
            // A filter weighs the noise that it finds, and the corrector has to know such increments too.
            if let Some(noise) = episode.noise().filter(|_| self.meets_noise) {
                error = noise * deviation;
                instrument.errors = Errors::Equal(error as f32);
            }
            values.mapv_inplace(|value| value + (error * stream.normal()) as f32);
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
        (analyses, frames): (&mut [&mut LinearAnalysis], &[Frame]),
        (forecaster, forced): &mut (Box<dyn Forecaster + Send>, ForcedScales),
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
        if !(self.models[0].needs_own_forecaster() || forced.infers_each_frame()) {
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
            let (span, frames) = (episode.time() - 1..episode.time(), [&frames[sample].1[..]]);
            forced.forecast(
                (&mut **forecaster, &mut *analyses[sample]),
                &mut own,
                span,
                frames.into_iter(),
            )?;
            Error::check_shape("the forecast", own.shape(), &[1, channels, ny, nx])?;
            states
                .slice_mut(s![sample..=sample, .., .., ..])
                .assign(&own);
        }
        Ok(Some(states))
    }

    /// The inputs of the loss for shard `index` of `step`. Their noise depends on their place in
    /// the batch, and not on how it is divided.
    pub(super) fn inputs(&self, step: u64, index: usize) -> Result<Vec<Tensor>> {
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
        let mut analyses = analyses.collect::<Result<Vec<_>>>()?;
        let filters = episodes.par_iter().zip(systems).zip(&mut analyses);
        let frames = filters.map(|((&episode, system), analysis)| {
            let frame = self.observe(episode, &**system)?;
            analysis.observe(episode.time(), &frame.1)?;
            Ok(frame)
        });
        let frames = frames.collect::<Result<Vec<_>>>()?;
        let forecasts = self.forecasts(
            memory,
            episodes,
            (&mut analyses, &frames),
            &mut lock(&self.forecasters[index]),
        )?;
        let sample = |(i, analysis): (usize, &mut LinearAnalysis)| -> Result<Sample> {
            let (time, is_warm): (Time, _) = (episodes[i].time(), episodes[i].is_warm());
            let (truth, observations) = &frames[i];
            let forecast = forecasts
                .as_ref()
                .filter(|_| is_warm)
                .map(|all| all.index_axis(Axis(0), i).to_owned());
            let update = analysis.analyse(forecast, time, observations)?;
            Ok(Sample {
                fields: analysis.fields(&update),
                truth: analysis
                    .embedding
                    .embed(truth.view(), update.climatology.view()),
                is_warm: is_warm && (update.is_forecast || forecasts.is_none()),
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
