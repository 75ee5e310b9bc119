//! A trained model, and its file.

use std::path::Path;

use whorls_io::Archive;
use whorls_nn::{Arrays, Backend, GatedDynamics, GatedOperator, NnError, Origin, Parameters};

use crate::cascade::Corrector;
use crate::format::{check_stamp, get, put, put_group, stamp, take_group, unusable};
use crate::{CascadeConfig, Provenance, Result, Scales};

/// A trained cascade. As a file it is one safetensors archive that holds everything here.
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    pub(crate) config: CascadeConfig,
    pub(crate) scales: Scales,
    pub(crate) provenance: Provenance,
    pub(crate) forecaster: Arrays,
    pub(crate) corrector: Arrays,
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
        put_group(&mut archive, "forecaster", &self.forecaster);
        put_group(&mut archive, "corrector", &self.corrector);
        Ok(archive.save(path)?)
    }

    /// The grids and networks.
    pub fn config(&self) -> &CascadeConfig {
        &self.config
    }

    /// The statistics of the training data.
    pub fn scales(&self) -> &Scales {
        &self.scales
    }

    /// How the model was trained.
    pub fn provenance(&self) -> &Provenance {
        &self.provenance
    }

    /// The number of trained values.
    pub fn parameter_count(&self) -> usize {
        self.forecaster
            .values()
            .chain(self.corrector.values())
            .map(|array| array.len())
            .sum()
    }

    pub(crate) fn dynamics(&self, backend: &Backend) -> Result<GatedDynamics> {
        Ok(dynamics(&self.config, &self.forecaster, backend)?)
    }

    pub(crate) fn corrector(&self, backend: &Backend) -> Result<Corrector> {
        let grids = Corrector::grids(&self.config)?;
        let built = Parameters::build(Origin::Stored(&self.corrector), backend, |builder| {
            Corrector::new(builder, &grids, &self.config, &self.scales)
        });
        Ok(built?.0)
    }

    fn from_archive(mut archive: Archive, name: &str) -> Result<Self> {
        let mut read = || -> std::result::Result<Self, Box<dyn std::error::Error>> {
            check_stamp(&archive, Self::KIND)?;
            let model = Self {
                config: get(&archive, "config")?,
                scales: get(&archive, "scales")?,
                provenance: get(&archive, "training")?,
                forecaster: take_group(&mut archive, "forecaster"),
                corrector: take_group(&mut archive, "corrector"),
            };
            if let Some((extra, _)) = archive.tensors.pop_first() {
                return Err(NnError::ExtraTensor(extra).into());
            }
            model.config.check()?;
            model.scales.check()?;
            model.dynamics(&Backend::cpu())?;
            model.corrector(&Backend::cpu())?;
            Ok(model)
        };
        read().map_err(|reason| unusable(name, Self::KIND, reason))
    }
}

/// The forecaster with finished `weights`.
pub(crate) fn dynamics(
    config: &CascadeConfig,
    weights: &Arrays,
    backend: &Backend,
) -> whorls_nn::Result<GatedDynamics> {
    let build = |builder: &mut whorls_nn::Builder| GatedOperator::new(builder, &config.forecaster);
    Ok(Parameters::build(Origin::Stored(weights), backend, build)?
        .0
        .dynamics()?)
}
