//! Training data: where its frames come from, which are held out, and how they are augmented.

mod augmentation;
mod dataset;
mod frames;
mod split;

pub use augmentation::{Augmentation, Symmetry};
pub use dataset::Dataset;
pub use frames::{Frames, fingerprint, mix_hash, scan_frames};
pub use split::{Position, Split, Stretch};
