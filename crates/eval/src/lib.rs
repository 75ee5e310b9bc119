//! Scores for reconstructed flows.
//!
//! A [`FrameScore`] compares one estimate, or one ensemble, with the truth. A [`Scoreboard`] sums
//! those into [`Scores`] without keeping the frames, and [`evaluate`] does both for two files,
//! adding the [`Diagnostics`]. [`MeanSpectra`] averages shell spectra over frames.
//! Where there is no truth, [`Residuals`] score against withheld observations.
//! `figures`, behind the feature of that name, is the crate `whorls-plot`.
//!
//! ```
//! use ndarray::Array2;
//! use whorls_eval::{FrameScore, Scoreboard, Ssim};
//!
//! let truth = Array2::<f32>::zeros((16, 24));
//! let mut board = Scoreboard::default();
//! for (time, error) in [1.0, 7.0].into_iter().enumerate() {
//!     let estimate = &truth + error;
//!     board.add(0, time, FrameScore::new(estimate.view(), truth.view(), &Ssim::default())?)?;
//! }
//! let scores = board.scores()?;
//! assert_eq!((scores.rmse_mean, scores.rmse_pooled), (4.0, 5.0));
//! # Ok::<(), whorls_eval::EvalError>(())
//! ```

mod area;
mod cells;
mod climate;
mod diagnostics;
mod ensemble;
mod error;
mod evaluate;
mod fields;
mod memory;
mod reading;
mod resolution;
mod survey;

mod frame;
mod known;
mod pairing;
mod report;
mod scoreboard;
mod shock;
mod spectra;
mod ssim;
mod summary;
mod table;
mod verification;

pub use cells::Cells;
pub use diagnostics::Diagnostics;
pub use error::{EvalError, Result};
pub use evaluate::{EvaluateOptions, evaluate};
pub use frame::FrameScore;
pub use pairing::Pairing;
pub use report::{EnsembleScores, LeadScores, Report, Scores, SpreadScores};
pub use resolution::hann;
pub use scoreboard::Scoreboard;
pub use shock::shock_position;
pub use spectra::{MeanSpectra, MeanSpectrum};
pub use ssim::Ssim;
pub use survey::Gaps;
pub use verification::{Residuals, Verification};
#[cfg(feature = "figures")]
pub use whorls_plot as figures;
