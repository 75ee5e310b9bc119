//! The state-space model that every method of Whorls shares, and its one cycle.
//!
//! ```text
//! background   x̃ = F(x̂ at the time before)      a Forecaster
//! observations y = H x + ε                      an ObservationOperator, with Errors
//! analysis     x̂ = x̃ + increment(y − H x̃)       an Analysis
//! ```
//!
//! A [`Filter`] joins any [`Forecaster`] to any [`Analysis`]. Fields lie on a [`Domain`].
//!
//! ```
//! use ndarray::{Array3, array};
//! use whorls_core::{Domain, Instrument, Points};
//!
//! let domain = Domain::bounded([3, 5])?;
//! let gauge = Instrument::new(Points::new(&domain, &[[1.0, 2.5]])?, 0.1);
//! let state = Array3::from_shape_fn((1, 3, 5), |(_, _, x)| x as f32);
//! assert_eq!(gauge.predict(state.view())?, array![[2.5]]);
//! # Ok::<(), whorls_core::Error>(())
//! ```

mod analysis;
mod domain;
mod error;
mod estimate;
mod filter;
mod forecaster;
mod gaps;
mod local_means;
mod misfit;
pub mod missing;
mod observations;
mod operators;
mod saved;
mod sensor;
mod smoother;

pub use analysis::{Analysis, Update};
pub use domain::{Axis, Domain};
pub use error::{Error, Result};
pub use estimate::{Estimate, Sampling};
pub use filter::{Assimilator, Filter, Instrumented};
pub use forecaster::{Differentiable, Forecaster, Persistence, States, Time};
pub use gaps::{Gaps, Masks};
pub use misfit::{Cause, Misfit};
pub use observations::{Errors, Instrument, Observations, ObservingSystem, is_observed};
pub use operators::{
    AtSea, Cells, Footprints, Lift, Nonlinearity, ObservationOperator, Operator, Points, Pointwise,
    Truncation,
};
pub use saved::SavedObservations;
pub use sensor::{Sensing, Sensor};
pub use smoother::{EnsembleSmoother, Lag, Smoother};
