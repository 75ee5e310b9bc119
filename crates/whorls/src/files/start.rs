//! The known fields that a filter starts from.

use std::path::{Path, PathBuf};

use ndarray::{Array3, Axis};

use crate::io::{ObservationFiles, Readings, Selection};
use crate::{Error, Model, Result};

/// One whole frame for each trajectory, matched to a model as observations are.
pub(super) struct Start<'a> {
    files: ObservationFiles,
    path: PathBuf,
    model: &'a Model,
}

impl<'a> Start<'a> {
    /// Opens the start of so many `trajectories`, whose first observation is in frame `first` if they
    /// are on the model's clock.
    pub fn open(
        path: &Path,
        model: &'a Model,
        trajectories: usize,
        first: Option<i64>,
    ) -> Result<Self> {
        let (path, periodic) = (
            path.to_owned(),
            model.domain().axes().map(|axis| axis.periodic),
        );
        let paths = std::slice::from_ref(&path);
        let files =
            ObservationFiles::open(paths, &Selection::default(), model.georeference(), periodic)?;
        let start = Self { files, path, model };
        let fields = start.files.trajectories().unwrap_or(1) * start.files.frames().count();
        let is_one_a_run = start
            .files
            .trajectories()
            .is_none_or(|count| count == trajectories);
        if fields != trajectories || !is_one_a_run {
            return Err(start.refuse(format!(
                "has {fields} fields, but a start needs one for each of {trajectories} trajectories"
            )));
        }
        let frames = start.files.frames();
        if let Some(first) =
            first.filter(|&first| start.files.has_times() && frames != (first - 1..first))
        {
            let before = first - frames.start;
            return Err(start.refuse(format!(
                "lies {before} frames before the first observation, and must lie one"
            )));
        }
        Ok(start)
    }

    /// The field of `trajectory`, `[channel, y, x]`. A file without an axis of trajectories has one in each frame.
    pub fn read(&self, trajectory: usize) -> Result<Array3<f32>> {
        let first = self.files.frames().start;
        let readings = match self.files.trajectories() {
            Some(_) => self.files.read(trajectory, first)?,
            None => self.files.read(0, first + trajectory as i64)?,
        };
        let [ny, nx] = self.model.domain().shape();
        let mut field = Array3::from_elem((self.model.channels(), ny, nx), f32::NAN);
        for readings in readings {
            match readings {
                Readings::Grid {
                    channel, values, ..
                } if values.dim() == (ny, nx) => {
                    field.index_axis_mut(Axis(0), channel).assign(&values);
                }
                _ => return Err(self.refuse(format!("is not on the model's grid of {ny}×{nx}"))),
            }
        }
        Ok(field)
    }

    fn refuse(&self, reason: String) -> Error {
        Error::Observations {
            path: self.path.clone(),
            reason,
        }
    }
}
