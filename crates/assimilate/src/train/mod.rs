//! Training a model of any preset.

mod bands;
mod data;
mod domain;
mod paper;
mod provenance;
mod recipe;
mod survey;

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use whorls_io::{Axis, Description};
use whorls_nn::{
    AdamW, Backend, Checkpoint, Frames, Objective, Parameters, Progress, Report, Split, Symmetry,
    Trained, Trainer, TrainingRun,
};

use self::data::Dataset;
use self::domain::Domain;
pub(crate) use self::domain::square_cells;
pub use self::provenance::Provenance;
pub use self::recipe::{Preset, Recipe};
use crate::{AssimilateError, Model, ModelConfig, Networks, Result};

/// Trains a model on true `frames`: an array `[trajectory, time, y, x]` or
/// `[trajectory, time, channel, y, x]`, or a file.
///
/// `report` hears of every step, and may stop the run. With a `checkpoint`, the same call then
/// continues exactly where it stopped.
pub fn train(
    frames: impl Frames,
    recipe: &Recipe,
    backend: &Backend,
    checkpoint: Option<&Checkpoint>,
    mut report: impl FnMut(Report) -> ControlFlow<()>,
) -> Result<Model> {
    recipe.check()?;
    let frames = [frames];
    let mut data = Dataset::open(&frames[0], backend)?;
    let config = ModelConfig {
        grid: data.grid,
        observed: recipe.observed,
        sensing: recipe.sensing.clone(),
        networks: match &recipe.preset {
            Preset::Bands {
                corrector,
                sampler_steps,
                ..
            } => Networks::Bands(bands::untrained(corrector, *sampler_steps)),
            Preset::Paper { networks, .. } => Networks::Paper(networks.clone()),
            Preset::Edsr(network) => {
                Networks::Edsr(paper::fit_edsr(network, data.grid, recipe.observed))
            }
        },
    };
    data.scales = survey::scales(&data, config.observation_grid()?)?;
    let model = Model {
        config,
        scales: data.scales.clone(),
        terrain: data.land.is_some().then(|| data.blank_terrain()),
        assessment: None,
        provenance: None,
        weights: BTreeMap::new(),
    };
    let course = TrainingRun::open(recipe, &frames, checkpoint, &mut report)?;
    let mut run = Run::new(&data, recipe, course, model)?;
    let mut symmetries = Vec::new();
    match &recipe.preset {
        Preset::Bands {
            pairs,
            corrector,
            sampler_steps,
        } => {
            symmetries = bands::train(
                &mut run,
                bands::untrained(corrector, *sampler_steps),
                *pairs,
            )?;
        }
        Preset::Paper {
            networks,
            input_noise,
        } => paper::train(&mut run, networks, input_noise)?,
        Preset::Edsr(network) => paper::train_edsr(
            &mut run,
            &paper::fit_edsr(network, data.grid, recipe.observed),
        )?,
    }
    run.finish(symmetries)
}

/// Trains the corrector of a default `model` further, on `frames` of the same flow, and for the
/// observations of the `recipe`, which may have another operator, noise and gaps.
///
/// The forecaster, the scales and the sizes stay those of the model, whatever the `recipe` says of
/// them. The rest is as in [`train`].
pub fn fine_tune(
    model: &Model,
    frames: impl Frames,
    recipe: &Recipe,
    backend: &Backend,
    checkpoint: Option<&Checkpoint>,
    mut report: impl FnMut(Report) -> ControlFlow<()>,
) -> Result<Model> {
    let ([_, _, channels, ny, nx], config) = (frames.dimensions(), &model.config);
    let (Networks::Bands(networks), Some(earlier)) = (&config.networks, &model.provenance) else {
        return Err(AssimilateError::Unsuited(
            "only a model of the default preset can be fine-tuned".into(),
        ));
    };
    config.grid.check_shape((ny, nx))?;
    AssimilateError::check_channels(channels, model.channels())?;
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
    let frames = [frames];
    let data = Dataset {
        grid: config.grid,
        scales: model.scales.clone(),
        ..Dataset::open(&frames[0], backend)?
    };
    if data.land != model.land() {
        return Err(AssimilateError::Data(
            "its land is not that of the model".into(),
        ));
    }
    let mut start = model.clone();
    start.config.sensing = recipe.sensing.clone();
    let course = TrainingRun::open(&(recipe, earlier), &frames, checkpoint, &mut report)?;
    let mut run = Run::new(&data, recipe, course, start)?;
    bands::fine_tune(&mut run, networks, &earlier.symmetries)?;
    run.finish(earlier.symmetries.clone())
}

impl<'a> Dataset<'a> {
    /// Checks and divides `frames`, without measuring their scales.
    fn open(frames: &'a dyn Frames, backend: &'a Backend) -> Result<Self> {
        let [trajectories, times, ..] = frames.dimensions();
        let split = Split::new(trajectories, times)?;
        time_step(frames)?;
        let Domain { grid, land } = Domain::of(frames)?;
        Ok(Self {
            frames,
            grid,
            land,
            split,
            scales: Vec::new(),
            backend,
        })
    }
}

/// The interval between `frames` and its units, if they have times. Uneven ones are refused.
fn time_step(frames: &dyn Frames) -> Result<Option<(f64, Option<String>)>> {
    let step = frames.describe().time_step();
    let step = step.map_err(|cause| AssimilateError::Data(cause.to_string()))?;
    Ok(step.map(|step| (step.length, step.units)))
}

/// A run, and its model with the networks that it has finished.
struct Run<'a> {
    data: &'a Dataset<'a>,
    recipe: &'a Recipe,
    course: TrainingRun<'a>,
    model: Model,
    stages: BTreeMap<String, Progress>,
}

impl<'a> Run<'a> {
    fn new(
        data: &'a Dataset<'a>,
        recipe: &'a Recipe,
        course: TrainingRun<'a>,
        model: Model,
    ) -> Result<Self> {
        model.check_settings()?;
        Ok(Self {
            data,
            recipe,
            course,
            model,
            stages: BTreeMap::new(),
        })
    }

    /// The model that the run has made.
    fn finish(mut self, symmetries: Vec<Symmetry>) -> Result<Model> {
        let frames = self.data.frames;
        let [trajectories, times, _, ny, nx] = frames.dimensions();
        let Description {
            variables,
            mut dimensions,
            ..
        } = frames.describe();
        self.model.provenance = Some(Provenance {
            recipe: self.recipe.clone(),
            data_shape: [trajectories, times, ny, nx],
            variables: variables
                .into_iter()
                .map(|variable| variable.name)
                .collect(),
            coordinates: [Axis::Y, Axis::X].map(|axis| {
                let coordinates = dimensions.remove(&axis)?.coordinates;
                coordinates.filter(|all| all.iter().all(|x| x.is_finite()))
            }),
            time_step: time_step(frames)?,
            device: self.data.backend.kind(),
            symmetries,
            stages: self.stages,
            earlier: self.model.provenance.take().map(Box::new),
        });
        Ok(self.model)
    }

    /// Trains the network `name` for `share` of the budget, as [`TrainingRun::stage`] does.
    fn stage<O: Objective>(
        &mut self,
        (name, share, optimizer): (&str, f64, AdamW),
        start: impl FnOnce() -> Result<(O, Parameters)>,
    ) -> Result<Progress> {
        let (budget, backend) = (self.recipe.budget.share(share), self.data.backend);
        let trainer = || -> Result<_> {
            let (objective, parameters) = start()?;
            Ok(Trainer::new(
                objective, parameters, optimizer, budget, backend,
            )?)
        };
        let Trained { weights, progress } =
            self.course.stage(name, share, trainer, Trainer::best)?;
        self.model.weights.insert(name.into(), weights);
        self.stages.insert(name.into(), progress);
        Ok(progress)
    }
}
