//! Observations as plain data, for a saved state.

use std::ops::Range;

use ndarray::{Array2, Array3};
use serde::{Deserialize, Serialize};

use crate::{Domain, Error, Errors, Footprints, Instrument, Observations, Result};

/// [`Observations`] whose operator is a built-in one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedObservations {
    footprints: Footprints,
    channels: Range<usize>,
    shape: [usize; 2],
    values: Vec<Option<f32>>,
    /// One for all values, or one for each.
    errors: Vec<f32>,
}

impl SavedObservations {
    /// `None` if their operator is one of your own.
    pub fn of(Observations { values, instrument }: &Observations) -> Option<Self> {
        Some(Self {
            footprints: instrument.footprints()?.clone(),
            channels: instrument.channels.clone(),
            shape: values.dim().into(),
            values: values.iter().map(|&y| (!y.is_nan()).then_some(y)).collect(),
            errors: match &instrument.errors {
                Errors::Equal(error) => vec![*error],
                Errors::Each(errors) => errors.iter().copied().collect(),
            },
        })
    }

    /// The observations again, if they fit so many `channels` on `domain`.
    pub fn restore(&self, domain: &Domain, channels: usize) -> Result<Observations> {
        let array = |values| Array2::from_shape_vec(self.shape, values).map_err(Error::other);
        let mut instrument = Instrument::at(self.footprints.clone(), domain, 0.0)?;
        instrument.channels = self.channels.clone();
        instrument.errors = match self.errors[..] {
            [error] => Errors::Equal(error),
            _ => Errors::Each(array(self.errors.clone())?),
        };
        let values = array(self.values.iter().map(|y| y.unwrap_or(f32::NAN)).collect())?;
        let (observations, [ny, nx]) = (instrument.reading(values), domain.shape());
        observations.innovation(Array3::zeros((channels, ny, nx)).view())?;
        Ok(observations)
    }
}
