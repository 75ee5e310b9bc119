//! Each operation against a plain version and finite differences, then the networks and the trainer.

mod conv;
mod networks;
mod pointwise;
mod spectral;
mod support;
mod trainer;
