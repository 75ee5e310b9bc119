//! The frames to train on, and those held out.

use std::ops::Range;

use ndarray::{ArrayView4, s};
use rand::Rng;
use rayon::prelude::*;
use whorls_nn::Backend;
use whorls_nn::candle::{self, Tensor};

use super::symmetry::{Pose, Symmetry};
use crate::{AssimilateError, Result, Scales};

/// The most frames of a trajectory that validation runs over.
const VALIDATION_FRAMES: usize = 100;
/// The pairs of frames that score a network which takes one step.
const HELD_OUT_PAIRS: usize = 8;

/// Consecutive frames of one trajectory.
#[derive(Debug, Clone)]
pub(super) struct Stretch {
    pub trajectory: usize,
    pub times: Range<usize>,
}

/// A division of the frames. The validation stretches are all of one length.
pub(super) struct Split {
    pub training: Vec<Stretch>,
    pub validation: Vec<Stretch>,
}

impl Split {
    /// Holds out one trajectory in eight, up to four. With fewer than eight, it holds out the last
    /// quarter of the last one.
    pub fn new(trajectories: usize, frames: usize) -> Result<Self> {
        let whole = (trajectories / 8).min(4);
        let least = if whole > 0 { 2 } else { 8 };
        if trajectories == 0 || frames < least {
            let reason = format!(
                "it has {trajectories} trajectories of {frames} frames, and each needs at least {least}"
            );
            return Err(AssimilateError::Data(reason));
        }
        let stretch = |trajectory, times| Stretch { trajectory, times };
        let mut training: Vec<_> = (0..trajectories - whole)
            .map(|i| stretch(i, 0..frames))
            .collect();
        let held = (trajectories - whole..trajectories)
            .map(|i| stretch(i, 0..frames.min(VALIDATION_FRAMES)));
        let mut validation: Vec<_> = held.collect();
        if whole == 0 {
            let cut = frames - (frames / 4).min(VALIDATION_FRAMES);
            training[trajectories - 1].times.end = cut;
            validation.push(stretch(trajectories - 1, cut..frames));
        }
        Ok(Self {
            training,
            validation,
        })
    }

    /// The stretch and time of a random training frame that has a successor.
    pub fn draw(&self, rng: &mut impl Rng) -> (usize, usize) {
        let index = rng.random_range(0..self.training.len());
        let times = &self.training[index].times;
        (index, rng.random_range(times.start..times.end - 1))
    }

    /// `count` random training frames, each with a successor.
    pub fn picks(&self, count: usize, rng: &mut impl Rng) -> Vec<Pick> {
        let pick = |(stretch, time): (usize, _)| Pick {
            trajectory: self.training[stretch].trajectory,
            time,
            pose: Pose::default(),
        };
        (0..count).map(|_| self.draw(rng)).map(pick).collect()
    }
}

/// One frame, as a network is to see it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pick {
    pub trajectory: usize,
    pub time: usize,
    pub pose: Pose,
}

/// The data, with its division and statistics, and the device that it is sent to.
pub(super) struct Dataset<'a> {
    pub frames: ArrayView4<'a, f32>,
    pub split: Split,
    pub scales: Scales,
    pub backend: &'a Backend,
}

impl Dataset<'_> {
    /// The standardised frames, `[pick, 1, y, x]`.
    pub fn gather(&self, picks: &[Pick]) -> candle::Result<Tensor> {
        let (_, _, ny, nx) = self.frames.dim();
        let mut values = vec![0.0; picks.len() * ny * nx];
        values
            .par_chunks_mut(ny * nx)
            .zip(picks)
            .for_each(|(out, pick)| {
                let frame = self.frames.slice(s![pick.trajectory, pick.time, .., ..]);
                pick.pose
                    .copy(frame, |value| self.scales.standardize(value), out);
            });
        let values = self.backend.upload(ndarray::aview1(&values))?;
        values.reshape((picks.len(), 1, ny, nx))
    }

    /// The frames of `picks`, and their successors.
    pub fn pairs(&self, picks: &[Pick]) -> candle::Result<Vec<Tensor>> {
        let next: Vec<_> = picks
            .iter()
            .map(|&pick| Pick {
                time: pick.time + 1,
                ..pick
            })
            .collect();
        Ok(vec![self.gather(picks)?, self.gather(&next)?])
    }

    /// Frames from all over the validation stretches, each with a successor.
    pub fn held_out(&self, symmetry: Symmetry) -> Vec<Pick> {
        let pick = |(i, run): (usize, &Stretch)| Pick {
            trajectory: run.trajectory,
            time: run.times.start + i * (run.times.len() - 1) / HELD_OUT_PAIRS,
            pose: Pose {
                symmetry,
                shift: [0, 0],
            },
        };
        (0..HELD_OUT_PAIRS)
            .zip(self.split.validation.iter().cycle())
            .map(pick)
            .collect()
    }

    /// The samples in a shard of a batch: `on_cpu` there, so that cores share the shards, and the
    /// whole batch on a GPU.
    pub fn shard(&self, batch: usize, on_cpu: usize) -> usize {
        if self.backend.device().is_cpu() {
            on_cpu
        } else {
            batch
        }
    }
}
