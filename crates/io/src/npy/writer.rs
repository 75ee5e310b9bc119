//! Writing a `.npy` file one frame at a time.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use ndarray::{ArrayView2, ArrayView4, s};

use super::header;
use crate::error::about;
use crate::file::Shared;
use crate::{AtomicFile, Cause, FrameIndex, IoError, Layout, Result};

/// A `.npy` file of `f32` fields in the making. Threads may share it, and write in any order.
///
/// Nothing appears under the file's name until [`finish`](Self::finish), as with [`AtomicFile`].
#[derive(Debug)]
pub struct FieldWriter {
    path: PathBuf,
    file: Shared<AtomicFile>,
    layout: Layout,
    data_offset: u64,
    written: Vec<AtomicBool>,
    gaps: bool,
}

impl FieldWriter {
    /// Starts a file. An unwritable path, an empty axis or a size beyond the limits of [`Layout`]
    /// is refused here.
    pub fn create(path: impl AsRef<Path>, layout: Layout) -> Result<Self> {
        let path = path.as_ref();
        let layout = about(path, || layout.checked())?;
        let file = Shared::new(AtomicFile::create(path)?);
        let header = header::encode(&layout.shape());
        about(path, || Ok(file.write_at(0, &header)?))?;
        Ok(Self {
            path: path.to_owned(),
            file,
            layout,
            data_offset: header.len() as u64,
            written: (0..layout.frame_count())
                .map(|_| AtomicBool::new(false))
                .collect(),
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

    /// Writes one frame, shaped `[y, x]`. Every value must be finite, or a gap.
    pub fn write(&self, index: FrameIndex, frame: ArrayView2<f32>) -> Result<()> {
        about(&self.path, || {
            let layout = self.layout;
            let position = layout.position(index)?;
            if frame.dim() != (layout.ny, layout.nx) {
                return Err(Cause::FrameShape {
                    found: frame.dim().into(),
                    layout,
                });
            }
            if let Some((y, x)) = super::first_refused(frame, self.gaps) {
                let value = f64::from(frame[[y, x]]);
                return Err(Cause::NotFinite {
                    index: layout.subscript(index, y, x),
                    value,
                });
            }
            let encoded = frame.as_standard_layout().mapv(f32::to_le_bytes);
            let bytes = encoded.into_raw_vec_and_offset().0.into_flattened();
            let outcome = self.file.write_at(
                self.data_offset + position as u64 * bytes.len() as u64,
                &bytes,
            );
            self.written[position].store(outcome.is_ok(), Ordering::Relaxed);
            Ok(outcome?)
        })
    }

    /// Renames the file into place. If a frame is missing, the file is discarded instead.
    pub fn finish(self) -> Result<()> {
        let mut frames = self.layout.indices().zip(&self.written);
        if let Some((index, _)) = frames.find(|(_, written)| !written.load(Ordering::Relaxed)) {
            return Err(IoError::new(&self.path, Cause::MissingFrame(index)));
        }
        self.file.into_inner().commit()
    }
}

/// Writes a whole `[trajectory, time, y, x]` array, atomically.
pub fn write_fields(path: impl AsRef<Path>, fields: ArrayView4<f32>) -> Result<()> {
    let (trajectories, frames, ny, nx) = fields.dim();
    let layout = Layout {
        members: None,
        trajectories: Some(trajectories),
        frames,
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
