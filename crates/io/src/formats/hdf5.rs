//! HDF5, and so NetCDF-4, through the `hdf5-reader` crate.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use hdf5_reader::error::Error;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::layout::DataLayout;
use hdf5_reader::{
    ByteOrder, Dataset, Datatype, H5Type, Hdf5File, OpenOptions, SliceInfo, SliceInfoElem,
};

use super::{
    Array, MAX_AXES, MAX_OBJECTS, Storage, StoredAttribute, Strided, TEXT, at_most, by_name,
};
use crate::description::text;
use crate::dtype::{Dtype, Kind};
use crate::{Attributes, Cause};

/// The most bytes in a chunk, once it is inflated.
const MAX_CHUNK_BYTES: usize = 1 << 28;

/// The most bytes in the name of an array, with its groups.
const MAX_NAME_BYTES: usize = 1 << 10;

/// How NetCDF-4 names the array that stands for a dimension without coordinates.
const NO_COORDINATES: &str = "This is a netCDF dimension but not a netCDF variable";

/// Whether the signature starts the file, or follows a user block as in MATLAB's files.
pub(super) fn is_signed(start: &[u8]) -> bool {
    let mut offsets = [0].into_iter().chain((9..16).map(|power| 1 << power));
    offsets.any(|offset| start.get(offset..offset + 8) == Some(b"\x89HDF\r\n\x1a\n"))
}

impl From<Error> for Cause {
    fn from(error: Error) -> Self {
        let remedy = match error {
            Error::UnsupportedFilter(_) => "; save it with gzip (zlib) compression, or none",
            _ => "",
        };
        Self::Hdf5(format!("{:.200}{remedy}", error.to_string()))
    }
}

/// Turns a panic of the library on a damaged file into an error.
fn guarded<T>(work: impl FnOnce() -> Result<T, Cause>) -> Result<T, Cause> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Cause::Hdf5("its structure is inconsistent".into())))
}

pub(super) fn list(path: &Path) -> Result<(Vec<Array>, Attributes), Cause> {
    guarded(|| {
        // Every chunk is read once, so a cache would only cost memory.
        let options = OpenOptions::default()
            .with_chunk_cache_bytes(0)
            .with_max_chunk_bytes(MAX_CHUNK_BYTES)
            .with_max_read_bytes(MAX_CHUNK_BYTES);
        let file = Hdf5File::open_with_options(path, options)?;
        let datasets = datasets(&file)?;
        let names = datasets
            .iter()
            .rev()
            .map(|(name, dataset)| (dataset.address(), Arc::from(&**name)));
        let names = names.collect();
        let mut arrays = Vec::new();
        for (name, dataset) in datasets {
            let array = array(&file, name, dataset, &names)?;
            if !text(&array.attributes, "NAME").is_some_and(|name| name.starts_with(NO_COORDINATES))
            {
                arrays.push(array);
            }
        }
        Ok((
            arrays,
            by_name(attributes(&file.root_group()?.attributes()?)),
        ))
    })
}

/// Every dataset, with its path. Links may form loops, so each group is visited once.
fn datasets(file: &Hdf5File) -> Result<Vec<(String, Dataset)>, Cause> {
    let (mut found, mut visited) = (Vec::new(), HashSet::new());
    let mut pending = vec![(String::new(), file.root_group()?)];
    while let Some((prefix, group)) = pending.pop() {
        if !visited.insert(group.address()) {
            continue;
        }
        let (groups, datasets) = group.members()?;
        let count = visited.len() + pending.len() + found.len() + groups.len() + datasets.len();
        at_most(count as u64, MAX_OBJECTS, "arrays and groups")?;
        at_most(prefix.len() as u64, MAX_NAME_BYTES, "bytes in a name")?;
        pending.extend(
            groups
                .into_iter()
                .map(|group| (format!("{prefix}{}/", group.name()), group)),
        );
        found.extend(
            datasets
                .into_iter()
                .map(|dataset| (format!("{prefix}{}", dataset.name()), dataset)),
        );
    }
    // Headers are allocated as the arrays are created, so this is the order that ncdump shows.
    found.sort_by_key(|(name, dataset)| (dataset.address(), name.clone()));
    Ok(found)
}

fn array(
    file: &Hdf5File,
    name: String,
    dataset: Dataset,
    names: &HashMap<u64, Arc<str>>,
) -> Result<Array, Cause> {
    at_most(dataset.ndim() as u64, MAX_AXES, "axes in an array")?;
    let length = |&n| usize::try_from(n).unwrap_or(usize::MAX);
    let shape: Vec<_> = dataset.shape().iter().map(length).collect();
    let (dtype, stored) = (dtype(dataset.dtype()), dataset.attributes());

    // A dimension scale names an axis, and failing that a label does.
    let find = |name| stored.iter().find(|attribute| attribute.name == name);
    let labels = find("DIMENSION_LABELS").and_then(|labels| labels.read_strings().ok());
    let dimension = |axis: usize| {
        let scale = || {
            let mut lists = find("DIMENSION_LIST")?
                .raw_data
                .chunks(dataset.vlen_reference_size());
            let size = usize::from(file.superblock().offset_size);
            let scales = dataset
                .resolve_vlen_reference_bytes(lists.nth(axis)?, size)
                .ok()?;
            let bytes = scales.get(..size)?.iter().rev();
            names
                .get(&bytes.fold(0, |address, &byte| address << 8 | u64::from(byte)))
                .cloned()
        };
        let label = || labels.as_ref()?.get(axis).filter(|label| !label.is_empty());
        scale().or_else(|| label().map(|label| Arc::from(&**label)))
    };
    let dimensions = (0..shape.len()).map(dimension).collect();

    let storage = match (&dtype, contiguous_offset(file, &dataset)?) {
        (Ok(dtype), Some(offset)) => Storage::Plain(Strided::packed(offset, &shape, dtype.size)),
        _ => Storage::Hdf5(Chunks(Box::new(dataset))),
    };
    let array = Array::new(name, shape, dtype, storage).with_attributes(attributes(&stored));
    Ok(Array {
        dimensions,
        ..array
    })
}

/// Where the values start, if they lie in this file in one piece.
fn contiguous_offset(file: &Hdf5File, dataset: &Dataset) -> Result<Option<u64>, Cause> {
    let mut offset = None;
    for message in &file.get_or_parse_header(dataset.address())?.messages {
        match message {
            HdfMessage::ExternalFiles(_) => return Ok(None),
            HdfMessage::DataLayout(message) => {
                // An array that was never written has an address past any file.
                if let DataLayout::Contiguous { address, .. } = message.layout
                    && address < file.storage().len()
                {
                    offset = address.checked_add(file.superblock().base_address);
                }
            }
            _ => {}
        }
    }
    Ok(offset)
}

fn dtype(datatype: &Datatype) -> Result<Dtype, String> {
    let (kind, size, order) = match *datatype {
        Datatype::FloatingPoint { size, byte_order } => (Kind::Float, size, byte_order),
        Datatype::FixedPoint {
            size,
            signed,
            byte_order,
        } => (
            if signed { Kind::Signed } else { Kind::Unsigned },
            size,
            byte_order,
        ),
        // This is how h5py stores booleans.
        Datatype::Enum {
            ref base,
            ref members,
        } if members.len() == 2 => {
            return dtype(base).map(|base| Dtype {
                kind: Kind::Boolean,
                ..base
            });
        }
        Datatype::String { .. } | Datatype::VarLen { .. } => return Err(TEXT.into()),
        Datatype::Compound { .. } => return Err("records or complex numbers".into()),
        _ => return Err("values of an unsupported type".into()),
    };
    Dtype::new(kind, size.into(), order == ByteOrder::BigEndian)
        .ok_or_else(|| format!("numbers of {size} bytes"))
}

/// The attributes that are numbers or text.
fn attributes(stored: &[hdf5_reader::Attribute]) -> Vec<StoredAttribute> {
    let convert = |attribute: &hdf5_reader::Attribute| {
        let name = attribute.name.clone();
        Some(match dtype(&attribute.datatype) {
            Ok(dtype) => StoredAttribute::numbers(name, dtype, &attribute.raw_data),
            Err(_) => StoredAttribute::text(name, attribute.read_strings().ok()?.join("\n")),
        })
    };
    stored.iter().filter_map(convert).collect()
}

/// An array that is not one run of bytes.
pub(crate) struct Chunks(Box<Dataset>);

impl fmt::Debug for Chunks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Chunks").field(&self.0.name()).finish()
    }
}

impl Chunks {
    /// The side of a chunk along a stored axis.
    pub(crate) fn side(&self, axis: usize) -> usize {
        self.0
            .chunks()
            .and_then(|sides| sides.get(axis).copied())
            .map_or(1, |side| side as usize)
    }

    /// The stored bytes of a box of `size`-byte values, given its start and length on each axis.
    pub(crate) fn read(
        &self,
        ranges: impl Iterator<Item = (usize, usize)>,
        size: usize,
    ) -> Result<Vec<u8>, Cause> {
        let slice = |(start, count)| SliceInfoElem::Slice {
            start: start as u64,
            end: (start + count) as u64,
            step: 1,
        };
        let selection = SliceInfo {
            selections: ranges.map(slice).collect(),
        };
        guarded(|| match size {
            1 => self.bytes::<1>(&selection),
            2 => self.bytes::<2>(&selection),
            4 => self.bytes::<4>(&selection),
            _ => self.bytes::<8>(&selection),
        })
    }

    fn bytes<const SIZE: usize>(&self, selection: &SliceInfo) -> Result<Vec<u8>, Cause> {
        let values = self.0.read_slice::<Raw<SIZE>>(selection)?;
        let values = values.into_raw_vec_and_offset().0.into_iter();
        Ok(values.map(|raw| raw.0).collect::<Vec<_>>().into_flattened())
    }

    pub(crate) fn strings(&self) -> Result<Vec<String>, Cause> {
        guarded(|| Ok(self.0.read_strings()?))
    }
}

/// A value that the library hands over undecoded, so that every format shares one decoder.
#[derive(Clone)]
#[repr(transparent)]
struct Raw<const SIZE: usize>([u8; SIZE]);

impl<const SIZE: usize> H5Type for Raw<SIZE> {
    fn hdf5_type() -> Datatype {
        Datatype::Opaque {
            size: SIZE as u32,
            tag: String::new(),
        }
    }

    fn from_bytes(bytes: &[u8], _: &Datatype) -> Result<Self, Error> {
        let value = bytes.first_chunk().copied().map(Self);
        value.ok_or_else(|| Error::InvalidData("a value is cut short".into()))
    }

    fn element_size(_: &Datatype) -> usize {
        SIZE
    }

    fn native_copy_compatible(_: &Datatype) -> bool {
        true
    }
}
