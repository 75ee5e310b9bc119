//! Optimal interpolation as the analysis of a filter.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, Array3, ArrayView3, Axis};
use serde::{Deserialize, Serialize};
use whorls_core::{
    Analysis, Domain, Error, Errors, Footprints, Instrument, Observations, Result, States, Time,
    Update,
};

use super::Covariance;
use super::solve::{Solution, solve};

/// The most values of earlier frames that an analysis uses. Where each frame has that many, the
/// earlier ones add little.
const MAX_EARLIER_VALUES: usize = 1 << 16;

/// Optimal interpolation of the innovations of a window of frames.
#[derive(Clone)]
pub struct Interpolation {
    covariance: Arc<Covariance>,
    /// The innovations of the latest frames, oldest first, as the values of their observations.
    window: VecDeque<(Time, Vec<Observations>)>,
}

/// The first of `frames` that an analysis of the last one uses.
pub(super) fn first_used(frames: &[&[Observations]], window: usize) -> usize {
    let (mut first, mut values) = (frames.len().saturating_sub(1), 0);
    while first > 0 && frames.len() - first <= window {
        values += frames[first - 1]
            .iter()
            .map(Observations::count)
            .sum::<usize>();
        if values > MAX_EARLIER_VALUES {
            break;
        }
        first -= 1;
    }
    first
}

impl Interpolation {
    /// The analysis of a background whose errors have this `covariance`.
    pub fn new(covariance: Arc<Covariance>) -> Self {
        Self {
            covariance,
            window: VecDeque::new(),
        }
    }

    /// Adds the `observations` of `time` to the window, and returns their innovations.
    pub fn observe(
        &mut self,
        background: ArrayView3<f32>,
        time: Time,
        observations: &[Observations],
    ) -> Result<&[Observations]> {
        let innovation =
            |each: &Observations| Ok(each.instrument.reading(each.innovation(background)?));
        let innovations = observations.iter().map(innovation).collect::<Result<_>>()?;
        let earliest = time.saturating_sub(self.covariance.weights().window as Time);
        self.window
            .retain(|(own, _)| (earliest..time).contains(own));
        self.window.push_back((time, innovations));
        let first = first_used(&self.frames(), usize::MAX) as Time + self.window[0].0;
        self.window.retain(|(own, _)| *own >= first);
        Ok(&self.window[self.window.len() - 1].1)
    }

    /// The analysis of the latest time that was [observed](Self::observe).
    pub fn solve(&self) -> Result<Solution> {
        solve(&self.covariance, &self.frames())
    }

    /// The innovations at each time from the oldest to the latest.
    fn frames(&self) -> Vec<&[Observations]> {
        let mut frames = Vec::new();
        for (time, innovations) in &self.window {
            frames.resize((time - self.window[0].0) as usize, &[][..]);
            frames.push(innovations);
        }
        frames
    }

    /// The window, less the observations whose operator is not a built-in one.
    pub fn save(&self) -> SavedWindow {
        let all = self
            .window
            .iter()
            .flat_map(|(time, all)| all.iter().map(move |each| (*time, each)));
        let saved = all.filter_map(|(time, Observations { values, instrument })| {
            let indices = ndarray::indices(values.dim()).into_iter();
            Some(SavedInnovations {
                time,
                footprints: instrument.footprints()?.clone(),
                channels: instrument.channels.clone(),
                shape: values.dim().into(),
                values: values.iter().map(|&d| (!d.is_nan()).then_some(d)).collect(),
                errors: indices.map(|at| instrument.errors.at(at)).collect(),
            })
        });
        SavedWindow(
            saved
                .filter(|_| self.covariance.weights().window > 0)
                .collect(),
        )
    }

    /// Takes back a window that was [saved](Self::save) on `domain`.
    pub fn restore(&mut self, saved: &SavedWindow, domain: &Domain) -> Result<()> {
        self.window.clear();
        for each in &saved.0 {
            let first = self.window.front().map_or(each.time, |(time, _)| *time);
            let latest = self.window.back().map_or(first, |(time, _)| *time);
            let last = first.saturating_add(self.covariance.weights().window as Time);
            Error::check("the time of saved observations", each.time, latest..=last)?;
            let array =
                |values: Vec<f32>| Array2::from_shape_vec(each.shape, values).map_err(Error::other);
            let mut instrument = Instrument::at(each.footprints.clone(), domain, 0.0)?;
            instrument.channels = each.channels.clone();
            instrument.errors = Errors::Each(array(each.errors.clone())?);
            let values = array(each.values.iter().map(|d| d.unwrap_or(f32::NAN)).collect())?;
            let innovations = instrument.reading(values);
            innovations.innovation(Array3::zeros(self.covariance.shape()).view())?;
            match self.window.back_mut() {
                Some((time, all)) if *time == each.time => all.push(innovations),
                _ => self.window.push_back((each.time, vec![innovations])),
            }
        }
        Ok(())
    }
}

/// Every member gets the increment of the mean.
impl Analysis for Interpolation {
    fn update(
        &mut self,
        background: States,
        time: Time,
        observations: &[Observations],
    ) -> Result<Update> {
        Error::check_shape(
            "the background",
            &background.shape()[1..],
            &self.covariance.shape(),
        )?;
        let mean = background.sum_axis(Axis(0)) / background.dim().0 as f32;
        let innovations = self.observe(mean.view(), time, observations)?;
        Ok(Update {
            innovations: innovations.iter().map(|each| each.values.clone()).collect(),
            states: background + self.solve()?.increment,
        })
    }
}

/// The window of an [`Interpolation`], as plain data.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SavedWindow(Vec<SavedInnovations>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedInnovations {
    time: Time,
    footprints: Footprints,
    channels: Range<usize>,
    shape: [usize; 2],
    values: Vec<Option<f32>>,
    errors: Vec<f32>,
}
