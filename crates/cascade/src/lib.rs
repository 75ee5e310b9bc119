//! The learned filter, and its training.
//!
//! ```text
//! background   x̃ = F(x̂ at the time before), or the climatology
//! linear       x̄ = x̃ + K (y − H x̃)
//! learned      x̂ = x̄ + a correction of each band of scales in turn
//! ```
//!
//! [`train`] fits a [`Model`] to true fields, and keeps each learned part only if it wins on held-out
//! frames. The model's [`Cascade`] is a [`whorls_core::Filter`], so its forecaster and its observation
//! operators may be your own: see [`Training`].
//!
//! ```
//! use std::ops::ControlFlow;
//!
//! use ndarray::Array4;
//! use whorls_cascade::{Cascade, Recipe, train};
//! use whorls_core::{Instrument, Points};
//! use whorls_nn::{Backend, Budget};
//!
//! let wave = |(_, t, y, x): (usize, usize, usize, usize)| (0.3 * (x + y) as f32 - 0.4 * t as f32).sin();
//! let archive = Array4::from_shape_fn((1, 60, 9, 13), wave);
//! let recipe = Recipe::new([3, 4], Budget::Steps(4));
//! let model = train(archive.view(), &recipe, &Backend::cpu(), None, |_| ControlFlow::Continue(()))?;
//!
//! let gauges = Instrument::new(Points::new(model.domain(), &[[2.0, 3.5], [7.0, 9.0]])?, 0.01);
//! let estimate = Cascade::new(&model)?.cycle(0, &[gauges.reading(ndarray::array![[0.9, -0.4]])])?;
//! assert!((estimate.mean[[0, 7, 9]] + 0.4).abs() < 0.1);
//! # Ok::<(), whorls_cascade::CascadeError>(())
//! ```

mod analysis;
mod corrector;
mod embedding;
mod error;
mod filter;
mod forecast;
mod model;
mod monitor;
mod train;

pub use error::{CascadeError, Result};
pub use filter::{Cascade, LaggedCascade, Snapshot};
pub use forecast::LearnedForecaster;
pub use model::{
    BandNetworks, ClosureConfig, ForecastConfig, ForecastSource, InterpolationConfig, Model,
    ModelConfig, Networks, Scales,
};
pub use monitor::{Assessment, Calibration, OnMisfit};
pub use train::{
    Gridded, HeldOut, ObservedFit, Preset, Provenance, Recipe, Record, SurrogateKind, Training,
    Withheld, periodic_axes, train,
};
