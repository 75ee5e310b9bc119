//! The record of a training run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use whorls_nn::{Progress, Symmetry};
use whorls_spectral::Device;

use super::Recipe;

/// How a model was trained.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provenance {
    /// The settings.
    pub recipe: Recipe,
    /// The data's `[trajectory, time, y, x]`, validation frames included.
    pub data_shape: [usize; 4],
    /// What version 1 recorded of its variables, its coordinates and its time step, from which a
    /// model's georeference is made.
    #[serde(default)]
    pub(crate) variables: Vec<String>,
    #[serde(default)]
    pub(crate) coordinates: [Option<Vec<f64>>; 2],
    #[serde(default)]
    pub(crate) time_step: Option<(f64, Option<String>)>,
    /// Where the training ended.
    pub device: Device,
    /// The symmetries that the default model's forecaster confirmed, and its corrector trained with.
    pub symmetries: Vec<Symmetry>,
    /// The end of each network's training. The default model validates its forecaster by the RMSE
    /// after one frame, and its corrector by the filter's mean RMSE, in standard deviations if there
    /// are several channels. The others validate by their loss.
    pub stages: BTreeMap<String, Progress>,
    /// How the parts of a default model did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_out: Option<HeldOut>,
    /// The training of the model that this one was fine-tuned from.
    #[serde(default)]
    pub earlier: Option<Box<Provenance>>,
}

/// The mean RMSE of each part of a default model on held-out frames, from a cold start: in the data's
/// units, or in standard deviations if there are several channels.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HeldOut {
    /// The number of frames.
    pub frames: usize,
    /// The linear analysis of the climatology.
    pub linear: f64,
    /// That of a forecast, if there was a forecaster to try.
    pub forecast: Option<f64>,
    /// The filter with its corrector.
    pub corrected: f64,
}

impl Provenance {
    /// The stages of this training and of every earlier one.
    pub fn all_stages(&self) -> impl Iterator<Item = &Progress> {
        std::iter::successors(Some(self), |run| run.earlier.as_deref())
            .flat_map(|run| run.stages.values())
    }
}
