//! A trained prior, and its file.

use std::path::Path;

use ndarray::{Array1, Ix2};
use serde::{Deserialize, Serialize};
use whorls_core::Error;
use whorls_io::Archive;
use whorls_nn::format::{Loaded, get, put, put_group, take_group};
use whorls_nn::{Arrays, Backend, Origin, Parameters, UnetConfig, stored};
use whorls_nn::{FileError, ModelFile};
use whorls_spectral::Grid;
use whorls_theory::Stationary;

use crate::climate::LEAST_POWER;
use crate::network::Network;
use crate::operator::Blocks;
use crate::{Climate, GuidanceError, Prior, PriorProvenance, Result};

/// The shape of a [`PriorModel`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PriorConfig {
    /// The grid of the fields.
    pub grid: Grid,
    /// The scale of the observations that the network is given.
    pub scale: usize,
    /// The part of the training that had an observation: 0 for an unconditional prior, and 1 for a
    /// conditional one.
    pub observed_share: f64,
    /// The names of the flows.
    pub cases: Vec<String>,
    /// The size of the network.
    pub network: UnetConfig,
}

impl PriorConfig {
    /// The most points of a field, those of 256².
    pub const MAX_POINTS: usize = 1 << 16;
    /// The most blocks of an observation. Each noise level factorises a matrix with as many rows.
    pub const MAX_BLOCKS: usize = 1 << 10;

    pub(crate) fn check(&self) -> Result<()> {
        Error::check(
            "the number of grid points",
            self.grid.points(),
            1..=Self::MAX_POINTS,
        )?;
        let blocks = Blocks::new(self.grid, self.scale)?.coarse.points();
        Error::check(
            "the number of blocks at this scale",
            blocks,
            1..=Self::MAX_BLOCKS,
        )?;
        Error::check(
            "the share of training with observations",
            self.observed_share,
            0.0..=1.0,
        )?;
        Error::check("the number of cases", self.cases.len(), 1..=64)?;
        if let Some(index) =
            (1..self.cases.len()).find(|&i| self.cases[..i].contains(&self.cases[i]))
        {
            let reason = format!("two cases are called {:?}", self.cases[index]);
            return Err(GuidanceError::Data(reason));
        }
        Ok(self.network.check()?)
    }
}

/// One network, and the [`Climate`] of each flow that it learned. Its file is a safetensors archive.
#[derive(Clone)]
pub struct PriorModel {
    pub(crate) config: PriorConfig,
    pub(crate) climates: Vec<Climate>,
    pub(crate) weights: Arrays,
    pub(crate) provenance: PriorProvenance,
}

impl PriorModel {
    /// The model of the four QG cases at 64²: `eddy-1e4`, `eddy-1e3`, `jet-1e4` and `jet-1e3`.
    pub fn shipped() -> Result<Self> {
        Ok(Self::from_bytes(
            include_bytes!("../models/qg.safetensors"),
            "qg",
        )?)
    }

    /// Reads and checks a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::from_file(path.as_ref())?)
    }

    /// Writes the model file. A failed write leaves an earlier file whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(self.to_file(path.as_ref())?)
    }

    /// The grid, the cases and the network.
    pub fn config(&self) -> &PriorConfig {
        &self.config
    }

    /// How the model was trained.
    pub fn provenance(&self) -> &PriorProvenance {
        &self.provenance
    }

    /// The number of trained values.
    pub fn parameter_count(&self) -> usize {
        self.weights.values().map(|array| array.len()).sum()
    }

    /// The prior of the case called `name`, on `backend`.
    pub fn prior(&self, name: &str, backend: &Backend) -> Result<Prior> {
        let cases = &self.config.cases;
        let case = cases.iter().position(|case| case == name).ok_or_else(|| {
            GuidanceError::NoSuchCase {
                name: name.to_owned(),
                cases: cases.join(", ").replace(char::is_control, " "),
            }
        })?;
        Ok(Prior {
            config: self.config.clone(),
            case,
            climate: self.climates[case].clone(),
            network: network(&self.config, &self.weights, backend)?,
            backend: backend.clone(),
        })
    }
}

impl ModelFile for PriorModel {
    const KIND: &str = "prior";

    fn write(&self, archive: &mut Archive) -> std::result::Result<(), FileError> {
        put(archive, "config", &self.config)?;
        put(archive, "training", &self.provenance)?;
        put_group(archive, "network", &self.weights);
        for (index, climate) in self.climates.iter().enumerate() {
            let power = climate.covariance.power().iter().map(|&power| power as f32);
            let arrays = [
                ("mean".into(), climate.mean.clone().into_dyn()),
                ("power".into(), Array1::from_iter(power).into_dyn()),
            ];
            put_group(archive, &format!("climate.{index}"), &arrays.into());
            put(archive, &format!("deviation.{index}"), &climate.deviation)?;
        }
        Ok(())
    }

    fn read(archive: &mut Archive) -> Loaded<Self> {
        let config: PriorConfig = get(archive, "config")?;
        config.check()?;
        let climates = (0..config.cases.len()).map(|index| climate(archive, &config, index));
        let climates = climates.collect::<Loaded<_>>()?;
        let weights = take_group(archive, "network");
        network(&config, &weights, &Backend::cpu())?;
        Ok(Self {
            provenance: get(archive, "training")?,
            config,
            climates,
            weights,
        })
    }
}

fn climate(archive: &mut Archive, config: &PriorConfig, index: usize) -> Loaded<Climate> {
    let (arrays, grid) = (
        take_group(archive, &format!("climate.{index}")),
        config.grid,
    );
    let deviation = get(archive, &format!("deviation.{index}"))?;
    Error::check("a climate's deviation", deviation, 1e-30..=1e30)?;
    let power = stored(&arrays, "power", &[grid.spectrum_len()])?;
    let power: Vec<_> = power
        .iter()
        .map(|&power| f64::from(power).max(LEAST_POWER))
        .collect();
    Ok(Climate {
        name: config.cases[index].clone(),
        mean: stored(&arrays, "mean", &grid.shape())?
            .clone()
            .into_dimensionality::<Ix2>()?,
        deviation,
        covariance: Stationary::new(grid, &power)?,
    })
}

/// The network with finished `weights`.
pub(crate) fn network(
    config: &PriorConfig,
    weights: &Arrays,
    backend: &Backend,
) -> whorls_nn::Result<Network> {
    Ok(
        Parameters::build(Origin::Stored(weights), backend, |builder| {
            Network::new(builder, config)
        })?
        .0,
    )
}
