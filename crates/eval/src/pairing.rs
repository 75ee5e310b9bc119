//! Which frames of an estimate belong to which frame of the truth.

use ndarray::Array2;
use whorls_io::{Conversion, Correspondence, FieldReader, FrameIndex, IoError, Layout, MatchError};

use crate::reading::Reading;
use crate::{EvalError, Result};

/// How the frames of the estimate meet those of the truth.
#[derive(Debug, Clone, PartialEq)]
pub struct Pairing {
    /// The estimate's axes, as the truth explains them.
    layout: Layout,
    pub(crate) correspondence: Correspondence,
    /// The truth's `[y, x]`.
    shape: [usize; 2],
}

impl Pairing {
    /// The pairing of two files, by the rule of [`evaluate`](crate::evaluate).
    pub fn find(estimate: &FieldReader, truth: &FieldReader) -> Result<Self> {
        let wanted = truth.layout();
        let layout = explain(estimate, wanted);
        match Correspondence::new(
            (estimate.description(), layout),
            (truth.description(), wanted),
        ) {
            Ok(correspondence) if wanted.member_count() == 1 => Ok(Self {
                layout,
                correspondence,
                shape: [wanted.ny, wanted.nx],
            }),
            Ok(_) | Err(MatchError::Length { .. }) => Err(EvalError::Layouts {
                estimate: estimate.layout().into(),
                truth: wanted.into(),
            }),
            Err(cause) => Err(EvalError::Unmatched {
                path: estimate.path().to_owned(),
                truth: truth.path().to_owned(),
                cause: cause.into(),
            }),
        }
    }

    /// The number of members, if the estimate is an ensemble.
    pub fn ensemble_size(&self) -> Option<usize> {
        self.layout.members
    }

    /// The estimate's own number of frames, whether or not the truth has them.
    pub(crate) fn frames(&self) -> usize {
        self.layout.frames
    }

    /// The estimates of the truth's field `index`, on its grid and in its units. They are NaN
    /// where the file does not reach.
    pub fn members(&self, estimate: &FieldReader, index: FrameIndex) -> Result<Vec<Array2<f32>>> {
        let conversion = self.correspondence.conversion(index.channel);
        let read = |member| {
            Ok(self
                .read(estimate, FrameIndex { member, ..index }, conversion)?
                .field)
        };
        (0..self.layout.member_count()).map(read).collect()
    }

    /// One member's estimate of a field of the truth.
    pub(crate) fn read(
        &self,
        estimate: &FieldReader,
        index: FrameIndex,
        conversion: Conversion,
    ) -> Result<Reading> {
        let Some(index) = self.correspondence.index(index) else {
            return Ok(Reading {
                field: Array2::from_elem(self.shape, f32::NAN),
                fill_values: 0,
            });
        };
        let position = self.layout.position(index);
        let position = position.map_err(|cause| IoError::new(estimate.path(), cause))?;
        let reading = Reading::new(estimate, estimate.layout().index(position), conversion)?;
        Ok(Reading {
            field: self.correspondence.arrange(reading.field, f32::NAN),
            ..reading
        })
    }
}

/// The estimate's axes. Where they are only counted, the `wanted` shape tells members from
/// trajectories and channels.
fn explain(estimate: &FieldReader, wanted: Layout) -> Layout {
    let found = estimate.layout();
    let with = |members, trajectories, frames, channels| Layout {
        members,
        trajectories,
        frames,
        channels,
        ..found
    };
    let others = match found.shape()[..] {
        _ if estimate.axes_are_known() => Vec::new(),
        [a, b, _, _] => vec![with(None, None, a, Some(b)), with(Some(a), None, b, None)],
        [a, b, c, _, _] => vec![
            with(Some(a), Some(b), c, None),
            with(Some(a), None, b, Some(c)),
        ],
        _ => Vec::new(),
    };
    let counts = |layout: &Layout| {
        [
            layout.trajectory_count(),
            layout.frames,
            layout.channel_count(),
        ]
    };
    // Beside `[1, time, y, x]`, the first of four axes is still one of trajectories.
    let fits = |layout: &Layout| {
        let adds_an_axis = layout.shape().len() > wanted.shape().len();
        counts(layout) == counts(&wanted)
            && (layout.members == found.members || adds_an_axis || wanted.channels == Some(1))
    };
    [found]
        .into_iter()
        .chain(others)
        .find(fits)
        .unwrap_or(found)
}
