//! An output under a hidden name, until it is complete.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};
use std::sync::{PoisonError, RwLock, RwLockWriteGuard};

use crate::error::about;
use crate::file::{require_ordinary, zarr_root};
use crate::{Cause, Result};

/// The partial outputs of this process. Whoever creates or renames anything in one holds the lock.
static PARTIAL: RwLock<BTreeSet<PathBuf>> = RwLock::new(BTreeSet::new());

fn all_partial() -> RwLockWriteGuard<'static, BTreeSet<PathBuf>> {
    PARTIAL.write().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every unfinished output of this process, which is about to end, as after Ctrl-C.
///
/// Until the returned guard is dropped, threads that would start or finish an output wait. So hold
/// it while the process exits. Call it from a thread of its own, as the `ctrlc` crate does.
#[must_use = "other threads may create files again once the guard is dropped"]
pub fn discard_partial_outputs() -> impl Sized {
    let partial = all_partial();
    partial.iter().for_each(|path| remove(path));
    partial
}

/// Removes a file or a folder. Nothing more can be done about one that stays.
fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

/// A hidden file or folder beside its target. Dropping it removes it.
#[derive(Debug)]
pub(crate) struct Partial {
    /// The target, as the caller named it.
    pub(crate) path: PathBuf,
    target: PathBuf,
    hidden: PathBuf,
}

impl Partial {
    /// Starts a file that will replace `path`.
    pub(crate) fn file(path: &Path) -> Result<(Self, File)> {
        about(path, || {
            let text = path.to_string_lossy();
            match text.rsplit(path::is_separator).next() {
                _ if text.is_empty() => return Err(Cause::NotAFile("an empty path")),
                Some("" | "." | "..") => return Err(Cause::NotAFile("a folder")),
                _ => {}
            }
            let earlier = replaceable(path)?;
            earlier.as_ref().map(require_ordinary).transpose()?;
            let (partial, file) = Self::create(path, |name| File::create_new(name))?;
            // File systems without permissions refuse this, and have none to keep.
            let _ = earlier.map(|earlier| file.set_permissions(earlier.permissions()));
            Ok((partial, file))
        })
    }

    /// Starts a folder that will replace `path`, if that is a Zarr store or nothing.
    pub(crate) fn folder(path: &Path) -> Result<Self> {
        // Without a last slash, the name of a link is seen as one.
        let path = path.components().as_path();
        about(path, || {
            if replaceable(path)?.is_some() && zarr_root(path).is_none() && !is_empty_folder(path) {
                return Err(Cause::NotAStore);
            }
            Ok(Self::create(path, |name| fs::create_dir(name))?.0)
        })
    }

    fn create<T>(
        path: &Path,
        make: impl FnMut(&Path) -> io::Result<T>,
    ) -> Result<(Self, T), Cause> {
        let target = follow_links(path)?;
        let folder = target.parent().ok_or(Cause::NotAFile("a folder"))?;
        if !folder.is_dir() {
            return Err(Cause::MissingFolder(folder.to_owned()));
        }
        let mut all = all_partial();
        // `tempfile_in` would make the file private to its owner.
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(".whorls-")
            .suffix(".partial")
            .disable_cleanup(true);
        let (made, hidden) = builder.make_in(folder, make)?.into_parts();
        let hidden = hidden.to_path_buf();
        all.insert(hidden.clone());
        Ok((
            Self {
                path: path.to_owned(),
                target,
                hidden,
            },
            made,
        ))
    }

    /// The folder that holds it.
    pub(crate) fn parent(&self) -> &Path {
        self.hidden.parent().unwrap_or(&self.hidden)
    }

    /// Runs `work` on the hidden path. It must not start or drop another output.
    pub(crate) fn with_path<T>(&self, work: impl FnOnce(&Path) -> T) -> T {
        let _in_use = PARTIAL.read().unwrap_or_else(PoisonError::into_inner);
        work(&self.hidden)
    }

    /// Renames it into place.
    pub(crate) fn commit(self) -> Result<()> {
        let rename = |hidden: &Path| {
            if !hidden.is_dir() || !self.target.is_dir() {
                return fs::rename(hidden, &self.target);
            }
            // A rename cannot replace a folder, so the earlier one first steps aside.
            let earlier = hidden.with_extension("replaced");
            fs::rename(&self.target, &earlier)?;
            match fs::rename(hidden, &self.target) {
                Ok(()) => {
                    remove(&earlier);
                    Ok(())
                }
                Err(error) => fs::rename(&earlier, &self.target).and(Err(error)),
            }
        };
        about(&self.path, || Ok(self.with_path(rename)?))
    }
}

impl Drop for Partial {
    fn drop(&mut self) {
        let mut all = all_partial();
        remove(&self.hidden);
        all.remove(&self.hidden);
    }
}

/// What `path` would replace, if there is something and it is not write-protected.
fn replaceable(path: &Path) -> Result<Option<fs::Metadata>, Cause> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(metadata) if metadata.permissions().readonly() => Err(Cause::ReadOnly),
        found => Ok(Some(found?)),
    }
}

fn is_empty_folder(path: &Path) -> bool {
    fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
}

/// The absolute path at the end of a chain of links, which need not exist yet.
pub(crate) fn follow_links(path: &Path) -> io::Result<PathBuf> {
    /// Linux takes a longer chain for a loop.
    const MAX_LINKS: usize = 40;
    let mut target = path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        if !target.is_symlink() {
            break;
        }
        let link = fs::read_link(&target)?;
        target.pop();
        target.push(link);
    }
    Ok(target)
}
