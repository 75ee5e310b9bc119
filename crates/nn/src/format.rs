//! The layout that models and checkpoints share: a stamp, JSON entries, and groups of tensors.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use whorls_io::Archive;

use crate::{Arrays, NnError};

/// An error from reading or writing a model, a checkpoint or a filter's state.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// The file could not be read or written.
    #[error(transparent)]
    Io(#[from] whorls_io::IoError),
    /// The file is sound, but is not one that this release can use.
    #[error("{name:?} is not a usable {kind}: {reason}")]
    Unusable {
        /// The file.
        name: String,
        /// What it should have been.
        kind: &'static str,
        /// What is wrong with it.
        reason: String,
    },
    /// A setting has no form in JSON.
    #[error("cannot store a setting: {0}")]
    Entry(#[from] serde_json::Error),
}

type Result<T> = std::result::Result<T, FileError>;

/// The version of the model and checkpoint formats that this release writes. It reads every one before.
pub const FORMAT_VERSION: u32 = 2;

/// The entry that holds it.
pub(crate) const VERSION: &str = "format_version";

/// Part of a file, or the reason why the file is unusable.
pub type Loaded<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A value that is kept as one safetensors archive, stamped with its kind and the format's version.
pub trait ModelFile: Sized {
    /// What the stamp and the error messages call it.
    const KIND: &'static str;

    /// Adds its entries and tensors to `archive`.
    fn write(&self, archive: &mut Archive) -> Result<()>;

    /// Takes all tensors from `archive`, and checks the value that they make.
    fn read(archive: &mut Archive) -> Loaded<Self>;

    /// Writes the file. A failed write leaves an earlier file whole.
    fn to_file(&self, path: &Path) -> Result<()> {
        let mut archive = stamped(Self::KIND)?;
        self.write(&mut archive)?;
        Ok(archive.save(path)?)
    }

    /// Reads and checks a file.
    fn from_file(path: &Path) -> Result<Self> {
        load(
            Archive::load(path)?,
            &path.to_string_lossy(),
            Self::KIND,
            Self::read,
        )
    }

    /// The same for the `bytes` of a file, such as a shipped one, which errors call `name`.
    fn from_bytes(bytes: &[u8], name: &str) -> Result<Self> {
        load(
            Archive::from_bytes(bytes, name)?,
            name,
            Self::KIND,
            Self::read,
        )
    }
}

/// An empty archive that is a file of this `kind` and of this release's version.
pub fn stamped(kind: &str) -> Result<Archive> {
    let mut archive = Archive::default();
    archive.metadata.insert("kind".into(), kind.into());
    put(&mut archive, VERSION, &FORMAT_VERSION)?;
    Ok(archive)
}

/// What `read` makes of `archive`, the file called `name`. It must be of this `kind`, and `read` must
/// take all of its tensors.
pub fn load<T>(
    mut archive: Archive,
    name: &str,
    kind: &'static str,
    read: impl FnOnce(&mut Archive) -> Loaded<T>,
) -> Result<T> {
    check_stamp(&archive, kind).map_err(|reason| unusable(name, kind, reason))?;
    let value = read(&mut archive).map_err(|reason| unusable(name, kind, reason))?;
    match archive.tensors.pop_first() {
        Some((extra, _)) => Err(unusable(name, kind, NnError::ExtraTensor(extra))),
        None => Ok(value),
    }
}

/// Gives the reason why `archive` is not a file of this `kind` that this release reads.
pub(crate) fn check_stamp(archive: &Archive, kind: &str) -> std::result::Result<(), String> {
    match (archive.metadata.get("kind"), get::<u32>(archive, VERSION)?) {
        (Some(found), 1..=FORMAT_VERSION) if found == kind => Ok(()),
        (Some(found), 1..=FORMAT_VERSION) => Err(format!("it is a {found}")),
        (None, _) => Err("it does not say what it is".into()),
        (_, version) => Err(format!(
            "it has format version {version}, and this release reads up to version {FORMAT_VERSION}; upgrade Whorls"
        )),
    }
}

/// Stores `value` as JSON.
pub fn put(archive: &mut Archive, key: &str, value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string(value)?;
    archive.metadata.insert(key.into(), json);
    Ok(())
}

/// Reads what [`put`] stored, or gives the reason why not.
pub fn get<T: DeserializeOwned>(archive: &Archive, key: &str) -> std::result::Result<T, String> {
    let json = archive
        .metadata
        .get(key)
        .ok_or_else(|| format!("its entry `{key}` is missing"))?;
    serde_json::from_str(json).map_err(|error| format!("its entry `{key}` is wrong: {error}"))
}

/// Stores each of `arrays` as `group.name`.
pub fn put_group(archive: &mut Archive, group: &str, arrays: &Arrays) {
    let named = arrays
        .iter()
        .map(|(name, array)| (format!("{group}.{name}"), array.clone()));
    archive.tensors.extend(named);
}

/// Removes what [`put_group`] stored.
pub fn take_group(archive: &mut Archive, group: &str) -> Arrays {
    let prefix = format!("{group}.");
    let members = archive
        .tensors
        .extract_if(.., |name, _| name.starts_with(&prefix));
    members
        .map(|(name, array)| (name[prefix.len()..].to_owned(), array))
        .collect()
}

/// The error for a file called `name` that is no usable `kind`.
pub(crate) fn unusable(name: &str, kind: &'static str, reason: impl ToString) -> FileError {
    let reason = reason.to_string().replace(char::is_control, " ");
    FileError::Unusable {
        name: name.to_owned(),
        kind,
        reason,
    }
}
