//! Where the bytes of an opened array are read from.

use std::fmt::Debug;
use std::fs::{File, Metadata};
use std::io;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use crate::Cause;
use crate::file::Shared;

/// One unnamed temporary file, which holds every array that had to be unpacked.
///
/// The files of a series share it, so that they need one descriptor between them.
#[derive(Debug, Default)]
pub(crate) struct Scratch(Mutex<Option<Region>>);

/// The part of a file from `offset` on.
#[derive(Debug, Clone)]
pub(crate) struct Region {
    pub(crate) file: Arc<Shared<File>>,
    pub(crate) offset: u64,
}

impl Scratch {
    /// Sets aside `bytes` bytes. The first call creates the file.
    pub(crate) fn reserve(&self, bytes: u64) -> Result<Region, Cause> {
        let mut free = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let region = match free.take() {
            Some(region) => region,
            None => Region {
                file: Arc::new(Shared::new(tempfile::tempfile().map_err(Cause::Spool)?)),
                offset: 0,
            },
        };
        *free = Some(Region {
            offset: region.offset.saturating_add(bytes),
            ..region.clone()
        });
        Ok(region)
    }
}

/// Bytes that threads may read at any offset.
pub trait ReadAt: Debug + Send + Sync {
    /// Fills `bytes` with those from `offset` on, or fails if there are too few.
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()>;
}

impl ReadAt for Shared<File> {
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        Shared::read_at(self, offset, bytes)
    }
}

impl ReadAt for Vec<u8> {
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let rest = usize::try_from(offset).ok().and_then(|at| self.get(at..));
        io::Read::read_exact(&mut rest.unwrap_or_default(), bytes)
    }
}

/// A file that can be read at any offset.
#[derive(Debug, Clone)]
pub(crate) enum Backing {
    /// Held open.
    Open(Arc<dyn ReadAt>),
    /// Opened for each read, because a series may have more files than a process may hold open.
    Closed { path: PathBuf, version: Version },
}

/// What tells that a file was replaced or rewritten.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Version {
    length: u64,
    modified: Option<SystemTime>,
}

impl From<Metadata> for Version {
    fn from(metadata: Metadata) -> Self {
        Self {
            length: metadata.len(),
            modified: metadata.modified().ok(),
        }
    }
}

impl Backing {
    /// Remembers `file`, which was opened from `path`, without holding it open.
    pub(crate) fn closed(path: &Path, file: &File) -> io::Result<Self> {
        Ok(Self::Closed {
            path: path::absolute(path)?,
            version: file.metadata()?.into(),
        })
    }

    pub(crate) fn open(&self) -> Result<Arc<dyn ReadAt>, Cause> {
        match self {
            Self::Open(file) => Ok(file.clone()),
            Self::Closed { path, version } => {
                let file = File::open(path)?;
                if Version::from(file.metadata()?) != *version {
                    return Err(Cause::Changed);
                }
                Ok(Arc::new(Shared::new(file)))
            }
        }
    }
}
