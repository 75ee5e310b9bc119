//! The posterior of many frames at once, given all of their observations.

use ndarray::{Array4, ArrayView4};
use whorls_core::{Observations, Result, Time};
use whorls_spectral::Stream;

use super::solve::solve_all;
use super::{Climatology, Covariance, innovations};

/// The observations of consecutive frames of one trajectory.
#[derive(Debug, Clone)]
pub struct ObservedSequence {
    /// The time of the first.
    pub start: Time,
    /// Those of each frame, of which there may be none.
    pub frames: Vec<Vec<Observations>>,
}

impl ObservedSequence {
    /// The same, with their innovations against `climatology` as their values.
    pub fn less(&self, climatology: &Climatology) -> Result<Self> {
        let timed = (self.start..).zip(&self.frames);
        let frames = timed.map(|(time, frame)| innovations(climatology.at(time).view(), frame));
        Ok(Self {
            start: self.start,
            frames: frames.collect::<Result<_>>()?,
        })
    }
}

/// Fields from one solve over many frames.
pub struct Increments {
    /// `[time, channel, y, x]`.
    pub fields: Array4<f32>,
    /// The grid values that `B` was applied to, counted as [`tune`](super::tune) does.
    pub cost: f64,
}

impl Covariance {
    /// `K d = B Hᵀ (H B Hᵀ + R)⁻¹ d`: the posterior mean less the background.
    pub fn increments(&self, innovations: &ObservedSequence) -> Result<Increments> {
        let frames: Vec<_> = innovations.frames.iter().map(Vec::as_slice).collect();
        let (fields, applied) = solve_all(self, &frames)?;
        let [_, ny, nx] = self.shape();
        Ok(Increments {
            fields,
            cost: self.weights().cost(applied * ny * nx),
        })
    }

    /// A draw of the error of that mean, `z − K (H z + ε)` with `z` from the prior (Journel and
    /// Huijbregts 1978). The values of `observations` are not read, and `z` has no offset.
    pub fn draw_errors(
        &self,
        observations: &ObservedSequence,
        stream: &mut Stream,
    ) -> Result<Increments> {
        let prior = self.draw(observations.frames.len(), stream)?;
        let analysis = self.increments(&repeat(observations, prior.view(), stream)?)?;
        Ok(Increments {
            fields: prior - analysis.fields,
            ..analysis
        })
    }
}

/// Observations of `truth` with the instruments and gaps of `examples`.
fn repeat(
    examples: &ObservedSequence,
    truth: ArrayView4<f32>,
    stream: &mut Stream,
) -> Result<ObservedSequence> {
    let frames = examples.frames.iter().zip(truth.outer_iter());
    let frames = frames.map(|(frame, truth)| {
        let repeated = frame.iter().map(|each| each.repeat(truth, stream));
        repeated.collect::<Result<Vec<_>>>()
    });
    Ok(ObservedSequence {
        start: examples.start,
        frames: frames.collect::<Result<_>>()?,
    })
}
