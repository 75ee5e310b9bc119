//! Fast differentiable operations on `f32` tensors, as candle custom ops.
//!
//! Fields are `[.., y, x]`, feature maps `[batch, y, x, channel]`, and spectra `[.., ky, kx, 2]`
//! with the real and imaginary parts last. Every operation is periodic in `y` and `x`.

pub(crate) mod activation;
pub(crate) mod attention;
mod channels;
pub(crate) mod concat;
pub(crate) mod conv;
mod direct;
pub(crate) mod filter;
pub(crate) mod fold;
pub(crate) mod fourier;
pub(crate) mod gate;
mod images;
pub(crate) mod kernel;
pub(crate) mod mix;
pub(crate) mod norm;
mod planes;
mod product;
pub(crate) mod rows;
pub(crate) mod silu;
pub(crate) mod simd;
pub(crate) mod sum;
mod transform;
mod winograd;

pub use activation::{gelu, relu};
pub use attention::{attention, softmax};
pub use concat::concat;
pub use conv::{Sampling, conv, resampling_conv};
pub use filter::{filter, filter_sum};
pub use fold::{channels_first, channels_last, fold, unfold};
pub use fourier::Fourier;
pub use gate::gate;
pub use kernel::operations;
pub use mix::mix_modes;
pub use norm::{group_norm, group_norm_silu};
pub use rows::{mean_square, scale_rows};
pub use silu::{modulated_silu, silu};
pub use sum::sum;
