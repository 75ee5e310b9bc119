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
    /// What it found, if it had only observations. All of the above is then of the surrogate archive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<ObservedFit>,
    /// The fingerprints of the models that it was fine-tuned from, and whose saved filters it continues.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) continues: Vec<u64>,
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
    /// The filter with its corrector, or with the ensemble that took its place.
    pub corrected: f64,
}

/// What a training from observations alone found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ObservedFit {
    /// Where the fine fields that it trained on came from.
    pub surrogate: SurrogateKind,
    /// The number of observed values.
    pub values: usize,
    /// The usual distance between the places that were ever observed, in grid points.
    pub spacing: f64,
    /// The estimated noise of each channel, unless it was given or every value had its own error.
    pub noise: Option<Vec<f64>>,
    /// The score on observations that nothing was fitted to.
    pub withheld: Withheld,
}

impl ObservedFit {
    /// Observations with a [spacing](Self::spacing) below this resolve the grid. Over a plane they have
    /// then reached two thirds of its points.
    pub const RESOLVED: f64 = 1.22;
}

/// How a surrogate archive was made from observations.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub enum SurrogateKind {
    /// As a posterior sample of a Gaussian process.
    Gaussian {
        /// The rounds of stochastic EM that improved on Matérn's covariance.
        rounds: usize,
    },
    /// As simulations of the [equation](crate::Model::equation) that they bear out.
    Simulated,
    /// As a member of the filter of the model that was adapted.
    Filtered,
}

/// The RMS error in predicting withheld frames of observations from the frames before them: in the
/// data's units, or in standard deviations if there are several channels. It includes their noise.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Withheld {
    /// The number of frames.
    pub frames: usize,
    /// The model's filter.
    pub filter: f64,
    /// Its optimal interpolation, or under a diagonal gain one on the grid of the observations.
    pub interpolation: Option<f64>,
    /// The latest value at each place.
    pub persistence: f64,
}

impl Provenance {
    /// The stages of this training and of every earlier one.
    pub fn all_stages(&self) -> impl Iterator<Item = &Progress> {
        std::iter::successors(Some(self), |run| run.earlier.as_deref())
            .flat_map(|run| run.stages.values())
    }
}
