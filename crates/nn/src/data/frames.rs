//! Where training reads its frames: an array, or a file that need not fit in memory.

use ndarray::{ArrayView4, ArrayView5, Axis, CowArray, Ix3, s};
use rayon::prelude::*;
use whorls_core::{Error, Result};
use whorls_io::{Description, FieldReader, FrameIndex};

/// True fields, evenly spaced in time, which threads may read in any order.
pub trait Frames: Sync {
    /// `[trajectory, time, channel, y, x]`.
    fn dimensions(&self) -> [usize; 5];

    /// One frame within those, `[channel, y, x]`. NaN is land.
    fn frame(&self, trajectory: usize, time: usize) -> Result<CowArray<'_, f32, Ix3>>;

    /// What is known of their names and times.
    fn describe(&self) -> Description {
        Description::default()
    }
}

/// `[trajectory, time, y, x]`.
impl Frames for ArrayView4<'_, f32> {
    fn dimensions(&self) -> [usize; 5] {
        self.insert_axis(Axis(2)).dim().into()
    }

    fn frame(&self, trajectory: usize, time: usize) -> Result<CowArray<'_, f32, Ix3>> {
        Ok(self.slice(s![trajectory, time..=time, .., ..]).into())
    }
}

/// `[trajectory, time, channel, y, x]`.
impl Frames for ArrayView5<'_, f32> {
    fn dimensions(&self) -> [usize; 5] {
        self.dim().into()
    }

    fn frame(&self, trajectory: usize, time: usize) -> Result<CowArray<'_, f32, Ix3>> {
        Ok(self.slice(s![trajectory, time, .., .., ..]).into())
    }
}

/// The members of a file count as further trajectories.
impl Frames for &FieldReader {
    fn dimensions(&self) -> [usize; 5] {
        let layout = self.layout();
        let runs = layout.member_count() * layout.trajectory_count();
        [
            runs,
            layout.frames,
            layout.channel_count(),
            layout.ny,
            layout.nx,
        ]
    }

    fn frame(&self, trajectory: usize, time: usize) -> Result<CowArray<'_, f32, Ix3>> {
        let count = self.layout().trajectory_count();
        let index = FrameIndex {
            member: trajectory / count,
            ..FrameIndex::new(trajectory % count, time)
        };
        Ok(self.read_channels(index).map_err(Error::other)?.into())
    }

    fn describe(&self) -> Description {
        self.description().clone()
    }
}

/// One step of the FNV hash.
pub fn mix_hash(hash: u64, value: u64) -> u64 {
    (hash ^ value).wrapping_mul(0x0100_0000_01b3)
}

/// The results of `visit(trajectory, time, frame)` on every frame, each trajectory's combined by
/// [`mix_hash`], and then those.
pub fn scan_frames<E: From<Error> + Send>(
    frames: &dyn Frames,
    visit: impl Fn([usize; 2], CowArray<f32, Ix3>) -> Result<u64, E> + Sync,
) -> Result<u64, E> {
    let [trajectories, times, ..] = frames.dimensions();
    let runs = (0..trajectories).into_par_iter().map(|run| {
        (0..times).try_fold(1, |hash, time| {
            Ok(mix_hash(
                hash,
                visit([run, time], frames.frame(run, time)?)?,
            ))
        })
    });
    Ok(runs
        .collect::<Result<Vec<_>, E>>()?
        .into_iter()
        .fold(1, mix_hash))
}

/// A number that changes with any value of `frames`.
pub fn fingerprint(frames: &dyn Frames) -> Result<u64> {
    scan_frames(frames, |_, frame| {
        Ok(frame
            .iter()
            .fold(1, |hash, x| mix_hash(hash, x.to_bits().into())))
    })
}
