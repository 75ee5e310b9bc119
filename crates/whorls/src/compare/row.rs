//! The measured result of one method.

use std::path::Path;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::eval::{EvaluateOptions, MeanSpectra, Ssim, evaluate};
use crate::io::{FieldReader, IoError};
use crate::pde::PdeError;
use crate::{Backend, Device, Error, Estimator, Grid, Model, Result, core, files};

/// The result of one method, as it is kept in the folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Row {
    /// The report of `whorls evaluate --json`, or null if the method diverged.
    pub scores: Value,
    /// `(k, ½|x̂|²)` by shell, averaged over the frames.
    pub spectrum: Vec<(f64, f64)>,
    /// The wall-clock time of the whole run, over the number of frames in it.
    pub milliseconds: f64,
    /// What it ran on.
    pub hardware: String,
    pub size: Option<Size>,
}

/// The size and training budget of a model.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Size {
    pub parameters: usize,
    pub steps: u64,
    pub seconds: f64,
    /// Where it was trained, first to last.
    pub device: String,
}

impl Size {
    pub fn of(model: &Model) -> Option<Self> {
        let provenance = model.provenance()?;
        let runs = std::iter::successors(Some(provenance), |run| run.earlier.as_deref());
        let mut devices: Vec<_> = runs.map(|run| run.device.to_string()).collect();
        devices.reverse();
        devices.dedup();
        Some(Self {
            parameters: model.parameter_count(),
            steps: provenance.all_stages().map(|stage| stage.steps).sum(),
            seconds: provenance
                .all_stages()
                .map(|stage| stage.elapsed.as_secs_f64())
                .sum(),
            device: devices.join(" then "),
        })
    }
}

impl Row {
    /// Runs `estimator` on the `observations` of `truth`, by way of the file `scratch`.
    pub fn measure(
        estimator: &Estimator,
        backend: &Backend,
        [truth, observations]: &[FieldReader; 2],
        scratch: &Path,
    ) -> Result<Self> {
        let start = Instant::now();
        let run = files::assimilate(estimator, backend, observations, scratch, || ());
        let frames = truth.layout().trajectory_count() * truth.layout().frames;
        let row = Self {
            scores: Value::Null,
            spectrum: Vec::new(),
            milliseconds: 1e3 * start.elapsed().as_secs_f64() / frames as f64,
            hardware: match backend.kind() {
                Device::Cpu => format!("{} threads", rayon::current_num_threads()),
                Device::Cuda => "GPU".into(),
            },
            size: None,
        };
        match run {
            Err(Error::Core(core::Error::Diverged { .. })) => return Ok(row),
            Err(Error::Core(core::Error::Other(error)))
                if matches!(error.downcast_ref(), Some(PdeError::BlowUp { .. })) =>
            {
                return Ok(row);
            }
            other => drop(other?),
        }
        let estimate = FieldReader::open(scratch)?;
        let options = EvaluateOptions {
            ssim: Some(Ssim::default()),
            ..Default::default()
        };
        let scores = serde_json::to_value(evaluate(&estimate, truth, options)?)?;
        let spectrum = spectrum(&estimate)?;
        drop(estimate);
        std::fs::remove_file(scratch).map_err(|error| IoError::new(scratch, error))?;
        Ok(Self {
            scores,
            spectrum,
            ..row
        })
    }

    pub fn score(&self, key: &str) -> Option<f64> {
        self.scores[key].as_f64()
    }

    /// The entries of the list `key`, each with its index.
    pub fn curve(&self, key: &str) -> Vec<(f64, f64)> {
        let values = self.scores[key]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_f64);
        (0..).map(f64::from).zip(values).collect()
    }
}

/// The mean spectrum of every fifth frame.
pub(super) fn spectrum(fields: &FieldReader) -> Result<Vec<(f64, f64)>> {
    let layout = fields.layout();
    let mut spectra = MeanSpectra::new(Grid::new(layout.ny, layout.nx)?);
    for index in layout
        .indices()
        .filter(|index| index.time % 5 == layout.frames.min(5) - 1)
    {
        spectra.add(fields.read(index)?.view())?;
    }
    Ok(spectra.enstrophy()?.points().collect())
}
