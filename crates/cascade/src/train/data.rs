//! The frames to train on, as the filter and its networks take them.

use ndarray::{Array3, ArrayView3, Axis, Zip};
use rand::Rng;
use rayon::prelude::*;
use whorls_core::Domain;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::{Augmentation, Backend, Dataset, Position, Stretch, Symmetry};

use crate::embedding::{Embedding, upload_all};
use crate::{Result, Scales};

/// The pairs of frames that score a network which takes one step.
const HELD_OUT_PAIRS: usize = 8;
/// The width, in cells, from within which a hole in a true field is filled.
const FILL_WIDTH: f64 = 2.0;

/// One frame, as a network is to see it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pick {
    pub trajectory: usize,
    pub time: usize,
    pub augmentation: Augmentation,
}

impl From<Position> for Pick {
    fn from(at: Position) -> Self {
        Self {
            trajectory: at.trajectory,
            time: at.time,
            augmentation: Augmentation::default(),
        }
    }
}

/// True fields on their domain, without holes.
pub(super) struct Truth<'a> {
    pub dataset: Dataset<'a>,
    pub domain: Domain,
    /// `[channel, y, x]`: the mean at each point, which is NaN on land.
    pub point_means: Array3<f32>,
}

impl Truth<'_> {
    /// One frame, with NaN on land in every channel. Where else it is NaN, it gets the departure from
    /// the mean that its surroundings have.
    pub fn frame(&self, trajectory: usize, time: usize) -> Result<Array3<f32>> {
        let mut frame = self.dataset.frame(trajectory, time)?.into_owned();
        self.domain.fill_land(&mut frame, 0.0);
        for (mut field, mean) in frame.outer_iter_mut().zip(self.point_means.outer_iter()) {
            if field.fold(false, |any, x| any | x.is_nan()) {
                let around = self.domain.local_mean((&field - &mean).view(), FILL_WIDTH) + mean;
                field.zip_mut_with(&around, |x, &filled| {
                    *x = if x.is_nan() { filled } else { *x }
                });
            }
        }
        self.domain.fill_land(&mut frame, f32::NAN);
        Ok(frame)
    }
}

/// The truth, with its statistics and the device that it is sent to.
pub(super) struct TrainingData<'a> {
    pub truth: Truth<'a>,
    /// One for each channel.
    pub scales: Vec<Scales>,
    pub embedding: Embedding,
    pub backend: &'a Backend,
}

impl TrainingData<'_> {
    pub fn split(&self) -> &whorls_nn::Split {
        self.truth.dataset.split()
    }

    /// `count` random training frames, each with a successor.
    pub fn picks(&self, count: usize, rng: &mut impl Rng) -> Vec<Pick> {
        (0..count).map(|_| self.split().draw(rng).into()).collect()
    }

    /// What scores are multiplied by: the data's deviation, or one for several channels.
    pub fn unit(&self) -> f64 {
        match &self.scales[..] {
            [scales] => scales.deviation,
            _ => 1.0,
        }
    }

    /// The frame of `pick` as a filter's state: in the data's units, with each channel's mean on land.
    pub fn state(&self, pick: Pick) -> Result<Array3<f32>> {
        let frame = self.truth.frame(pick.trajectory, pick.time)?;
        let mut state = Array3::zeros(frame.dim());
        for ((field, mut out), scales) in frame
            .outer_iter()
            .zip(state.outer_iter_mut())
            .zip(&self.scales)
        {
            let mean = scales.mean as f32;
            let departure = |x: f32| if x.is_nan() { 0.0 } else { x - mean };
            pick.augmentation
                .copy(field, departure, out.as_slice_mut().unwrap_or_default());
            out += mean;
        }
        Ok(state)
    }

    /// The [state](Self::state) of a frame as it is in the archive.
    pub fn plain_state(&self, trajectory: usize, time: usize) -> Result<Array3<f32>> {
        self.state(Pick {
            trajectory,
            time,
            augmentation: Augmentation::default(),
        })
    }

    /// The RMS difference of two frames at sea, in deviations of the data, for each channel.
    pub fn errors(&self, estimate: ArrayView3<f32>, truth: ArrayView3<f32>) -> Vec<f64> {
        let sea = self.truth.domain.sea();
        let channel = |(channel, scales): (usize, &Scales)| {
            let terms = Zip::from(estimate.index_axis(Axis(0), channel))
                .and(truth.index_axis(Axis(0), channel))
                .and(&sea);
            let sum = terms.fold(0.0, |sum, a, b, &sea| {
                if sea > 0.0 {
                    sum + f64::from(a - b).powi(2)
                } else {
                    sum
                }
            });
            (sum / f64::from(sea.sum())).sqrt() / scales.deviation
        };
        self.scales.iter().enumerate().map(channel).collect()
    }

    /// The embedded frames, `[pick, channel, y, x]`.
    pub fn gather(&self, picks: &[Pick]) -> candle::Result<Tensor> {
        let level = self.embedding.level();
        let embed = |&pick: &Pick| Ok(self.embedding.embed(self.state(pick)?.view(), level.view()));
        let frames: Result<Vec<_>> = picks.par_iter().map(embed).collect();
        upload_all(&frames.map_err(candle::Error::wrap)?, self.backend)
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
            augmentation: Augmentation {
                symmetry,
                shift: [0, 0],
            },
        };
        (0..HELD_OUT_PAIRS)
            .zip(self.split().validation.iter().cycle())
            .map(pick)
            .collect()
    }
}
