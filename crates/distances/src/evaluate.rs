//! Scoring one file against another.

use ndarray::{Array2, Array3, ArrayView3, Axis};
use rayon::prelude::*;
use whorls_core::ObservationOperator;
use whorls_eval::{EvalError, Pairing};
use whorls_io::{FieldReader, FrameIndex, Layout};

use crate::scores::mean;
use crate::{Distance, DistanceError, Result, cycle_error, ensemble_score, spread};

/// The most values that [`sample_frames`] returns, unless two frames exceed that.
const SAMPLE_VALUES: usize = 1 << 24;

/// Up to `count` evenly spaced frames of one `channel` of `file`, from `first_frame` of each trajectory on, as
/// `[field, y, x]`. They serve as the reference of a distance.
pub fn sample_frames(
    file: &FieldReader,
    channel: usize,
    first_frame: usize,
    count: usize,
) -> Result<Array3<f32>> {
    let (layout, indices) = (file.layout(), indices(file, channel, first_frame)?);
    let count = count
        .min((SAMPLE_VALUES / (layout.ny * layout.nx)).max(2))
        .min(indices.len());
    let frames = (0..count).map(|i| Ok(file.read(indices[i * indices.len() / count])?));
    stack(&frames.collect::<Result<Vec<_>>>()?)
}

/// A file of estimates or ensembles beside a file of the truth, paired as by
/// [`whorls_eval::evaluate`]. Each score is a mean over the frames, which are read as needed.
#[derive(Debug)]
pub struct Comparison<'a> {
    estimate: &'a FieldReader,
    truth: &'a FieldReader,
    pairing: Pairing,
    indices: Vec<FrameIndex>,
}

impl<'a> Comparison<'a> {
    /// Pairs one `channel` of the frames from `first_frame` of each trajectory on.
    pub fn new(
        estimate: &'a FieldReader,
        truth: &'a FieldReader,
        channel: usize,
        first_frame: usize,
    ) -> Result<Self> {
        let pairing = Pairing::find(estimate, truth)?;
        Ok(Self {
            estimate,
            truth,
            pairing,
            indices: indices(truth, channel, first_frame)?,
        })
    }

    /// The [`ensemble_score`], which for a single estimate is its distance from the truth.
    pub fn score(&self, distance: &dyn Distance) -> Result<f64> {
        self.average(|index, members| {
            ensemble_score(distance, members, self.truth.read(index)?.view())
        })
    }

    /// The [`spread`].
    pub fn spread(&self) -> Result<f64> {
        self.average(|_, members| spread(members))
    }

    /// The [`cycle_error`] against `observations`, which have the frames and channels of the truth.
    pub fn cycle_error(
        &self,
        operator: &mut dyn ObservationOperator,
        observations: &FieldReader,
    ) -> Result<f64> {
        let (given, truth) = (observations.layout(), self.truth.layout());
        if (
            given.members,
            given.trajectory_count(),
            given.frames,
            given.channel_count(),
        ) != (
            None,
            truth.trajectory_count(),
            truth.frames,
            truth.channel_count(),
        ) {
            return Err(DistanceError::Observations {
                observations: given.into(),
                truth: truth.into(),
            });
        }
        let errors = self.indices.iter().map(|&index| {
            cycle_error(
                operator,
                self.members(index)?.view(),
                observations.read(index)?.view(),
            )
        });
        Ok(mean(&errors.collect::<Result<Vec<_>>>()?))
    }

    fn members(&self, index: FrameIndex) -> Result<Array3<f32>> {
        stack(&self.pairing.members(self.estimate, index)?)
    }

    fn average(
        &self,
        score: impl Fn(FrameIndex, ArrayView3<f32>) -> Result<f64> + Sync,
    ) -> Result<f64> {
        let scores = self
            .indices
            .par_iter()
            .map(|&index| score(index, self.members(index)?.view()));
        Ok(mean(&scores.collect::<Result<Vec<_>>>()?))
    }
}

fn indices(file: &FieldReader, channel: usize, first: usize) -> Result<Vec<FrameIndex>> {
    let layout = file.layout();
    if first >= layout.frames {
        return Err(EvalError::FirstFrame {
            first,
            frames: layout.frames,
        }
        .into());
    }
    Ok(Layout {
        channels: None,
        ..layout
    }
    .indices()
    .filter(|index| index.time >= first)
    .map(|index| FrameIndex { channel, ..index })
    .collect())
}

/// Fields of one size as `[field, y, x]`.
pub(crate) fn stack(fields: &[Array2<f32>]) -> Result<Array3<f32>> {
    let views: Vec<_> = fields.iter().map(|field| field.view()).collect();
    Ok(ndarray::stack(Axis(0), &views)?)
}
