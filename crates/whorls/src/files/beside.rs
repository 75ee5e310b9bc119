//! Observations, on the grid and the frames of a file of fields.

use super::Sources;
use crate::io::{
    Alignment, Axis, FieldReader, FrameIndex, Georeference, ObservationFiles, Readings,
};
use crate::{Error, Result};

pub(crate) struct Observed {
    pub(super) files: ObservationFiles,
    /// The number on the clock of each of the reference's frames, where the files are on that clock.
    frames: Option<Vec<i64>>,
}

impl Observed {
    /// Without times to go by, the files must have as many frames as the estimate's `count`.
    pub fn open(
        sources: &Sources,
        reference: &FieldReader,
        offsets: Vec<f64>,
        count: usize,
    ) -> Result<Self> {
        let description = reference.description();
        let grid = Georeference::of(description, reference.layout())?.with_offsets(offsets);
        let periodic = grid.wraps().map(|wraps| wraps == Some(true));
        let files = ObservationFiles::open(&sources.paths, &sources.selection, &grid, periodic)?;
        let frames = grid.frames_of(description)?.filter(|_| files.has_times());
        let frames = frames.or_else(|| Some(vec![only_frame(&files, reference)?]));
        let found = files.frames().count();
        if frames.is_none() && found != count {
            return Err(Error::Observations {
                path: sources.paths[0].clone(),
                reason: format!(
                    "has {found} frames and the estimate {count}; give both the same, or times to match by"
                ),
            });
        }
        Ok(Self { files, frames })
    }

    /// The readings of the reference's field at `index`, which is the estimate's at `own`.
    pub fn read(&self, index: FrameIndex, own: FrameIndex) -> Result<Vec<Readings>> {
        let frame = match &self.frames {
            Some(frames) => frames[index.time],
            None => self.files.frames().start + own.time as i64,
        };
        let mut readings = self.files.read(own.trajectory, frame)?;
        readings.retain(
            |(Readings::Grid { channel, .. } | Readings::Points { channel, .. })| {
                *channel == index.channel
            },
        );
        Ok(readings)
    }
}

/// The frame of the `files` at the time of a reference of one frame, which has no clock. It lies
/// beyond them if they lack that time. `None` unless both sides have times.
fn only_frame(files: &ObservationFiles, reference: &FieldReader) -> Option<i64> {
    let axis = reference.description().dimensions.get(&Axis::Time)?;
    let &[wanted] = axis.coordinates.as_deref()? else {
        return None;
    };
    let own = files
        .describe(Alignment::First)
        .dimensions
        .remove(&Axis::Time)?;
    let times = own.times_in(axis).ok()?;
    let tolerance = match times[..] {
        [] => return None,
        [_] => f64::from(f32::EPSILON) * wanted.abs(),
        [first, second, ..] => (second - first).abs() / 2.0,
    };
    let found = times
        .iter()
        .position(|time| (time - wanted).abs() <= tolerance);
    Some(files.frames().start + found.unwrap_or(times.len()) as i64)
}
