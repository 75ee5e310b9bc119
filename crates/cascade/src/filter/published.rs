//! The published methods, as analyses. Each keeps its own fields, and forecasts them itself.

use ndarray::{Array3, Axis, Ix3};
use whorls_core::{
    Analysis, Error, Estimate, Footprints, Observations, Operator, Sampling, States, Time, Update,
};
use whorls_nn::candle::{self, Tensor};
use whorls_nn::{Backend, download, stored};
use whorls_papers::{Edsr, EdsrConfig, PaperNetworks, RefinementChain, Upscaler};

use super::{SavedScheme, Scheme, member_groups};
use crate::embedding::Embedding;
use crate::{CascadeError, Model, Result};

enum Method {
    /// Iterative refinement, or its one-shot baseline.
    Refinement(Box<RefinementChain>),
    /// EDSR, which sees one observation at a time. A missing frame keeps the estimate before it.
    SingleFrame(Upscaler),
}

pub(super) struct Published {
    method: Method,
    /// The fields `[chain, 1, y, x]` on each level, and their shapes.
    levels: Vec<Tensor>,
    shapes: Vec<[usize; 4]>,
    footprints: Footprints,
    embedding: Embedding,
    /// The mean of the data.
    level: Array3<f32>,
    sampling: Sampling,
    cycles: u64,
    backend: Backend,
}

impl Published {
    pub fn refinement(
        model: &Model,
        networks: &PaperNetworks,
        backend: &Backend,
        sampling: Sampling,
    ) -> Result<Self> {
        let chain =
            RefinementChain::new(networks, &model.weights, &model.config.levels()?, backend)?;
        let shapes = chain
            .grids()
            .map(|grid| [sampling.members.max(1), 1, grid.ny(), grid.nx()])
            .collect();
        Ok(Self::new(
            Method::Refinement(chain.into()),
            shapes,
            model,
            backend,
            sampling,
        ))
    }

    pub fn edsr(
        model: &Model,
        config: &EdsrConfig,
        backend: &Backend,
        sampling: Sampling,
    ) -> Result<Self> {
        if sampling.members > 0 {
            return Err(CascadeError::Unsupported(
                "EDSR gives one estimate, and has no members",
            ));
        }
        let network = model.build("edsr", backend, |builder| Edsr::new(builder, config))?;
        let upscaler = Upscaler::new(network, model.config.observation_grid()?, backend);
        let [ny, nx] = model.domain.shape();
        Ok(Self::new(
            Method::SingleFrame(upscaler),
            vec![[1, 1, ny, nx]],
            model,
            backend,
            sampling,
        ))
    }

    fn new(
        method: Method,
        shapes: Vec<[usize; 4]>,
        model: &Model,
        backend: &Backend,
        sampling: Sampling,
    ) -> Self {
        Self {
            method,
            levels: Vec::new(),
            shapes,
            footprints: Footprints::Grid(Operator::Truncate, model.config.observed),
            level: model.embedding().level(),
            embedding: model.embedding(),
            sampling,
            cycles: 0,
            backend: backend.clone(),
        }
    }

    /// The standardised observation, unless all of it is missing.
    fn whole(&self, observations: &[Observations]) -> Result<Option<Tensor>> {
        match observations {
            _ if self.cycles > 0 && observations.iter().all(|each| each.count() == 0) => Ok(None),
            [only] if only.instrument.footprints() != Some(&self.footprints) => {
                Err(CascadeError::Unsupported(
                    "the paper's presets take only the truncation that they were trained for",
                ))
            }
            [only] if only.count() == only.values.len() => {
                let departure = (&only.values - self.level[[0, 0, 0]]).insert_axis(Axis(0));
                let values = self.embedding.in_deviations(departure).insert_axis(Axis(0));
                Ok(Some(self.backend.upload(values.view())?))
            }
            _ => Err(Error::Gappy { frame: self.cycles }.into()),
        }
    }

    /// The fields of the next frame on each level.
    fn advance(&mut self, observed: Option<Tensor>) -> candle::Result<Vec<Tensor>> {
        let chain = match (&mut self.method, &observed) {
            (Method::Refinement(chain), _) => chain,
            (Method::SingleFrame(upscaler), Some(observed)) => {
                return Ok(vec![upscaler.apply(observed)?]);
            }
            (Method::SingleFrame(_), None) => return Ok(self.levels.clone()),
        };
        let mut levels = vec![Vec::new(); self.shapes.len()];
        for chains in member_groups(self.sampling.members.max(1), &self.backend) {
            let observed = observed
                .as_ref()
                .map(|y| y.repeat(chains.len()))
                .transpose()?;
            let before = self
                .levels
                .iter()
                .map(|level| level.narrow(0, chains.start, chains.len()));
            let before = before.collect::<candle::Result<Vec<_>>>()?;
            let mut streams: Vec<_> = chains
                .map(|chain| self.sampling.stream(self.cycles, chain))
                .collect();
            let fields = chain.advance(&before, observed, &mut streams)?;
            levels
                .iter_mut()
                .zip(fields)
                .for_each(|(level, fields)| level.push(fields));
        }
        levels.iter().map(|groups| Tensor::cat(groups, 0)).collect()
    }

    fn analyse(&mut self, observations: &[Observations]) -> Result<States> {
        let observed = self.whole(observations)?;
        self.levels = self.advance(observed)?;
        self.cycles = self.cycles.saturating_add(1);
        Ok(self
            .embedding
            .restore(&self.levels[self.levels.len() - 1], self.level.view())?)
    }
}

impl Analysis for Published {
    fn update(
        &mut self,
        _: States,
        _: Time,
        observations: &[Observations],
    ) -> whorls_core::Result<Update> {
        Ok(self.analyse(observations)?.into())
    }
}

impl Scheme for Published {
    /// Each member is a chain of its own, and the mean is their average.
    fn estimate(&mut self, states: States) -> Result<Estimate<Ix3>> {
        let members = states.outer_iter().take(self.sampling.members);
        Ok(Estimate {
            members: members.map(|member| member.to_owned()).collect(),
            ..Estimate::of_states(&states)
        })
    }

    fn save(&self, _: &States) -> Result<SavedScheme> {
        let levels = (1..)
            .zip(&self.levels)
            .map(|(number, level)| Ok((format!("{number:02}"), download(level)?)));
        Ok(SavedScheme {
            arrays: levels.collect::<Result<_>>()?,
            ..SavedScheme::default()
        })
    }

    fn restore(
        &mut self,
        saved: &SavedScheme,
        cycles: u64,
        _: &mut States,
        backend: &Backend,
    ) -> Result<()> {
        let level = |(number, shape): (usize, &[usize; 4])| {
            Ok(backend.upload(stored(&saved.arrays, &format!("{number:02}"), shape)?.view())?)
        };
        self.levels = (1..).zip(&self.shapes).map(level).collect::<Result<_>>()?;
        self.cycles = cycles;
        Ok(())
    }
}
