//! The CUDA side of every kernel.
