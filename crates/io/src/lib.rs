//! Files of fields and of weights, read without trust and written atomically.
//!
//! - [`FieldReader`] streams the frames of `.npy`, `.npz`, NetCDF, HDF5, MATLAB and Zarr files, one
//!   or a series, and [`FieldWriter`] those of a `.npy`, NetCDF-4 or Zarr output, so memory does not
//!   grow with the file. NaN passes only where gaps were asked for. Zarr needs the feature `zarr`.
//! - A [`Selection`] says which variables to read and what their [`Axes`] mean, where the file
//!   does not. A [`Description`] carries names, units and coordinates from an input to an output.
//! - [`read_fields`] and [`write_fields`] move a whole array at once. [`read_masks`] reads which
//!   points are observed.
//! - A [`memory::Mount`] gives a path to arrays, a table or an output that another program holds.
//! - [`Archive`] is a safetensors file with a checksum.
//! - [`AtomicFile`] and [`write_atomic`] replace a file in one step, or not at all.
//!
//! Every failure is an [`IoError`]: one line that names the file and the cause.
//!
//! ```
//! use ndarray::Array2;
//! use whorls_io::{FieldReader, FieldWriter, Layout};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("fields.npy");
//! let layout = Layout { members: None, trajectories: Some(2), frames: 3, channels: None, ny: 4, nx: 6 };
//! let writer = FieldWriter::create(&path, layout)?;
//! for index in layout.indices() {
//!     writer.write(index, Array2::from_elem((4, 6), index.time as f32).view())?;
//! }
//! writer.finish()?;
//!
//! let reader = FieldReader::open(&path)?;
//! assert_eq!(reader.layout().to_string(), "[2, 3, 4, 6]");
//! assert_eq!(reader.read(whorls_io::FrameIndex::new(1, 2))?[[0, 0]], 2.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod archive;
mod atomic;
mod axes;
mod describe;
mod description;
mod dtype;
mod error;
mod evidence;
mod file;
mod formats;
mod georeference;
mod layout;
pub mod memory;
mod note;
mod output;
mod packing;
mod partial;
mod reader;
mod resample;
mod roles;
mod scratch;
mod select;
mod sentinels;
mod series;
mod source;
mod spool;
mod table;
mod writer;

pub use archive::Archive;
pub use atomic::{AtomicFile, check_writable, paths_collide, write_atomic};
pub use axes::{Axes, Axis};
pub use description::{
    Alignment, Attribute, Attributes, Description, Dimension, TimeStep, Variable,
};
pub use error::{Cause, IoError, Result, printable};
pub use georeference::{
    ChannelName, Conversion, Correspondence, Extent, Georeference, Mask, MatchError,
    ObservationFiles, Periods, Readings,
};
pub use layout::{FrameIndex, Layout};
pub use memory::exists;
pub use note::{Finding, Note};
pub use partial::discard_partial_outputs;
pub use reader::{FieldReader, read_fields, read_masks};
pub use select::Selection;
pub use table::TableColumns;
pub use writer::{FieldWriter, write_fields};
