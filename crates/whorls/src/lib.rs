//! Rebuild fine-scale turbulent flow from coarse observations.
//!
//! Load a [`Model`] with [`load_model`], or [`train`] one, and feed observations to its
//! [`Cascade`] one at a time. The [`files`] module does the same for whole files, and
//! [`guided`] draws fields from single coarse or gappy frames.
//!
//! ```
//! use whorls::ndarray::Array2;
//! use whorls::{Assimilator, Cascade};
//!
//! let mut filter = Cascade::new(&whorls::load_model("kraichnan")?)?;
//! let observation = Array2::from_shape_fn((32, 32), |(y, x)| (0.2 * (x + 2 * y) as f32).sin());
//! let estimate = filter.assimilate(observation.view())?;
//! assert_eq!(estimate.mean.dim(), (256, 256));
//! # Ok::<(), whorls::Error>(())
//! ```
//!
//! Each module is a crate that can be used alone. [`spectral`], [`core`], [`io`], [`pde`], [`kalman`],
//! [`theory`] and
//! [`eval`] do not depend on candle.

pub mod assimilate;
#[cfg(feature = "cli")]
pub mod cli;
pub mod compare;
pub mod distances;
mod error;
mod estimator;
pub mod figures;
pub mod files;
pub mod guided;
pub mod info;
mod shipped;

pub use error::{Error, Result};
pub use estimator::{Dynamics, Estimator, Method};
pub use ndarray;
pub use shipped::{load_model, shipped_models};
pub use whorls_cascade::{self as cascade, Cascade, Model, Recipe, Training, train};
pub use whorls_core::{
    self as core, Assimilator, Estimate, ObservationOperator, Sampling, Sensing, Sensor, Truncation,
};
pub use whorls_diffusion as diffusion;
pub use whorls_equation as equation;
pub use whorls_eval as eval;
pub use whorls_guidance as guidance;
pub use whorls_io as io;
pub use whorls_kalman as kalman;
pub use whorls_nn::{self as nn, Backend, Budget};
pub use whorls_papers as papers;
pub use whorls_pde as pde;
pub use whorls_plot as plot;
pub use whorls_ranks::{self as ranks, Ranks};
pub use whorls_spectral::{self as spectral, Device, Grid, Seed};
pub use whorls_theory as theory;

#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/own-model.md")]
struct OwnModel;
