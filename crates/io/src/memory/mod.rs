//! Inputs and outputs that another program holds, under paths that no file has.
//!
//! While a [`Mount`] lives, whatever takes a path takes its path too, and treats it as it would a
//! file. So arrays in memory get the same selection, matching and checks, as with GDAL's `/vsimem`.
//!
//! ```
//! use std::sync::Arc;
//! use whorls_io::memory::{Array, Contents, Dataset, Mount, Values};
//! use whorls_io::{FieldReader, FrameIndex};
//!
//! let bytes: Vec<u8> = (0..24).collect();
//! let values = Values::InPlace(Arc::new(bytes));
//! let array = Array::unnamed(vec![2, 3, 4], "|u1".into(), values);
//! let mount = Mount::new("counts", Contents::Dataset(Dataset { arrays: vec![array], ..Dataset::default() }));
//! assert_eq!(FieldReader::open(mount.path())?.read(FrameIndex::new(0, 1))?[[0, 1]], 13.0);
//! # Ok::<(), whorls_io::IoError>(())
//! ```

mod dataset;
mod table;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

pub use self::dataset::{Array, Dataset, Lazy, Values};
pub use self::table::Column;
pub use crate::output::memory::{Output, Stored, Written};
pub use crate::scratch::ReadAt;

/// What stands under a path.
#[derive(Debug)]
pub enum Contents {
    /// Arrays, which are read as those of a NetCDF file are.
    Dataset(Dataset),
    /// The bytes of a model or a state, or of a table in text if the name ends in `.csv`.
    Bytes(Arc<[u8]>),
    /// A place to which a [`FieldWriter`](crate::FieldWriter) can write.
    Output(Output),
}

/// [`Contents`] under a path. Once it is dropped, the readers of its arrays fail, which ends their jobs.
#[derive(Debug)]
pub struct Mount {
    path: PathBuf,
    contents: Arc<Contents>,
}

fn mounts() -> MutexGuard<'static, BTreeMap<PathBuf, Weak<Contents>>> {
    static MOUNTS: Mutex<BTreeMap<PathBuf, Weak<Contents>>> = Mutex::new(BTreeMap::new());
    MOUNTS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Mount {
    /// Puts `contents` under `<memory>/name`, or if that is taken, under `<memory 2>/name` and so on.
    pub fn new(name: &str, contents: Contents) -> Self {
        let (mut mounts, contents) = (mounts(), Arc::new(contents));
        let mut paths = (1..).map(|number: u64| match number {
            1 => PathBuf::from(format!("<memory>/{name}")),
            _ => PathBuf::from(format!("<memory {number}>/{name}")),
        });
        let path = paths.find(|path| !mounts.contains_key(path));
        let path = path.expect("a number is free");
        mounts.insert(path.clone(), Arc::downgrade(&contents));
        Self { path, contents }
    }

    /// The path that readers and writers take, and that messages show.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What a writer has finished here, once.
    pub fn take_written(&self) -> Option<Written> {
        match &*self.contents {
            Contents::Output(output) => output.take(),
            _ => None,
        }
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        mounts().remove(&self.path);
    }
}

/// Whether a file or a [`Mount`] has this path.
pub fn exists(path: &Path) -> bool {
    find(path).is_some() || path.exists()
}

pub(crate) fn find(path: &Path) -> Option<Arc<Contents>> {
    mounts().get(path)?.upgrade()
}

/// Those of a mount of [`Contents::Bytes`].
pub(crate) fn bytes(path: &Path) -> Option<Arc<[u8]>> {
    match &*find(path)? {
        Contents::Bytes(bytes) => Some(bytes.clone()),
        _ => None,
    }
}

/// The right to read a mount, which ends with it. That to read a file never ends.
#[derive(Debug, Clone, Default)]
pub(crate) struct Lease(Option<Weak<Contents>>);

impl Lease {
    pub(crate) fn on(contents: &Arc<Contents>) -> Self {
        Self(Some(Arc::downgrade(contents)))
    }

    pub(crate) fn check(&self) -> io::Result<()> {
        match self.0.as_ref().map(Weak::strong_count) {
            Some(0) => Err(io::Error::other("is no longer in memory")),
            _ => Ok(()),
        }
    }
}
