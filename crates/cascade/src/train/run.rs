//! A training run, with the model as far as it has come.

use std::collections::BTreeMap;

use whorls_nn::{
    AdamW, Budget, Objective, Parameters, Progress, Symmetry, Trained, Trainer, TrainingRun,
};

use super::{HeldOut, Provenance, Recipe, TrainingData};
use crate::{Model, Result};

/// A run, and its model with the networks that it has finished.
pub(super) struct Run<'a> {
    pub data: &'a TrainingData<'a>,
    pub recipe: &'a Recipe,
    /// What the networks have of the recipe's budget.
    pub budget: Budget,
    pub model: Model,
    /// Those that the corrector trains with.
    pub symmetries: Vec<Symmetry>,
    pub held_out: Option<HeldOut>,
    pub course: TrainingRun<'a>,
    stages: BTreeMap<String, Progress>,
}

impl<'a> Run<'a> {
    pub fn new(
        data: &'a TrainingData<'a>,
        recipe: &'a Recipe,
        course: TrainingRun<'a>,
        model: Model,
    ) -> Self {
        Self {
            data,
            recipe,
            budget: recipe.budget,
            symmetries: model
                .provenance()
                .map(|earlier| earlier.symmetries.clone())
                .unwrap_or_default(),
            model,
            held_out: None,
            course,
            stages: BTreeMap::new(),
        }
    }

    /// Trains the network `name` for `share` of the budget, as [`TrainingRun::stage`] does.
    pub fn stage<O: Objective>(
        &mut self,
        (name, share, optimizer): (&str, f64, AdamW),
        start: impl FnOnce() -> Result<(O, Parameters)>,
    ) -> Result<Progress> {
        let (budget, backend) = (self.budget.share(share), self.data.backend);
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

    /// The model that the run has made of frames with these `dimensions`.
    pub fn finish(mut self, [trajectories, times, _, ny, nx]: [usize; 5]) -> Model {
        self.model.provenance = Some(Provenance {
            recipe: self.recipe.clone(),
            data_shape: [trajectories, times, ny, nx],
            variables: Vec::new(),
            coordinates: [None, None],
            time_step: None,
            device: self.data.backend.kind(),
            symmetries: self.symmetries,
            stages: self.stages,
            held_out: self.held_out,
            observed: None,
            continues: Vec::new(),
            earlier: self.model.provenance.take().map(Box::new),
        });
        self.model
    }
}
