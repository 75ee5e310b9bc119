//! True fields, checked and divided for training.

use ndarray::{CowArray, Ix3};
use rayon::prelude::*;

use super::{Frames, Split, Stretch};
use crate::TrainError;

/// [`Frames`] that are read as they are needed, with their [`Split`].
///
/// A frame that is all NaN is missing, and lies in no stretch.
pub struct Dataset<'a> {
    frames: Box<dyn Frames + 'a>,
    split: Split,
    /// The trajectory and time of the first frame that is NaN in places.
    first_gap: Option<[usize; 2]>,
}

/// How much of a frame is there.
#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Whole,
    Partial,
    Missing,
}

impl<'a> Dataset<'a> {
    /// Reads every frame once, to find those that are missing. Infinity is refused.
    pub fn new(frames: impl Frames + 'a) -> Result<Self, TrainError> {
        let [trajectories, times, ..] = frames.dimensions();
        let survey = |trajectory| -> Result<Vec<_>, _> {
            (0..times)
                .map(|time| presence(&frames, trajectory, time))
                .collect()
        };
        let surveys: Vec<_> = (0..trajectories).into_par_iter().map(survey).collect();
        let mut stretches = Vec::new();
        let mut first_gap = None;
        for (trajectory, survey) in surveys.into_iter().enumerate() {
            let survey = survey?;
            let gap = survey.iter().position(|&frame| frame == Presence::Partial);
            first_gap = first_gap.or(gap.map(|time| [trajectory, time]));
            let mut start = 0;
            for run in survey.split(|&frame| frame == Presence::Missing) {
                let times = start..start + run.len();
                start = times.end + 1;
                stretches.extend((!times.is_empty()).then_some(Stretch { trajectory, times }));
            }
        }
        if stretches.is_empty() && trajectories * times > 0 {
            return Err(TrainError::NotFinite {
                trajectory: 0,
                time: 0,
            });
        }
        Ok(Self {
            split: Split::of_stretches(stretches)?,
            frames: Box::new(frames),
            first_gap,
        })
    }

    /// For a method that knows no land or gaps: refuses a frame that is NaN only in places.
    pub fn without_gaps(self) -> Result<Self, TrainError> {
        match self.first_gap {
            Some([trajectory, time]) => Err(TrainError::NotFinite { trajectory, time }),
            None => Ok(self),
        }
    }

    /// The frames, missing ones included.
    pub fn frames(&self) -> &dyn Frames {
        &*self.frames
    }

    /// Those to train on, and those held out.
    pub fn split(&self) -> &Split {
        &self.split
    }

    /// One frame, `[channel, y, x]`.
    pub fn frame(
        &self,
        trajectory: usize,
        time: usize,
    ) -> whorls_core::Result<CowArray<'_, f32, Ix3>> {
        self.frames.frame(trajectory, time)
    }
}

fn presence(frames: &impl Frames, trajectory: usize, time: usize) -> Result<Presence, TrainError> {
    let frame = frames.frame(trajectory, time)?;
    whorls_core::Error::check_shape("a frame", frame.shape(), &frames.dimensions()[2..])?;
    if frame.fold(false, |any, x| any | x.is_infinite()) {
        return Err(TrainError::NotFinite { trajectory, time });
    }
    Ok(
        match frame.fold(0, |count, x| count + usize::from(x.is_nan())) {
            0 => Presence::Whole,
            count if count < frame.len() => Presence::Partial,
            _ => Presence::Missing,
        },
    )
}
