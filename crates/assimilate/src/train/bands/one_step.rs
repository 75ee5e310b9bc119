//! Training the forecaster to step from one true frame to the next.

use whorls_nn::candle::{self, Tensor};
use whorls_nn::ops::{Fourier, filter};
use whorls_nn::{
    Arrays, GatedConfig, GatedDynamics, GatedOperator, Objective, Origin, Outcome, Parameters,
};
use whorls_spectral::{Draw, Seed};

use crate::cascade::bands::{Corrector, dynamics, mask, variance};
use crate::train::data::Dataset;
use crate::{ModelConfig, Recipe, Result, Symmetry};

/// The part of its skill that the forecaster may lose under a symmetry of the flow.
const SYMMETRY_TOLERANCE: f64 = 0.03;
/// The factor on the states, and the number of frames, that the substeps must be stable for.
const STABILITY_MARGIN: f64 = 1.4;
const FREE_FRAMES: usize = 6;
/// The time-stepping error allowed in that run, over the size of the unobserved modes.
const SUBSTEP_TOLERANCE: f64 = 0.01;

pub(super) struct OneStep<'a, 'data> {
    data: &'a Dataset<'data>,
    config: GatedConfig,
    operator: GatedOperator,
    fine: Fourier,
    /// High-pass filters on the forecaster's grid, one for each scale that the loss weighs.
    high_passes: Tensor,
    seed: Seed,
    batch: usize,
}

impl<'a, 'data> OneStep<'a, 'data> {
    pub fn new(
        data: &'a Dataset<'data>,
        model: &ModelConfig,
        config: GatedConfig,
        recipe: &Recipe,
    ) -> Result<(Self, Parameters)> {
        let (operator, parameters) =
            Parameters::build(Origin::Random(recipe.seed), data.backend, |builder| {
                GatedOperator::new(builder, &config)
            })?;
        let (own, mut below) = (Fourier::new(config.grid), Corrector::grids(model)?);
        below.truncate(3.min(below.len() - 1));
        below.insert(0, model.grid.resized(1, 1)?);
        let high_passes = below
            .iter()
            .map(|&grid| mask(&own, [grid, own.grid()], data.backend.device()));
        let high_passes = Tensor::cat(&high_passes.collect::<candle::Result<Vec<_>>>()?, 0)?;
        let (fine, batch) = (Fourier::new(model.grid), recipe.batch / 4);
        Ok((
            Self {
                data,
                config,
                operator,
                fine,
                high_passes,
                seed: recipe.seed,
                batch,
            },
            parameters,
        ))
    }

    /// The transformations of the data that the forecaster with `weights` predicts as well as the
    /// data itself. One that has learned too little to tell confirms only the identity.
    pub fn symmetries(&self, weights: &Arrays) -> Result<Vec<Symmetry>> {
        let dynamics = dynamics(&self.config, weights, self.data.backend)?;
        let error = |symmetry| self.held_out_error(&dynamics, symmetry, |x| dynamics.forecast(x));
        let identity = Symmetry::default();
        let (own, persistence) = (
            error(identity)?,
            self.held_out_error(&dynamics, identity, |x| Ok(x.clone()))?,
        );
        let mut confirmed = vec![identity];
        for symmetry in Symmetry::candidates(self.fine.grid()).skip(1) {
            if own < 0.5 * persistence
                && error(symmetry)? - own < SYMMETRY_TOLERANCE * (persistence - own)
            {
                confirmed.push(symmetry);
            }
        }
        Ok(confirmed)
    }

    /// The fewest substeps, from those of training on, that twice as many hardly improve on.
    ///
    /// One frame does not show an instability, so this runs freely for several, and from states
    /// that are stronger than the data, since a long run meets stronger ones.
    pub fn substeps(&self, weights: &Arrays) -> Result<usize> {
        let mut config = self.config;
        let (own, fields) = (
            Fourier::new(config.grid),
            self.data.gather(&self.data.held_out(Symmetry::default()))?,
        );
        let start = (self.fine.resize(&self.fine.forward(&fields)?, &own)? * STABILITY_MARGIN)?;
        let mut run = |substeps| -> Result<Tensor> {
            config.substeps = substeps;
            let dynamics = dynamics(&config, weights, self.data.backend)?;
            Ok((0..FREE_FRAMES).try_fold(start.clone(), |x, _| dynamics.forecast(&x))?)
        };
        let tolerance = (SUBSTEP_TOLERANCE * self.data.scales.unobserved_peak).powi(2) + 1e-10;
        let mut substeps = self.config.substeps;
        while 2 * substeps <= GatedConfig::MAX_SUBSTEPS {
            let gaps = variance(&(run(substeps)? - run(2 * substeps)?)?)?
                .flatten_all()?
                .to_vec1::<f32>()?;
            if gaps.iter().all(|&gap| f64::from(gap) < tolerance) {
                break;
            }
            substeps += substeps.div_ceil(4);
        }
        Ok(substeps)
    }

    /// The mean square error of `forecast` on each of the `pairs` after each high-pass filter.
    fn errors(
        &self,
        own: &Fourier,
        pairs: &[Tensor],
        forecast: impl Fn(&Tensor) -> candle::Result<Tensor>,
    ) -> candle::Result<Tensor> {
        let spectra = |fields| self.fine.resize(&self.fine.forward(fields)?, own);
        let error = (forecast(&spectra(&pairs[0])?)? - spectra(&pairs[1])?)?;
        variance(&filter(&error, &self.high_passes)?)
    }

    /// The mean square error on held-out frames, without their largest scales, which are the ones
    /// that an unknown forcing drives.
    fn held_out_error(
        &self,
        dynamics: &GatedDynamics,
        symmetry: Symmetry,
        forecast: impl Fn(&Tensor) -> candle::Result<Tensor>,
    ) -> candle::Result<f64> {
        let picks = self.data.held_out(symmetry);
        let errors = self.errors(dynamics.fourier(), &self.data.pairs(&picks)?, forecast)?;
        Ok(errors.mean(0)?.get(1)?.to_scalar::<f32>()?.into())
    }
}

impl Objective for OneStep<'_, '_> {
    fn batch(&mut self, step: u64) -> whorls_nn::Result<Vec<Vec<Tensor>>> {
        let picks = self
            .data
            .split
            .picks(self.batch, &mut self.seed.stream(Draw::Batch { step }));
        let shards = picks.chunks(self.data.shard(self.batch, 1));
        Ok(shards
            .map(|picks| self.data.pairs(picks))
            .collect::<candle::Result<_>>()?)
    }

    /// The mean log error over the high-pass filters, so that weak small scales count as well.
    fn loss(&self, shard: &[Tensor]) -> candle::Result<Outcome> {
        let dynamics = self.operator.dynamics()?;
        let errors = self.errors(dynamics.fourier(), shard, |x| dynamics.forecast(x))?;
        Ok(Outcome {
            loss: (errors + 1e-10)?.log()?.mean_all()?,
            carried: Vec::new(),
        })
    }

    fn validate(&self, weights: &Arrays) -> whorls_nn::Result<f64> {
        let dynamics = dynamics(&self.config, weights, self.data.backend)?;
        let error =
            self.held_out_error(&dynamics, Symmetry::default(), |x| dynamics.forecast(x))?;
        Ok(error.sqrt() * self.data.scales.deviation)
    }
}
