//! Opening files, telling their format, and reading and writing them at an offset.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Cause;

/// Refuses folders, and the pipes and devices that would block a read or be lost to a rename.
pub(crate) fn require_ordinary(metadata: &Metadata) -> Result<(), Cause> {
    if metadata.is_file() {
        Ok(())
    } else if metadata.is_dir() {
        Err(Cause::NotAFile("a folder"))
    } else {
        Err(Cause::NotAFile("a device or a pipe"))
    }
}

/// The file that describes the root of a Zarr store, if `path` is one.
pub(crate) fn zarr_root(path: &Path) -> Option<PathBuf> {
    let mut files = ["zarr.json", ".zgroup", ".zarray"]
        .into_iter()
        .map(|name| path.join(name));
    files.find(|file| file.is_file())
}

/// Opens a file or a mount, to be read from start to end.
pub(crate) fn open_text(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(match crate::memory::bytes(path) {
        Some(bytes) => Box::new(io::Cursor::new(bytes)),
        None => Box::new(File::open(path)?),
    })
}

/// Opens an ordinary file, and reads up to `count` bytes from its start.
pub(crate) fn open_with_start(path: &Path, count: usize) -> Result<(File, Vec<u8>), Cause> {
    require_ordinary(&fs::metadata(path)?)?;
    let file = File::open(path)?;
    let mut start = Vec::with_capacity(count);
    (&file).take(count as u64).read_to_end(&mut start)?;
    Ok((file, start))
}

/// Names the format of a file from its first bytes, for a message that says what it is instead.
pub(crate) fn describe(start: &[u8]) -> Option<&'static str> {
    let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
    Some(match start {
        [] => "an empty file",
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => "a safetensors file",
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => "a .npy array",
        [b'P', b'K', 3, 4, ..] => "a zip archive (such as .npz or .pt)",
        [b'C', b'D', b'F', 1 | 2 | 5, ..] => "a NetCDF file",
        [0x89, b'H', b'D', b'F', ..] => "an HDF5 or NetCDF-4 file",
        [b'G', b'R', b'I', b'B', ..] => "a GRIB file",
        [0x1f, 0x8b, ..] => "a gzip file",
        [0x0e, 0x03, 0x13, 0x01, ..] => "an HDF4 file",
        _ if start.starts_with(b"MATLAB") => "a MATLAB file with a damaged header",
        [0x80, 2..=5, next, ..] if *next != 0 => "a Python pickle",
        _ if start[0].is_ascii() && start.len() > 1 && start.iter().all(is_text) => "a text file",
        _ => return None,
    })
}

/// A file that several threads read or write, each at its own offset.
///
/// The lock covers only the copy to or from the system's cache; conversions run outside it.
#[derive(Debug)]
pub(crate) struct Shared<F>(Mutex<F>);

impl<F: Seek> Shared<F> {
    pub(crate) fn new(file: F) -> Self {
        Self(Mutex::new(file))
    }

    pub(crate) fn into_inner(self) -> F {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, F> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn at(&self, offset: u64) -> io::Result<MutexGuard<'_, F>> {
        let mut file = self.lock();
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
    }

    pub(crate) fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()>
    where
        F: Read,
    {
        self.at(offset)?.read_exact(bytes)
    }

    pub(crate) fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>
    where
        F: Write,
    {
        self.at(offset)?.write_all(bytes)
    }
}
