//! Reading the files of `torch.save`.
//!
//! candle parses the pickle, which runs no code. Its tensor reader is not used, because it skips
//! complex tensors and ignores the archive's checksums.

use std::error::Error;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use ndarray::{ArrayD, ArrayViewD, IxDyn, ShapeBuilder};
use whorls_nn::candle::pickle::{Object, Stack};
use whorls_nn::candle::{DType, Device, Tensor};
use zip::ZipArchive;

use super::ImportError;
use whorls_nn::Arrays;

/// The tensors that the checkpoint at `path` holds under `key`, with PyTorch's names and axes.
///
/// The authors keep their weights under `"model"`. Floats of any width become `f32`. Pass the result
/// to [`import_unet`](super::import_unet) or [`import_fno`](super::import_fno).
pub fn read_checkpoint(path: &Path, key: &str) -> Result<Arrays, ImportError> {
    let unreadable = |error: Box<dyn Error>| ImportError::Unreadable {
        path: path.to_owned(),
        reason: error
            .to_string()
            .lines()
            .next()
            .unwrap_or_default()
            .to_owned(),
    };
    let (mut archive, root) = Archive::open(path).map_err(unreadable)?;
    let top = entries(&root);
    let Some((_, weights @ Object::Dict(_))) = top.iter().find(|(name, _)| *name == key) else {
        let found = top
            .iter()
            .take(12)
            .map(|(name, _)| name.to_string())
            .collect();
        return Err(ImportError::MissingKey {
            key: key.to_owned(),
            found,
        });
    };
    let mut arrays = Arrays::new();
    // A module's state dictionary carries the versions of its layers as `_metadata`.
    for (name, entry) in entries(weights)
        .into_iter()
        .filter(|(name, _)| *name != "_metadata")
    {
        let bad = || ImportError::BadTensor(name.to_owned());
        let view = View::parse(entry).ok_or_else(bad)?;
        let dtype = view.dtype().ok_or_else(|| ImportError::NotReal {
            name: name.to_owned(),
            storage: view.storage.to_owned(),
        })?;
        let bytes = archive
            .read(&format!("data/{}", view.file))
            .map_err(unreadable)?;
        arrays.insert(name.to_owned(), view.decode(&bytes, dtype).ok_or_else(bad)?);
    }
    Ok(arrays)
}

/// The entries of a dictionary that have text keys.
fn entries(object: &Object) -> Vec<(&str, &Object)> {
    let Object::Dict(pairs) = object else {
        return Vec::new();
    };
    let named = pairs.iter().filter_map(|pair| match pair {
        (Object::Unicode(name), value) => Some((name.as_str(), value)),
        _ => None,
    });
    named.collect()
}

/// A zip file whose members all lie in one folder.
struct Archive {
    zip: ZipArchive<BufReader<File>>,
    folder: String,
}

impl Archive {
    /// The archive, and the object that was saved in it.
    fn open(path: &Path) -> Result<(Self, Object), Box<dyn Error>> {
        let zip = ZipArchive::new(BufReader::new(File::open(path)?))?;
        let folder = zip
            .file_names()
            .find_map(|name| name.strip_suffix("/data.pkl"));
        let folder = folder.ok_or("it holds no data.pkl")?.to_owned();
        let mut archive = Self { zip, folder };
        let mut stack = Stack::empty();
        stack.read_loop(&mut archive.read("data.pkl")?.as_slice())?;
        Ok((archive, stack.finalize()?))
    }

    /// Reading a member to its end verifies its checksum.
    fn read(&mut self, name: &str) -> Result<Vec<u8>, Box<dyn Error>> {
        let mut bytes = Vec::new();
        self.zip
            .by_name(&format!("{}/{name}", self.folder))?
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// A tensor, as a strided view of the values in one member of the archive.
struct View<'a> {
    storage: &'a str,
    file: &'a str,
    offset: usize,
    shape: Vec<usize>,
    strides: Vec<usize>,
}

impl<'a> View<'a> {
    fn parse(object: &'a Object) -> Option<Self> {
        use Object::{Class, PersistentLoad, Reduce, Tuple, Unicode};
        let Reduce { callable, args } = object else {
            return None;
        };
        let (Class { class_name, .. }, Tuple(args)) = (&**callable, &**args) else {
            return None;
        };
        match (class_name.as_str(), &args[..]) {
            ("_rebuild_parameter", [tensor, ..]) => Self::parse(tensor),
            ("_rebuild_tensor_v2", [PersistentLoad(id), offset, shape, strides, ..]) => {
                let Tuple(id) = &**id else { return None };
                let [_, Class { class_name, .. }, Unicode(file), ..] = &id[..] else {
                    return None;
                };
                Some(Self {
                    storage: class_name,
                    file,
                    offset: offset.clone().try_into().ok()?,
                    shape: shape.clone().try_into().ok()?,
                    strides: strides.clone().try_into().ok()?,
                })
            }
            _ => None,
        }
    }

    fn dtype(&self) -> Option<DType> {
        match self.storage {
            "FloatStorage" => Some(DType::F32),
            "DoubleStorage" => Some(DType::F64),
            "HalfStorage" => Some(DType::F16),
            "BFloat16Storage" => Some(DType::BF16),
            _ => None,
        }
    }

    /// `None` if the view reaches outside `bytes`, or claims more values than they hold.
    fn decode(&self, bytes: &[u8], dtype: DType) -> Option<ArrayD<f32>> {
        let count = bytes.len() / dtype.size_in_bytes();
        let values = Tensor::from_raw_buffer(bytes, dtype, &[count], &Device::Cpu).ok()?;
        let values = values.to_dtype(DType::F32).ok()?.to_vec1::<f32>().ok()?;
        let layout = IxDyn(&self.shape).strides(IxDyn(&self.strides));
        let view = ArrayViewD::from_shape(layout, values.get(self.offset..)?).ok()?;
        (view.len() <= count).then(|| view.as_standard_layout().into_owned())
    }
}
