//! Fast differentiable operations on `f32` tensors, as candle custom ops.
//!
//! Fields are `[.., y, x]`, feature maps `[batch, y, x, channel]`, and spectra `[.., ky, kx, 2]`
//! with the real and imaginary parts last. Every operation is periodic in `y` and `x`.

mod conv;
mod filter;
mod fold;
mod fourier;
mod gate;
pub(crate) mod kernel;
mod product;
mod rows;
mod silu;
pub(crate) mod simd;

pub use conv::conv;
pub use filter::filter;
pub use fold::{fold, unfold};
pub use fourier::Fourier;
pub use gate::gate;
pub use rows::{mean_square, scale_rows};
pub use silu::{modulated_silu, silu};
