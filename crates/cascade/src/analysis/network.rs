//! The corrector in a running filter.

use std::sync::Arc;

use ndarray::Array3;
use whorls_core::Sampling;
use whorls_diffusion::ProbabilityFlow;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::{Backend, Replay, white_noise};

use super::calibrated::Calibrated;
use crate::corrector::{Conditioning, Corrector, LinearFields, TensorList};
use crate::filter::member_groups;
use crate::{BandNetworks, Model, Result};

/// The corrector, with what it remembers of the frame before.
pub(crate) struct Network {
    pub conditioning: Arc<Conditioning>,
    /// `[1, plane, ky, kx, 2]`: see [`Conditioning::after`].
    pub memory: Tensor,
    /// The inputs that members of the latest frame depart from.
    posterior: Vec<Tensor>,
    corrector: Arc<Corrector>,
    calibrated: Arc<Calibrated>,
    correct: Replay,
    pass: Replay,
    draw: Replay,
    backend: Backend,
}

impl Network {
    pub fn new(model: &Model, networks: &BandNetworks, backend: &Backend) -> Result<Self> {
        let conditioning = Arc::new(Conditioning::new(model, networks, backend)?);
        let grids = Corrector::grids(&model.config)?;
        let corrector = model.build("corrector", backend, |builder| {
            Corrector::new(builder, model, networks, &grids)
        })?;
        let corrector = Arc::new(corrector);
        let calibrated = Arc::new(Calibrated::new(model, backend.device())?);

        // From the memory and the linear fields, to the mean's fields, the memory and the posterior.
        let analyse = |corrector: Option<Arc<Corrector>>| {
            let conditioning = conditioning.clone();
            Replay::new(backend, move |tensors: &[Tensor]| {
                let mut tensors = TensorList(tensors);
                let inputs = conditioning.inputs(&tensors.take()?, &mut tensors)?;
                let mean = match &corrector {
                    Some(corrector) => corrector.mean(&inputs)?,
                    None => conditioning.linear_analysis(&inputs)?,
                };
                let fields = conditioning.fine.inverse(&mean)?;
                let (posterior, memory) = conditioning.after(inputs, mean)?;
                Ok([vec![fields, memory], posterior.to_vec()].concat())
            })
        };
        // From the posterior, the calibration's offsets and noise, to the fields of departures.
        let sampler = ProbabilityFlow::new(networks.sampler_steps)?;
        let parts = (conditioning.clone(), corrector.clone(), calibrated.clone());
        let draw = Replay::new(backend, move |tensors: &[Tensor]| {
            let ((conditioning, corrector, calibrated), mut tensors) =
                (&parts, TensorList(tensors));
            let posterior = conditioning.layout.read(&mut tensors)?;
            let offsets = tensors.take()?;
            let departure =
                (corrector.sample(&posterior, sampler, tensors.0)? - &posterior.background)?;
            let departure =
                calibrated.scale(conditioning, [&departure, &posterior.correction], &offsets)?;
            Ok(vec![conditioning.fine.inverse(&departure)?])
        });
        Ok(Self {
            memory: conditioning.blank_memory(1)?,
            posterior: Vec::new(),
            correct: analyse(Some(corrector.clone())),
            pass: analyse(None),
            backend: backend.clone(),
            draw,
            conditioning,
            corrector,
            calibrated,
        })
    }

    /// The fields `[1, channel, y, x]` of the posterior mean.
    pub fn correct(&mut self, fields: &LinearFields<Array3<f32>>) -> candle::Result<Tensor> {
        self.run(fields, true)
    }

    /// Remembers a frame that keeps its linear analysis.
    pub fn pass(&mut self, fields: &LinearFields<Array3<f32>>) -> candle::Result<()> {
        self.run(fields, false).map(drop)
    }

    pub fn forget(&mut self) -> candle::Result<()> {
        self.memory = self.conditioning.blank_memory(1)?;
        Ok(())
    }

    fn run(&mut self, fields: &LinearFields<Array3<f32>>, correct: bool) -> candle::Result<Tensor> {
        let inputs = [
            vec![self.memory.clone()],
            LinearFields::upload(&[fields], &self.backend)?,
        ]
        .concat();
        let outputs = if correct {
            &mut self.correct
        } else {
            &mut self.pass
        }
        .run(&inputs)?;
        let mut outputs = TensorList(&outputs);
        let mean = outputs.take()?;
        self.memory = outputs.take()?;
        self.posterior = outputs.0.to_vec();
        Ok(mean)
    }

    /// The members' departures from the latest mean, `[member, channel, y, x]`, for a filter of this
    /// `age`. They are the costly part of a member, so the backend's ranks share them.
    pub fn draw(
        &mut self,
        sampling: Sampling,
        (cycle, persistence): (u64, f64),
        age: usize,
    ) -> candle::Result<Tensor> {
        let groups = member_groups(sampling.members, &self.backend);
        let share = self.backend.ranks().share(groups.len());
        let offsets = self.calibrated.offsets(age)?;
        let (posterior, corrector, backend) = (&self.posterior, &self.corrector, &self.backend);
        let inputs = |members: std::ops::Range<usize>| {
            let shared = posterior
                .iter()
                .chain([&offsets])
                .map(|tensor| tensor.repeat(members.len()));
            let mut inputs = shared.collect::<candle::Result<Vec<_>>>()?;
            let pairs = members.map(|member| sampling.streams(cycle, member, persistence));
            let (this, next): (Vec<_>, Vec<_>) = pairs.map(Into::into).unzip();
            let mut parts =
                [this, next].map(|part| part.into_iter().unzip::<_, _, Vec<_>, Vec<_>>());
            for shape in corrector.noise_shapes() {
                let [this, next] = parts.each_mut().map(|(streams, weights)| {
                    white_noise(streams, &shape, backend)? * f64::from(weights[0])
                });
                inputs.push((this? + next?)?);
            }
            Ok(inputs)
        };
        let own = self.draw.run_each(groups[share].to_vec(), inputs)?;
        let like = self
            .conditioning
            .fine
            .inverse(&self.conditioning.estimate(&self.memory)?)?;
        self.backend.concat(&own, &like)
    }
}
