//! Named arrays in memory, or behind a function that reads them.

use std::fmt::Debug;
use std::io;
use std::sync::Arc;

use crate::formats::{self, Blocks, Storage, Strided, TEXT, npy};
use crate::scratch::{Backing, ReadAt};
use crate::{Attributes, Cause};

/// The values that are asked of a [`Lazy`] array at once, unless a chunk has more: one frame of 256².
const LAZY_BLOCK: usize = 1 << 16;

/// Fields with their coordinates, by the conventions of NetCDF.
#[derive(Debug, Clone, Default)]
pub struct Dataset {
    /// The coordinates of a dimension are the array of its name.
    pub arrays: Vec<Array>,
    /// Those of the whole.
    pub attributes: Attributes,
}

/// One array of a [`Dataset`].
#[derive(Debug, Clone)]
pub struct Array {
    /// An array alone needs none, and is then read as a `.npy` file is.
    pub name: String,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The names of the first so many axes.
    pub dimensions: Vec<String>,
    /// The type of its numbers in NumPy's notation, such as `<f4`.
    pub dtype: String,
    /// Such as `units`.
    pub attributes: Attributes,
    /// Where they are.
    pub values: Values,
}

/// Where the values of an [`Array`] are.
#[derive(Debug, Clone)]
pub enum Values {
    /// In C order from offset 0. Frames are read from there when they are needed.
    InPlace(Arc<dyn ReadAt>),
    /// Behind a function. Each is read once, into the system's temporary folder, as those of a
    /// compressed file are.
    Lazy(Arc<dyn Lazy>),
    /// The labels along one axis.
    Text(Vec<String>),
}

/// An array of which another library computes or reads any box.
pub trait Lazy: Debug + Send + Sync {
    /// The shape of the pieces that cost as much to read in part as in whole, if there are any.
    fn chunk(&self) -> Option<Vec<u64>>;

    /// The bytes of a box, in C order.
    fn read(&self, start: &[u64], count: &[u64]) -> io::Result<Vec<u8>>;
}

impl Array {
    /// An array without names or attributes.
    pub fn unnamed(shape: Vec<usize>, dtype: String, values: Values) -> Self {
        Self {
            name: String::new(),
            shape,
            dimensions: Vec::new(),
            dtype,
            attributes: Attributes::new(),
            values,
        }
    }

    /// Its entry in a catalogue.
    pub(crate) fn listed(&self) -> formats::Array {
        let dtype = match self.values {
            Values::Text(_) => Err(TEXT.into()),
            _ => npy::dtype(&self.dtype),
        };
        let size = dtype.as_ref().map_or(1, |dtype| dtype.size);
        let storage = match &self.values {
            Values::InPlace(bytes) => Storage::Memory(
                Backing::Open(bytes.clone()),
                Strided::packed(0, &self.shape, size),
            ),
            other => Storage::Blocks(Arc::new(other.clone())),
        };
        let name = |axis| Some(Arc::from(self.dimensions.get(axis).map(String::as_str)?));
        formats::Array {
            dimensions: (0..self.shape.len()).map(name).collect(),
            attributes: self.attributes.clone(),
            ..formats::Array::new(self.name.clone(), self.shape.clone(), dtype, storage)
        }
    }
}

impl Blocks for Values {
    fn chunk(&self) -> Option<Vec<u64>> {
        match self {
            Self::Lazy(lazy) => lazy.chunk(),
            _ => None,
        }
    }

    /// No file could have forged its size.
    fn stored_bytes(&self) -> Result<u64, Cause> {
        Ok(u64::MAX)
    }

    fn block(&self) -> usize {
        LAZY_BLOCK
    }

    fn read(&self, start: &[u64], count: &[u64]) -> Result<Vec<u8>, Cause> {
        match self {
            Self::Lazy(lazy) => Ok(lazy.read(start, count)?),
            _ => Err(Cause::Dtype(TEXT.into())),
        }
    }

    fn strings(&self) -> Result<Vec<String>, Cause> {
        match self {
            Self::Text(labels) => Ok(labels.clone()),
            _ => Err(Cause::Dtype("no text".into())),
        }
    }
}
