//! What a kind of model must do in one cycle.

use rayon::prelude::*;
use whorls_nn::Backend;
use whorls_nn::candle::{self, Tensor};
use whorls_spectral::{Draw, Stream};

use crate::{Result, Sampling};

/// One cycle of a filter, on tensors in the networks' units.
pub(super) trait Scheme: Send {
    /// `state` is that of the cycle before, and empty at first. `observed` is `[batch, 1, y, x]`,
    /// and is there in the first cycle.
    fn cycle(
        &mut self,
        state: &[Tensor],
        observed: Option<&Tensor>,
        draws: &Draws,
    ) -> Result<Cycle>;
}

pub(super) struct Cycle {
    pub state: Vec<Tensor>,
    pub mean: Fields,
    /// In parts, with the members of one trajectory after those of the one before.
    pub members: Vec<Fields>,
}

pub(super) struct Fields {
    /// `[n, 1, y, x]`.
    pub values: Tensor,
    /// `[n]`, if the scheme can tell: zero for a field that has diverged.
    pub sound: Option<Tensor>,
}

impl From<Tensor> for Fields {
    fn from(values: Tensor) -> Self {
        Self {
            values,
            sound: None,
        }
    }
}

/// The randomness of one cycle.
pub(super) struct Draws<'a> {
    pub sampling: Sampling,
    pub batch: usize,
    pub frame: u64,
    pub backend: &'a Backend,
}

/// Members that are drawn together.
pub(super) struct Group {
    /// The row of the batch that each belongs to.
    rows: Vec<usize>,
    pub streams: Vec<Stream>,
}

impl Draws<'_> {
    /// `members` members of every trajectory, a few at a time, which bounds the memory.
    pub fn groups(&self, members: usize) -> Vec<Group> {
        let Sampling {
            seed,
            first_trajectory,
            ..
        } = self.sampling;
        let all: Vec<_> = (0..self.batch)
            .flat_map(|row| (0..members as u64).map(move |member| (row, member)))
            .collect();
        let stream = |&(row, member): &(usize, u64)| {
            let trajectory = first_trajectory.wrapping_add(row as u64);
            seed.stream(Draw::SamplerNoise {
                trajectory,
                cycle: self.frame,
                member,
            })
        };
        let group = |draws: &[(usize, u64)]| Group {
            rows: draws.iter().map(|&(row, _)| row).collect(),
            streams: draws.iter().map(stream).collect(),
        };
        all.chunks(if self.backend.device().is_cpu() {
            2
        } else {
            32
        })
        .map(group)
        .collect()
    }
}

impl Group {
    /// For each member, its trajectory's row of `tensor`.
    pub fn gather(&self, tensor: &Tensor) -> candle::Result<Tensor> {
        let rows = self.rows.iter().map(|&row| tensor.narrow(0, row, 1));
        Tensor::cat(&rows.collect::<candle::Result<Vec<_>>>()?, 0)
    }
}

/// Standard normal fields `[stream, 1, y, x]`, each from its own stream.
pub(crate) fn white_noise(
    streams: &mut [Stream],
    [ny, nx]: [usize; 2],
    backend: &Backend,
) -> candle::Result<Tensor> {
    let mut values = vec![0.0; streams.len() * ny * nx];
    values
        .par_chunks_mut(ny * nx)
        .zip(&mut *streams)
        .for_each(|(field, stream)| field.fill_with(|| stream.normal() as f32));
    let values = backend.upload(ndarray::aview1(&values))?;
    values.reshape((streams.len(), 1, ny, nx))
}
