//! Writing a file one frame at a time.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use ndarray::{ArrayView2, ArrayView3, ArrayView4, s};

use crate::error::about;
use crate::output::{self, Precision, Sink};
use crate::{Cause, Description, FrameIndex, IoError, Layout, Result};

/// A `.npy` file, a NetCDF file or a Zarr store in the making. Threads may share it, and write in
/// any order.
///
/// Nothing appears under the file's name until [`finish`](Self::finish), as with
/// [`AtomicFile`](crate::AtomicFile).
#[derive(Debug)]
pub struct FieldWriter {
    path: PathBuf,
    sink: Box<dyn Sink>,
    layout: Layout,
    /// What is added to each channel. It is empty for an output in single precision.
    offsets: Vec<f64>,
    written: Vec<AtomicBool>,
    /// For each frame of each trajectory.
    unfit: Vec<AtomicBool>,
    gaps: bool,
}

impl FieldWriter {
    /// Starts a file. An unwritable path, an empty axis or a size beyond the limits of [`Layout`]
    /// is refused here.
    pub fn create(path: impl AsRef<Path>, layout: Layout) -> Result<Self> {
        Self::create_described(path, layout, &Description::default())
    }

    /// Starts a file as [`create`](Self::create) does, with names, coordinates and attributes.
    ///
    /// A name that ends in `.nc` gives compressed NetCDF-4, and one in `.zarr` a Zarr store. Any
    /// other gives `.npy`, which has no room for the description, except that the extension of a
    /// format that is only read is refused.
    pub fn create_described(
        path: impl AsRef<Path>,
        layout: Layout,
        description: &Description,
    ) -> Result<Self> {
        Self::create_with_offsets(path, layout, description, description.written_offsets())
    }

    /// Starts a file as [`create_described`](Self::create_described) does, for frames that are
    /// [less an offset](crate::FieldReader::with_offsets) in each channel. It adds those back, and
    /// unless all are 0 stores the sums in double precision.
    pub fn create_with_offsets(
        path: impl AsRef<Path>,
        layout: Layout,
        description: &Description,
        offsets: &[f64],
    ) -> Result<Self> {
        let path = path.as_ref();
        let (precision, offsets) = match offsets.iter().all(|&offset| offset == 0.0) {
            true => (Precision::Single, Vec::new()),
            false => (Precision::Double, offsets.to_vec()),
        };
        let unset = |count| (0..count).map(|_| AtomicBool::new(false)).collect();
        Ok(Self {
            path: path.to_owned(),
            sink: output::create(path, layout, description, precision)?,
            layout,
            offsets,
            written: unset(layout.field_count()),
            unfit: unset(layout.trajectory_count() * layout.frames),
            gaps: false,
        })
    }

    /// Lets frames hold NaN, which marks a missing value.
    #[must_use]
    pub fn with_gaps(self) -> Self {
        Self { gaps: true, ..self }
    }

    /// The file's axes.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Writes one channel of a frame, shaped `[y, x]`. Every value must be finite, or a gap.
    pub fn write(&self, index: FrameIndex, frame: ArrayView2<f32>) -> Result<()> {
        about(&self.path, || {
            let layout = self.layout;
            let position = layout.position(index)?;
            if frame.dim() != (layout.ny, layout.nx) {
                return Err(Cause::FrameShape {
                    found: frame.shape().to_vec(),
                    layout,
                });
            }
            let frame = frame.as_standard_layout();
            let values = frame.as_slice().expect("the standard layout");
            if let Some(point) = first_refused(values, self.gaps) {
                let value = f64::from(values[point]);
                return Err(Cause::NotFinite {
                    index: layout.subscript(index, point),
                    value,
                });
            }
            let offset = self.offsets.get(index.channel).unwrap_or(&0.0);
            let values = values.iter();
            let bytes = if self.offsets.is_empty() {
                values
                    .map(|value| value.to_le_bytes())
                    .collect::<Vec<_>>()
                    .into_flattened()
            } else {
                values
                    .flat_map(|&value| (f64::from(value) + offset).to_le_bytes())
                    .collect()
            };
            let outcome = self.sink.store(index, &bytes);
            self.written[position].store(outcome.is_ok(), Ordering::Relaxed);
            outcome
        })
    }

    /// Writes every channel of a frame, shaped `[channel, y, x]`, whatever `index.channel` is.
    pub fn write_channels(&self, index: FrameIndex, frame: ArrayView3<f32>) -> Result<()> {
        let layout = self.layout;
        if frame.shape() != &layout.counts()[3..] {
            let found = frame.shape().to_vec();
            return Err(IoError::new(
                &self.path,
                Cause::FrameShape { found, layout },
            ));
        }
        let mut fields = frame.outer_iter().enumerate();
        fields.try_for_each(|(channel, field)| self.write(FrameIndex { channel, ..index }, field))
    }

    /// Marks a frame whose observations did not fit the model. A NetCDF file or a Zarr store with such
    /// frames gets the variable `unfit`, over its trajectories and times.
    pub fn flag_unfit(&self, index: FrameIndex) -> Result<()> {
        about(&self.path, || self.layout.position(index))?;
        let frame = index.trajectory * self.layout.frames + index.time;
        self.unfit[frame].store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Renames the file into place. If a frame is missing, the file is discarded instead.
    pub fn finish(self) -> Result<()> {
        let mut frames = self.layout.indices().zip(&self.written);
        if let Some((index, _)) = frames.find(|(_, written)| !written.load(Ordering::Relaxed)) {
            return Err(IoError::new(&self.path, Cause::MissingFrame(index)));
        }
        let unfit = self.unfit.into_iter().map(|flag| flag.into_inner().into());
        let unfit: Vec<i8> = unfit.collect();
        self.sink
            .commit(if unfit.contains(&1) { &unfit } else { &[] })
    }
}

/// The place of the first infinity, or of the first NaN unless there may be `gaps`.
pub(crate) fn first_refused(values: &[f32], gaps: bool) -> Option<usize> {
    let allowed = |value: &f32| value.is_finite() | (gaps & value.is_nan());
    // A scan that never stops early is vectorised, so the usual case costs little.
    if values.iter().fold(true, |all, value| all & allowed(value)) {
        return None;
    }
    values.iter().position(|value| !allowed(value))
}

/// Writes a whole `[trajectory, time, y, x]` array, atomically.
pub fn write_fields(path: impl AsRef<Path>, fields: ArrayView4<f32>) -> Result<()> {
    let (trajectories, frames, ny, nx) = fields.dim();
    let layout = Layout {
        members: None,
        trajectories: Some(trajectories),
        frames,
        channels: None,
        ny,
        nx,
    };
    let writer = FieldWriter::create(path, layout)?;
    for index in layout.indices() {
        writer.write(
            index,
            fields.slice(s![index.trajectory, index.time, .., ..]),
        )?;
    }
    writer.finish()
}
