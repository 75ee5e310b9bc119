//! What can go wrong with a file.

use std::path::{Path, PathBuf};

use crate::Layout;

/// The result of reading or writing a file.
pub type Result<T, E = IoError> = std::result::Result<T, E>;

/// A failure to read or write a file. It displays as one line: the file, then the cause.
#[derive(Debug, thiserror::Error)]
#[error("{}: {}", printable(&path.to_string_lossy()), printable(&cause.to_string()))]
pub struct IoError {
    path: PathBuf,
    cause: Box<Cause>,
}

impl IoError {
    /// Blames the file at `path` for `cause`.
    pub fn new(path: impl AsRef<Path>, cause: impl Into<Cause>) -> Self {
        Self {
            path: path.as_ref().to_owned(),
            cause: Box::new(cause.into()),
        }
    }

    /// The file, as the caller named it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What went wrong.
    pub fn cause(&self) -> &Cause {
        &self.cause
    }
}

/// Makes text safe to print: it escapes control characters, and those that change the direction of
/// a line. Names of files and their contents can bring both into a message.
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control()
            || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}

/// The reason for an [`IoError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The operating system refused.
    #[error(transparent)]
    System(#[from] std::io::Error),
    /// The path is a folder, a device or a pipe.
    #[error("is {0}; name an ordinary file")]
    NotAFile(&'static str),
    /// The folder that should receive the file is missing.
    #[error("the folder {} does not exist; create it first", .0.display())]
    MissingFolder(PathBuf),
    /// The file to be replaced is write-protected.
    #[error("is read-only; remove it or choose another name")]
    ReadOnly,
    /// The file is of another format.
    #[error("is {0}; fields are read from .npy, .npz, NetCDF, HDF5, MATLAB and Zarr files")]
    Format(&'static str),
    /// The HDF5 library refused the file.
    #[error("cannot be read as HDF5 or NetCDF-4: {0}")]
    Hdf5(String),
    /// The Zarr library refused the store.
    #[error("cannot be read as Zarr: {0}")]
    Zarr(String),
    /// Zarr was asked of a build without it.
    #[error("is a Zarr store; build whorls-io with its feature zarr")]
    NoZarr,
    /// Something else stands where a Zarr store is to be written.
    #[error("exists and is not a Zarr store; remove it or choose another name")]
    NotAStore,
    /// A format's library failed to write an output.
    #[error("cannot be written: {0}")]
    Unwritable(String),
    /// An array is listed, but cannot be opened.
    #[error("its array {name:?} cannot be opened: {reason}")]
    Unreadable {
        /// The array.
        name: String,
        /// What the format's library said.
        reason: String,
    },
    /// A virtual dataset draws on one that cannot be found.
    #[error(
        "draws on {dataset:?} in {file:?}, which cannot be opened; put that file back beside it"
    )]
    MissingSource {
        /// The file, as the virtual dataset names it.
        file: String,
        /// The dataset in that file.
        dataset: String,
    },
    /// A value marks a gap although the file does not say so, and gaps are not allowed.
    #[error(
        "the value at {index:?} is {value:?}, which marks a missing one; every value must be present"
    )]
    UndeclaredFill {
        /// The position in the array, one entry an axis.
        index: Vec<usize>,
        /// The value.
        value: f32,
    },
    /// The file's table of contents is beyond a limit.
    #[error("claims more than {limit} {things}, which is the limit")]
    TooMany {
        /// What is counted.
        things: &'static str,
        /// The largest count allowed.
        limit: usize,
    },
    /// An array is larger than any compression could explain.
    #[error("has {found} bytes but claims an array of {size}; it is damaged or mostly unwritten")]
    Expansion {
        /// The bytes in the array.
        size: u64,
        /// The length of the file.
        found: u64,
    },
    /// No array could be one of fields.
    #[error("holds no array of numbers with two axes or more")]
    NoVariables,
    /// The file has several variables, which are listed, and none was chosen.
    #[error("holds several variables ({0}); choose one with --var, or several as channels")]
    SeveralVariables(String),
    /// A variable was asked for that the file lacks.
    #[error("has no variable {name:?}; it holds {known}")]
    NoSuchVariable {
        /// The name asked for.
        name: String,
        /// A list of those that could be chosen.
        known: String,
    },
    /// Variables that should be channels of one frame differ in shape.
    #[error("{:?} has shape {:?} and {:?} has {:?}; variables that are read together must agree", names[0], shapes[0], names[1], shapes[1])]
    UnlikeVariables {
        /// Two of the variables.
        names: [String; 2],
        /// Their shapes.
        shapes: [Vec<usize>; 2],
    },
    /// Two files cannot be parts of one series.
    #[error("cannot be read together with {}: {difference}; give only files of one series", other.display())]
    UnlikeFiles {
        /// The other file.
        other: PathBuf,
        /// How this one differs from it.
        difference: String,
    },
    /// A frame after the end of a run was asked for, where gaps are not allowed.
    #[error("has {frames} frames and the longest run has {longest}; give runs of one length")]
    ShortRun {
        /// The frames in this file.
        frames: usize,
        /// The frames in the longest run.
        longest: usize,
    },
    /// A series of no files was asked for.
    #[error("no file was named; name at least one")]
    NoFiles,
    /// A file of a series is no longer the one that was opened.
    #[error("changed while it was being read; run the command again")]
    Changed,
    /// An attribute that says how values are packed makes no sense.
    #[error("the attribute {attribute} of {variable:?} is not usable; correct or remove it")]
    Packing {
        /// The variable.
        variable: String,
        /// The attribute's name.
        attribute: &'static str,
    },
    /// A description has variables that do not fit the layout.
    #[error("{count} variables cannot share {channels} channels equally")]
    Variables {
        /// The number of variables.
        count: usize,
        /// The number of channels.
        channels: usize,
    },
    /// The `.npy` header cannot be read.
    #[error("the .npy header is damaged: {0}")]
    Header(String),
    /// The array does not hold real numbers.
    #[error("holds {0}; convert the array to float32")]
    Dtype(String),
    /// The array has the wrong number of axes.
    #[error("has shape {shape:?}; expected {expected}")]
    Axes {
        /// The shape in the file.
        shape: Vec<usize>,
        /// The axes that would be accepted.
        expected: &'static str,
    },
    /// An axis has length zero.
    #[error("shape {0} has an empty axis; at least one frame of one point is needed")]
    EmptyAxis(Layout),
    /// The array is beyond one of the limits of [`Layout`].
    #[error("shape {layout} is too large; the limit is {limit} {unit}")]
    TooLarge {
        /// The refused shape.
        layout: Layout,
        /// The largest count allowed.
        limit: u64,
        /// What is counted.
        unit: &'static str,
    },
    /// The whole array was asked for, and memory cannot hold it.
    #[error("shape {0} does not fit in memory; use fewer frames or read them one at a time")]
    OutOfMemory(Layout),
    /// The file ends early.
    #[error("is truncated: it has {found} bytes of the {expected} that its header promises")]
    Truncated {
        /// The length in bytes that the header implies.
        expected: u64,
        /// The length of the file.
        found: u64,
    },
    /// The file goes on after its array.
    #[error("has {0} trailing bytes after the array; it is damaged or holds several arrays")]
    TrailingBytes(u64),
    /// An array could not be copied to the system's temporary folder.
    #[error(
        "cannot unpack this array in the temporary folder ({0}); set TMPDIR to a folder with room for it"
    )]
    Spool(std::io::Error),
    /// A list of axes makes no sense.
    #[error("{0}; list each stored axis once, as member, trajectory, time, channel, y or x")]
    BadAxes(String),
    /// The file does not tell what its axes mean.
    #[error(
        "has shape {shape}, and {reason}; say what each axis is with --axes, \
         choosing from member, trajectory, time, channel, y and x"
    )]
    AmbiguousAxes {
        /// The stored shape, with any names.
        shape: String,
        /// What is unclear.
        reason: String,
    },
    /// The frames are not evenly spaced in time.
    #[error(
        "the times are unevenly spaced: frame {frame} comes {step} after the one before, \
         and frame 1 comes {usual} after frame 0; resample them, with NaN for missing frames"
    )]
    UnevenTimes {
        /// The first frame that is out of step.
        frame: usize,
        /// The interval before it.
        step: f64,
        /// The first interval.
        usual: f64,
    },
    /// An output has the extension of a format that is only read.
    #[error("cannot write .{0} files; end the name in .zarr, .nc or .npy")]
    OutputFormat(String),
    /// A value is infinite or NaN.
    #[error("the value at {index:?} is {value}; every value must be finite")]
    NotFinite {
        /// The position in the array, one entry an axis.
        index: Vec<usize>,
        /// The value.
        value: f64,
    },
    /// A finite value would become infinite in single precision.
    #[error("the value at {index:?} is {value:e}, beyond the range of float32; rescale the data")]
    OutOfRange {
        /// The position in the array, one entry an axis.
        index: Vec<usize>,
        /// The value.
        value: f64,
    },
    /// A frame outside the array was named.
    #[error("there is no {index} in shape {layout}")]
    NoSuchFrame {
        /// The frame asked for.
        index: crate::FrameIndex,
        /// The shape of the array.
        layout: Layout,
    },
    /// A frame to be written has the wrong grid.
    #[error("a frame of shape {found:?} does not fit shape {layout}")]
    FrameShape {
        /// The shape of the frame.
        found: Vec<usize>,
        /// The shape of the array.
        layout: Layout,
    },
    /// An array was finished with a frame unwritten.
    #[error("{0} was never written, so the file was not saved")]
    MissingFrame(crate::FrameIndex),
    /// The file is of another format.
    #[error("is {0}, not a safetensors file")]
    NotSafetensors(&'static str),
    /// A file does not parse, or does not match its checksum.
    #[error("the file is damaged ({0}); restore it from a copy or write it again")]
    Damaged(String),
    /// A safetensors file comes from another program.
    #[error("is a safetensors file that Whorls did not write: it has no checksum")]
    NoChecksum,
    /// A tensor is not in single precision.
    #[error("tensor {name:?} has dtype {dtype}; only F32 is supported")]
    TensorDtype {
        /// The tensor's name.
        name: String,
        /// Its dtype, as safetensors spells it.
        dtype: String,
    },
    /// A tensor holds an infinity or a NaN.
    #[error("tensor {name:?} holds {value}; every weight must be finite")]
    TensorNotFinite {
        /// The tensor's name.
        name: String,
        /// The first such value.
        value: f32,
    },
    /// A tensor or a metadata entry has a name that the format uses.
    #[error("the name {0:?} is reserved; choose another")]
    ReservedName(&'static str),
}

/// Runs `work`, and names `path` in its error.
pub(crate) fn about<T>(path: &Path, work: impl FnOnce() -> Result<T, Cause>) -> Result<T> {
    work().map_err(|cause| IoError::new(path, cause))
}
