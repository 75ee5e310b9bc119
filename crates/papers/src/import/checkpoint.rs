//! The weights in a PyTorch checkpoint.

use std::path::Path;

use whorls_nn::Arrays;
use whorls_nn::torch::{TorchFile, Value};

use super::ImportError;

/// The tensors that the checkpoint at `path` holds under `key`, with PyTorch's names and axes.
///
/// The authors keep their weights under `"model"`. Floats of any width become `f32`, and the names
/// lose what `DistributedDataParallel` and `torch.compile` add to them. Pass the result to
/// [`import_unet`](super::import_unet) or [`import_fno`](super::import_fno).
pub fn read_checkpoint(path: &Path, key: &str) -> Result<Arrays, ImportError> {
    let in_file = |source| ImportError::File {
        path: path.to_owned(),
        source,
    };
    let file = TorchFile::open(path).map_err(in_file)?;
    let Some(weights) = file.root().get(key).and_then(Value::entries) else {
        let entries = file.root().entries().into_iter().flatten();
        return Err(ImportError::MissingKey {
            key: key.to_owned(),
            found: entries.take(12).map(|(name, _)| name.to_owned()).collect(),
        });
    };
    let read = |(name, value): (&str, Value)| {
        let plain = name.replace("_orig_mod.", "");
        let tensor = file.tensor(value, name).map_err(in_file)?;
        Ok((plain.trim_start_matches("module.").to_owned(), tensor))
    };
    weights.into_iter().map(read).collect()
}
