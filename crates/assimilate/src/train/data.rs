//! The frames to train on, and those held out.

use ndarray::{Array2, Array3, ArrayView3, CowArray, Ix3, s};
use rand::Rng;
use rayon::prelude::*;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::{Augmentation, Backend, Frames, Split, Stretch, Symmetry};
use whorls_spectral::Grid;

use crate::observation::hide_land;
use crate::{Model, Result, Scales};

/// The pairs of frames that score a network which takes one step.
const HELD_OUT_PAIRS: usize = 8;

/// One frame, as a network is to see it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pick {
    pub trajectory: usize,
    pub time: usize,
    pub pose: Augmentation,
}

/// The data, with its division and statistics, and the device that it is sent to.
pub(super) struct Dataset<'a> {
    pub frames: &'a dyn Frames,
    pub grid: Grid,
    pub land: Option<Array2<bool>>,
    pub split: Split,
    /// One for each channel.
    pub scales: Vec<Scales>,
    pub backend: &'a Backend,
}

impl Dataset<'_> {
    /// `count` random training frames, each with a successor.
    pub fn picks(&self, count: usize, rng: &mut impl Rng) -> Vec<Pick> {
        let pick = |at: whorls_nn::Position| Pick {
            trajectory: at.trajectory,
            time: at.time,
            pose: Augmentation::default(),
        };
        (0..count).map(|_| self.split.draw(rng)).map(pick).collect()
    }

    /// One frame, with NaN on land in every channel.
    pub fn frame(&self, trajectory: usize, time: usize) -> Result<CowArray<'_, f32, Ix3>> {
        let mut frame = self.frames.frame(trajectory, time)?;
        if let Some(land) = &self.land {
            hide_land(&mut frame, land);
        }
        Ok(frame)
    }

    /// What scores are multiplied by: the data's deviation, or one for several channels.
    pub fn unit(&self) -> f64 {
        match &self.scales[..] {
            [scales] => scales.deviation,
            _ => 1.0,
        }
    }

    /// The standardised frames, `[pick, channel, y, x]`, with zero on land.
    pub fn gather(&self, picks: &[Pick]) -> candle::Result<Tensor> {
        self.stack(picks, self.scales.len(), |pick, out| {
            let frame = self.frame(pick.trajectory, pick.time)?;
            for ((field, scales), out) in frame.outer_iter().zip(&self.scales).zip(out) {
                let standardize = |value: f32| {
                    if value.is_nan() {
                        0.0
                    } else {
                        scales.standardize(value)
                    }
                };
                pick.pose.copy(field, standardize, out);
            }
            Ok(())
        })
    }

    /// A terrain with this land, and no forcing.
    pub fn blank_terrain(&self) -> Array3<f32> {
        let mut terrain = Array3::zeros((self.scales.len() + 1, self.grid.ny(), self.grid.nx()));
        let mut sea = terrain.slice_mut(s![-1, .., ..]);
        match &self.land {
            Some(land) => sea.zip_mut_with(land, |sea, &land| *sea = f32::from(!land)),
            None => sea.fill(1.0),
        }
        terrain
    }

    /// The terrain of `model`, if it has one, in the pose of each of `picks`.
    pub fn terrain(&self, model: &Model, picks: &[Pick]) -> candle::Result<Option<Tensor>> {
        let posed = |terrain: ArrayView3<f32>| {
            self.stack(picks, terrain.dim().0, |pick, out| {
                let mut pose = pick.pose;
                for (plane, (field, out)) in terrain.outer_iter().zip(out).enumerate() {
                    pose.symmetry.negate &= plane < self.scales.len();
                    pose.copy(field, |value| value, out);
                }
                Ok(())
            })
        };
        model
            .terrain
            .as_ref()
            .map(|terrain| posed(terrain.view()))
            .transpose()
    }

    /// `[pick, plane, y, x]`, of which `fill` writes the planes of one pick.
    fn stack(
        &self,
        picks: &[Pick],
        planes: usize,
        fill: impl Fn(&Pick, std::slice::ChunksMut<f32>) -> Result<()> + Sync,
    ) -> candle::Result<Tensor> {
        let points = self.grid.points();
        let mut values = vec![0.0; picks.len() * planes * points];
        let rows = values.par_chunks_mut(planes * points).zip(picks);
        (rows.try_for_each(|(out, pick)| fill(pick, out.chunks_mut(points))))
            .map_err(candle::Error::wrap)?;
        let values = self.backend.upload(ndarray::aview1(&values))?;
        values.reshape((picks.len(), planes, self.grid.ny(), self.grid.nx()))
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
            pose: Augmentation {
                symmetry,
                shift: [0, 0],
            },
        };
        (0..HELD_OUT_PAIRS)
            .zip(self.split.validation.iter().cycle())
            .map(pick)
            .collect()
    }
}
