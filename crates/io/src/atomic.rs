//! Writes that replace a file in one step, or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{self, Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::about;
use crate::file::require_ordinary;
use crate::{Cause, Result};

/// A file that appears under its name only once it is complete.
///
/// Bytes go to a hidden `.whorls-*.partial` file in the target's folder. [`commit`](Self::commit)
/// renames that over the target; dropping the value removes it. A process that is killed leaves
/// the partial file behind, and the target as it was.
///
/// As with [`File::create`], a symbolic link is written through, an existing file keeps its
/// permissions, and a new one gets the default permissions.
#[derive(Debug)]
pub struct AtomicFile {
    path: PathBuf,
    target: PathBuf,
    partial: NamedTempFile,
}

impl AtomicFile {
    /// Starts a file. A missing folder, or a target that cannot be replaced, is refused here.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        about(path, || {
            let permissions = permissions_to_keep(path)?;
            let target = follow_links(path)?;
            let folder = target.parent().ok_or(Cause::NotAFile("a folder"))?;
            if !folder.is_dir() {
                return Err(Cause::MissingFolder(folder.to_owned()));
            }
            // `tempfile_in` would make the file private to its owner.
            let partial = tempfile::Builder::new()
                .prefix(".whorls-")
                .suffix(".partial")
                .make_in(folder, |name| File::create_new(name))?;
            if let Some(permissions) = permissions {
                partial.as_file().set_permissions(permissions)?;
            }
            Ok(Self {
                path: path.to_owned(),
                target,
                partial,
            })
        })
    }

    /// Flushes the bytes to the disk, then renames the file into place.
    pub fn commit(self) -> Result<()> {
        about(&self.path, || {
            self.partial.as_file().sync_all()?;
            self.partial
                .persist(&self.target)
                .map_err(|failure| failure.error)?;
            Ok(())
        })
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.partial.as_file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.partial.as_file().flush()
    }
}

impl Seek for AtomicFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.partial.as_file().seek(position)
    }
}

/// Replaces the file at `path` with `bytes`. If it fails, any earlier file is still whole.
pub fn write_atomic(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let mut file = AtomicFile::create(&path)?;
    about(path.as_ref(), || Ok(file.write_all(bytes)?))?;
    file.commit()
}

/// Checks that a file could be written at `path`, changing nothing. Call it before long work.
pub fn check_writable(path: impl AsRef<Path>) -> Result<()> {
    AtomicFile::create(path).map(drop)
}

/// The permissions of the file that `path` would replace, if there is one and it may be replaced.
fn permissions_to_keep(path: &Path) -> Result<Option<fs::Permissions>, Cause> {
    let text = path.to_string_lossy();
    match text.rsplit(path::is_separator).next() {
        _ if text.is_empty() => return Err(Cause::NotAFile("an empty path")),
        Some("" | "." | "..") => return Err(Cause::NotAFile("a folder")),
        _ => {}
    }
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        found => found?,
    };
    require_ordinary(&metadata)?;
    if metadata.permissions().readonly() {
        return Err(Cause::ReadOnly);
    }
    Ok(Some(metadata.permissions()))
}

/// The absolute path at the end of a chain of links, which need not exist yet.
///
/// The chain is finite, because [`permissions_to_keep`] fails on a loop.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut target = path::absolute(path)?;
    while target.is_symlink() {
        let link = fs::read_link(&target)?;
        target.pop();
        target.push(link);
    }
    Ok(target)
}
