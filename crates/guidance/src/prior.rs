//! Drawing fields from the posterior of each frame.

use ndarray::{Array2, Array3, ArrayView2, Axis};
use rayon::prelude::*;
use whorls_core::Error;
use whorls_diffusion::{
    ClassifierFree, Denoiser, DiffusionError, FlowMatching, MatrixGuidance, MemberNoise,
    PredictorCorrector, ReverseSde, ScalarGuidance, VpSchedule, from_columns, to_columns,
};
use whorls_io::FrameIndex;
use whorls_nn::Backend;
use whorls_nn::candle::{DType, Tensor};
use whorls_spectral::{Draw, Grid, Stream};
use whorls_theory::Matrix;

use crate::denoiser::Conditional;
use crate::network::Network;
use crate::{Climate, GuidanceError, Method, PriorConfig, Reading, Result, Sampler, Sampling};

/// Members that one CPU thread samples together. More would leave its cache.
const CPU_BATCH: usize = 4;
/// Grid points that a GPU samples together.
const GPU_POINTS: usize = 1 << 20;

/// How many times larger than both the climate and its observation a sound member can be.
const PLAUSIBLE: f64 = 4.0;

/// A model's network on a device, set to one case. As a [`Denoiser`] it is the unconditional prior.
pub struct Prior {
    pub(crate) config: PriorConfig,
    pub(crate) case: usize,
    pub(crate) climate: Climate,
    pub(crate) network: Network,
    pub(crate) backend: Backend,
}

impl Prior {
    /// The grid of the fields.
    pub fn grid(&self) -> Grid {
        self.config.grid
    }

    /// The case's Gaussian approximation.
    pub fn climate(&self) -> &Climate {
        &self.climate
    }

    /// [`Method::Conditional`] if the model was trained with observations, or else [`Method::MATRIX`].
    pub fn default_method(&self) -> Method {
        self.method_for(None)
    }

    /// The same for observations at `scale`, if that is given. The network takes only its own.
    pub fn method_for(&self, scale: Option<usize>) -> Method {
        if self.config.observed_share > 0.0 && scale.is_none_or(|scale| scale == self.config.scale)
        {
            Method::Conditional
        } else {
            Method::MATRIX
        }
    }

    /// Draws `[member, y, x]` given one `observation`, as [`Reading::new`] takes it.
    pub fn sample(&self, observation: ArrayView2<f32>, sampling: &Sampling) -> Result<Array3<f32>> {
        Ok(self
            .sample_frames(&[(FrameIndex::default(), observation)], sampling)?
            .remove(0))
    }

    /// Draws `[member, y, x]` for each frame on its own. A member's noise depends only on the seed,
    /// its number, and the trajectory and time of its frame.
    pub fn sample_frames(
        &self,
        frames: &[(FrameIndex, ArrayView2<f32>)],
        sampling: &Sampling,
    ) -> Result<Vec<Array3<f32>>> {
        self.check(sampling)?;
        let readings = frames
            .iter()
            .map(|(_, observation)| self.read(observation.view(), sampling));
        let readings = readings.collect::<Result<Vec<_>>>()?;
        let draws: Vec<_> = (0..frames.len())
            .flat_map(|frame| (0..sampling.members).map(move |member| (frame, member)))
            .collect();

        // Frames with the same gaps share their factorisations, and so a batch.
        let on_cpu = self.backend.device().is_cpu();
        let size = if on_cpu {
            CPU_BATCH
        } else {
            GPU_POINTS / self.grid().points()
        };
        let alike = draws.chunk_by(|a, b| readings[a.0].seen == readings[b.0].seen);
        let batches: Vec<_> = alike.flat_map(|draws| draws.chunks(size)).collect();
        let run = |batch: &&[(usize, usize)]| -> Result<Vec<Array2<f32>>> {
            let columns: Vec<_> = batch
                .iter()
                .map(|&(frame, _)| readings[frame].values.column(0))
                .collect();
            let reading = Reading {
                values: Matrix::from_columns(&columns),
                ..readings[batch[0].0].clone()
            };
            let stream = |&(frame, member): &(usize, usize)| {
                let FrameIndex {
                    trajectory, time, ..
                } = frames[frame].0;
                let [trajectory, cycle, member] =
                    [trajectory, time, member].map(|index| index as u64);
                sampling.seed.stream(Draw::SamplerNoise {
                    trajectory,
                    cycle,
                    member,
                })
            };
            let anomalies = self.draw(&reading, batch.iter().map(stream).collect(), sampling)?;
            Ok(anomalies
                .as_slice()
                .chunks(anomalies.nrows())
                .map(|x| self.climate.field(x))
                .collect())
        };

        let [ny, nx] = self.grid().shape();
        let mut samples = vec![Array3::zeros((sampling.members, ny, nx)); frames.len()];
        // A thread that waits takes up other batches, so only rounds of them bound the memory.
        for round in batches.chunks(if on_cpu {
            rayon::current_num_threads()
        } else {
            1
        }) {
            let fields = round.par_iter().map(run).collect::<Result<Vec<_>>>()?;
            for (&(frame, member), field) in round.concat().iter().zip(fields.iter().flatten()) {
                samples[frame].index_axis_mut(Axis(0), member).assign(field);
            }
        }
        Ok(samples)
    }

    /// `observation` as [`Self::sample`] would read it.
    pub fn read(&self, observation: ArrayView2<f32>, sampling: &Sampling) -> Result<Reading> {
        Reading::new(
            &self.climate,
            observation,
            sampling.scale.unwrap_or(self.config.scale),
            sampling.error.unwrap_or(0.0),
        )
    }

    /// Refuses too many members, and a method that the model was not trained for.
    pub fn check(&self, sampling: &Sampling) -> Result<()> {
        Error::check(
            "the number of members",
            sampling.members,
            1..=Sampling::MAX_MEMBERS,
        )?;
        let (with, without) = match sampling.method {
            Method::Gaussian => (false, false),
            Method::Conditional => (true, false),
            Method::ClassifierFree { .. } => (true, true),
            _ => (false, true),
        };
        let (scale, share) = (
            sampling.scale.unwrap_or(self.config.scale),
            self.config.observed_share,
        );
        let (what, remedy) = if with && (share == 0.0 || scale != self.config.scale) {
            (
                format!("with observations of scale {scale}"),
                "use matrix guidance",
            )
        } else if without && share == 1.0 {
            ("without observations".into(), "use conditional sampling")
        } else {
            return Ok(());
        };
        Err(GuidanceError::NotTrained { what, remedy })
    }

    /// One anomaly for each column of `reading`.
    fn draw(
        &self,
        reading: &Reading,
        mut streams: Vec<Stream>,
        sampling: &Sampling,
    ) -> Result<Matrix> {
        let ([ny, nx], backend) = (self.grid().shape(), &self.backend);
        let noise = |streams| MemberNoise::new(streams, &[1, ny, nx], DType::F32, backend);
        let (evidence, conditional) = (
            reading.evidence(),
            Conditional {
                prior: self,
                reading,
            },
        );
        let samples = match sampling.method {
            Method::Gaussian => {
                return Ok(reading
                    .problem
                    .posterior_draws(&reading.values, &mut streams)?);
            }
            Method::SdEdit { start } => {
                Error::check("the time that SDEdit starts from", start, 1e-6..=1.0)?;
                let like = Tensor::zeros((streams.len(), 1, ny, nx), DType::F32, backend.device())?;
                let (guess, start) = (
                    from_columns(&reading.filled(), &like)?,
                    (start * sampling.steps as f64).ceil(),
                );
                let sampler = PredictorCorrector::new(VpSchedule::Cosine, sampling.steps)?;
                sampler.edit(self, &guess, start as usize, &mut noise(streams))?
            }
            Method::Dps { c, floor } => {
                Error::check("the DPS constant C", c, 0.0..=1e6)?;
                Error::check("the floor of the DPS variance", floor, 0.0..=1e6)?;
                // The paper's misfit is a mean over all blocks, seen or not.
                let blocks = reading.seen.len() as f64;
                let guided = ScalarGuidance::new(self, evidence, blocks * floor, blocks * c)?;
                integrate(&guided, noise(streams), sampling)?
            }
            Method::Conditional => integrate(&conditional, noise(streams), sampling)?,
            Method::ClassifierFree { weight } => integrate(
                &ClassifierFree::new(self, conditional, weight)?,
                noise(streams),
                sampling,
            )?,
            Method::Matrix(weight) => integrate(
                &MatrixGuidance::new(self, evidence, weight)?,
                noise(streams),
                sampling,
            )?,
        };
        match sampling.method {
            Method::Dps { .. } | Method::Matrix(_) => {
                check_plausible(to_columns(&samples)?, &reading.values)
            }
            _ => Ok(to_columns(&samples)?),
        }
    }
}

fn integrate(
    denoiser: &impl Denoiser,
    mut noise: MemberNoise,
    sampling: &Sampling,
) -> Result<Tensor> {
    let steps = sampling.steps;
    Ok(match sampling.sampler {
        Sampler::ReverseSde => {
            let sampler = ReverseSde::new(steps, [0.01, 100.0])?;
            sampler
                .with_mixing(sampling.mixing)?
                .sample(denoiser, &mut noise)?
        }
        Sampler::PredictorCorrector => {
            let sampler = PredictorCorrector::new(VpSchedule::Cosine, steps)?;
            sampler
                .with_corrections(2, 0.3)?
                .sample(denoiser, &mut noise)?
        }
        Sampler::FlowMatching => FlowMatching::new(steps)?.sample(denoiser, &noise.draw()?)?,
    })
}

/// Guidance can turn unstable without reaching the sampler's own bound.
fn check_plausible(anomalies: Matrix, observed: &Matrix) -> Result<Matrix> {
    for (x, y) in anomalies.column_iter().zip(observed.column_iter()) {
        let expected = (y.norm_squared() / y.len().max(1) as f64).max(1.0);
        if x.norm_squared() / x.len() as f64 > PLAUSIBLE.powi(2) * expected {
            return Err(DiffusionError::Diverged(0.0).into());
        }
    }
    Ok(anomalies)
}
