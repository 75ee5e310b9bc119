//! Conventions on top of HDF5 that say what an array is without dimension scales.

use std::sync::Arc;

use rust_hdf5::H5File;

use crate::Attribute;
use crate::description::text;
use crate::dtype::{Dtype, Kind};
use crate::formats::{Array, TEXT, matlab};

/// Names the axes of a field of The Well (Ohana et al. 2024).
///
/// The group `dimensions` lists the spatial axes and holds the coordinates. A field has the axes
/// `[sample, time, space…, component…]`, less those along which its attributes say it is constant.
pub(super) fn the_well(file: &H5File, array: Array) -> Array {
    let names = || {
        let varies = |name| Some(array.attributes.get(name)? != &Attribute::Numbers(vec![0.0]));
        let mut names = Vec::new();
        names.extend(varies("sample_varying")?.then(|| "sample".to_owned()));
        names.extend(varies("time_varying")?.then(|| "dimensions/time".to_owned()));
        let group = file.root_group().group("dimensions").ok()?;
        let space = group.attr("spatial_dims").ok()?.read_strings_lossy().ok()?;
        names.extend(space.iter().map(|name| format!("dimensions/{name}")));
        let components = array.shape.len().checked_sub(names.len())?;
        names.extend(vec!["component".to_owned(); components]);
        Some(
            names
                .into_iter()
                .map(|name| Some(Arc::from(name)))
                .collect(),
        )
    };
    match names() {
        Some(dimensions) => Array {
            dimensions,
            ..array
        },
        None => array,
    }
}

/// Reads what MATLAB 7.3 says of an array in its attributes.
pub(super) fn matlab(mut array: Array) -> Array {
    let Some(class) = text(&array.attributes, "MATLAB_class") else {
        return array;
    };
    match class {
        "char" => array.dtype = Err(format!("MATLAB's {TEXT}")),
        "logical" => {
            array.dtype = array.dtype.map(|dtype| Dtype {
                kind: Kind::Boolean,
                ..dtype
            })
        }
        _ => {}
    }
    array
        .attributes
        .retain(|name, _| !name.starts_with("MATLAB_"));
    // HDF5 lists the axes in reverse, so MATLAB's usual `(·, ·, time)` has time first.
    array.has_usual_order = array.shape.len() <= 3;
    matlab::as_vector(array)
}
