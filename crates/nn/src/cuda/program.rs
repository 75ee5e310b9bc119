//! The CUDA C programs, and their compilation.

use std::sync::Arc;

use rayon::prelude::*;
use whorls_cuda::cudarc::driver::{CudaModule, CudaStream};

use super::tiling::MAX_TILES;
use crate::Precision;

/// Joins files of `kernels/` into a source with one address, by which it is cached.
macro_rules! source {
    ($($file:literal),+) => {{
        static SOURCE: &str = concat!(
            include_str!("kernels/common.cuh"),
            $(include_str!(concat!("kernels/", $file))),+
        );
        SOURCE
    }};
}

/// One compiled variant of a file of kernels. No variant depends on the size of a tensor, so
/// there are few.
#[derive(Clone, Copy)]
pub(super) enum Program {
    /// With this many values for each thread.
    Pointwise(usize),
    /// Likewise.
    Channels(usize),
    Spectral,
    Weights,
    /// With this many tiles of output channels for each block.
    Correlate(Precision, usize),
    WeightGradient(Precision),
}

impl Program {
    /// Compiles side by side all that networks of `precision` use.
    pub fn compile_all(stream: &CudaStream, precision: Precision) -> whorls_cuda::Result<()> {
        let mut programs = vec![
            Self::Pointwise(1),
            Self::Pointwise(4),
            Self::Channels(4),
            Self::Spectral,
            Self::Weights,
            Self::WeightGradient(precision),
        ];
        programs.extend((1..=MAX_TILES).map(|tiles| Self::Correlate(precision, tiles)));
        let programs = programs.into_par_iter().with_max_len(1);
        programs.try_for_each(|program| program.load(stream).map(drop))
    }

    pub fn load(self, stream: &CudaStream) -> whorls_cuda::Result<Arc<CudaModule>> {
        let name = |precision| format!("{precision:?}").to_uppercase();
        let (source, defines) = match self {
            Self::Pointwise(width) => (source!("pointwise.cu"), vec![format!("WIDTH={width}")]),
            Self::Channels(width) => (source!("channels.cu"), vec![format!("WIDTH={width}")]),
            Self::Spectral => (source!("spectral.cu"), vec![]),
            Self::Weights => (source!("weights.cu"), vec![]),
            Self::Correlate(precision, tiles) => (
                source!("tiles.cuh", "correlate.cu"),
                vec![name(precision), format!("TILES={tiles}")],
            ),
            Self::WeightGradient(precision) => (
                source!("tiles.cuh", "weight_gradient.cu"),
                vec![name(precision)],
            ),
        };
        whorls_cuda::module(stream, source, &defines)
    }
}
