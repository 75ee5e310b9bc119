//! Reading a `.npy` file one frame at a time.

use std::fs::File;
use std::path::{Path, PathBuf};

use ndarray::{Array2, Array4, ShapeBuilder};

use super::fortran;
use super::header::{self, Header};
use crate::error::about;
use crate::file::{Shared, open_with_start};
use crate::{Cause, FrameIndex, Layout, Result};

/// An open `.npy` file of fields. Threads may share it, and read frames in any order.
///
/// It takes format versions 1 to 3, floats of 16, 32 and 64 bits and integers, in either byte
/// order and in C or Fortran order. Frames come out as `f32` in C order, finite unless
/// [`Self::with_gaps`] lets NaN through.
#[derive(Debug)]
pub struct FieldReader {
    path: PathBuf,
    file: Shared<File>,
    header: Header,
    layout: Layout,
    gaps: bool,
}

impl FieldReader {
    /// Opens a file of three to five axes, and checks its header against its length.
    ///
    /// A Fortran-ordered array is first reordered into a file in the system's temporary folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_as(path.as_ref(), |header| {
            if header.dtype.is_boolean {
                return Err(Cause::Dtype("booleans (dtype |b1)".into()));
            }
            Layout::from_shape(&header.shape)
        })
    }

    fn open_as(path: &Path, layout: fn(&Header) -> Result<Layout, Cause>) -> Result<Self> {
        about(path, || {
            let (file, start) = open_with_start(path, header::MAX_BYTES)?;
            let mut header = Header::parse(&start)?;
            let layout = layout(&header)?;
            let (points, frames, size) = (
                layout.frame_points(),
                layout.frame_count(),
                header.dtype.size,
            );

            let expected = header.data_offset + points as u64 * frames as u64 * size as u64;
            let found = file.metadata()?.len();
            if found < expected {
                return Err(Cause::Truncated { expected, found });
            }
            if found > expected {
                return Err(Cause::TrailingBytes(found - expected));
            }

            let mut file = Shared::new(file);
            if header.fortran_order {
                file = fortran::transpose(&file, header.data_offset, (points, frames), size)
                    .map_err(Cause::Reorder)?;
                header.data_offset = 0;
            }
            Ok(Self {
                path: path.to_owned(),
                file,
                header,
                layout,
                gaps: false,
            })
        })
    }

    /// Reads a file of four axes as `[member, time, y, x]`. Other files are unaffected.
    #[must_use]
    pub fn leading_axis_as_members(mut self) -> Self {
        if self.layout.members.is_none() {
            self.layout.members = self.layout.trajectories.take();
        }
        self
    }

    /// Reads `[trajectory, time, 1, y, x]` as `[trajectory, time, y, x]`. Other files are unaffected.
    #[must_use]
    pub fn without_channel_axis(mut self) -> Self {
        if let [trajectories, frames, 1, _, _] = self.layout.shape()[..] {
            self.layout.members = None;
            (self.layout.trajectories, self.layout.frames) = (Some(trajectories), frames);
        }
        self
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

    /// The path that was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads one frame, shaped `[y, x]`. A value that is not finite as an `f32` is an error,
    /// unless it is a gap.
    pub fn read(&self, index: FrameIndex) -> Result<Array2<f32>> {
        about(&self.path, || {
            let Header {
                dtype,
                fortran_order,
                data_offset,
                ..
            } = self.header;
            let mut bytes = vec![0; self.layout.frame_points() * dtype.size];
            let offset = data_offset + self.position(index)? as u64 * bytes.len() as u64;
            self.file.read_at(offset, &mut bytes)?;

            let shape = (self.layout.ny, self.layout.nx).set_f(fortran_order);
            let wide = Array2::from_shape_vec(shape, dtype.decode(&bytes))
                .expect("the buffer holds one value a point");
            let frame = wide.as_standard_layout().mapv(|value| value as f32);
            let Some((y, x)) = super::first_refused(frame.view(), self.gaps) else {
                return Ok(frame);
            };
            let (index, value) = (self.layout.subscript(index, y, x), wide[[y, x]]);
            Err(if value.is_finite() {
                Cause::OutOfRange { index, value }
            } else {
                Cause::NotFinite { index, value }
            })
        })
    }

    /// The number of frames stored before `index`.
    fn position(&self, index: FrameIndex) -> Result<usize, Cause> {
        let layout = &self.layout;
        let in_c_order = layout.position(index)?;
        Ok(if self.header.fortran_order {
            (index.time * layout.trajectory_count() + index.trajectory) * layout.member_count()
                + index.member
        } else {
            in_c_order
        })
    }
}

/// Reads a whole file as `[trajectory, time, y, x]`. A file of three axes is one trajectory,
/// and a channel axis of length 1 before `y` is dropped.
pub fn read_fields(path: impl AsRef<Path>) -> Result<Array4<f32>> {
    let reader = FieldReader::open(&path)?.without_channel_axis();
    let layout = reader.layout();
    let mut values = about(path.as_ref(), || {
        if layout.members.is_some() {
            let expected = "[time, y, x] or [trajectory, time, y, x]";
            return Err(Cause::Axes {
                shape: layout.shape(),
                expected,
            });
        }
        let mut values = Vec::new();
        let count = layout.frame_count().saturating_mul(layout.frame_points());
        values
            .try_reserve_exact(count)
            .map_err(|_| Cause::OutOfMemory(layout))?;
        Ok(values)
    })?;
    for index in layout.indices() {
        values.append(&mut reader.read(index)?.into_raw_vec_and_offset().0);
    }
    let shape = (
        layout.trajectory_count(),
        layout.frames,
        layout.ny,
        layout.nx,
    );
    Ok(Array4::from_shape_vec(shape, values).expect("every frame was appended"))
}

/// Reads a `[y, x]` array of booleans or numbers: false where it is zero or NaN, and true elsewhere.
pub fn read_mask(path: impl AsRef<Path>) -> Result<Array2<bool>> {
    let reader = FieldReader::open_as(path.as_ref(), |header| match header.shape[..] {
        [ny, nx] => Layout::from_shape(&[1, ny, nx]),
        _ => Err(Cause::Axes {
            shape: header.shape.clone(),
            expected: "a mask of 2 axes: [y, x]",
        }),
    })?;
    let values = reader.with_gaps().read(FrameIndex::default())?;
    Ok(values.mapv(|value| value.abs() > 0.0))
}
