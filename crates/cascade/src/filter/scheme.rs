//! What a kind of model must do beside its analysis.

use std::ops::Range;

use ndarray::Ix3;
use serde::{Deserialize, Serialize};
use whorls_core::{Analysis, Estimate, States};
use whorls_kalman::ensemble::Adaptation;
use whorls_kalman::interpolation::SavedWindow;
use whorls_nn::{Arrays, Backend};

use crate::analysis::{LearnedAnalysis, NoiseState};
use crate::monitor::MonitorState;
use crate::{OnMisfit, Result};

/// The analysis of a model.
pub(crate) trait Scheme: Analysis + Send {
    /// The estimate of the latest update, which gave `states`.
    fn estimate(&mut self, states: States) -> Result<Estimate<Ix3>>;

    /// All that it and the filter's `states` know.
    fn save(&self, states: &States) -> Result<SavedScheme>;

    /// Takes back what was saved after so many `cycles`, and overwrites `states`.
    fn restore(
        &mut self,
        saved: &SavedScheme,
        cycles: u64,
        states: &mut States,
        backend: &Backend,
    ) -> Result<()>;

    /// Sets what it does about a severe misfit, if it can tell one.
    fn set_on_misfit(&mut self, _on_misfit: OnMisfit) {}

    /// Itself, if it is that of the default model.
    fn learned(&mut self) -> Option<&mut LearnedAnalysis> {
        None
    }
}

/// The state of a [`Scheme`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SavedScheme {
    /// A file holds these as tensors.
    #[serde(skip)]
    pub arrays: Arrays,
    /// The frames since the filter last started.
    pub age: usize,
    /// Those since the latest with observations.
    pub lead: Option<usize>,
    pub monitor: MonitorState,
    pub noise: Vec<NoiseState>,
    pub window: SavedWindow,
    /// That of its ensemble.
    pub adaptation: Adaptation,
}

/// The members that are drawn together: a few at a time, which bounds the memory.
pub(crate) fn member_groups(members: usize, backend: &Backend) -> Vec<Range<usize>> {
    let size = if backend.device().is_cpu() { 2 } else { 32 };
    let firsts = (0..members).step_by(size);
    firsts
        .map(|first| first..members.min(first + size))
        .collect()
}
