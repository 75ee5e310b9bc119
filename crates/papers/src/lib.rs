//! The methods of *Iterative Refinement Diffusion for Super-Resolved Data Assimilation of
//! Multiscale Physical Systems*, as published.
//!
//! - [`PaperUnet`], [`Fno`] and [`Edsr`] are its networks, and [`losses`] train them.
//! - [`RefinementChain`] runs its filter on tensors, and [`Upscaler`] its EDSR baseline.
//! - [`PaperNetworks::import`] reads the authors' checkpoints.
//! - `experiments`, behind the feature of that name, reproduces the tables of the guidance report.
//!
//! ```
//! use whorls_nn::Parameters;
//! use whorls_papers::{Fno, FnoConfig};
//!
//! let count = Parameters::count_of(|builder| Fno::new(builder, &FnoConfig::kraichnan()))?;
//! assert_eq!(count, 67_113_697);
//! # Ok::<(), whorls_nn::NnError>(())
//! ```

mod chain;
mod error;
#[cfg(feature = "experiments")]
pub mod experiments;
mod import;
pub mod losses;
mod method;
mod networks;
mod prediction;
mod upscaler;

pub use chain::RefinementChain;
pub use error::{PaperError, Result};
pub use import::{ImportError, import_fno, import_unet, read_checkpoint};
pub use method::{PaperNetworks, Refinement, Signal, Weights};
pub use networks::{Dimensions, Edsr, EdsrConfig, Fno, FnoConfig, PaperUnet, PaperUnetConfig};
pub use upscaler::Upscaler;
