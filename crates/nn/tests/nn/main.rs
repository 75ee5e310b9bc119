//! Each operation against a plain version and finite differences, then the networks and the trainer.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod conv;
mod data;
mod forecaster;
mod layers;
mod networks;
mod pointwise;
mod poison;
mod spectral;
mod strict;
mod support;
mod trainer;
