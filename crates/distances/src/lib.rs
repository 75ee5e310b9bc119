//! Distances between turbulent fields, scores of ensembles, and benchmarks of both.
//!
//! A [`Distance`] embeds each field once and compares the embeddings. [`QgSsl`] is learned from
//! trajectories by [`train_ssl`], [`Dinov2`] and [`Lsim`] use published weights, and [`Pixel`],
//! [`Spectrum`], [`Reconstruction`] and [`LogSpectrum`] need none. [`Metric`] opens any by name.
//!
//! [`energy_score`], [`spread`] and [`cycle_error`] judge an ensemble now, and [`rollout`] judges
//! it by its forecast. [`benchmarks`] judges the distances themselves.
//!
//! ```
//! use ndarray::{Array3, s};
//! use whorls_distances::{Metric, energy_score};
//! use whorls_nn::Backend;
//!
//! let wave = |(i, y, x)| (std::f32::consts::TAU * (x + 2 * y + i) as f32 / 64.0).sin();
//! let fields = Array3::from_shape_fn((8, 64, 64), wave);
//! let distance = Metric::QgSsl.open(fields.view(), None, &Backend::cpu())?;
//! let [truth, near, far] = [0, 1, 7].map(|i| fields.slice(s![i, .., ..]));
//! assert!(distance.between(near, truth)? < distance.between(far, truth)?);
//! assert!(energy_score(&*distance, fields.slice(s![1.., .., ..]), truth)? > 0.0);
//! # Ok::<(), whorls_distances::DistanceError>(())
//! ```

pub mod benchmarks;
mod calibration;
mod dinov2;
mod distance;
mod error;
mod evaluate;
mod lsim;
mod metric;
mod pointwise;
mod rollout;
mod scores;
mod spectra;
mod ssl;

pub use dinov2::Dinov2;
pub use distance::{Distance, Embedding};
pub use error::{DistanceError, Result};
pub use evaluate::{Comparison, sample_frames};
pub use lsim::Lsim;
pub use metric::Metric;
pub use pointwise::{Pixel, Reconstruction};
pub use rollout::{ForecastScores, rollout};
pub use scores::{cycle_error, energy_score, ensemble_score, spread};
pub use spectra::{LogSpectrum, Quantity, Spectrum};
pub use ssl::{EncoderConfig, LossWeights, QgSsl, Representation, SslModel, SslRecipe, train_ssl};
