//! Training from observations alone.
//!
//! Some frames are withheld. The others give a surrogate archive of fine fields and an estimate of the
//! noise, and the usual training runs on that archive, for the observing system that the record shows.
//! Its filter then predicts the withheld frames.

mod archive;
mod filtered;
mod gaussian;
mod hidden;
mod own_grid;
mod prior;
mod record;
mod simulated;
mod variography;
mod withheld;

use std::ops::ControlFlow;

use whorls_core::Error;
use whorls_nn::{Backend, Checkpoint, Report};

use self::archive::Archive;
pub(super) use self::prior::Prior;
pub use self::record::{Gridded, Record};
use self::withheld::Trial;
use super::{ObservedFit, Preset, SurrogateKind, Training};
use crate::{CascadeError, Model, Result};

/// What stands in for the true fields.
struct Surrogate {
    kind: SurrogateKind,
    archive: Archive,
    /// For each channel, that of the values whose errors the record lacks.
    noise: Vec<f64>,
    /// Whether it is mostly drawn, so that a network could only learn the chance of the draw.
    is_linear: bool,
    /// The Gaussian process that it was drawn from, if statistics that are measured on it would be worse.
    prior: Option<Prior>,
    /// The equation that it is a simulation of.
    equation: Option<whorls_equation::Equation>,
    /// The part of the budget that is left for training on it.
    share: f64,
}

impl Training<'_> {
    /// Trains on a `record` of observations, with no true fields.
    ///
    /// The record says how the flow is observed, whatever the recipe does. Errors that it lacks are the
    /// recipe's noise, or are estimated if that has none. The model's provenance has the
    /// [outcome](ObservedFit).
    pub fn run_observed(
        mut self,
        record: &Record,
        backend: &Backend,
        checkpoint: Option<&Checkpoint>,
        report: impl FnMut(Report) -> ControlFlow<()>,
    ) -> Result<Model> {
        self.check_for(record)?;
        let record = &match self.recipe.sensing.noise.is_empty() {
            true => record.clone(),
            false => record.with_noise(|channel| self.recipe.sensing.noise_of(channel)),
        };
        let trial = Trial::of(record)?;
        let surrogate = self.surrogate(&trial.without_withheld(record), backend)?;

        let noise = record.lacks_errors().then_some(surrogate.noise);
        if let Some(noise) = &noise {
            self.recipe.sensing.noise.clone_from(noise);
        }
        let record = &record.with_noise(|channel| self.recipe.sensing.noise_of(channel));
        self.observe_like(record);
        self.is_linear = surrogate.is_linear;
        self.prior = surrogate.prior;
        self.equation = surrogate.equation;
        self.recipe.budget = self.recipe.budget.share(surrogate.share);
        let forecaster = self.forecaster.take();
        let training = Training {
            forecaster: (forecaster.as_ref()).map(|make| Box::new(make) as _),
            ..self
        };
        let archive = surrogate.archive;
        let mut model = training.run_on(archive, Some(record), backend, checkpoint, report)?;
        model.georeference = record.georeference().clone();

        let fit = ObservedFit {
            surrogate: surrogate.kind,
            values: record.count(),
            spacing: record.spacing(),
            noise,
            withheld: trial.score(record, &model, forecaster.as_deref(), backend)?,
        };
        if let Some(provenance) = &mut model.provenance {
            provenance.observed = Some(fit);
        }
        Ok(model)
    }

    /// The surrogate that `record` bears out.
    fn surrogate(&self, record: &Record, backend: &Backend) -> Result<Surrogate> {
        if self.forecaster.is_none()
            && let Some(simulated) = simulated::surrogate(record, &self.recipe)?
        {
            return Ok(simulated);
        }
        match self.start {
            Some(start) => filtered::surrogate(record, start, self, backend),
            None => gaussian::surrogate(record, &self.recipe),
        }
    }

    /// Refuses settings that do not suit `record`, before any work is done.
    fn check_for(&self, record: &Record) -> Result<()> {
        self.recipe.check()?;
        if !matches!(self.recipe.preset, Preset::Bands { .. }) {
            return Err(CascadeError::Unsupported(
                "only the default preset trains from observations alone",
            ));
        }
        let grid = record.domain().grid()?;
        self.recipe.sensing.check(record.channels(), [grid; 2])?;
        if let Some(start) = self.start {
            super::default_provenance(start)?;
            start.config.grid.check_shape(grid.shape().into())?;
            Error::check_channels(record.channels(), start.channels())?;
        }
        Ok(())
    }

    /// Makes the surrogate be observed as `record` is. A recipe describes whole grids by itself.
    fn observe_like(&mut self, record: &Record) {
        let recipe = &mut self.recipe;
        let own = (recipe.sensing.operator, record.domain().shape());
        (recipe.sensing.operator, recipe.observed) = record.grid().unwrap_or(own);
        recipe.sensing.gaps.clear();
        (recipe.pattern, self.observing) = (None, None);
        if !record.is_complete() {
            let pattern = std::sync::Arc::new(record.trajectories().concat());
            recipe.pattern = Some(record.fingerprint());
            self.observing = Some(Box::new(move |_| Ok(pattern.clone())));
        }
    }
}
