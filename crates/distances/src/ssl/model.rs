//! A trained encoder, and its file.

use std::path::Path;

use ndarray::Array1;
use whorls_io::Archive;
use whorls_nn::format::{get, load, put, put_group, stamped, take_group};
use whorls_nn::{Arrays, Backend, Progress, stored};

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
    const KIND: &str = "QG-SSL encoder";

    /// The encoder inside the package, trained on the four QG cases at 64².
    pub fn shipped() -> Result<Self> {
        let (bytes, name) = (include_bytes!("../../models/qg-ssl.safetensors"), "qg-ssl");
        Self::from_archive(Archive::from_bytes(bytes, name)?, name)
    }

    /// Reads and checks a file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_archive(Archive::load(&path)?, &path.as_ref().to_string_lossy())
    }

    /// Writes the file. A failed write leaves an earlier file whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut archive = stamped(Self::KIND)?;
        put(&mut archive, "recipe", &self.recipe)?;
        put(&mut archive, "training", &self.progress)?;
        put_group(&mut archive, "encoder", &self.weights);
        for (name, values) in DEVIATIONS.into_iter().zip(&self.deviations) {
            archive
                .tensors
                .insert(name.into(), values.clone().into_dyn());
        }
        Ok(archive.save(path)?)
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

    fn from_archive(archive: Archive, name: &str) -> Result<Self> {
        Ok(load(archive, name, Self::KIND, |archive| {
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
        })?)
    }
}
