//! The file from which a stopped training run continues.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use whorls_io::{Archive, check_writable};
use whorls_nn::{Arrays, Objective, Progress, Trainer};

use super::{Recipe, Symmetry};
use crate::format::{check_stamp, get, put, put_group, stamp, take_group, unusable};
use crate::{AssimilateError, Result, Scales};

/// What tells one run from another. The scales serve as the data's fingerprint.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Run {
    pub recipe: Recipe,
    pub data_shape: [usize; 4],
    pub scales: Scales,
}

impl Run {
    /// Another processor rounds the scales differently, so they need only be close.
    fn matches(&self, other: &Self) -> bool {
        let sizes = |Self { scales, .. }: &Self| {
            [
                scales.deviation,
                scales.unobserved_peak,
                scales.change.iter().sum(),
            ]
        };
        let close = |(a, b): (f64, f64)| (a - b).abs() <= 1e-9 * a.abs();
        (&self.recipe, self.data_shape) == (&other.recipe, other.data_shape)
            && sizes(self).into_iter().zip(sizes(other)).all(close)
    }
}

/// The result of the first stage.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Forecasting {
    #[serde(skip)]
    pub weights: Arrays,
    pub symmetries: Vec<Symmetry>,
    pub substeps: usize,
    pub progress: Progress,
}

pub(super) struct Checkpoint<'a> {
    path: Option<&'a Path>,
    run: Run,
    /// Present once the forecaster is trained.
    pub forecasting: Option<Forecasting>,
    /// The state of the stage that was under way, until its trainer takes it.
    unfinished: Option<Archive>,
}

impl<'a> Checkpoint<'a> {
    const KIND: &'static str = "checkpoint";
    /// The shortest time between saves.
    pub const INTERVAL: Duration = Duration::from_secs(5);

    /// Reads the file at `path` if there is one. Without a path, nothing is ever saved.
    pub fn open(path: Option<&'a Path>, run: Run) -> Result<Self> {
        let mut checkpoint = Self {
            path,
            run,
            forecasting: None,
            unfinished: None,
        };
        path.map(check_writable).transpose()?;
        let Some(path) = path.filter(|path| path.exists()) else {
            return Ok(checkpoint);
        };
        let mut archive = Archive::load(path)?;
        let unusable = |reason| unusable(&path.to_string_lossy(), Self::KIND, reason);
        check_stamp(&archive, Self::KIND).map_err(unusable)?;
        if !checkpoint
            .run
            .matches(&get(&archive, "run").map_err(unusable)?)
        {
            return Err(AssimilateError::OtherRun(path.to_owned()));
        }
        let finished: Option<Forecasting> = get(&archive, "forecasting").map_err(unusable)?;
        if finished
            .as_ref()
            .is_some_and(|stage| stage.symmetries.is_empty())
        {
            return Err(unusable("it lists no symmetry".into()));
        }
        let weights = take_group(&mut archive, "forecaster");
        checkpoint.forecasting = finished.map(|stage| Forecasting { weights, ..stage });
        checkpoint.unfinished = Some(archive);
        Ok(checkpoint)
    }

    /// Brings the trainer of the stage that was under way to where it stopped.
    pub fn resume(&mut self, trainer: &mut Trainer<impl Objective>) -> Result<()> {
        Ok(self
            .unfinished
            .take()
            .map_or(Ok(()), |archive| trainer.restore(&archive))?)
    }

    pub fn save(&self, trainer: &Trainer<impl Objective>) -> Result<()> {
        let Some(path) = self.path else {
            return Ok(());
        };
        let mut archive = trainer.checkpoint()?;
        stamp(&mut archive, Self::KIND)?;
        put(&mut archive, "run", &self.run)?;
        put(&mut archive, "forecasting", &self.forecasting)?;
        if let Some(stage) = &self.forecasting {
            put_group(&mut archive, "forecaster", &stage.weights);
        }
        Ok(archive.save(path)?)
    }
}
