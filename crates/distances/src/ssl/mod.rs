//! QG-SSL: a self-supervised encoder of periodic flows, its training, and its two distances.

mod attention;
mod config;
mod data;
mod distance;
mod encoder;
mod features;
mod loss;
mod model;
mod neighbourhood;
mod train;
mod windows;

pub use config::{EncoderConfig, LossWeights, SslRecipe};
pub(crate) use data::roll;
pub use distance::{QgSsl, Representation};
pub use model::SslModel;
pub use train::train_ssl;
