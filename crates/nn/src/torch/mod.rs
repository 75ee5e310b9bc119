//! Reading the files of `torch.save`, in the zip format and in that from before PyTorch 1.6.
//!
//! candle's reader is not used, because it skips complex tensors and ignores the checksums.

mod pickle;
mod value;

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use ndarray::ArrayD;
use zip::ZipArchive;

use self::pickle::{Id, Node};
pub use self::value::Value;
use self::value::{Storage, View};

/// The first pickle of the older format, which holds a magic number.
const MAGIC: &[u8] = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.";
/// How many times its size a file may unpack to. PyTorch does not compress, and weights hardly can be.
const MOST_EXPANSION: u64 = 16;
const DAMAGED: &str = "it is damaged or cut short";

/// An error from a PyTorch file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TorchError {
    /// The file cannot be opened, is damaged, or is of another format.
    #[error("{0}")]
    Unreadable(String),
    /// A tensor is complex, or holds something else than floats.
    #[error("the tensor {name:?} is stored as {storage:?}, but must hold real floats")]
    NotReal {
        /// The tensor's name.
        name: String,
        /// PyTorch's name for its type.
        storage: String,
    },
    /// An entry is not a tensor, or its values cannot be read.
    #[error("the entry {0:?} is not a tensor, or is damaged")]
    BadTensor(String),
}

/// What `torch.save` wrote.
pub struct TorchFile {
    nodes: Vec<Node>,
    root: Id,
    /// The bytes of each storage, by its key.
    storages: BTreeMap<String, Vec<u8>>,
}

impl TorchFile {
    /// Reads the whole file. No code in it is run.
    pub fn open(path: &Path) -> Result<Self, TorchError> {
        let reason = |error: Box<dyn Error>| error.to_string().replace(char::is_control, " ");
        Self::read(path).map_err(|error| TorchError::Unreadable(reason(error)))
    }

    /// The object that was saved.
    pub fn root(&self) -> Value<'_> {
        Value {
            nodes: &self.nodes,
            id: self.root,
        }
    }

    /// The tensor or parameter `value`, which errors call `name`. Floats of any width become `f32`.
    pub fn tensor(&self, value: Value, name: &str) -> Result<ArrayD<f32>, TorchError> {
        let bad = || TorchError::BadTensor(name.to_owned());
        let view = View::of(value).ok_or_else(bad)?;
        let dtype = view.storage.dtype().ok_or_else(|| TorchError::NotReal {
            name: name.to_owned(),
            storage: view.storage.class.to_owned(),
        })?;
        let bytes = self.storages.get(view.storage.key).ok_or_else(bad)?;
        view.decode(bytes, dtype).ok_or_else(bad)
    }

    fn read(path: &Path) -> Result<Self, Box<dyn Error>> {
        if !path.metadata()?.is_file() {
            return Err("it is not a file".into());
        }
        let mut file = BufReader::new(File::open(path)?);
        let mut bytes = vec![0; MAGIC.len()];
        file.read_exact(&mut bytes).map_err(|_| DAMAGED)?;
        if bytes == MAGIC {
            file.read_to_end(&mut bytes)?;
            return Ok(Self::from_pickles(&bytes[MAGIC.len()..]).ok_or(DAMAGED)?);
        }
        if !bytes.starts_with(b"PK") {
            return Err("it was not written by torch.save".into());
        }
        Self::from_zip(
            ZipArchive::new(file)?,
            MOST_EXPANSION * path.metadata()?.len(),
        )
    }

    /// A folder with `data.pkl`, and with each storage in `data`, of `allowed` bytes in all.
    fn from_zip(
        mut zip: ZipArchive<impl Read + Seek>,
        mut allowed: u64,
    ) -> Result<Self, Box<dyn Error>> {
        let mut pickle = None;
        let mut storages = BTreeMap::new();
        for index in 0..zip.len() {
            let mut member = zip.by_index(index)?;
            // Reading a member to its end verifies its checksum.
            let mut bytes = Vec::new();
            let length = (&mut member).take(allowed + 1).read_to_end(&mut bytes)?;
            allowed = allowed
                .checked_sub(length as u64)
                .ok_or("it unpacks to too much")?;
            if member.name().ends_with("/data.pkl") {
                pickle = Some(bytes);
            } else if let Some((_, key)) = member.name().rsplit_once("/data/") {
                storages.insert(key.to_owned(), bytes);
            }
        }
        let pickle = pickle.ok_or("it holds no data.pkl")?;
        let (nodes, root) = pickle::parse(&mut &pickle[..]).ok_or(DAMAGED)?;
        Ok(Self {
            nodes,
            root,
            storages,
        })
    }

    /// Pickles of a version, the system, the object and its storages' keys, and then the storages.
    fn from_pickles(mut bytes: &[u8]) -> Option<Self> {
        let [_version, _system, object, keys] = [(); 4].map(|()| pickle::parse(&mut bytes));
        let (nodes, root) = object?;
        let (key_nodes, id) = keys?;
        let all = (0..nodes.len()).filter_map(|id| Storage::of(Value { nodes: &nodes, id }));
        let widths: BTreeMap<_, _> = all.map(|storage| (storage.key, storage.width())).collect();
        let mut storages = BTreeMap::new();
        for key in (Value {
            nodes: &key_nodes,
            id,
        })
        .items()
        {
            let key = key.text()?;
            let length = pickle::number(&mut bytes, 8)?.checked_mul(*widths.get(key)?)?;
            storages.insert(key.to_owned(), bytes.split_off(..length)?.to_vec());
        }
        Some(Self {
            nodes,
            root,
            storages,
        })
    }
}
