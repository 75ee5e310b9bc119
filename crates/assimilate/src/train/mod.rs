//! Training a cascade: first its forecaster, then its corrector.

mod checkpoint;
mod closed_loop;
mod data;
mod one_step;
mod recipe;
mod survey;
mod symmetry;

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use ndarray::ArrayView4;
use whorls_nn::{Backend, NnError, Objective, Progress, Trainer};

use self::checkpoint::{Checkpoint, Forecasting, Run};
use self::closed_loop::ClosedLoop;
use self::data::{Dataset, Split};
use self::one_step::OneStep;
pub use self::recipe::{Provenance, Recipe};
pub use self::symmetry::Symmetry;
use crate::observation::coarsen;
use crate::{AssimilateError, CascadeConfig, Model, Result};

/// The network that is being trained.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// The learned dynamics.
    Forecaster,
    /// The network that corrects each level.
    Corrector,
}

/// The news after a step of training.
#[derive(Debug, Clone, Copy)]
pub struct Report {
    /// The network that took the step.
    pub stage: Stage,
    /// That network's progress.
    pub progress: Progress,
    /// The part of the whole budget that is spent, from 0 to 1.
    pub fraction: f64,
    /// An estimate of the time until the whole run ends.
    pub remaining: Duration,
}

/// Trains a cascade on true `frames`, `[trajectory, time, y, x]`, evenly spaced in time.
///
/// `report` hears of every step, and may stop the run. With a `checkpoint` path, the run saves
/// itself there every few seconds and when it is stopped, and continues from that file if it
/// exists. The file is left for the caller to delete once the model is safe.
pub fn train(
    frames: ArrayView4<f32>,
    recipe: &Recipe,
    backend: &Backend,
    checkpoint: Option<&Path>,
    mut report: impl FnMut(Report) -> ControlFlow<()>,
) -> Result<Model> {
    recipe.check()?;
    let (data, config) = survey(frames.view(), recipe, backend)?;
    let run = Run {
        recipe: recipe.clone(),
        data_shape: frames.dim().into(),
        scales: data.scales.clone(),
    };
    let mut checkpoint = Checkpoint::open(checkpoint, run)?;
    let share = recipe.forecaster_share;

    let forecasting = match checkpoint.forecasting.clone() {
        Some(finished) => finished,
        None => {
            let (objective, parameters) = OneStep::new(&data, &config, recipe)?;
            let budget = recipe.budget.share(share);
            let mut trainer = Trainer::new(
                objective,
                parameters,
                recipe.forecaster_optimizer,
                budget,
                backend,
            )?;
            fit(
                &mut trainer,
                Stage::Forecaster,
                [0.0, share],
                &mut checkpoint,
                &mut report,
            )?;
            let weights = trainer.best()?;
            let symmetries = trainer.objective().symmetries(&weights)?;
            checkpoint
                .forecasting
                .insert(Forecasting {
                    symmetries,
                    substeps: trainer.objective().substeps(&weights)?,
                    weights,
                    progress: trainer.progress(),
                })
                .clone()
        }
    };

    let mut config = config.clone();
    config.forecaster.substeps = forecasting.substeps;
    let (objective, parameters) = ClosedLoop::new(
        &data,
        &config,
        recipe,
        &forecasting.weights,
        &forecasting.symmetries,
    )?;
    let budget = recipe.budget.share(1.0 - share);
    let mut trainer = Trainer::new(
        objective,
        parameters,
        recipe.corrector_optimizer,
        budget,
        backend,
    )?;
    fit(
        &mut trainer,
        Stage::Corrector,
        [share, 1.0],
        &mut checkpoint,
        &mut report,
    )?;
    Ok(Model {
        corrector: trainer.best()?,
        provenance: Provenance {
            recipe: recipe.clone(),
            data_shape: frames.dim().into(),
            symmetries: forecasting.symmetries.clone(),
            forecaster: forecasting.progress,
            corrector: trainer.progress(),
        },
        forecaster: forecasting.weights.clone(),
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

/// Runs one stage, which spans `[start, end]` of the whole budget, from where its checkpoint stands.
fn fit<O: Objective>(
    trainer: &mut Trainer<O>,
    stage: Stage,
    [start, end]: [f64; 2],
    checkpoint: &mut Checkpoint,
    report: &mut impl FnMut(Report) -> ControlFlow<()>,
) -> Result<()> {
    checkpoint.resume(trainer)?;
    let mut due = Instant::now() + Checkpoint::INTERVAL;
    while !trainer.finished() {
        let progress = trainer.step()?;
        let spent = (end - start) * progress.fraction;
        let left = progress.elapsed.as_secs_f64() * (1.0 - start - spent) / spent;
        let remaining = Duration::try_from_secs_f64(left).unwrap_or_default();
        let stop = report(Report {
            stage,
            progress,
            fraction: start + spent,
            remaining,
        })
        .is_break();
        let now = Instant::now();
        if stop || now >= due {
            checkpoint.save(trainer)?;
            // Saving takes at most a fiftieth of the time.
            due = now + Checkpoint::INTERVAL.max(50 * now.elapsed());
        }
        if stop {
            return Err(AssimilateError::Stopped);
        }
    }
    Ok(())
}
