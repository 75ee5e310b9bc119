//! The published networks, against their sizes and against PyTorch.

mod chain;
#[cfg(feature = "experiments")]
mod experiments;
mod import;
mod networks;
#[expect(dead_code, reason = "shared with the tests of whorls-nn")]
#[path = "../../../nn/tests/nn/support.rs"]
mod support;
