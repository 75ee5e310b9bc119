//! The CUDA side of every kernel, and the replay of recorded work.
//!
//! The CUDA C is in `kernels/`, and the module of the same name here launches it.

mod channels;
mod conv;
mod device;
mod launch;
mod pointwise;
mod program;
mod recording;
mod spectral;
mod tiling;

pub(crate) use device::{Gpu, is_out_of_memory};
pub(crate) use launch::{CudaKernel, run};
pub(crate) use recording::Recordings;
