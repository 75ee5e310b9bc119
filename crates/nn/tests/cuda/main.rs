//! The GPU against the CPU. These tests need an NVIDIA GPU.

mod compare;
mod conv;
mod device;
mod networks;
mod pointwise;
mod replay;
mod spectral;
#[expect(
    dead_code,
    reason = "the CPU is the reference here, not finite differences"
)]
#[path = "../nn/support.rs"]
mod support;
