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
use crate::{AssimilateError, Model, ModelConfig, Networks, Result};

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
    Ok(run.finish(config, symmetries, None))
}

/// Trains the corrector of a default `model` further, on `frames` of the same flow.
///
/// The forecaster, the scales and the sizes stay those of the model, whatever the `recipe` says of
/// them. The rest is as in [`train`].
pub fn fine_tune(
    model: &Model,
    frames: ArrayView4<f32>,
    recipe: &Recipe,
    backend: &Backend,
    checkpoint: Option<&Checkpoint>,
    mut report: impl FnMut(Report) -> ControlFlow<()>,
) -> Result<Model> {
    let ((trajectories, times, ny, nx), config) = (frames.dim(), &model.config);
    let (Networks::Bands(networks), Some(earlier)) = (&config.networks, &model.provenance) else {
        return Err(AssimilateError::Unsuited(
            "only a model of the default preset can be fine-tuned".into(),
        ));
    };
    config.grid.check_shape((ny, nx))?;
    if recipe.observed != config.observed {
        return Err(AssimilateError::WrongGrid {
            found: recipe.observed,
            expected: config.observed,
        });
    }
    let recipe = &Recipe {
        preset: earlier.recipe.preset.clone(),
        ..recipe.clone()
    };
    recipe.check()?;
    survey::check_finite(frames)?;
    let data = Dataset {
        frames: frames.view(),
        split: Split::new(trajectories, times)?,
        scales: model.scales.clone(),
        backend,
    };
    let course = Course::open(&(recipe, earlier), &[frames], checkpoint, &mut report)?;
    let mut run = Run {
        data: &data,
        grid: config.grid,
        recipe,
        course,
        weights: model.weights.clone(),
        stages: BTreeMap::new(),
    };
    bands::train_corrector(&mut run, networks, &earlier.symmetries, 1.0)?;
    Ok(run.finish(
        config.clone(),
        earlier.symmetries.clone(),
        Some(earlier.clone().into()),
    ))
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

    /// The model that the run has made.
    fn finish(
        self,
        config: ModelConfig,
        symmetries: Vec<Symmetry>,
        earlier: Option<Box<Provenance>>,
    ) -> Model {
        let Dataset {
            frames,
            scales,
            backend,
            ..
        } = self.data;
        let (recipe, data_shape, device) =
            (self.recipe.clone(), frames.dim().into(), backend.kind());
        let provenance = Provenance {
            recipe,
            data_shape,
            device,
            symmetries,
            stages: self.stages,
            earlier,
        };
        Model {
            config,
            scales: scales.clone(),
            provenance: Some(provenance),
            weights: self.weights,
        }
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
