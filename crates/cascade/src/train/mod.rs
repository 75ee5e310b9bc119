//! Training a model of any preset.

mod clock;
mod data;
mod default;
mod domain;
mod observed;
mod paper;
mod provenance;
mod recipe;
mod run;
mod survey;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use ndarray::{Array3, s};
use whorls_core::{Domain, Error, Forecaster, ObservingSystem};
use whorls_io::Georeference;
use whorls_nn::{Backend, Checkpoint, Dataset, Frames, Report, TrainingRun};

use self::clock::OnClock;
use self::data::{TrainingData, Truth};
pub use self::domain::periodic_axes;
use self::observed::Prior;
pub use self::observed::{Gridded, Record};
pub use self::provenance::{HeldOut, ObservedFit, Provenance, SurrogateKind, Withheld};
pub use self::recipe::{Preset, Recipe};
use self::run::Run;
use crate::{CascadeError, Model, ModelConfig, Networks, Result};

/// Trains a model on true `frames`: an array `[trajectory, time, y, x]` or
/// `[trajectory, time, channel, y, x]`, or a file. NaN is land, or a missing value.
///
/// `report` hears of every step, and may stop the run. With a `checkpoint`, the same call then
/// continues exactly where it stopped.
pub fn train(
    frames: impl Frames,
    recipe: &Recipe,
    backend: &Backend,
    checkpoint: Option<&Checkpoint>,
    report: impl FnMut(Report) -> ControlFlow<()>,
) -> Result<Model> {
    Training::new(recipe.clone()).run(frames, backend, checkpoint, report)
}

type MakeForecaster<'a> = dyn Fn() -> Box<dyn Forecaster + Send> + Sync + 'a;
type MakeObserving<'a> =
    dyn Fn(&Model) -> whorls_core::Result<Arc<dyn ObservingSystem>> + Sync + 'a;

/// A [`Recipe`], with the parts that are not plain data: your own forecaster and observations, or a
/// model to start from.
pub struct Training<'a> {
    recipe: Recipe,
    start: Option<&'a Model>,
    /// The equation that has made the frames, if they are a surrogate.
    equation: Option<whorls_equation::Equation>,
    forecaster: Option<Box<MakeForecaster<'a>>>,
    observing: Option<Box<MakeObserving<'a>>>,
    inspect: Box<dyn Fn(&Model) + Sync + 'a>,
    /// Whether it ends with optimal interpolation, and trains no network.
    is_linear: bool,
    /// The statistics of that, in place of those of the frames.
    prior: Option<Prior>,
}

impl<'a> Training<'a> {
    /// What [`train`] does.
    pub fn new(recipe: Recipe) -> Self {
        Self {
            recipe,
            start: None,
            equation: None,
            forecaster: None,
            observing: None,
            inspect: Box::new(|_| ()),
            is_linear: false,
            prior: None,
        }
    }

    /// Trains the corrector of a default `model` further, on frames of the same flow, and for
    /// observations that may be others. Its scales and sizes stay, whatever the recipe says. So does its
    /// forecaster, unless an equation that is fitted to these frames does better.
    #[must_use]
    pub fn from_model(self, model: &'a Model) -> Self {
        Self {
            start: Some(model),
            ..self
        }
    }

    /// Trains for the forecasters that `make` gives, in place of a learned one. They are only ever run,
    /// so they need no gradient. The states that they get hold each channel's mean on land.
    #[must_use]
    pub fn forecaster<F: Forecaster + Send + 'static>(
        self,
        make: impl Fn() -> F + Sync + 'a,
    ) -> Self {
        Self {
            forecaster: Some(Box::new(move || Box::new(make()))),
            ..self
        }
    }

    /// Trains for the observations of the system that `make` gives, in place of the recipe's grid. It
    /// gets the untrained model, for its [domain](Model::domain).
    #[must_use]
    pub fn observed_by<S: ObservingSystem + 'static>(
        self,
        make: impl Fn(&Model) -> whorls_core::Result<S> + Sync + 'a,
    ) -> Self {
        Self {
            observing: Some(Box::new(move |model| Ok(Arc::new(make(model)?)))),
            ..self
        }
    }

    /// Shows `inspect` the model before anything is fitted, with the domain that the data has shown.
    #[must_use]
    pub fn inspect(self, inspect: impl Fn(&Model) + Sync + 'a) -> Self {
        Self {
            inspect: Box::new(inspect),
            ..self
        }
    }

    /// Trains on `frames`, as [`train`] does.
    pub fn run(
        self,
        frames: impl Frames,
        backend: &Backend,
        checkpoint: Option<&Checkpoint>,
        report: impl FnMut(Report) -> ControlFlow<()>,
    ) -> Result<Model> {
        self.run_on(frames, None, backend, checkpoint, report)
    }

    /// The same for frames that may be those of a `record`, which then gives their georeference.
    fn run_on(
        mut self,
        frames: impl Frames,
        record: Option<&Record>,
        backend: &Backend,
        checkpoint: Option<&Checkpoint>,
        mut report: impl FnMut(Report) -> ControlFlow<()>,
    ) -> Result<Model> {
        let earlier = self.start.map(default_provenance).transpose()?;
        if let Some(earlier) = earlier {
            self.recipe.preset = earlier.recipe.preset.clone();
        }
        self.recipe.check()?;
        let frames = [frames];
        let (on_clock, georeference) =
            OnClock::new(&frames[0], self.start.map(Model::georeference))?;
        let georeference = record.map_or(georeference, |record| record.georeference().clone());
        let dataset = Dataset::new(on_clock)?;
        // Format version 1 has only periodic axes and diagonal gains, and no equations.
        let is_version_1 = checkpoint.map_or(Ok(None), Checkpoint::version)? == Some(1);
        self.recipe.seeks_equation &= !is_version_1;
        let known = self
            .start
            .map(Model::domain)
            .or(record.map(Record::domain))
            .map(|domain| domain.axes().map(|axis| Some(axis.periodic)))
            .or(is_version_1.then_some([Some(true); 2]));
        let (domain, point_means) = domain::survey(
            &dataset,
            &georeference,
            known.unwrap_or(self.recipe.periodic),
        )?;
        let mut truth = Truth {
            dataset,
            domain,
            point_means,
        };
        let model = match self.start {
            Some(start) => self.continued(start, &mut truth, georeference)?,
            None => self.untrained(&truth, georeference, is_version_1)?,
        };
        model.check_settings()?;
        (self.inspect)(&model);

        let data = TrainingData {
            truth,
            scales: model.scales.clone(),
            embedding: model.embedding(),
            backend,
        };
        let course = match earlier {
            Some(earlier) => {
                TrainingRun::open(&(&self.recipe, earlier), &frames, checkpoint, &mut report)?
            }
            None => TrainingRun::open(&self.recipe, &frames, checkpoint, &mut report)?,
        };
        let mut run = Run::new(&data, &self.recipe, course, model);
        match (&self.recipe.preset, &run.model.config.networks.clone()) {
            (Preset::Paper { input_noise, .. }, Networks::Paper(networks)) => {
                paper::train(&mut run, networks, input_noise)?
            }
            (_, Networks::Edsr(network)) => paper::train_edsr(&mut run, network)?,
            _ => default::train(&mut run, &self)?,
        }
        let mut model = run.finish(frames[0].dimensions());
        if let Some(start) = self.start.filter(|start| model.has_states_like(start)) {
            let continues = start.continues()?;
            model
                .provenance
                .iter_mut()
                .for_each(|run| run.continues.clone_from(&continues));
        }
        Ok(model)
    }

    /// The model that training starts from.
    fn untrained(
        &self,
        truth: &Truth,
        georeference: Georeference,
        is_version_1: bool,
    ) -> Result<Model> {
        let (recipe, domain) = (&self.recipe, &truth.domain);
        let grid = domain.grid()?;
        let mut config = ModelConfig {
            grid,
            observed: recipe.observed,
            sensing: recipe.sensing.clone(),
            interpolation: None,
            networks: match &recipe.preset {
                Preset::Bands {
                    corrector,
                    sampler_steps,
                    ..
                } => Networks::Bands(default::untrained(corrector, *sampler_steps)),
                Preset::Paper { networks, .. } => Networks::Paper(networks.clone()),
                Preset::Edsr(network) => {
                    Networks::Edsr(paper::fit_edsr(network, grid, recipe.observed))
                }
            },
        };
        // Exact truncations of a periodic flow have a gain that is diagonal, and one. That of any whole
        // grid is diagonal if an equation has made the flow, since it is then the same everywhere.
        let is_plain = recipe.sensing.is_exact() || self.equation.is_some();
        let is_diagonal = domain.is_torus() && is_plain && recipe.observed != grid.shape();
        let has_own_parts = self.forecaster.is_some() || self.observing.is_some();
        if !(is_diagonal || is_version_1) || has_own_parts || self.is_linear {
            config.interpolation = Some(default::interpolation(domain, recipe.observed)?);
        }
        // A model with a diagonal gain records only its grid.
        let mut domain = domain.clone();
        if config.interpolation.is_none() {
            domain = Domain::from(grid).with_land(domain.sea().mapv(|sea| sea == 0.0))?;
        }
        let mut model = Model {
            scales: survey::scales(truth, config.network_grid(), config.coarse_grid()?)?,
            config,
            domain,
            georeference,
            static_fields: None,
            statistics: None,
            assessment: None,
            provenance: None,
            weights: BTreeMap::new(),
        };
        model.static_fields = (!model.domain.is_torus()).then(|| unforced(&model));
        Ok(model)
    }

    /// `start`, made ready for the observations of this training.
    fn continued(
        &self,
        start: &Model,
        truth: &mut Truth,
        georeference: Georeference,
    ) -> Result<Model> {
        start.config.grid.check_shape(truth.domain.shape().into())?;
        Error::check_channels(truth.point_means.dim().0, start.channels())?;
        if truth.domain.land() != start.domain.land() {
            return Err(CascadeError::Data(
                "its land is not that of the model".into(),
            ));
        }
        truth.domain = start.domain.clone();
        let mut model = start.clone();
        let keeps_grid = self.recipe.observed == start.config.observed && self.observing.is_none();
        if model.config.interpolation.is_none() && !(keeps_grid && self.forecaster.is_none()) {
            model.config.interpolation = Some(default::interpolation_on_own_grids(start)?);
        }
        if model.config.interpolation.is_some() {
            // The statistics are measured again, on this archive's clock.
            model.georeference = georeference;
        }
        model.config.observed = self.recipe.observed;
        model.config.sensing = self.recipe.sensing.clone();
        if self.equation.is_some() {
            // It may be another flow.
            let config = &model.config;
            model.scales = survey::scales(truth, config.network_grid(), config.coarse_grid()?)?;
        }
        Ok(model)
    }
}

/// How `model` was trained, if it is of the default preset.
fn default_provenance(model: &Model) -> Result<&Provenance> {
    let provenance = model
        .provenance()
        .filter(|_| matches!(model.config.networks, Networks::Bands(_)));
    provenance.ok_or(CascadeError::Unsupported(
        "only a model of the default preset can be fine-tuned",
    ))
}

/// The static fields of `model` without a forcing.
fn unforced(model: &Model) -> Array3<f32> {
    let mask = model.embedding().mask();
    let mut fields = Array3::zeros((model.channels() + 1, mask.dim().1, mask.dim().2));
    fields.slice_mut(s![-1.., .., ..]).assign(&mask);
    fields
}
