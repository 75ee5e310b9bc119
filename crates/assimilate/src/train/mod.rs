//! Training a model of any preset.

mod bands;
mod course;
mod data;
mod paper;
mod recipe;
mod survey;
mod symmetry;

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use ndarray::ArrayView4;
use serde::Serialize;
use serde::de::DeserializeOwned;
use whorls_nn::{AdamW, Arrays, Backend, NnError, Objective, Parameters, Progress, Trainer};
use whorls_spectral::Grid;

pub use self::course::{Checkpoint, Course, Report, Trained};
use self::data::{Dataset, Split};
pub(crate) use self::recipe::TIMESTEPS;
pub use self::recipe::{Preset, Provenance, Recipe};
pub(crate) use self::survey::square_cells;
pub use self::symmetry::{Pose, Symmetry};
use crate::observation::coarsen;
use crate::{Model, ModelConfig, Networks, Result};

/// Trains a model on true `frames`, `[trajectory, time, y, x]`, evenly spaced in time.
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
    let (trajectories, times, ny, nx) = frames.dim();
    let (split, grid) = (Split::new(trajectories, times)?, square_cells(ny, nx)?);
    NnError::check(
        "the number of grid points",
        grid.points(),
        1..=ModelConfig::MAX_POINTS,
    )?;
    let scales = survey::scales(
        frames,
        &split.training,
        grid,
        coarsen(grid, recipe.observed)?,
    )?;
    let data = Dataset {
        frames: frames.view(),
        split,
        scales,
        backend,
    };
    let course = Course::open(recipe, &[frames], checkpoint, &mut report)?;
    let mut run = Run {
        data: &data,
        grid,
        recipe,
        course,
        weights: BTreeMap::new(),
        stages: BTreeMap::new(),
    };

    let (config, symmetries) = match &recipe.preset {
        Preset::Bands {
            pairs,
            corrector,
            sampler_steps,
        } => bands::train(&mut run, *pairs, corrector, *sampler_steps)?,
        Preset::Paper {
            networks,
            input_noise,
        } => (paper::train(&mut run, networks, input_noise)?, Vec::new()),
        Preset::Edsr(network) => (paper::train_edsr(&mut run, network)?, Vec::new()),
    };
    let provenance = Provenance {
        recipe: recipe.clone(),
        data_shape: frames.dim().into(),
        device: backend.kind(),
        symmetries,
        stages: run.stages,
    };
    Ok(Model {
        config,
        scales: data.scales.clone(),
        provenance: Some(provenance),
        weights: run.weights,
    })
}

/// A run, with the networks that it has finished.
struct Run<'a, 'data> {
    data: &'a Dataset<'data>,
    grid: Grid,
    recipe: &'a Recipe,
    course: Course<'a>,
    weights: BTreeMap<String, Arrays>,
    stages: BTreeMap<String, Progress>,
}

impl Run<'_, '_> {
    /// The checked configuration of a model with these `networks`.
    fn config(&self, networks: Networks) -> Result<ModelConfig> {
        let config = ModelConfig {
            grid: self.grid,
            observed: self.recipe.observed,
            networks,
        };
        config.check()?;
        Ok(config)
    }

    /// Trains the network `name` for `share` of the budget, as [`Course::stage`] does.
    fn stage<O: Objective, T: Serialize + DeserializeOwned>(
        &mut self,
        (name, share, optimizer): (&str, f64, AdamW),
        start: impl FnOnce() -> Result<(O, Parameters)>,
        conclude: impl FnOnce(&O, &Arrays) -> Result<T>,
    ) -> Result<Trained<T>> {
        let (budget, backend) = (self.recipe.budget.share(share), self.data.backend);
        let trainer = || {
            let (objective, parameters) = start()?;
            Ok(Trainer::new(
                objective, parameters, optimizer, budget, backend,
            )?)
        };
        let trained = self.course.stage(name, share, trainer, conclude)?;
        self.weights.insert(name.into(), trained.weights.clone());
        self.stages.insert(name.into(), trained.progress);
        Ok(trained)
    }
}
