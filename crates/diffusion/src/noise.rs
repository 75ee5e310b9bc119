//! The noise that a sampler consumes.

use candle_core::{DType, Device, Result, Tensor};
use rayon::prelude::*;
use whorls_spectral::Stream;

/// Standard normal tensors `[member, ...]` in which each member draws from its own stream, so that
/// a member is the same alone and in a batch.
pub struct MemberNoise {
    streams: Vec<Stream>,
    shape: Vec<usize>,
    dtype: DType,
    device: Device,
}

impl MemberNoise {
    /// One member of `shape` for each of `streams`.
    pub fn new(streams: Vec<Stream>, shape: &[usize], dtype: DType, device: &Device) -> Self {
        Self {
            streams,
            shape: shape.to_vec(),
            dtype,
            device: device.clone(),
        }
    }

    /// The next tensor.
    pub fn draw(&mut self) -> Result<Tensor> {
        let len = self.shape.iter().product::<usize>();
        let mut values = vec![0f32; self.streams.len() * len];
        let members = values.par_chunks_mut(len.max(1)).zip(&mut self.streams);
        members.for_each(|(member, stream)| member.fill_with(|| stream.normal() as f32));
        let shape = [&[self.streams.len()], &self.shape[..]].concat();
        Tensor::from_vec(values, shape, &self.device)?.to_dtype(self.dtype)
    }
}
