//! A surrogate archive, in memory.

use ndarray::{Array3, Axis, CowArray, Ix3};
use whorls_core::Time;
use whorls_kalman::interpolation::Sequence;
use whorls_nn::{Frames, Stretch};

use super::Record;
use crate::train::default::spread;

/// The most values in an archive, which is as many as training measures its statistics on.
const MAX_VALUES: usize = 1 << 24;
/// The most values in one stretch of it, which are solved for together.
const STRETCH_VALUES: usize = 1 << 22;
/// The frames that a stretch may have, however large they are.
const LEAST_FRAMES: usize = 64;

/// Fine fields over some stretches of some trajectories. The frames between them are missing.
pub(super) struct Archive {
    /// Each with its trajectory.
    sequences: Vec<(usize, Sequence)>,
    /// `[channel, y, x]`.
    shape: [usize; 3],
}

impl Archive {
    /// Stretches from all over `record`, whose fields have about so many `values` at most. A frame is
    /// left out between two that would touch, since their fields are made apart.
    pub fn stretches(record: &Record, values: f64) -> Vec<Stretch> {
        let size = record.channels() * record.domain().shape().iter().product::<usize>();
        let frames = ((values as usize).min(MAX_VALUES) / size).max(LEAST_FRAMES);
        let longest = (STRETCH_VALUES / size).clamp(LEAST_FRAMES, frames);
        let mut stretches = spread(&record.stretches(), frames, longest);
        for later in 1..stretches.len() {
            let Stretch { trajectory, times } = stretches[later].clone();
            let earlier = &mut stretches[later - 1];
            if (earlier.trajectory, earlier.times.end) == (trajectory, times.start) {
                earlier.times.end -= 1;
            }
        }
        stretches
    }

    /// The `sequences` of fields of `record`, each with its trajectory.
    pub fn new(record: &Record, sequences: impl IntoIterator<Item = (usize, Sequence)>) -> Self {
        let mut sequences: Vec<_> = sequences.into_iter().collect();
        for (_, sequence) in &mut sequences {
            for mut frame in sequence.frames.outer_iter_mut() {
                record.domain().fill_land(&mut frame, f32::NAN);
            }
        }
        let [ny, nx] = record.domain().shape();
        Self {
            sequences,
            shape: [record.channels(), ny, nx],
        }
    }
}

impl Frames for Archive {
    fn dimensions(&self) -> [usize; 5] {
        let [channels, ny, nx] = self.shape;
        let ends = self.sequences.iter().map(|(trajectory, sequence)| {
            [
                trajectory + 1,
                sequence.start as usize + sequence.frames.dim().0,
            ]
        });
        let [trajectories, times] = ends.fold([0; 2], |a, b| [a[0].max(b[0]), a[1].max(b[1])]);
        [trajectories, times, channels, ny, nx]
    }

    fn frame(&self, trajectory: usize, time: usize) -> whorls_core::Result<CowArray<'_, f32, Ix3>> {
        let mut own = self.sequences.iter().filter(|(own, _)| *own == trajectory);
        let frame = own.find_map(|(_, Sequence { start, frames })| {
            let index = usize::try_from(time as Time - start).ok()?;
            (index < frames.dim().0).then(|| frames.index_axis(Axis(0), index).into())
        });
        Ok(frame.unwrap_or_else(|| Array3::from_elem(self.shape, f32::NAN).into()))
    }
}
