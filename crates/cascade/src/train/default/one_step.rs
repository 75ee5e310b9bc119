//! Training a part of the forecaster to step from one true frame to the next.

use ndarray::Array3;
use rand::Rng;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::ops::{Fourier, filter};
use whorls_nn::{Arrays, Builder, Objective, Origin, Outcome, Parameters, Symmetry};
use whorls_spectral::{Draw, Seed};

use super::episode::Augmentations;
use super::perturbation::Perturbation;
use crate::corrector::{Corrector, mask, variance};
use crate::forecast::Dynamics;
use crate::train::data::TrainingData;
use crate::{Model, Recipe, Result};

/// What the forecaster may lose under a symmetry of the flow: a part of its skill, and no more than
/// a part of its own error beside a sliver of persistence's.
const SKILL_TOLERANCE: f64 = 0.03;
const ERROR_TOLERANCE: [f64; 2] = [0.5, 0.005];

/// Scores forecasts of true frames.
pub(super) struct Skill<'a> {
    data: &'a TrainingData<'a>,
    augmentations: Augmentations<'static>,
    /// One for each scale that the loss weighs.
    high_passes: Tensor,
}

impl<'a> Skill<'a> {
    pub fn new(data: &'a TrainingData<'a>, model: &'a Model) -> Result<Self> {
        let grid = model.config.network_grid();
        let (fine, mut below) = (Fourier::new(grid), Corrector::grids(&model.config)?);
        below.truncate(3.min(below.len() - 1));
        below.insert(0, grid.resized(1, 1)?);
        let high_passes = below
            .iter()
            .map(|&below| mask(&fine, [below, grid], data.backend.device()));
        let high_passes = Tensor::cat(&high_passes.collect::<candle::Result<Vec<_>>>()?, 0)?;
        Ok(Self {
            data,
            augmentations: Augmentations::of(model, &[]),
            high_passes,
        })
    }

    /// The spectra of the successors in `inputs`, less their forecasts.
    pub fn residuals(dynamics: &Dynamics, inputs: &[Tensor]) -> candle::Result<Tensor> {
        let fine = &dynamics.fine;
        let forecast = dynamics.forecast(&fine.forward(&inputs[0])?)?;
        fine.forward(&inputs[1])? - forecast
    }

    /// `[sample · channel, filter]`: the mean square of `residuals` after each high-pass filter.
    fn errors(&self, residuals: &Tensor) -> candle::Result<Tensor> {
        let residuals = residuals.flatten_to(1)?.unsqueeze(1)?;
        variance(&filter(&residuals, &self.high_passes)?)
    }

    /// The mean square error on held-out frames, without their largest scales, which are the ones
    /// that an unknown forcing drives.
    pub fn error(&self, dynamics: &Dynamics, symmetry: Symmetry) -> candle::Result<f64> {
        let pairs = self.data.pairs(&self.data.held_out(symmetry))?;
        let errors = self.errors(&Self::residuals(dynamics, &pairs)?)?;
        whorls_nn::scalar(&errors.mean(0)?.get(1)?)
    }

    /// The transformations of the data that `dynamics` predicts as well as the data itself. One that
    /// has learned too little to tell confirms only the identity.
    pub fn symmetries(&self, dynamics: &Dynamics) -> Result<Vec<Symmetry>> {
        let (identity, still) = (
            Symmetry::default(),
            Dynamics {
                operator: None,
                closure: None,
                ..dynamics.clone()
            },
        );
        let (own, persistence) = (
            self.error(dynamics, identity)?,
            self.error(&still, identity)?,
        );
        let tolerance = (SKILL_TOLERANCE * (persistence - own))
            .min(ERROR_TOLERANCE[0] * own + ERROR_TOLERANCE[1] * persistence);
        let is_uniform =
            self.augmentations.shifts.contains(&true) && self.data.truth.domain.is_torus();
        let mut confirmed = vec![identity];
        for symmetry in Symmetry::candidates(dynamics.fine.grid()).skip(1) {
            if is_uniform
                && own < 0.5 * persistence
                && self.error(dynamics, symmetry)? - own < tolerance
            {
                confirmed.push(symmetry);
            }
        }
        Ok(confirmed)
    }
}

/// Trains the part `N` that `build` makes, and that `assemble` puts into a forecaster.
pub(super) struct OneStep<'a, N, B, A> {
    skill: Skill<'a>,
    part: N,
    build: B,
    assemble: A,
    seed: Seed,
    batch: usize,
    perturbation: Option<Perturbation<'a>>,
}

impl<'a, N, B, A> OneStep<'a, N, B, A>
where
    B: Fn(&mut Builder) -> whorls_nn::Result<N>,
    A: Fn(&N) -> candle::Result<Dynamics>,
{
    pub fn new(
        data: &'a TrainingData<'a>,
        model: &'a Model,
        recipe: &Recipe,
        batch: usize,
        analysis_errors: &'a [Array3<f32>],
        build: B,
        assemble: A,
    ) -> Result<(Self, Parameters)> {
        let (seed, skill) = (recipe.seed, Skill::new(data, model)?);
        let (part, parameters) = Parameters::build(Origin::Random(seed), data.backend, &build)?;
        Ok((
            Self {
                skill,
                part,
                build,
                assemble,
                seed,
                batch,
                perturbation: Perturbation::new(analysis_errors, batch, data.backend)?,
            },
            parameters,
        ))
    }
}

impl<N: Sync, B, A> Objective for OneStep<'_, N, B, A>
where
    B: Fn(&mut Builder) -> whorls_nn::Result<N> + Sync,
    A: Fn(&N) -> candle::Result<Dynamics> + Sync,
{
    fn batch(&mut self, step: u64) -> whorls_nn::Result<Vec<Vec<Tensor>>> {
        let (data, mut stream) = (self.skill.data, self.seed.stream(Draw::Batch { step }));
        let mut picks = data.picks(self.batch, &mut stream);
        for pick in &mut picks {
            let shift = data.truth.domain.shape().map(|n| stream.random_range(0..n));
            pick.augmentation.shift = self.skill.augmentations.allowed(shift);
        }
        let shards = data.backend.shards(self.batch, 1).into_iter();
        let shards = shards.map(|shard| data.pairs(&picks[shard]));
        let mut shards = shards.collect::<candle::Result<Vec<_>>>()?;
        if let Some(perturbation) = &self.perturbation {
            for (pair, error) in shards.iter_mut().zip(perturbation.draw(&mut stream)?) {
                pair[0] = (&pair[0] + error)?;
            }
        }
        Ok(shards)
    }

    /// The mean log error over the high-pass filters, so that weak small scales count as well.
    fn loss(&self, shard: &[Tensor]) -> candle::Result<Outcome> {
        let dynamics = (self.assemble)(&self.part)?;
        let residuals = Skill::residuals(&dynamics, shard)?;
        let fields = |_| dynamics.fine.inverse(&residuals.detach())?.neg();
        Ok(Outcome {
            loss: (self.skill.errors(&residuals)? + 1e-10)?
                .log()?
                .mean_all()?,
            carried: self
                .perturbation
                .iter()
                .map(fields)
                .collect::<candle::Result<_>>()?,
        })
    }

    fn carry(&mut self, _step: u64, carried: Vec<Tensor>) {
        if let Some(perturbation) = &mut self.perturbation {
            perturbation.carry(carried);
        }
    }

    fn state(&self) -> whorls_nn::Result<Arrays> {
        let perturbation = self.perturbation.as_ref();
        perturbation.map_or_else(|| Ok(Arrays::new()), Perturbation::state)
    }

    fn restore(&mut self, arrays: &Arrays) -> whorls_nn::Result<()> {
        let perturbation = self.perturbation.as_mut();
        perturbation.map_or(Ok(()), |perturbation| perturbation.restore(arrays))
    }

    fn validate(&self, weights: &Arrays) -> whorls_nn::Result<f64> {
        let data = self.skill.data;
        let (part, _) = Parameters::build(Origin::Stored(weights), data.backend, &self.build)?;
        let error = self
            .skill
            .error(&(self.assemble)(&part)?, Symmetry::default())?;
        Ok(error.sqrt() * data.unit())
    }
}
