//! Output files that several ranks fill.

use ndarray::ArrayView3;

use super::Verdict;
use crate::io::{FieldWriter, FrameIndex};
use crate::{Error, Ranks, Result};

/// Where a frame goes.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// The number of the file.
    pub file: usize,
    pub index: FrameIndex,
    /// Whether the frame is to be flagged.
    pub unfit: bool,
}

/// Writes a `[channel, y, x]` frame, from any thread of any rank.
pub(super) type Write<'a> = &'a (dyn Fn(Slot, ArrayView3<f32>) -> Result<()> + Sync);

/// Runs `produce` on each of `ranks`, which between them must write every frame of the files.
///
/// Only the first rank calls `create`, touches the files, and calls `tick` for each frame of file 0.
/// It gets the files back, to finish them.
pub(super) fn write_together<T, V: Verdict>(
    ranks: &Ranks,
    create: impl FnOnce() -> Result<Vec<FieldWriter>>,
    tick: impl Fn() -> V + Sync,
    produce: impl FnOnce(Write) -> Result<T>,
) -> Result<(T, Vec<FieldWriter>)> {
    let writers = ranks
        .is_first()
        .then(create)
        .transpose()?
        .unwrap_or_default();
    let consume = |[file, member, trajectory, time, unfit, channels, ny, nx]: [usize; 8],
                   values: &[f32]| {
        let frame = ArrayView3::from_shape((channels, ny, nx), values).ok();
        let (writer, frame) = writers.get(file).zip(frame).ok_or(Error::OtherOutputs)?;
        let index = FrameIndex::new(trajectory, time);
        writer.write_channels(FrameIndex { member, ..index }, frame)?;
        if unfit > 0 {
            writer.flag_unfit(index)?;
        }
        if (file, member) == (0, 0) {
            tick().proceed()?;
        }
        Ok::<_, Error>(())
    };
    let produced = ranks.funnel(
        |sink| {
            produce(&|Slot { file, index, unfit }, frame| {
                let ((channels, ny, nx), frame) = (frame.dim(), frame.as_standard_layout());
                let place = [
                    file,
                    index.member,
                    index.trajectory,
                    index.time,
                    unfit.into(),
                    channels,
                    ny,
                    nx,
                ];
                sink(place, frame.as_slice().expect("the standard layout"))
            })
        },
        &consume,
    )?;
    Ok((produced, writers))
}
