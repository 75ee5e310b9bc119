//! Training a part of the forecaster to step from one true frame to the next.

use rand::Rng;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::ops::{Fourier, filter};
use whorls_nn::{Arrays, Builder, Objective, Origin, Outcome, Parameters};
use whorls_spectral::{Draw, Seed};

use crate::cascade::bands::{Corrector, Dynamics, Terrain, mask, variance};
use crate::train::data::{Dataset, Pick};
use crate::{Model, Recipe, Result, Symmetry};

/// What the forecaster may lose under a symmetry of the flow: a part of its skill, and no more than
/// a part of its own error beside a sliver of persistence's.
const SKILL_TOLERANCE: f64 = 0.03;
const ERROR_TOLERANCE: [f64; 2] = [0.5, 0.005];

/// Scores forecasts of true frames.
pub(super) struct Skill<'a> {
    data: &'a Dataset<'a>,
    model: &'a Model,
    /// One for each scale that the loss weighs.
    high_passes: Tensor,
}

impl<'a> Skill<'a> {
    pub fn new(data: &'a Dataset<'a>, model: &'a Model) -> Result<Self> {
        let grid = model.config.grid;
        let (fine, mut below) = (Fourier::new(grid), Corrector::grids(&model.config)?);
        below.truncate(3.min(below.len() - 1));
        below.insert(0, grid.resized(1, 1)?);
        let high_passes = below
            .iter()
            .map(|&below| mask(&fine, [below, grid], data.backend.device()));
        let high_passes = Tensor::cat(&high_passes.collect::<candle::Result<Vec<_>>>()?, 0)?;
        Ok(Self {
            data,
            model,
            high_passes,
        })
    }

    /// The frames of `picks`, their successors, and their terrain if there is one.
    pub fn inputs(&self, picks: &[Pick]) -> candle::Result<Vec<Tensor>> {
        let mut inputs = self.data.pairs(picks)?;
        inputs.extend(self.data.terrain(self.model, picks)?);
        Ok(inputs)
    }

    /// The spectra of the successors in `inputs`, less their forecasts.
    pub fn residuals(dynamics: &Dynamics, inputs: &[Tensor]) -> candle::Result<Tensor> {
        let fine = &dynamics.fine;
        let forecast = dynamics.forecast(&fine.forward(&inputs[0])?, inputs.get(2).map(Terrain))?;
        fine.forward(&inputs[1])? - forecast
    }

    /// `[sample · channel, filter]`: the mean square error after each high-pass filter.
    fn errors(&self, dynamics: &Dynamics, inputs: &[Tensor]) -> candle::Result<Tensor> {
        let residuals = Self::residuals(dynamics, inputs)?
            .flatten_to(1)?
            .unsqueeze(1)?;
        variance(&filter(&residuals, &self.high_passes)?)
    }

    /// The mean square error on held-out frames, without their largest scales, which are the ones
    /// that an unknown forcing drives.
    pub fn error(&self, dynamics: &Dynamics, symmetry: Symmetry) -> candle::Result<f64> {
        let errors = self.errors(dynamics, &self.inputs(&self.data.held_out(symmetry))?)?;
        Ok(errors.mean(0)?.get(1)?.to_scalar::<f32>()?.into())
    }

    /// The transformations of the data that `dynamics` predicts as well as the data itself. One that
    /// has learned too little to tell confirms only the identity.
    pub fn symmetries(&self, dynamics: &Dynamics) -> Result<Vec<Symmetry>> {
        let (identity, still) = (
            Symmetry::default(),
            Dynamics {
                quadratic: None,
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
        let mut confirmed = vec![identity];
        for symmetry in Symmetry::candidates(dynamics.fine.grid()).skip(1) {
            if own < 0.5 * persistence && self.error(dynamics, symmetry)? - own < tolerance {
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
}

impl<'a, N, B, A> OneStep<'a, N, B, A>
where
    B: Fn(&mut Builder) -> whorls_nn::Result<N>,
    A: Fn(&N) -> candle::Result<Dynamics>,
{
    pub fn new(
        data: &'a Dataset<'a>,
        model: &'a Model,
        recipe: &Recipe,
        batch: usize,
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
            pick.pose.shift = data.grid.shape().map(|n| stream.random_range(0..n));
        }
        let shards = data.backend.shards(self.batch, 1).into_iter();
        Ok(shards
            .map(|shard| self.skill.inputs(&picks[shard]))
            .collect::<candle::Result<_>>()?)
    }

    /// The mean log error over the high-pass filters, so that weak small scales count as well.
    fn loss(&self, shard: &[Tensor]) -> candle::Result<Outcome> {
        let errors = self.skill.errors(&(self.assemble)(&self.part)?, shard)?;
        Ok(Outcome {
            loss: (errors + 1e-10)?.log()?.mean_all()?,
            carried: Vec::new(),
        })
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
