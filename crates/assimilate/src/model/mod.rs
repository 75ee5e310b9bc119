//! A trained model, and its file.

mod config;
mod import;
mod scales;

use std::collections::BTreeMap;
use std::path::Path;

use whorls_io::Archive;
use whorls_nn::{Arrays, Backend, Builder, NnError, Origin, Parameters};

pub use self::config::{BandNetworks, ModelConfig, Networks, PaperNetworks, Refinement, Signal};
pub use self::scales::Scales;
use crate::format::{check_stamp, get, put, put_group, stamp, take_group, unusable};
use crate::{AssimilateError, Cascade, Provenance, Result};

/// Trained networks. As a file it is one safetensors archive that holds everything here.
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    pub(crate) config: ModelConfig,
    pub(crate) scales: Scales,
    pub(crate) provenance: Option<Provenance>,
    /// The weights of each network, by its name.
    pub(crate) weights: BTreeMap<String, Arrays>,
}

impl Model {
    const KIND: &str = "model";

    /// Reads and checks a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_archive(Archive::load(&path)?, &path.as_ref().to_string_lossy())
    }

    /// Reads and checks the bytes of a model file. Errors call it `name`.
    pub fn from_bytes(bytes: &[u8], name: &str) -> Result<Self> {
        Self::from_archive(Archive::from_bytes(bytes, name)?, name)
    }

    /// Writes the model file. A failed write leaves an earlier file whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut archive = Archive::default();
        stamp(&mut archive, Self::KIND)?;
        put(&mut archive, "config", &self.config)?;
        put(&mut archive, "scales", &self.scales)?;
        put(&mut archive, "training", &self.provenance)?;
        for (network, weights) in &self.weights {
            put_group(&mut archive, network, weights);
        }
        Ok(archive.save(path)?)
    }

    /// The grids and networks.
    pub fn config(&self) -> &ModelConfig {
        &self.config
    }

    /// The statistics of the training data.
    pub fn scales(&self) -> &Scales {
        &self.scales
    }

    /// How the model was trained, unless it was imported.
    pub fn provenance(&self) -> Option<&Provenance> {
        self.provenance.as_ref()
    }

    /// The number of trained values.
    pub fn parameter_count(&self) -> usize {
        self.weights
            .values()
            .flat_map(Arrays::values)
            .map(|array| array.len())
            .sum()
    }

    /// The same weights of the published method, run with the settings that `change` leaves.
    pub fn refined(mut self, change: impl FnOnce(&mut Refinement)) -> Result<Self> {
        let Networks::Paper(networks) = &mut self.config.networks else {
            let reason = "depth, signal and DDIM settings belong to models of the paper and one-shot presets";
            return Err(AssimilateError::Unsuited(reason.into()));
        };
        change(&mut networks.refinement);
        self.config.check()?;
        Ok(self)
    }

    /// Runs the constructor `build` on the finished weights of `network`.
    pub(crate) fn build<N>(
        &self,
        network: &str,
        backend: &Backend,
        build: impl FnOnce(&mut Builder) -> whorls_nn::Result<N>,
    ) -> Result<N> {
        let weights = self
            .weights
            .get(network)
            .ok_or_else(|| NnError::MissingTensor(format!("{network}.*")))?;
        Ok(Parameters::build(Origin::Stored(weights), backend, build)?.0)
    }

    /// The model, if its settings are in range and its weights are those that they call for.
    fn checked(self) -> Result<Self> {
        self.config.check()?;
        self.scales.check()?;
        Cascade::new(&self)?;
        Ok(self)
    }

    fn from_archive(mut archive: Archive, name: &str) -> Result<Self> {
        let mut read = || -> std::result::Result<Self, Box<dyn std::error::Error>> {
            check_stamp(&archive, Self::KIND)?;
            let config: ModelConfig = get(&archive, "config")?;
            let networks = match &config.networks {
                Networks::Paper(paper) => {
                    let correctors =
                        (0..config.levels()?.len() - 1).map(|level| paper.corrector_name(level));
                    correctors
                        .chain(paper.forecaster.as_ref().map(|_| "forecaster".into()))
                        .collect()
                }
                Networks::Bands(_) => ["forecaster".into(), "corrector".into()].into(),
                Networks::Edsr(_) => std::collections::BTreeSet::from(["edsr".to_owned()]),
            };
            let weights = networks
                .into_iter()
                .map(|network| (take_group(&mut archive, &network), network));
            let weights = weights.map(|(arrays, network)| (network, arrays)).collect();
            if let Some((extra, _)) = archive.tensors.pop_first() {
                return Err(NnError::ExtraTensor(extra).into());
            }
            let (scales, provenance) = (get(&archive, "scales")?, get(&archive, "training")?);
            Ok(Self {
                config,
                scales,
                provenance,
                weights,
            }
            .checked()?)
        };
        read().map_err(|reason| unusable(name, Self::KIND, reason))
    }
}
