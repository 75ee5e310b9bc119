//! Finds the equation of a periodic flow from its fields, or from coarse observations of them.
//!
//! An [`Equation`] is a short sum of [`Term`]s from a dictionary, as in sparse identification (Brunton et
//! al. 2016). [`discover`] chooses and fits them by the innovations of a filter that runs on a finer grid
//! than the [`Record`] has, which is the prediction-error method (Ljung 1999). So the equation holds at
//! scales that were never observed, and [`Discovery::simulate`] makes fine fields of it.
//!
//! ```
//! use ndarray::Array4;
//! use whorls_core::Operator;
//! use whorls_equation::{Record, discover};
//! use whorls_spectral::Grid;
//!
//! // Waves that travel a tenth of a unit in each frame.
//! let waves = |(t, _, _, x): (usize, usize, usize, usize)| -> f32 {
//!     let place = x as f32 * std::f32::consts::TAU / 32.0 - 0.1 * t as f32;
//!     (1..12).map(|k| (k as f32 * (place + k as f32)).sin() / k as f32).sum()
//! };
//! let run = Array4::from_shape_fn((40, 1, 1, 32), waves);
//! let record = Record::new(&[run.view()], Operator::Truncate, Grid::new(1, 32)?)?;
//! let found = discover(&record, 10.0)?.equation;
//! assert_eq!(found.to_string(), "∂u/∂t = −1.00e-1 ∂x u");
//! # Ok::<(), whorls_equation::EquationError>(())
//! ```

mod driven;
mod dynamics;
mod equation;
mod error;
mod evidence;
mod fit;
mod forcing;
mod insertion;
mod likelihood;
mod numerics;
mod path;
mod record;
mod search;
mod selection;
mod simulate;
mod term;
mod wiener;

pub use equation::{Dealiasing, Equation, Summand, Unit};
pub use error::{EquationError, Result};
pub use evidence::Evidence;
pub use path::PathEstimate;
pub use record::Record;
pub use search::{Discovery, discover};
pub use term::{Direction, Linear, Term};
pub use wiener::Wiener;
