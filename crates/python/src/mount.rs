//! Python's arrays and tables under paths, and outputs as NumPy arrays.

use std::collections::BTreeMap;
use std::io;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, PoisonError};

use memmap2::MmapRaw;
use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use whorls::io::memory::{self, Column, Contents, Dataset, Lazy, Output, ReadAt, Stored, Values};
use whorls::io::{Attribute, Attributes};
use whorls::ndarray::ArrayView1;

use crate::caller::on_caller;
use crate::failure;

#[derive(FromPyObject)]
enum GivenAttribute {
    Text(String),
    Numbers(Vec<f64>),
}

fn attributes(given: BTreeMap<String, GivenAttribute>) -> Attributes {
    let convert = |(name, value)| match value {
        GivenAttribute::Text(text) => (name, Attribute::Text(text)),
        GivenAttribute::Numbers(numbers) => (name, Attribute::Numbers(numbers)),
    };
    given.into_iter().map(convert).collect()
}

/// `whorls._inputs.Array`.
#[derive(FromPyObject)]
pub struct GivenArray<'py> {
    name: String,
    shape: Vec<usize>,
    dimensions: Vec<String>,
    dtype: String,
    attributes: BTreeMap<String, GivenAttribute>,
    values: GivenValues<'py>,
}

#[derive(FromPyObject)]
enum GivenValues<'py> {
    Bytes(PyReadonlyArray1<'py, u8>),
    Lazy {
        chunk: Option<Vec<u64>>,
        read: Py<PyAny>,
    },
    Text(Vec<String>),
}

#[derive(FromPyObject)]
pub enum GivenColumn<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Labels(Vec<String>, PyReadonlyArray1<'py, i64>),
}

/// The bytes of a NumPy array, which are read without the interpreter's lock, as NumPy reads them.
#[derive(Debug)]
struct Buffer {
    bytes: NonNull<[u8]>,
    _owner: Py<PyArray1<u8>>,
}

// SAFETY: the owner keeps the bytes where they are, and they are only ever copied from.
unsafe impl Send for Buffer {}
// SAFETY: likewise.
unsafe impl Sync for Buffer {}

impl ReadAt for Buffer {
    fn read_at(&self, offset: u64, target: &mut [u8]) -> io::Result<()> {
        if offset.saturating_add(target.len() as u64) > self.bytes.len() as u64 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        // SAFETY: the range lies within the owner's bytes, and `target` is not among them.
        unsafe {
            let source = self.bytes.cast::<u8>().add(offset as usize);
            std::ptr::copy_nonoverlapping(source.as_ptr(), target.as_mut_ptr(), target.len());
        }
        Ok(())
    }
}

#[derive(Debug)]
struct Reader {
    chunk: Option<Vec<u64>>,
    read: Arc<Py<PyAny>>,
}

impl Lazy for Reader {
    fn chunk(&self) -> Option<Vec<u64>> {
        self.chunk.clone()
    }

    fn read(&self, start: &[u64], count: &[u64]) -> io::Result<Vec<u8>> {
        let (read, arguments) = (self.read.clone(), (start.to_vec(), count.to_vec()));
        on_caller(move |py| {
            let bytes: PyReadonlyArray1<u8> = read.bind(py).call1(arguments)?.extract()?;
            Ok(bytes.as_slice()?.to_vec())
        })
    }
}

impl GivenArray<'_> {
    fn convert(self) -> PyResult<memory::Array> {
        let values = match self.values {
            GivenValues::Bytes(array) => Values::InPlace(Arc::new(Buffer {
                bytes: NonNull::from(array.as_slice()?),
                _owner: (*array).clone().unbind(),
            })),
            GivenValues::Lazy { chunk, read } => {
                let read = Arc::new(read);
                Values::Lazy(Arc::new(Reader { chunk, read }))
            }
            GivenValues::Text(labels) => Values::Text(labels),
        };
        Ok(memory::Array {
            name: self.name,
            shape: self.shape,
            dimensions: self.dimensions,
            dtype: self.dtype,
            attributes: attributes(self.attributes),
            values,
        })
    }
}

/// Keeps a temporary file mapped for the array that shows it.
#[pyclass(frozen, module = "whorls._native")]
struct Mapping(MmapRaw);

/// Contents under a path, until it is closed.
#[pyclass(frozen, module = "whorls._native")]
pub struct Mount {
    /// The path that a call takes.
    #[pyo3(get)]
    path: String,
    mount: Mutex<Option<memory::Mount>>,
}

impl Mount {
    fn new(name: &str, contents: Contents) -> Self {
        let mount = memory::Mount::new(name, contents);
        Self {
            path: mount.path().to_string_lossy().into(),
            mount: Mutex::new(Some(mount)),
        }
    }

    fn unmount(&self) -> Option<memory::Mount> {
        let mount = self.mount.lock();
        mount.unwrap_or_else(PoisonError::into_inner).take()
    }
}

#[pymethods]
impl Mount {
    #[staticmethod]
    fn dataset(
        name: &str,
        arrays: Vec<GivenArray<'_>>,
        attributes: BTreeMap<String, GivenAttribute>,
    ) -> PyResult<Self> {
        let dataset = Dataset {
            arrays: (arrays.into_iter().map(GivenArray::convert)).collect::<PyResult<_>>()?,
            attributes: self::attributes(attributes),
        };
        Ok(Self::new(name, Contents::Dataset(dataset)))
    }

    #[staticmethod]
    fn table(
        py: Python<'_>,
        name: &str,
        columns: Vec<(String, GivenColumn<'_>)>,
    ) -> PyResult<Self> {
        let convert = |(heading, column)| {
            let column = match column {
                GivenColumn::Numbers(numbers) => Column::Numbers(numbers.to_vec()?),
                GivenColumn::Labels(labels, codes) => {
                    let codes = codes.to_vec()?;
                    Column::Labels { labels, codes }
                }
            };
            Ok((heading, column))
        };
        let columns: Vec<_> = columns.into_iter().map(convert).collect::<PyResult<_>>()?;
        let table = py.detach(|| Contents::table(&columns))?;
        Ok(Self::new(&format!("{name}.csv"), table))
    }

    #[staticmethod]
    fn file(name: &str, contents: &[u8]) -> Self {
        Self::new(name, Contents::Bytes(contents.into()))
    }

    #[staticmethod]
    fn output(name: &str, most_in_memory: u64) -> Self {
        Self::new(name, Contents::Output(Output::new(most_in_memory)))
    }

    /// Closes an output, and returns its header as JSON and its bytes.
    fn take<'py>(&self, py: Python<'py>) -> PyResult<(String, Bound<'py, PyArray1<u8>>)> {
        let written = self.unmount().and_then(|mount| mount.take_written());
        let written = written.ok_or_else(|| failure(format!("{} was not written", self.path)))?;
        let bytes = match written.values {
            Stored::Memory(bytes) => bytes.into_pyarray(py),
            Stored::File(file) => {
                let mapping = Bound::new(py, Mapping(MmapRaw::map_raw(&file)?))?;
                let (start, length) = (mapping.get().0.as_mut_ptr(), mapping.get().0.len());
                // SAFETY: the file has no name, so only this array reaches its bytes, and the
                // mapping lives as long as the array, whose base it becomes.
                unsafe {
                    let view = ArrayView1::from_shape_ptr(length, start.cast_const());
                    PyArray1::borrow_from_array(&view, mapping.into_any())
                }
            }
        };
        Ok((written.header.to_string(), bytes))
    }

    fn close(&self) {
        self.unmount();
    }
}
