//! A trained encoder, and its file.

use std::path::Path;

use ndarray::Array1;
use whorls_io::Archive;
use whorls_nn::format::{Loaded, get, put, put_group, take_group};
use whorls_nn::{Arrays, Backend, Progress, stored};
use whorls_nn::{FileError, ModelFile};

use super::SslRecipe;
use super::encoder::TILE;
use super::features::Frozen;
use crate::Result;

/// The tensors that hold [`SslModel::deviations`].
const DEVIATIONS: [&str; 4] = [
    "deviation.stage0",
    "deviation.stage1",
    "deviation.stage2",
    "deviation.global",
];

/// A trained and calibrated QG-SSL encoder. As a file it is one safetensors archive.
#[derive(Debug, Clone, PartialEq)]
pub struct SslModel {
    pub(super) recipe: SslRecipe,
    pub(super) progress: Progress,
    pub(super) weights: Arrays,
    /// The standard deviation of each channel of the three maps and of the global embedding.
    pub(super) deviations: Vec<Array1<f32>>,
}

impl SslModel {
    /// The encoder inside the package, trained on the four QG cases at 64².
    pub fn shipped() -> Result<Self> {
        Ok(Self::from_bytes(
            include_bytes!("../../models/qg-ssl.safetensors"),
            "qg-ssl",
        )?)
    }

    /// Reads and checks a file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::from_file(path.as_ref())?)
    }

    /// Writes the file. A failed write leaves an earlier file whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(self.to_file(path.as_ref())?)
    }

    /// How the encoder was trained.
    pub fn recipe(&self) -> &SslRecipe {
        &self.recipe
    }

    /// The end of its training.
    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// The number of trained values, without the discarded heads.
    pub fn parameter_count(&self) -> usize {
        self.weights.values().map(|array| array.len()).sum()
    }
}

impl ModelFile for SslModel {
    const KIND: &str = "QG-SSL encoder";

    fn write(&self, archive: &mut Archive) -> std::result::Result<(), FileError> {
        put(archive, "recipe", &self.recipe)?;
        put(archive, "training", &self.progress)?;
        put_group(archive, "encoder", &self.weights);
        for (name, values) in DEVIATIONS.into_iter().zip(&self.deviations) {
            archive
                .tensors
                .insert(name.into(), values.clone().into_dyn());
        }
        Ok(())
    }

    fn read(archive: &mut Archive) -> Loaded<Self> {
        let recipe: SslRecipe = get(archive, "recipe")?;
        let (config, weights) = (recipe.encoder, take_group(archive, "encoder"));
        Frozen::new(&config, &weights, [TILE; 2], &Backend::cpu())?;
        let mut deviations = Vec::new();
        for (name, length) in DEVIATIONS.into_iter().zip([
            config.features,
            config.features,
            config.features,
            config.embedding,
        ]) {
            deviations.push(
                stored(&archive.tensors, name, &[length])?
                    .flatten()
                    .to_owned(),
            );
            archive.tensors.remove(name);
        }
        Ok(Self {
            recipe,
            progress: get(archive, "training")?,
            weights,
            deviations,
        })
    }
}
