//! The file of a model.

use std::path::Path;
use std::sync::Arc;

use ndarray::{Array3, s};
use whorls_core::Domain;
use whorls_io::{Archive, Georeference};
use whorls_kalman::interpolation::{Climatology, ErrorModel, Moments};
use whorls_nn::format::{Loaded, get, put, put_group, take_group};
use whorls_nn::{Arrays, FileError, ModelFile, NnError};

use super::{BackgroundErrors, Statistics};
use crate::monitor::StoredAssessment;
use crate::{InterpolationConfig, Model, ModelConfig, Provenance, Result};

/// The tensor of the static fields.
const STATIC_FIELDS: &str = "terrain";

/// The entry that holds the scales of `channel`.
fn scales_key(channel: usize) -> String {
    match channel {
        0 => "scales".into(),
        _ => format!("scales.{channel}"),
    }
}

impl Model {
    /// Reads and checks a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::from_file(path.as_ref())?)
    }

    /// Writes the model file. A failed write leaves an earlier file whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(self.to_file(path.as_ref())?)
    }
}

impl ModelFile for Model {
    const KIND: &'static str = "model";

    fn write(&self, archive: &mut Archive) -> std::result::Result<(), FileError> {
        put(archive, "config", &self.config)?;
        put(archive, "georeference", &self.georeference)?;
        put(archive, "training", &self.provenance)?;
        for (channel, scales) in self.scales.iter().enumerate() {
            put(archive, &scales_key(channel), scales)?;
        }
        if let Some(assessment) = &self.assessment {
            put(archive, "assessment", assessment)?;
        }
        if let Some(fields) = &self.static_fields {
            archive
                .tensors
                .insert(STATIC_FIELDS.into(), fields.clone().into_dyn());
        }
        for (group, arrays) in self.statistics.iter().flat_map(Statistics::groups) {
            put_group(archive, group, &arrays);
        }
        for (network, weights) in &self.weights {
            put_group(archive, network, weights);
        }
        Ok(())
    }

    fn read(archive: &mut Archive) -> Loaded<Self> {
        let config: ModelConfig = get(archive, "config")?;
        config.check()?;
        let has = |key: &str| archive.metadata.contains_key(key);
        let further = (1..Model::MAX_CHANNELS)
            .map(scales_key)
            .take_while(|key| has(key));
        let scales = [scales_key(0)]
            .into_iter()
            .chain(further)
            .map(|key| get(archive, &key));
        let scales: Vec<_> = scales.collect::<std::result::Result<_, _>>()?;
        let assessment = has("assessment")
            .then(|| get(archive, "assessment"))
            .transpose()?
            .map(|stored: StoredAssessment| stored.migrate(&config, &scales));
        let provenance: Option<Provenance> = get(archive, "training")?;
        let georeference = match has("georeference") {
            true => get(archive, "georeference")?,
            false => first_georeference(&config, scales.len(), provenance.as_ref()),
        };

        let static_fields = archive.tensors.remove(STATIC_FIELDS);
        let static_fields: Option<Array3<f32>> = static_fields
            .map(|fields| fields.into_dimensionality())
            .transpose()?;
        let mut domain = match &config.interpolation {
            Some(interpolation) => Domain::new(interpolation.axes)?,
            None => config.grid.into(),
        };
        if let Some(fields) = &static_fields {
            let ([ny, nx], [rows, columns]) = (domain.shape(), config.network_grid().shape());
            whorls_core::Error::check_shape(
                "the static fields",
                fields.shape(),
                &[scales.len() + 1, rows, columns],
            )?;
            domain = domain.with_land(fields.slice(s![-1, ..ny, ..nx]).mapv(|sea| sea == 0.0))?;
        }
        let statistics = config
            .interpolation
            .as_ref()
            .map(|config| Statistics::read(archive, config, &domain, scales.len()));
        let statistics = statistics.transpose()?;
        let weights = config
            .network_names()?
            .into_iter()
            .map(|name| (name.clone(), take_group(archive, &name)));
        let model = Model {
            weights: weights.collect(),
            config,
            domain,
            georeference,
            scales,
            static_fields,
            statistics,
            assessment,
            provenance,
        };
        Ok(model.checked()?)
    }
}

/// What a file of version 1 recorded of the names, places and times of its training data.
fn first_georeference(
    config: &ModelConfig,
    channels: usize,
    provenance: Option<&Provenance>,
) -> Georeference {
    let parts = provenance.map(|run| {
        (
            run.variables.clone(),
            run.coordinates.clone(),
            run.time_step.clone(),
        )
    });
    let (variables, coordinates, time_step) = parts.unwrap_or_default();
    Georeference::from_parts(
        config.grid.shape(),
        channels,
        variables,
        coordinates,
        time_step,
    )
}

impl Statistics {
    fn groups(&self) -> Vec<(&'static str, Arrays)> {
        let groups = [
            ("climatology", Some(self.climatology.to_arrays())),
            ("anomalies", Some(self.anomalies.moments.to_arrays())),
            (
                "forecast_errors",
                self.forecast_errors
                    .as_ref()
                    .map(|errors| errors.moments.to_arrays()),
            ),
            (
                "linear_errors",
                self.linear_errors.as_deref().map(ErrorModel::to_arrays),
            ),
            ("errors", self.errors.as_deref().map(ErrorModel::to_arrays)),
        ];
        groups
            .into_iter()
            .filter_map(|(name, arrays)| Some((name, arrays?)))
            .collect()
    }

    fn read(
        archive: &mut Archive,
        config: &InterpolationConfig,
        domain: &Domain,
        channels: usize,
    ) -> Loaded<Self> {
        let [ny, nx] = domain.shape();
        let climatology = read_group(archive, "climatology", |arrays| {
            Climatology::from_arrays(arrays, config.cycles.clone(), [channels, ny, nx])
        })?;
        let mut background = |name, weights| -> Loaded<_> {
            let moments = read_group(archive, name, |arrays| {
                Moments::from_arrays(arrays, domain, channels)
            })?;
            Ok(BackgroundErrors::new(domain, moments, weights)?)
        };
        let anomalies = background("anomalies", config.anomalies)?;
        let forecast_errors = config
            .forecast
            .map(|forecast| background("forecast_errors", forecast.errors))
            .transpose()?;
        let mut errors = |name| {
            read_group(archive, name, |arrays| {
                ErrorModel::from_arrays(arrays, domain, channels).map(Arc::new)
            })
        };
        let is_learned = config.corrected || forecast_errors.is_some();
        Ok(Self {
            climatology: Arc::new(climatology),
            linear_errors: Some(errors("linear_errors")?),
            errors: is_learned.then(|| errors("errors")).transpose()?,
            anomalies,
            forecast_errors,
        })
    }
}

/// What `read` makes of the tensors of `group`, all of which it must take.
fn read_group<T>(
    archive: &mut Archive,
    group: &str,
    read: impl FnOnce(&mut Arrays) -> whorls_core::Result<T>,
) -> Loaded<T> {
    let mut arrays = take_group(archive, group);
    let value = read(&mut arrays)?;
    match arrays.pop_first() {
        Some((extra, _)) => Err(NnError::ExtraTensor(format!("{group}.{extra}")).into()),
        None => Ok(value),
    }
}
