//! Each operation against a plain version and finite differences, then the networks and the trainer.

mod conv;
mod import;
mod layers;
mod networks;
mod paper;
mod pointwise;
mod spectral;
mod support;
mod trainer;
