//! The formats that fields are written in.

pub(crate) mod memory;
mod netcdf;
mod npy;
mod schema;
#[cfg(feature = "zarr")]
mod zarr;

use std::fmt::Debug;
use std::path::Path;

use self::schema::Schema;
use crate::error::about;
use crate::memory::Contents;
use crate::{Cause, Description, FrameIndex, Layout, Result};

/// The type of the numbers in an output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Precision {
    Single,
    Double,
}

impl Precision {
    /// The bytes in a value.
    pub(crate) fn size(self) -> usize {
        match self {
            Self::Single => size_of::<f32>(),
            Self::Double => size_of::<f64>(),
        }
    }
}

/// An output in the making. Its bytes do not depend on the order in which fields are stored.
pub(crate) trait Sink: Debug + Send + Sync {
    /// Takes the little-endian values of a field of the layout.
    fn store(&self, index: FrameIndex, bytes: &[u8]) -> Result<(), Cause>;

    /// Puts the output under its name. Every field has been stored. `unfit` is empty, or has a flag
    /// for each frame of each trajectory.
    fn commit(self: Box<Self>, unfit: &[i8]) -> Result<()>;
}

/// Starts an output in the format that its name asks for.
pub(crate) fn create(
    path: &Path,
    layout: Layout,
    description: &Description,
    precision: Precision,
) -> Result<Box<dyn Sink>> {
    about(path, || layout.checked())?;
    let schema = || about(path, || Schema::new(layout, description, precision));
    if let Some(Contents::Output(output)) = crate::memory::find(path).as_deref() {
        let schema = schema()?;
        return Ok(Box::new(about(path, || {
            memory::Memory::create(output, schema)
        })?));
    }
    Ok(match &*extension(path) {
        "nc" | "nc4" | "cdf" | "h5" | "hdf5" => Box::new(netcdf::Netcdf::create(path, schema()?)?),
        #[cfg(feature = "zarr")]
        "zarr" => Box::new(zarr::Zarr::create(path, schema()?)?),
        #[cfg(not(feature = "zarr"))]
        "zarr" => return about(path, || Err(Cause::NoZarr)),
        other @ ("npz" | "hdf" | "mat") => {
            return about(path, || Err(Cause::OutputFormat(other.into())));
        }
        _ => Box::new(npy::Npy::create(path, layout, precision)?),
    })
}

/// The extension of a name, in lower case.
pub(crate) fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}
