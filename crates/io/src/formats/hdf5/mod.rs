//! HDF5, and so NetCDF-4 and MATLAB 7.3, through the `rust-hdf5` crate.

mod addresses;
mod layouts;
mod types;
mod values;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use rust_hdf5::{H5Dataset, H5File, H5Group, Hdf5Error, LinkClass};

use self::addresses::Addresses;
use self::values::Values;
use super::{Array, MAX_AXES, MAX_OBJECTS, Storage, Strided, at_most, by_name, guarded};
use crate::description::text;
use crate::dtype::Dtype;
use crate::{Attributes, Cause};

/// The most bytes in the name of an array, with its groups.
const MAX_NAME_BYTES: usize = 1 << 10;

/// How NetCDF-4 names the array that stands for a dimension without coordinates.
pub(crate) const NO_COORDINATES: &str = "This is a netCDF dimension but not a netCDF variable";

/// Whether the signature starts the file, or follows a user block as in MATLAB's files.
pub(super) fn is_signed(start: &[u8]) -> bool {
    let mut offsets = [0].into_iter().chain((9..16).map(|power| 1 << power));
    offsets.any(|offset| start.get(offset..offset + 8) == Some(b"\x89HDF\r\n\x1a\n"))
}

impl From<Hdf5Error> for Cause {
    fn from(error: Hdf5Error) -> Self {
        Self::Hdf5(format!("{:.300}", error.to_string()))
    }
}

pub(super) fn list(path: &Path) -> Result<(Vec<Array>, Attributes), Cause> {
    guarded(|| {
        // Cluster file systems often have no locks.
        let file = H5File::options().no_locking().open(path)?;
        let datasets = datasets(&file)?;
        let addresses = Addresses::open(path, datasets.iter().map(|(name, _)| &**name))?;
        let mut arrays = Vec::new();
        for (name, dataset) in datasets {
            let array = match dataset {
                Ok(dataset) => array(path, name, dataset, &addresses)?,
                Err(reason) => Array::unreadable(name, reason),
            };
            if !text(&array.attributes, "NAME").is_some_and(|name| name.starts_with(NO_COORDINATES))
            {
                arrays.push(layouts::the_well(&file, array));
            }
        }
        let attributes = types::attributes(file.attr_names()?, |name| file.attr(name))?;
        Ok((arrays, by_name(attributes)))
    })
}

/// A dataset, or what stands in its place.
type Opened = Result<H5Dataset, String>;

/// Every dataset with its path, in the order of the file's listing.
fn datasets(file: &H5File) -> Result<Vec<(String, Opened)>, Cause> {
    // This names each dataset once, even where links form a loop.
    let mut names = file.dataset_names()?;
    at_most(names.len() as u64, MAX_OBJECTS, "arrays")?;
    // MATLAB keeps the contents of cell arrays and objects here.
    names.retain(|name| !name.starts_with("#refs#") && !name.starts_with("#subsystem#"));
    let parents = names
        .iter()
        .filter_map(|name| Some(name.rsplit_once('/')?.0));
    let mut seen = HashSet::new();
    let groups: Vec<_> = parents
        .filter(|&name| seen.insert(name))
        .map(str::to_owned)
        .collect();
    let root = file.root_group();
    external(file, &root, "", &mut names)?;
    for name in groups.into_iter().chain(root.group_names()?) {
        external(file, &root.group(&name)?, &format!("{name}/"), &mut names)?;
    }

    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    let open = |name: String| {
        at_most(name.len() as u64, MAX_NAME_BYTES, "bytes in a name")?;
        let dataset = file.dataset(&name);
        Ok((
            name,
            dataset.map_err(|error| format!("{:.300}", error.to_string())),
        ))
    };
    names.into_iter().map(open).collect()
}

/// Adds the links of a group that lead to other files: datasets, and those of a linked group.
fn external(
    file: &H5File,
    group: &H5Group,
    prefix: &str,
    names: &mut Vec<String>,
) -> Result<(), Cause> {
    for link in group.link_names()? {
        if let LinkClass::External { .. } = group.link_class(&link)? {
            let name = format!("{prefix}{link}");
            match file
                .root_group()
                .group(&name)
                .and_then(|group| group.dataset_names())
            {
                Ok(inner) => names.extend(inner.iter().map(|inner| format!("{name}/{inner}"))),
                Err(_) => names.push(name),
            }
        }
    }
    at_most(names.len() as u64, MAX_OBJECTS, "arrays").map(drop)
}

fn array(
    path: &Path,
    name: String,
    dataset: H5Dataset,
    addresses: &Addresses,
) -> Result<Array, Cause> {
    let Ok(datatype) = dataset.datatype() else {
        return Ok(Array::unreadable(name, "its type is not supported".into()));
    };
    let length = |n| usize::try_from(n).unwrap_or(usize::MAX);
    let shape: Vec<_> = dataset.shape()?.into_iter().map(length).collect();
    at_most(shape.len() as u64, MAX_AXES, "axes in an array")?;
    let attributes = types::attributes(dataset.attr_names()?, |name| dataset.attr(name))?;

    // A dimension scale names an axis, and failing that a label does.
    let labels = dataset
        .attr("DIMENSION_LABELS")
        .and_then(|labels| labels.read_strings_lossy());
    let scales = dataset
        .attr("DIMENSION_LIST")
        .and_then(|list| list.read_raw());
    let dimension = |axis: usize| {
        let scale = addresses.scale(scales.as_deref().unwrap_or_default(), axis);
        let label = || {
            labels
                .as_ref()
                .ok()?
                .get(axis)
                .filter(|label| !label.is_empty())
        };
        scale.or_else(|| label().map(|label| Arc::from(&**label)))
    };
    let dimensions = (0..shape.len()).map(dimension).collect();

    let (dtype, storage) = match (types::dtype(&datatype), addresses.contiguous(&name)) {
        (Ok(dtype), Some(offset)) => (
            Ok(dtype),
            Storage::Plain(Strided::packed(offset, &shape, dtype.size)),
        ),
        (dtype, _) => {
            let values = Values::new(path, dataset);
            (dtype.map(Dtype::native), Storage::Blocks(Arc::new(values)))
        }
    };
    let array = Array::new(name, shape, dtype, storage).with_attributes(attributes);
    Ok(layouts::matlab(Array {
        dimensions,
        ..array
    }))
}
