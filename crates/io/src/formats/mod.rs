//! The file formats of arrays. Each reader lists a file's contents as a [`Catalogue`].

mod entry;
pub(crate) mod hdf5;
mod matlab;
mod netcdf;
pub(crate) mod npy;
mod npz;
#[cfg(feature = "zarr")]
mod zarr;

use std::fmt::Debug;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use crate::dtype::{Dtype, Kind};
use crate::file::{Shared, describe, open_with_start, zarr_root};
use crate::memory::{self, Contents, Lease};
use crate::scratch::{Backing, Scratch};
use crate::{Attribute, Attributes, Cause};

/// The most arrays, groups or dimensions in a file.
const MAX_OBJECTS: usize = 1 << 16;

/// The most axes of an array.
const MAX_AXES: usize = 64;

/// The most bytes in a chunk, once it is decoded.
pub(crate) const MAX_CHUNK_BYTES: usize = 1 << 30;

/// What a file holds. No values have been read.
#[derive(Debug)]
pub(crate) struct Catalogue {
    /// Of a Zarr store, the file that describes its root. A mount has none.
    file: Option<Arc<Shared<File>>>,
    pub(crate) lease: Lease,
    /// How a [`Source`](crate::source::Source) that reads the file in place gets at it.
    pub(crate) backing: Backing,
    /// Where other sources are unpacked.
    pub(crate) scratch: Arc<Scratch>,
    /// The file's length in bytes.
    pub(crate) length: u64,
    pub(crate) arrays: Vec<Array>,
    pub(crate) attributes: Attributes,
}

/// One array of a file.
#[derive(Debug, Clone)]
pub(crate) struct Array {
    /// As `group/name`. That of a `.npy` file is empty.
    pub(crate) name: String,
    pub(crate) shape: Vec<usize>,
    /// The name of each axis, which is also that of the array of its coordinates, if there is one.
    pub(crate) dimensions: Vec<Option<Arc<str>>>,
    /// The type of its numbers, or what it holds instead.
    pub(crate) dtype: Result<Dtype, String>,
    pub(crate) attributes: Attributes,
    /// The names of the attributes that are stored as floats.
    pub(crate) float_attributes: Vec<String>,
    /// Whether its format has a custom for the order of this many axes.
    pub(crate) has_usual_order: bool,
    pub(crate) storage: Storage,
}

/// What [`Array::dtype`] says of strings and characters.
pub(crate) const TEXT: &str = "text";

/// Where an array's values are.
#[derive(Debug, Clone)]
pub(crate) enum Storage {
    /// In the file as they are.
    Plain(Strided),
    /// In memory as they are.
    Memory(Backing, Strided),
    /// In an entry of the file, once that is checked and decoded.
    Entry(entry::Entry, Strided),
    /// Wherever the format's library finds them.
    Blocks(Arc<dyn Blocks>),
    /// Out of reach, for this reason.
    Unreadable(String),
}

/// An array of which a library reads any box.
pub(crate) trait Blocks: Debug + Send + Sync {
    /// The shape of the pieces that are decoded as a whole, if there are any.
    fn chunk(&self) -> Option<Vec<u64>>;

    /// The bytes in the files that hold it. It is an error if one is missing.
    fn stored_bytes(&self) -> Result<u64, Cause>;

    /// The most values to ask for at once, unless a chunk has more.
    fn block(&self) -> usize {
        crate::spool::BLOCK
    }

    /// The values of a box, in C order.
    fn read(&self, start: &[u64], count: &[u64]) -> Result<Vec<u8>, Cause>;

    /// All the values of an array of text.
    fn strings(&self) -> Result<Vec<String>, Cause>;
}

/// Turns a panic of a library on a damaged file into an error.
fn guarded<T>(work: impl FnOnce() -> Result<T, Cause>) -> Result<T, Cause> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Cause::Damaged("its structure is inconsistent".into())))
}

/// The place of the first value, and the step along each stored axis, in bytes.
#[derive(Debug, Clone)]
pub(crate) struct Strided {
    pub(crate) offset: u64,
    pub(crate) strides: Vec<u64>,
}

impl Strided {
    /// An array of `size`-byte values in C order.
    pub(crate) fn packed(offset: u64, shape: &[usize], size: usize) -> Self {
        let strides = (1..=shape.len())
            .map(|axis| bytes(&shape[axis..], size))
            .collect();
        Self { offset, strides }
    }

    /// The same in Fortran order.
    fn first_fastest(offset: u64, shape: &[usize], size: usize) -> Self {
        let strides = (0..shape.len())
            .map(|axis| bytes(&shape[..axis], size))
            .collect();
        Self { offset, strides }
    }

    /// The offset just after the last value.
    pub(crate) fn end(&self, shape: &[usize], size: usize) -> u64 {
        let spans = shape.iter().zip(&self.strides);
        spans
            .map(|(&n, stride)| stride.saturating_mul(n.saturating_sub(1) as u64))
            .fold(self.offset.saturating_add(size as u64), u64::saturating_add)
    }
}

/// The bytes in an array of `size`-byte values. A forged shape saturates it.
pub(crate) fn bytes(shape: &[usize], size: usize) -> u64 {
    shape
        .iter()
        .fold(size as u64, |bytes, &n| bytes.saturating_mul(n as u64))
}

impl Catalogue {
    /// Lists a file of any format, which is told by its content and not by its name.
    pub(crate) fn open(path: &Path) -> Result<Self, Cause> {
        if let Some(contents) = memory::find(path) {
            return Self::mounted(&contents);
        }
        let root = zarr_root(path);
        let (file, start) = open_with_start(root.as_deref().unwrap_or(path), npy::MAX_BYTES)?;
        let length = file.metadata()?.len();
        let (arrays, attributes) = match start[..] {
            #[cfg(feature = "zarr")]
            _ if root.is_some() => zarr::list(path)?,
            #[cfg(not(feature = "zarr"))]
            _ if root.is_some() => return Err(Cause::NoZarr),
            [0x93, b'N', ..] | [0x93] => (
                vec![npy::array(String::new(), &start, length, Storage::Plain)?],
                Attributes::new(),
            ),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
                (npz::list(&file)?, Attributes::new())
            }
            [b'C', b'D', b'F', 1 | 2 | 5, ..] => netcdf::list(&file, length)?,
            _ if matlab::is_signed(&start) => {
                (matlab::list(&file, &start, length)?, Attributes::new())
            }
            _ if hdf5::is_signed(&start) => hdf5::list(path)?,
            _ => {
                return Err(Cause::Format(
                    describe(&start).unwrap_or("of an unknown format"),
                ));
            }
        };
        let file = Arc::new(Shared::new(file));
        Ok(Self {
            backing: Backing::Open(file.clone()),
            scratch: Arc::default(),
            file: Some(file),
            lease: Lease::default(),
            length,
            arrays,
            attributes,
        })
    }

    fn mounted(contents: &Arc<Contents>) -> Result<Self, Cause> {
        let Contents::Dataset(dataset) = &**contents else {
            return Err(Cause::Format("a table or a model"));
        };
        Ok(Self {
            file: None,
            lease: Lease::on(contents),
            backing: Backing::Open(Arc::new(Vec::new())),
            scratch: Arc::default(),
            length: 0,
            arrays: dataset.arrays.iter().map(memory::Array::listed).collect(),
            attributes: dataset.attributes.clone(),
        })
    }

    /// Makes its sources hold no file open but the `scratch`. It was opened from `path`.
    pub(crate) fn in_series(self, path: &Path, scratch: &Arc<Scratch>) -> Result<Self, Cause> {
        let backing = match &self.file {
            Some(file) => Backing::closed(path, &file.lock())?,
            None => self.backing,
        };
        Ok(Self {
            backing,
            scratch: scratch.clone(),
            ..self
        })
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Array> {
        self.arrays.iter().find(|array| array.name == name)
    }
}

impl Array {
    /// An array without names or attributes.
    pub(crate) fn new(
        name: String,
        shape: Vec<usize>,
        dtype: Result<Dtype, String>,
        storage: Storage,
    ) -> Self {
        Self {
            name,
            dimensions: vec![None; shape.len()],
            shape,
            dtype,
            attributes: Attributes::new(),
            float_attributes: Vec::new(),
            has_usual_order: true,
            storage,
        }
    }

    /// An array that is listed but cannot be opened, which does not spoil the others.
    fn unreadable(name: String, reason: String) -> Self {
        let dtype = Err("nothing that can be read".into());
        Self::new(name, Vec::new(), dtype, Storage::Unreadable(reason))
    }

    /// The type of its numbers, or why it has none.
    pub(crate) fn numbers(&self) -> Result<Dtype, Cause> {
        match &self.storage {
            Storage::Unreadable(reason) => Err(Cause::Unreadable {
                name: self.name.clone(),
                reason: reason.clone(),
            }),
            _ => self.dtype.clone().map_err(Cause::Dtype),
        }
    }

    fn with_attributes(mut self, attributes: Vec<StoredAttribute>) -> Self {
        let floats = attributes.iter().filter(|attribute| attribute.is_float);
        self.float_attributes = floats.map(|attribute| attribute.name.clone()).collect();
        self.attributes = by_name(attributes);
        self
    }
}

/// An attribute, with what matters of its stored type.
struct StoredAttribute {
    name: String,
    value: Attribute,
    is_float: bool,
}

impl StoredAttribute {
    fn text(name: String, text: String) -> Self {
        Self {
            name,
            value: Attribute::Text(text),
            is_float: false,
        }
    }

    fn numbers(name: String, dtype: Dtype, bytes: &[u8]) -> Self {
        let value = Attribute::Numbers(dtype.decode(bytes));
        Self {
            name,
            value,
            is_float: dtype.kind == Kind::Float,
        }
    }
}

fn by_name(attributes: Vec<StoredAttribute>) -> Attributes {
    attributes
        .into_iter()
        .map(|attribute| (attribute.name, attribute.value))
        .collect()
}

/// Text that may be padded with zeros.
pub(crate) fn decode_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes)
        .trim_end_matches('\0')
        .to_owned()
}

/// Refuses a `count` of `things` above `limit`.
pub(crate) fn at_most(count: u64, limit: usize, things: &'static str) -> Result<usize, Cause> {
    match usize::try_from(count) {
        Ok(count) if count <= limit => Ok(count),
        _ => Err(Cause::TooMany { things, limit }),
    }
}
