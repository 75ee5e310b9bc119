//! A trained model, and its file.

mod config;
mod import;
mod scales;

use std::collections::BTreeMap;
use std::path::Path;

use ndarray::{Array2, Array3, Axis};
use whorls_io::Archive;
use whorls_nn::{Arrays, Backend, Builder, GatedOperator, NnError, Origin, Parameters};

pub use self::config::{BandNetworks, ClosureConfig, ModelConfig, Networks};
pub use self::scales::Scales;
use crate::{Assessment, AssimilateError, Cascade, Provenance, Result};
use whorls_nn::format::{get, load, put, put_group, stamped, take_group};
use whorls_nn::mix_hash as mix;
use whorls_papers::Refinement;

/// Trained networks. As a file it is one safetensors archive that holds everything here.
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    pub(crate) config: ModelConfig,
    /// One for each channel.
    pub(crate) scales: Vec<Scales>,
    /// The steady forcing of each channel over a frame, and then one at sea and zero on land, unless
    /// there is neither.
    pub(crate) terrain: Option<Array3<f32>>,
    pub(crate) assessment: Option<Assessment>,
    pub(crate) provenance: Option<Provenance>,
    /// The weights of each network, by its name.
    pub(crate) weights: BTreeMap<String, Arrays>,
}

/// The entry of a model file that holds the scales of `channel`.
fn scales_key(channel: usize) -> String {
    match channel {
        0 => "scales".into(),
        _ => format!("scales.{channel}"),
    }
}

impl Model {
    const KIND: &str = "model";
    /// The most variables of a flow.
    pub const MAX_CHANNELS: usize = GatedOperator::MAX_CHANNELS;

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
        let mut archive = stamped(Self::KIND)?;
        put(&mut archive, "config", &self.config)?;
        for (channel, scales) in self.scales.iter().enumerate() {
            put(&mut archive, &scales_key(channel), scales)?;
        }
        if let Some(assessment) = &self.assessment {
            put(&mut archive, "assessment", assessment)?;
        }
        if let Some(terrain) = &self.terrain {
            archive
                .tensors
                .insert("terrain".into(), terrain.clone().into_dyn());
        }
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

    /// The number of variables.
    pub fn channels(&self) -> usize {
        self.scales.len()
    }

    /// The statistics of each channel of the training data.
    pub fn scales(&self) -> &[Scales] {
        &self.scales
    }

    /// Where the training data had land, `[y, x]`, if it had any.
    pub fn land(&self) -> Option<Array2<bool>> {
        let sea = self.terrain.as_ref()?.index_axis(Axis(0), self.channels());
        sea.iter()
            .any(|&sea| sea == 0.0)
            .then(|| sea.mapv(|sea| sea == 0.0))
    }

    /// Whether the training data showed a steady forcing.
    pub fn is_forced(&self) -> bool {
        let forcing = self
            .terrain
            .iter()
            .flat_map(|terrain| terrain.outer_iter().take(self.channels()));
        forcing.flatten().any(|&value| value != 0.0)
    }

    /// How a default model did on its own data.
    pub fn assessment(&self) -> Option<&Assessment> {
        self.assessment.as_ref()
    }

    /// Whether the observed modes are estimated, and not imposed.
    pub(crate) fn weighs(&self) -> bool {
        !self.config.sensing.is_exact() || self.land().is_some()
    }

    /// A number that changes with any weight or setting.
    pub(crate) fn fingerprint(&self) -> Result<u64> {
        let settings = serde_json::to_vec(&self.config).map_err(NnError::from)?;
        let weights = self.weights.values().flat_map(Arrays::values);
        let hash = weights.fold(1, |hash, array| {
            array.fold(hash, |hash, x| mix(hash, x.to_bits().into()))
        });
        Ok(settings.into_iter().map(u64::from).fold(hash, mix))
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

    /// Refuses settings that are out of range, or that do not fit one another.
    pub(crate) fn check_settings(&self) -> Result<()> {
        let (config, channels) = (&self.config, self.channels());
        config.check()?;
        config
            .sensing
            .check(channels, [config.grid, config.observation_grid()?])?;
        ModelConfig::check_size(config.grid, channels)?;
        self.scales.iter().try_for_each(Scales::check)?;
        self.assessment
            .iter()
            .try_for_each(|assessment| assessment.check(channels))?;
        if let Some(terrain) = &self.terrain {
            NnError::check(
                "the terrain's planes",
                terrain.dim().0,
                channels + 1..=channels + 1,
            )?;
            config
                .grid
                .check_shape((terrain.dim().1, terrain.dim().2))?;
        }
        let plain = channels == 1 && self.terrain.is_none() && config.sensing.is_exact();
        if !plain && !matches!(config.networks, Networks::Bands(_)) {
            return Err(AssimilateError::Unsuited(
                "the paper's presets need one variable, no land, and exact truncations; \
                 the default model takes the others"
                    .into(),
            ));
        }
        Ok(())
    }

    /// The model, if its settings are in range and its weights are those that they call for.
    fn checked(self) -> Result<Self> {
        self.check_settings()?;
        Cascade::new(&self)?;
        Ok(self)
    }

    fn from_archive(archive: Archive, name: &str) -> Result<Self> {
        Ok(load(archive, name, Self::KIND, |archive| {
            let config: ModelConfig = get(archive, "config")?;
            let weights = config.network_names()?.into_iter().map(|name| {
                let arrays = take_group(archive, &name);
                (name, arrays)
            });
            let weights = weights.collect();
            let has = |key: &String| archive.metadata.contains_key(key);
            let further = (1..Self::MAX_CHANNELS).map(scales_key).take_while(has);
            let scales = [scales_key(0)]
                .into_iter()
                .chain(further)
                .map(|key| get(archive, &key));
            let model = Self {
                scales: scales.collect::<std::result::Result<_, _>>()?,
                assessment: has(&"assessment".into())
                    .then(|| get(archive, "assessment"))
                    .transpose()?,
                provenance: get(archive, "training")?,
                terrain: archive
                    .tensors
                    .remove("terrain")
                    .map(|terrain| terrain.into_dimensionality())
                    .transpose()?,
                config,
                weights,
            };
            Ok(model.checked()?)
        })?)
    }
}
