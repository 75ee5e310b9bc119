//! Denoisers of a posterior, made from denoisers of a prior.

mod classifier_free;
mod evidence;
mod matrix;
mod pullback;
mod scalar;

pub use classifier_free::ClassifierFree;
pub use evidence::{Evidence, from_columns, to_columns};
pub use matrix::{MatrixGuidance, Weight};
pub use pullback::Pullback;
pub use scalar::ScalarGuidance;
