//! Training one network on several flows, with observations and without.

mod example;
mod gaps;
mod objective;
mod recipe;
mod source;
mod symmetries;

use std::ops::ControlFlow;

use ndarray::ArrayView4;
use whorls_nn::{Backend, Trainer};
use whorls_nn::{Checkpoint, Report, TrainingRun};
use whorls_spectral::Grid;

use self::example::Examples;
use self::objective::Denoising;
pub use self::recipe::{PriorProvenance, PriorRecipe};
use self::source::Source;
pub use self::symmetries::Symmetries;
use crate::{PriorConfig, PriorModel, Result};

/// The true fields of one flow.
#[derive(Debug, Clone)]
pub struct Case<'a> {
    /// What [`PriorModel::prior`] will call it.
    pub name: String,
    /// `[trajectory, time, y, x]`, periodic. Each frame is learned on its own.
    pub frames: ArrayView4<'a, f32>,
    /// The transformations that turn a frame into another, equally likely one.
    pub symmetries: Symmetries,
}

/// Trains one model on `cases`, which share a grid. Each gets training in proportion to its frames.
///
/// `report` hears of every step, and may stop the run. With a `checkpoint`, the same call then
/// continues exactly where it stopped.
pub fn train(
    cases: &[Case],
    recipe: &PriorRecipe,
    backend: &Backend,
    checkpoint: Option<&Checkpoint>,
    mut report: impl FnMut(Report) -> ControlFlow<()>,
) -> Result<PriorModel> {
    recipe.check()?;
    let first = cases
        .first()
        .ok_or(crate::GuidanceError::Data("there is no case".into()))?;
    let (_, _, ny, nx) = first.frames.dim();
    let config = PriorConfig {
        grid: Grid::new(ny, nx)?,
        scale: recipe.scale,
        observed_share: recipe.observed_share,
        cases: cases.iter().map(|case| case.name.clone()).collect(),
        network: recipe.network.clone(),
    };
    config.check()?;
    let sources = cases
        .iter()
        .map(|case| Source::new(case, config.grid, recipe.seed));
    let sources = sources.collect::<Result<Vec<_>>>()?;
    let examples = Examples::new(&config, &sources)?;

    let symmetries: Vec<_> = cases.iter().map(|case| case.symmetries).collect();
    let frames: Vec<_> = cases.iter().map(|case| case.frames.view()).collect();
    let mut run = TrainingRun::open(
        &(recipe, &config.cases, &symmetries),
        &frames,
        checkpoint,
        &mut report,
    )?;
    let start = || -> Result<_> {
        let (objective, parameters) = Denoising::new(&config, &examples, recipe, backend)?;
        Ok(Trainer::new(
            objective,
            parameters,
            recipe.optimizer,
            recipe.budget,
            backend,
        )?)
    };
    let trained = run.stage("prior", 1.0, start, Trainer::best)?;
    Ok(PriorModel {
        climates: sources
            .iter()
            .map(|source| source.climate.clone())
            .collect(),
        weights: trained.weights,
        provenance: PriorProvenance {
            recipe: recipe.clone(),
            data_shapes: frames.iter().map(|frames| frames.dim().into()).collect(),
            symmetries,
            progress: trained.progress,
        },
        config: config.clone(),
    })
}
