//! What can go wrong with a PyTorch checkpoint.

use std::path::PathBuf;

use whorls_nn::NnError;

/// An error from reading or importing a checkpoint. Tensors go by their names in the file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ImportError {
    /// The file, or a tensor in it, cannot be read.
    #[error("cannot read {path:?} as a PyTorch checkpoint: {source}")]
    File {
        /// The file.
        path: PathBuf,
        /// What was wrong with it.
        source: whorls_nn::torch::TorchError,
    },
    /// The checkpoint has no weights under the key.
    #[error("the checkpoint has no dictionary of weights under `{key}`; its keys are {found:?}")]
    MissingKey {
        /// The key that was asked for.
        key: String,
        /// The keys that it has.
        found: Vec<String>,
    },
    /// A tensor has another number of axes than its layer.
    #[error("the tensor `{name}` has shape {found:?}, but its layer needs {axes} axes")]
    WrongRank {
        /// The tensor's name.
        name: String,
        /// The shape that was stored.
        found: Vec<usize>,
        /// The number of axes that it should have.
        axes: usize,
    },
    /// A tensor is missing, extra or misshapen, or the sizes are beyond the limits.
    #[error(transparent)]
    Network(#[from] NnError),
}
