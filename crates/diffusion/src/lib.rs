//! Diffusion models in three independent parts: a [`NoiseLevel`], a [`Denoiser`] and a sampler.
//!
//! - The samplers are [`Ddim`], [`PredictorCorrector`], [`ReverseSde`], [`ProbabilityFlow`] and
//!   [`FlowMatching`]. They take their noise from the caller, as [`MemberNoise`] or as a tensor.
//! - Guidance wraps a denoiser and is one itself: [`MatrixGuidance`], [`ScalarGuidance`] and
//!   [`ClassifierFree`].
//! - [`GaussianDenoiser`] is exact, so with it every sampler has a known answer.
//!
//! ```
//! use candle_core::{Device, Result, Tensor};
//! use whorls_diffusion::{Denoiser, NoiseLevel, ProbabilityFlow};
//!
//! /// The exact denoiser of data that is standard normal.
//! struct Standard;
//!
//! impl Denoiser for Standard {
//!     fn denoise(&self, noisy: &Tensor, level: NoiseLevel) -> Result<Tensor> {
//!         noisy * level.signal
//!     }
//! }
//!
//! let noise = Tensor::new(&[0.5f32, -2.0], &Device::Cpu)?;
//! let sample = ProbabilityFlow::new(4)?.sample(&Standard, &noise)?;
//! assert_eq!(sample.to_vec1::<f32>()?, [0.5, -2.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cosine;
mod ddim;
mod denoiser;
mod error;
mod flow;
mod gaussian;
mod guidance;
mod noise;
mod predictor_corrector;
mod sde;

pub use cosine::CosineSchedule;
pub use ddim::Ddim;
pub use denoiser::{Denoiser, NoiseLevel};
pub use error::DiffusionError;
pub use flow::{FlowMatching, ProbabilityFlow};
pub use gaussian::GaussianDenoiser;
pub use guidance::{ClassifierFree, Evidence, MatrixGuidance, Pullback, ScalarGuidance, Weight};
#[doc(hidden)]
pub use guidance::{from_columns, to_columns};
pub use noise::MemberNoise;
pub use predictor_corrector::{PredictorCorrector, VpSchedule};
pub use sde::ReverseSde;

/// The `α` at which continuous schedules start.
const LEAST_SIGNAL: f64 = 1e-3;
/// A member whose root mean square is this many times that of the first noise has diverged.
const BOUND: f64 = 100.0;
