//! Named tensors and text in a safetensors file, with a checksum.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use ndarray::ArrayD;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde_json::json;

use crate::error::about;
use crate::file::{describe, open_with_start};
use crate::{Cause, Result, write_atomic};

const METADATA_KEY: &str = "__metadata__";
const CHECKSUM_KEY: &str = "whorls.checksum";
const CHECKSUM_PREFIX: &str = "crc32:";
/// A file opens with the length of its JSON header, as a little-endian `u64`.
const LENGTH_BYTES: usize = 8;

/// The content of a model or a checkpoint: finite `f32` tensors and text, each by name.
///
/// The file is ordinary safetensors, with one more metadata entry, `whorls.checksum`: a CRC-32 of
/// the other entries and of each tensor's name, shape and values. Equal archives give equal bytes.
///
/// ```
/// use whorls_io::Archive;
///
/// let mut archive = Archive::default();
/// archive.metadata.insert("flow".into(), "kraichnan".into());
/// archive.tensors.insert("bias".into(), ndarray::array![0.5, -1.0].into_dyn());
/// let bytes = archive.to_bytes()?;
/// assert_eq!(Archive::from_bytes(&bytes, "the example")?, archive);
/// # Ok::<(), whorls_io::IoError>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Archive {
    /// Text, such as a configuration.
    pub metadata: BTreeMap<String, String>,
    /// Weights.
    pub tensors: BTreeMap<String, ArrayD<f32>>,
}

/// A tensor as the file holds it.
struct Stored<'a> {
    name: &'a str,
    shape: &'a [usize],
    bytes: &'a [u8],
}

impl Archive {
    /// The bytes of the file. Weights that are not finite, and reserved names, are refused.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        about(Path::new("archive"), || self.encode())
    }

    /// Reads the bytes of a file. Errors call it `name`.
    pub fn from_bytes(bytes: &[u8], name: &str) -> Result<Self> {
        about(Path::new(name), || Self::decode(bytes))
    }

    /// Writes the file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomic(&path, &about(path.as_ref(), || self.encode())?)
    }

    /// Whether the file at `path` starts as an archive does.
    pub fn is_at(path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        match crate::memory::bytes(path) {
            Some(bytes) => check_format(&bytes[..bytes.len().min(256)]).is_ok(),
            None => open_with_start(path, 256).is_ok_and(|(_, start)| check_format(&start).is_ok()),
        }
    }

    /// Reads a file and verifies its checksum.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        about(path.as_ref(), || {
            if let Some(bytes) = crate::memory::bytes(path.as_ref()) {
                return Self::decode(&bytes);
            }
            // A large file of another kind is refused before it is read.
            let (mut file, mut bytes) = open_with_start(path.as_ref(), 256)?;
            check_format(&bytes)?;
            file.read_to_end(&mut bytes)?;
            Self::decode(&bytes)
        })
    }

    // The safetensors crate writes metadata in hash order, which differs from run to run.
    fn encode(&self) -> Result<Vec<u8>, Cause> {
        if self.metadata.contains_key(CHECKSUM_KEY) {
            return Err(Cause::ReservedName(CHECKSUM_KEY));
        }
        if self.tensors.contains_key(METADATA_KEY) {
            return Err(Cause::ReservedName(METADATA_KEY));
        }
        self.check_finite()?;

        let values = self.tensors.values().flatten();
        let data: Vec<u8> = values.flat_map(|value| value.to_le_bytes()).collect();
        let (mut header, mut stored, mut start) = (BTreeMap::new(), Vec::new(), 0);
        for (name, tensor) in &self.tensors {
            let (shape, end) = (tensor.shape(), start + tensor.len() * size_of::<f32>());
            header.insert(
                name.as_str(),
                json!({"data_offsets": [start, end], "dtype": "F32", "shape": shape}),
            );
            stored.push(Stored {
                name,
                shape,
                bytes: &data[start..end],
            });
            start = end;
        }
        let mut metadata = self.metadata.clone();
        metadata.insert(CHECKSUM_KEY.into(), checksum(&self.metadata, &stored));
        header.insert(METADATA_KEY, json!(metadata));

        let mut header = json!(header).to_string().into_bytes();
        header.resize(header.len().next_multiple_of(LENGTH_BYTES), b' ');
        Ok([&(header.len() as u64).to_le_bytes(), &header[..], &data].concat())
    }

    fn decode(bytes: &[u8]) -> Result<Self, Cause> {
        check_format(bytes)?;
        let unreadable = || Cause::Damaged("its header cannot be read".into());
        let (header_bytes, header) =
            SafeTensors::read_metadata(bytes).map_err(|error| match error {
                SafeTensorError::HeaderTooSmall
                | SafeTensorError::InvalidHeaderLength
                | SafeTensorError::MetadataIncompleteBuffer => {
                    Cause::Damaged("it is truncated, or longer than its header says".into())
                }
                _ => unreadable(),
            })?;
        let (text, data) = bytes.split_at(LENGTH_BYTES + header_bytes);
        if text.iter().rfind(|&&byte| byte != b' ') != Some(&b'}') {
            return Err(unreadable());
        }

        let infos: BTreeMap<_, _> = header.tensors().into_iter().collect();
        let mut stored = Vec::new();
        for (name, info) in &infos {
            let bytes = data
                .get(info.data_offsets.0..info.data_offsets.1)
                .ok_or_else(unreadable)?;
            stored.push(Stored {
                name,
                shape: &info.shape,
                bytes,
            });
        }
        let mut metadata: BTreeMap<_, _> =
            header.metadata().clone().into_iter().flatten().collect();
        let claimed = metadata.remove(CHECKSUM_KEY);
        let intact = claimed == Some(checksum(&metadata, &stored));

        if let Some((name, info)) = infos.iter().find(|(_, info)| info.dtype != Dtype::F32) {
            // Values that match the checksum were written as F32, so only the label has changed.
            let (name, dtype) = (name.clone(), info.dtype.to_string());
            return Err(if intact {
                unreadable()
            } else {
                Cause::TensorDtype { name, dtype }
            });
        }
        if !intact {
            // A checksum under a damaged key still marks the file as ours.
            let ours = claimed.is_some()
                || metadata
                    .values()
                    .any(|text| text.starts_with(CHECKSUM_PREFIX));
            return Err(if ours {
                Cause::Damaged("its checksum does not match".into())
            } else {
                Cause::NoChecksum
            });
        }

        let mut archive = Self {
            metadata,
            tensors: BTreeMap::new(),
        };
        for Stored { name, shape, bytes } in stored {
            let values = bytes
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(f32::from_le_bytes)
                .collect();
            let tensor = ArrayD::from_shape_vec(shape, values).map_err(|_| unreadable())?;
            archive.tensors.insert(name.to_owned(), tensor);
        }
        archive.check_finite()?;
        Ok(archive)
    }

    fn check_finite(&self) -> Result<(), Cause> {
        for (name, tensor) in &self.tensors {
            if let Some(&value) = tensor.iter().find(|value| !value.is_finite()) {
                return Err(Cause::TensorNotFinite {
                    name: name.clone(),
                    value,
                });
            }
        }
        Ok(())
    }
}

/// Refuses a file whose first bytes are not a length and an opening brace.
fn check_format(start: &[u8]) -> Result<(), Cause> {
    if matches!(start, [_, _, _, _, 0, 0, 0, 0, b'{', ..]) {
        return Ok(());
    }
    Err(match describe(start) {
        Some(kind) => Cause::NotSafetensors(kind),
        None => Cause::Damaged("it does not start as a safetensors file does".into()),
    })
}

/// The CRC-32 of the metadata and of the tensors, in the order of their names.
fn checksum(metadata: &BTreeMap<String, String>, tensors: &[Stored]) -> String {
    let mut hasher = crc32fast::Hasher::new();
    // Each part follows its length, so that moving a byte between parts changes the sum.
    let mut add = |part: &[u8]| {
        hasher.update(&(part.len() as u64).to_le_bytes());
        hasher.update(part);
    };
    for (key, text) in metadata {
        add(key.as_bytes());
        add(text.as_bytes());
    }
    for tensor in tensors {
        add(tensor.name.as_bytes());
        add(&tensor
            .shape
            .iter()
            .flat_map(|&n| (n as u64).to_le_bytes())
            .collect::<Vec<_>>());
        add(tensor.bytes);
    }
    format!("{CHECKSUM_PREFIX}{:08x}", hasher.finalize())
}
