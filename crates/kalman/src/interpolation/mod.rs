//! Optimal interpolation in space and time, with statistics that are fitted to an archive.
//!
//! ```text
//! x̂ = x̃ + B Hᵀ (H B Hᵀ + R)⁻¹ (y − H x̃)
//! ```
//!
//! `y` holds the observations of the latest frames, and `B` the covariance of the background's errors
//! between any two places, channels and times (Bretherton, Davis and Fandry 1976). The background
//! is a [`Climatology`], or any forecast. `B` is a [`Covariance`], which is only ever applied to
//! fields, so the cost grows linearly with the area and with the number of observations.
//!
//! [`Moments::measure`] takes the statistics of some errors, [`tune`] weighs them on frames that
//! they were not measured on, and [`Interpolation`] is the analysis. An [`ErrorModel`] says how large
//! the error of an analysis is at each point, and an [`InverseModel`] forecasts with the same moments.
//!
//! Without an archive, a [`Likelihood`] fits a [`Matern`] covariance to the observations themselves, and
//! [`Covariance::increments`] and [`Covariance::draw_errors`] sample the fields behind them.

mod analysis;
mod climatology;
mod covariance;
mod error_model;
mod inverse_model;
mod likelihood;
mod matern;
mod memory;
mod modes;
mod moments;
mod neighbours;
mod outlook;
mod posterior;
mod preconditioner;
mod scoring;
mod solve;
mod stationary;
mod tuning;
mod variance;

use std::collections::BTreeMap;

use ndarray::{Array, Array4, ArrayD, Dimension};
use whorls_core::{Error, Result, Time};

pub use self::analysis::{Interpolation, SavedWindow, innovations};
pub use self::climatology::{Climatology, Cycles};
pub use self::covariance::{Covariance, Weights};
pub use self::error_model::{Coverage, ErrorModel, FlowState, Predictors, Trial};
pub use self::inverse_model::InverseModel;
pub use self::likelihood::Likelihood;
pub use self::matern::Matern;
pub use self::moments::Moments;
pub use self::outlook::Outlook;
pub use self::posterior::{Increments, ObservedSequence};
pub use self::scoring::Fitted;
pub use self::solve::Solution;
pub use self::tuning::{Case, Fold, Tuned, tune};

/// Named arrays, as a model file holds them.
pub type Arrays = BTreeMap<String, ArrayD<f32>>;

/// Consecutive frames of one trajectory. Values on land are ignored.
#[derive(Debug, Clone)]
pub struct Sequence {
    /// The time of the first.
    pub start: Time,
    /// `[time, channel, y, x]`.
    pub frames: Array4<f32>,
}

/// Removes the array `name`, whose last axes must have the sizes `tail`.
fn take<D: Dimension>(
    arrays: &mut Arrays,
    name: &'static str,
    tail: &[usize],
) -> Result<Array<f32, D>> {
    let array = arrays.remove(name).unwrap_or_default();
    let own = &array.shape()[array.ndim().saturating_sub(tail.len())..];
    Error::check_shape(name, own, tail)?;
    array.into_dimensionality().map_err(Error::other)
}

/// The `[channel, y, x]` of `sequences`, if they have a frame and are all alike on a domain of `shape`.
fn frame_shape(sequences: &[Sequence], [ny, nx]: [usize; 2]) -> Result<[usize; 3]> {
    let frames = sequences.iter().map(|sequence| sequence.frames.dim().0);
    Error::check("the number of frames", frames.sum(), 1..=usize::MAX)?;
    let shape = [sequences[0].frames.dim().1, ny, nx];
    Error::check("the number of channels", shape[0], 1..=usize::MAX)?;
    for sequence in sequences {
        Error::check_shape("a frame", &sequence.frames.shape()[1..], &shape)?;
    }
    Ok(shape)
}

/// The frames of `sequences` with their times, as an earlier and a later half. What the halves agree
/// on is not chance. An only frame is in both.
fn halves(sequences: &[Sequence]) -> [Vec<(Time, ndarray::ArrayView3<'_, f32>)>; 2] {
    let timed = sequences
        .iter()
        .flat_map(|sequence| (sequence.start..).zip(sequence.frames.outer_iter()));
    let all: Vec<_> = timed.collect();
    [
        all[..all.len().div_ceil(2)].to_vec(),
        all[all.len() / 2..].to_vec(),
    ]
}
