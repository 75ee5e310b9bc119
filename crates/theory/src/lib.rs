//! How far an observation's information reaches: the linear Gaussian theory, in double precision.
//!
//! A state `U = (C, D)` has a near part `C`, which is measured as `Y = AC + N`, and a far part `D`.
//!
//! - A [`Problem`] joins a [`Gaussian`] prior and a [`Measurement`]. It gives the posterior, what
//!   the far state learns, and the exact guidance of a diffusion.
//! - A [`StationaryProblem`] does so for a periodic field through the FFT, without its dense
//!   covariance. Both are [`LinearGaussian`], which is all that matrix guidance needs.
//! - A [`GuidedFlow`] steers any [`FlowModel`], and gives the equations of its [`Moments`].
//!
//! ```
//! use whorls_theory::nalgebra::{self, dmatrix, dvector};
//! use whorls_theory::{Covariance, Gaussian, Measurement, Noising, Problem};
//!
//! let prior = Gaussian::centred(Covariance::new("Σ", dmatrix![1.0, 0.8; 0.8, 1.0])?);
//! let measurement = Measurement::new(dmatrix![1.0], 1, Covariance::new("R", dmatrix![0.25])?)?;
//! let problem = Problem::new(prior, measurement)?;
//!
//! let far = problem.far_posterior(&dvector![1.0])?;
//! assert!((far.mean()[0] - 0.64).abs() < 1e-12);
//! assert!((far.covariance().matrix()[0] - 0.488).abs() < 1e-12);
//! assert!((problem.information(Noising::CLEAN)? - 0.35872).abs() < 1e-5);
//! # Ok::<(), whorls_theory::TheoryError>(())
//! ```

mod covariance;
mod error;
mod flow;
mod gain;
mod gaussian;
mod measurement;
mod moments;
mod noising;
mod problem;
mod sensor;
mod stationary;
mod stationary_problem;

pub use covariance::Covariance;
pub use error::{Result, TheoryError};
pub use flow::{Closure, FlowModel, GuidedFlow};
pub use gain::{Gain, LinearGaussian};
pub use gaussian::Gaussian;
pub use measurement::Measurement;
pub use moments::{Blocks, Moments};
pub use nalgebra;
pub use noising::Noising;
pub use problem::Problem;
pub use sensor::Sensor;
pub use stationary::Stationary;
pub use stationary_problem::StationaryProblem;

/// A dense matrix. A batch of states or observations has one in each column.
pub type Matrix = nalgebra::DMatrix<f64>;
/// A dense vector.
pub type Vector = nalgebra::DVector<f64>;
