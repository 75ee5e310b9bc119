//! An archive on its clock.

use std::collections::BTreeMap;

use ndarray::{Array3, CowArray, Ix3};
use whorls_io::{Georeference, Layout};
use whorls_nn::Frames;

use crate::{CascadeError, Result};

/// The most frames on the clock for each one that is stored.
const SPARSEST: usize = 1000;

/// Frames by their time: in order, and all NaN where one was skipped.
pub(super) struct OnClock<'a> {
    stored: &'a dyn Frames,
    /// The stored frame of each time, unless they have no times.
    places: Option<BTreeMap<usize, usize>>,
}

impl<'a> OnClock<'a> {
    /// The frames of `stored` on their own clock, or on that of a `known` archive.
    pub fn new(
        stored: &'a dyn Frames,
        known: Option<&Georeference>,
    ) -> Result<(Self, Georeference)> {
        let refuse = |error: whorls_io::MatchError| CascadeError::Data(error.to_string());
        let ([trajectories, frames, channels, ny, nx], description) =
            (stored.dimensions(), stored.describe());
        let layout = Layout {
            members: None,
            trajectories: Some(trajectories),
            frames,
            channels: Some(channels),
            ny,
            nx,
        };
        let own = Georeference::of(&description, layout).map_err(refuse)?;
        if let Some(known) = known {
            known.frames_of(&description).map_err(refuse)?;
        }
        let times = own.frames_of(&description).map_err(refuse)?;
        let places = times.map(|times| {
            times
                .into_iter()
                .map(|time| time.max(0) as usize)
                .zip(0..)
                .collect()
        });
        let on_clock = Self { stored, places };
        let span = on_clock.dimensions()[1];
        if span > SPARSEST * frames {
            return Err(CascadeError::Data(format!(
                "its {frames} frames are spread over {span} of its time steps"
            )));
        }
        Ok((on_clock, own))
    }
}

impl Frames for OnClock<'_> {
    fn dimensions(&self) -> [usize; 5] {
        let mut dimensions = self.stored.dimensions();
        if let Some((last, _)) = self.places.as_ref().and_then(BTreeMap::last_key_value) {
            dimensions[1] = last + 1;
        }
        dimensions
    }

    fn frame(&self, trajectory: usize, time: usize) -> whorls_core::Result<CowArray<'_, f32, Ix3>> {
        let [_, _, channels, ny, nx] = self.stored.dimensions();
        match self
            .places
            .as_ref()
            .map_or(Some(&time), |places| places.get(&time))
        {
            Some(&place) => self.stored.frame(trajectory, place),
            None => Ok(Array3::from_elem((channels, ny, nx), f32::NAN).into()),
        }
    }
}
