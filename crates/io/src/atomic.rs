//! Writes that replace a file in one step, or not at all.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::about;
use crate::partial::{Partial, follow_links};

/// A file that appears under its name only once it is complete.
///
/// Bytes go to a hidden `.whorls-*.partial` file in the target's folder. [`commit`](Self::commit)
/// renames that over the target. Dropping the value removes it, and so does
/// [`discard_partial_outputs`](crate::discard_partial_outputs). A process that is killed leaves the
/// partial file behind, and the target as it was.
///
/// As with [`File::create`], a symbolic link is written through, an existing file keeps its
/// permissions, and a new one gets the default permissions.
#[derive(Debug)]
pub struct AtomicFile {
    file: File,
    partial: Partial,
}

impl AtomicFile {
    /// Starts a file. A missing folder, or a target that cannot be replaced, is refused here.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let (partial, file) = Partial::file(path.as_ref())?;
        Ok(Self { file, partial })
    }

    /// Flushes the bytes to the disk, where the file system can, then renames the file into place.
    pub fn commit(self) -> Result<()> {
        about(self.path(), || Ok(allow_unsupported(self.file.sync_all())?))?;
        drop(self.file);
        self.partial.commit()
    }

    pub(crate) fn path(&self) -> &Path {
        &self.partial.path
    }

    pub(crate) fn folder(&self) -> &Path {
        self.partial.parent()
    }

    /// Lets a library that opens files by name write this one.
    pub(crate) fn with_path<T>(&self, open: impl FnOnce(&Path) -> T) -> T {
        self.partial.with_path(open)
    }
}

/// SMB shares and some FUSE mounts cannot sync, which loses nothing. A full or failing disk does.
fn allow_unsupported(synced: io::Result<()>) -> io::Result<()> {
    /// `ENOTTY` and `ENOTSUP`, with which macOS refuses `F_FULLFSYNC`.
    const MACOS_REFUSALS: [Option<i32>; 2] = [Some(25), Some(45)];
    synced.or_else(|error| match error.kind() {
        ErrorKind::Unsupported | ErrorKind::InvalidInput => Ok(()),
        _ if cfg!(target_os = "macos") && MACOS_REFUSALS.contains(&error.raw_os_error()) => Ok(()),
        _ => Err(error),
    })
}

/// Flushes every file in a folder to the disk, where the file system can.
#[cfg(feature = "zarr")]
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    std::fs::read_dir(folder)?.try_for_each(|entry| match entry?.path() {
        inner if inner.is_dir() => sync_folder(&inner),
        file => allow_unsupported(File::options().append(true).open(file)?.sync_all()),
    })
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for AtomicFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

/// Replaces the file at `path` with `bytes`. If it fails, any earlier file is still whole.
pub fn write_atomic(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let mut file = AtomicFile::create(&path)?;
    about(path.as_ref(), || Ok(file.write_all(bytes)?))?;
    file.commit()
}

/// Checks that an output could be written at `path`, changing nothing. Call it before long work.
pub fn check_writable(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    match &*crate::output::extension(path) {
        _ if crate::memory::find(path).is_some() => Ok(()),
        "zarr" => Partial::folder(path).map(drop),
        _ => AtomicFile::create(path).map(drop),
    }
}

/// Whether writing to one of two paths would destroy the other: they are one file by any names, or
/// one lies in the other, as in a Zarr store. Neither need exist yet.
pub fn paths_collide(a: impl AsRef<Path>, b: impl AsRef<Path>) -> bool {
    let resolve = |path: &Path| {
        let target = follow_links(path.components().as_path()).unwrap_or_else(|_| path.to_owned());
        let real = target.ancestors().find_map(|existing| {
            Some(
                existing
                    .canonicalize()
                    .ok()?
                    .join(target.strip_prefix(existing).ok()?),
            )
        });
        real.unwrap_or(target).components().collect::<PathBuf>()
    };
    let [a, b] = [a.as_ref(), b.as_ref()].map(resolve);
    let is_in_store = |inner: &Path, outer: &Path| {
        inner.starts_with(outer) && (crate::file::zarr_root(outer).is_some() || !outer.exists())
    };
    // The last test opens the files, which would block on a pipe.
    a == b
        || is_in_store(&a, &b)
        || is_in_store(&b, &a)
        || (a.is_file() && b.is_file() && same_file::is_same_file(&a, &b).unwrap_or(false))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Linux cannot sync a device, and says so as a file system without syncing does.
    #[cfg(target_os = "linux")]
    #[test]
    fn only_a_sync_that_is_not_offered_is_passed_over() -> io::Result<()> {
        let refused = File::options().write(true).open("/dev/null")?.sync_all();
        assert!(refused.is_err());
        allow_unsupported(refused)?;
        assert!(allow_unsupported(Err(ErrorKind::StorageFull.into())).is_err());
        Ok(())
    }
}
