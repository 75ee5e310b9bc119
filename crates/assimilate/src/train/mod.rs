//! Training a cascade: first its forecaster, then its corrector.

mod closed_loop;
mod course;
mod data;
mod one_step;
mod recipe;
mod survey;
mod symmetry;

use std::ops::ControlFlow;

use ndarray::ArrayView4;
use whorls_nn::{Backend, NnError, Trainer};

use self::closed_loop::ClosedLoop;
pub use self::course::{Checkpoint, Course, Report, Trained};
use self::data::{Dataset, Split};
use self::one_step::OneStep;
pub use self::recipe::{Provenance, Recipe};
pub use self::symmetry::Symmetry;
use crate::observation::coarsen;
use crate::{CascadeConfig, Model, Result};

/// Trains a cascade on true `frames`, `[trajectory, time, y, x]`, evenly spaced in time.
///
/// `report` hears of every step, and may stop the run. With a `checkpoint`, the same call then
/// continues exactly where it stopped.
pub fn train(
    frames: ArrayView4<f32>,
    recipe: &Recipe,
    backend: &Backend,
    checkpoint: Option<&Checkpoint>,
    mut report: impl FnMut(Report) -> ControlFlow<()>,
) -> Result<Model> {
    recipe.check()?;
    let (data, first_guess) = survey(frames.view(), recipe, backend)?;
    let mut course = Course::open(recipe, &[frames], checkpoint, &mut report)?;

    let share = recipe.forecaster_share;
    let start = || {
        let (objective, parameters) = OneStep::new(&data, &first_guess, recipe)?;
        Ok(Trainer::new(
            objective,
            parameters,
            recipe.forecaster_optimizer,
            recipe.budget.share(share),
            backend,
        )?)
    };
    let forecaster = course.stage("forecaster", share, start, |objective, weights| {
        Ok((objective.symmetries(weights)?, objective.substeps(weights)?))
    })?;
    let mut config = first_guess.clone();
    let symmetries;
    (symmetries, config.forecaster.substeps) = forecaster.findings;
    NnError::check("the number of symmetries", symmetries.len(), 1..=16)?;

    let share = 1.0 - share;
    let start = || {
        let (objective, parameters) =
            ClosedLoop::new(&data, &config, recipe, &forecaster.weights, &symmetries)?;
        Ok(Trainer::new(
            objective,
            parameters,
            recipe.corrector_optimizer,
            recipe.budget.share(share),
            backend,
        )?)
    };
    let corrector = course.stage("corrector", share, start, |_, _| Ok(()))?;
    Ok(Model {
        provenance: Provenance {
            recipe: recipe.clone(),
            data_shape: frames.dim().into(),
            symmetries: symmetries.clone(),
            forecaster: forecaster.progress,
            corrector: corrector.progress,
        },
        forecaster: forecaster.weights.clone(),
        corrector: corrector.weights,
        scales: data.scales.clone(),
        config: config.clone(),
    })
}

/// Divides and measures the frames, and fits a cascade's shape to them.
fn survey<'a>(
    frames: ArrayView4<'a, f32>,
    recipe: &Recipe,
    backend: &'a Backend,
) -> Result<(Dataset<'a>, CascadeConfig)> {
    let (trajectories, times, ny, nx) = frames.dim();
    let (split, grid) = (
        Split::new(trajectories, times)?,
        survey::square_cells(ny, nx)?,
    );
    NnError::check(
        "the number of grid points",
        grid.points(),
        1..=CascadeConfig::MAX_POINTS,
    )?;
    let coarse = coarsen(grid, recipe.observed)?;
    let scales = survey::scales(frames, &split.training, grid, coarse)?;
    let config = CascadeConfig {
        grid,
        observed: recipe.observed,
        forecaster: survey::forecaster(&scales, grid, coarse, recipe.pairs)?,
        corrector: recipe.corrector.clone(),
        sampler_steps: recipe.sampler_steps,
    };
    config.check()?;
    Ok((
        Dataset {
            frames,
            split,
            scales,
            backend,
        },
        config,
    ))
}
