//! What is compared: the two benchmarks, and the rows of the table.

use serde::{Deserialize, Serialize};

use crate::assimilate::Preset;
use crate::papers::{Refinement, Signal};
use crate::pde::{Burgers, FlowConfig, Kraichnan};
use crate::{Budget, Dynamics, Estimator, Method, Model, Recipe, Result};

/// A flow of the iterative-refinement paper.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Benchmark {
    /// 2D turbulence, from 32² to 256².
    Kraichnan,
    /// 1D shocks, from 64 to 512 points.
    Burgers,
}

impl Benchmark {
    /// The name of the flow, and of its shipped model.
    pub fn name(self) -> &'static str {
        self.choose(["kraichnan", "burgers"])
    }

    /// The `[trajectories, frames]` that the paper scores on.
    pub fn test_size(self) -> [usize; 2] {
        self.choose([[3, 200], [5, 700]])
    }

    pub(super) fn flow(self) -> FlowConfig {
        self.choose([Kraichnan::default().into(), Burgers::default().into()])
    }

    pub(super) fn observed(self) -> [usize; 2] {
        self.choose([[32, 32], [1, 64]])
    }

    pub(super) fn choose<T: Copy>(self, options: [T; 2]) -> T {
        options[self as usize]
    }
}

/// Where a row's weights come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Weights {
    /// The default model, which is given.
    Default,
    Paper,
    PerLevel,
    OneShot,
    Edsr,
}

impl Weights {
    /// The name and recipe of weights that the comparison trains.
    pub fn recipe(self, observed: [usize; 2], budget: Budget) -> Option<(&'static str, Recipe)> {
        Some(match self {
            Self::Default => return None,
            Self::Paper => ("paper", Recipe::paper(observed, budget)),
            Self::OneShot => ("one-shot", Recipe::one_shot(observed, budget)),
            Self::Edsr => ("edsr", Recipe::edsr(observed, budget)),
            Self::PerLevel => {
                let mut recipe = Recipe::paper(observed, budget);
                if let Preset::Paper { networks, .. } = &mut recipe.preset {
                    networks.per_level = true;
                }
                ("per-level", recipe)
            }
        })
    }
}

/// How a row estimates.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Upsample,
    /// A model's own filter.
    Model(Weights),
    /// A classical filter, over the solver or a learned forecaster.
    Filter(fn(Dynamics) -> Method, Option<Weights>),
    /// The paper's model with other settings, on the shorter stretch of the ablations.
    Ablation(fn(&mut Refinement)),
    /// A model that observes only every so many frames, on that stretch too.
    Every(Weights, usize),
}

/// One row of the table.
pub(super) struct Entry {
    pub key: &'static str,
    pub label: &'static str,
    pub kind: Kind,
    /// The paper's own RMSE on its own data, for each benchmark.
    pub published: [&'static str; 2],
}

impl Entry {
    pub fn weights(&self) -> Option<Weights> {
        match self.kind {
            Kind::Upsample => None,
            Kind::Filter(_, weights) => weights,
            Kind::Model(weights) | Kind::Every(weights, _) => Some(weights),
            Kind::Ablation(_) => Some(Weights::Paper),
        }
    }

    pub fn is_ablation(&self) -> bool {
        matches!(self.kind, Kind::Ablation(_) | Kind::Every(..))
    }

    /// `model` has the row's [`Self::weights`].
    pub fn estimator(&self, flow: FlowConfig, model: Option<Model>) -> Result<Estimator> {
        let own = |model| Estimator::from(Method::Model(Box::new(model)));
        Ok(match (self.kind, model) {
            (Kind::Filter(method, _), None) => method(Dynamics::Solver(flow)).into(),
            (Kind::Filter(method, _), Some(model)) => {
                method(Dynamics::Learned(model.into())).into()
            }
            (Kind::Model(_), Some(model)) => own(model),
            (Kind::Every(_, every), Some(model)) => Estimator {
                every,
                ..own(model)
            },
            (Kind::Ablation(change), Some(model)) => own(model.refined(change)?),
            (Kind::Upsample, _) | (_, None) => Method::Upsample(flow.frame_grid()?).into(),
        })
    }
}

#[rustfmt::skip]
pub(super) const ENTRIES: &[Entry] = {
    use Kind::{Ablation, Every, Filter, Model, Upsample};
    use Weights::{Default, Edsr, OneShot, Paper, PerLevel};
    const fn row(key: &'static str, label: &'static str, kind: Kind, published: [&'static str; 2]) -> Entry {
        Entry { key, label, kind, published }
    }
    &[
        row("upsample", "Upsampling", Upsample, ["0.335", "0.0849"]),
        row("forecast", "FNO alone", Filter(Method::Forecast, Some(Paper)), ["2.57", "diverges"]),
        row("edsr", "EDSR", Model(Edsr), ["", "0.0214"]),
        row("one-shot", "One-shot diffusion", Model(OneShot), ["0.353", "0.00278"]),
        row("paper", "Iterative refinement", Model(Paper), ["0.184", "0.00436"]),
        row("per-level", "Per-level correctors", Model(PerLevel), ["", ""]),
        row("enkf-fno", "EnKF, FNO", Filter(Method::Enkf, Some(Paper)), ["", ""]),
        row("enkf", "EnKF, solver", Filter(Method::Enkf, None), ["", ""]),
        row("insertion", "Insertion, solver", Filter(Method::Insertion, None), ["", ""]),
        row("insertion-learned", "Insertion, learned", Filter(Method::Insertion, Some(Default)), ["", ""]),
        row("letkf", "LETKF, solver", Filter(Method::Letkf, None), ["", ""]),
        row("letkf-learned", "LETKF, learned", Filter(Method::Letkf, Some(Default)), ["", ""]),
        row("default", "Whorls", Model(Default), ["", ""]),
        row("ablation-none", "All levels, posterior passed up", Ablation(|_| {}), ["0.184", "0.0053"]),
        row("ablation-depth-2", "Two levels", Ablation(|r| r.depth = Some(2)), ["0.264", ""]),
        row("ablation-depth-1", "One level", Ablation(|r| r.depth = Some(1)), ["0.283", ""]),
        row("ablation-forecast", "Forecast passed up", Ablation(|r| r.signal = Signal::Forecast), ["0.295", "0.0538"]),
        row("ablation-raw", "Observation passed up", Ablation(|r| r.signal = Signal::Observation), ["0.283", "0.0536"]),
        row("ablation-10-0", "10 steps, η = 0", Ablation(|r| (r.steps, r.eta) = (10, 0.0)), ["", ""]),
        row("ablation-10-1", "10 steps, η = 1", Ablation(|r| (r.steps, r.eta) = (10, 1.0)), ["", ""]),
        row("ablation-25-0", "25 steps, η = 0", Ablation(|r| (r.steps, r.eta) = (25, 0.0)), ["", ""]),
        row("ablation-100-1", "100 steps, η = 1", Ablation(|r| (r.steps, r.eta) = (100, 1.0)), ["", ""]),
        row("ablation-every-2", "Every 2nd frame observed", Every(Paper, 2), ["", ""]),
        row("ablation-every-4", "Every 4th frame observed", Every(Paper, 4), ["", ""]),
        row("default-every-1", "Whorls, every frame observed", Every(Default, 1), ["", ""]),
        row("default-every-2", "Whorls, every 2nd frame", Every(Default, 2), ["", ""]),
        row("default-every-4", "Whorls, every 4th frame", Every(Default, 4), ["", ""]),
    ]
};
