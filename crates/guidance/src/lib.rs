//! Fine fields from one coarse or gappy observation, by guided diffusion.
//!
//! A [`QgOperator`] observes a field. A [`PriorModel`], shipped or made by [`train`], holds one
//! network for several flows, and a [`Prior`] is that network set to one of them. It draws from the
//! posterior by any [`Method`].
//!
//! ```
//! use ndarray::Array2;
//! use whorls_core::ObservationOperator;
//! use whorls_guidance::{PriorModel, QgOperator, Sampling, swaths};
//! use whorls_nn::Backend;
//!
//! let prior = PriorModel::shipped()?.prior("eddy-1e4", &Backend::cpu())?;
//! let truth = Array2::from_shape_fn((64, 64), |(y, x)| (0.0982 * (x + 2 * y) as f32).sin());
//! let mut operator = QgOperator::new(prior.grid(), 4)?.with_mask(swaths([64, 64]).view())?;
//! let observation = operator.apply(truth.view())?;
//! assert!(observation[[0, 0]].is_nan());
//!
//! let members = prior.sample(observation.view(), &Sampling::new(prior.default_method(), 2))?;
//! assert_eq!(members.dim(), (2, 64, 64));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod climate;
mod denoiser;
mod error;
mod inspection;
mod model;
mod network;
mod operator;
mod prior;
mod reading;
mod sampling;
mod train;

pub use climate::Climate;
pub use error::{GuidanceError, Result};
pub use inspection::{check_units, scale_of};
pub use model::{PriorConfig, PriorModel};
pub use operator::{QgOperator, swaths};
pub use prior::Prior;
pub use reading::Reading;
pub use sampling::{Method, Sampler, Sampling};
pub use train::{Case, PriorProvenance, PriorRecipe, Symmetries, train};
