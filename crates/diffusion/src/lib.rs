//! Diffusion models in three independent parts: a [`NoiseLevel`], a [`Denoiser`] and a sampler.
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
mod noise;

pub use cosine::CosineSchedule;
pub use ddim::Ddim;
pub use denoiser::{Denoiser, NoiseLevel};
pub use error::DiffusionError;
pub use flow::ProbabilityFlow;
pub use noise::MemberNoise;
