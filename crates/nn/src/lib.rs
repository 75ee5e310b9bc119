//! Networks for periodic fields, on candle's tensors and automatic differentiation.
//!
//! - [`ops`] holds the hot operations, each with its own forward and backward kernels.
//! - [`GatedOperator`] and [`Unet`] are networks made of them. One constructor both initialises
//!   and loads a network, through [`Parameters::build`].
//! - [`ModuleForecaster`] puts any candle module, such as one of [`candle_nn`], into a filter.
//! - [`Trainer`] minimises any [`Objective`] with [`AdamW`], and resumes exactly. A
//!   [`TrainingRun`] takes several through a [`Checkpoint`].
//! - A [`Dataset`] is [`Frames`] with their [`Split`], and a [`ModelFile`] is saved and loaded.
//!
//! ```
//! use whorls_nn::candle::{DType, Module, Tensor};
//! use whorls_nn::{Backend, Conv, Origin, Parameters};
//! use whorls_spectral::Seed;
//!
//! let backend = Backend::cpu();
//! let (layer, parameters) = Parameters::build(Origin::Random(Seed::new(0)), &backend, |builder| {
//!     Conv::new(builder, "layer", [3, 3], [2, 4], 1.0)
//! })?;
//! let image = Tensor::ones((1, 8, 6, 2), DType::F32, backend.device())?;
//! let gradient = parameters.gradient(&layer.forward(&image)?.mean_all()?)?;
//! assert_eq!(gradient.dims(), [3 * 3 * 2 * 4 + 4]);
//! # Ok::<(), whorls_nn::NnError>(())
//! ```

mod backend;
#[cfg(feature = "cuda")]
mod cuda;
mod data;
mod error;
mod forecaster;
#[doc(hidden)]
pub mod format;
mod gated;
mod layers;
mod noise;
pub mod ops;
mod optimizer;
mod parameters;
mod replay;
mod run;
mod semilinear;
mod strict;
#[doc(hidden)]
pub mod torch;
mod trainer;
mod unet;

pub use backend::{Backend, Precision, download, scalar, values};
pub use candle_core as candle;
pub use candle_nn;
pub use data::{Augmentation, Dataset, Frames, Position, Split, Stretch, Symmetry};
#[doc(hidden)]
pub use data::{fingerprint, mix_hash, scan_frames};
pub use error::{NnError, Result, TrainError};
pub use forecaster::ModuleForecaster;
pub use format::{FileError, ModelFile};
pub use gated::{GatedConfig, GatedOperator};
pub use layers::{Conv, Linear};
pub use noise::white_noise;
pub use optimizer::AdamW;
#[doc(hidden)]
pub use parameters::stored;
pub use parameters::{Arrays, Builder, Init, Origin, Parameters};
pub use replay::Replay;
pub use run::{Checkpoint, Report, Trained, TrainingRun};
pub use semilinear::Semilinear;
pub use trainer::{Budget, Objective, Outcome, Progress, Trainer};
pub use unet::{Extent, Unet, UnetConfig, window};
