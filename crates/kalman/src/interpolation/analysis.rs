//! Optimal interpolation as the analysis of a filter.

use std::collections::VecDeque;
use std::sync::Arc;

use ndarray::{ArrayView3, Axis};
use serde::{Deserialize, Serialize};
use whorls_core::{
    Analysis, Domain, Error, Observations, Result, SavedObservations, States, Time, Update,
    is_observed,
};

use super::solve::{Solution, solve};
use super::{Climatology, Covariance, Weights};

/// The most values of earlier frames that an analysis uses. Where each frame has that many, the
/// earlier ones add little.
const MAX_EARLIER_VALUES: usize = 1 << 16;

/// Optimal interpolation of the innovations of a window of frames.
#[derive(Clone)]
pub struct Interpolation {
    covariance: Arc<Covariance>,
    /// The innovations of the latest frames, oldest first, as the values of their observations.
    window: VecDeque<(Time, Vec<Observations>)>,
    /// The frames without observations through which the window stays as it is.
    patience: Time,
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
            patience: 0,
        }
    }

    /// The analysis of a climatology. That remembers nothing, so through a gap in time this goes on
    /// with the latest observations, and the estimate relaxes as their correlation does.
    pub fn of_climatology(covariance: Arc<Covariance>) -> Self {
        Self {
            patience: Weights::MAX_WINDOW as Time,
            ..Self::new(covariance)
        }
    }

    /// Adds the `observations` of `time` to the window, and returns their innovations.
    pub fn observe(
        &mut self,
        background: ArrayView3<f32>,
        time: Time,
        observations: &[Observations],
    ) -> Result<&[Observations]> {
        let innovations = innovations(background, observations)?;
        self.window
            .retain(|(own, frame)| *own < time && is_observed(frame));
        let latest = self.window.back().map(|(latest, _)| *latest);
        let waits = |latest: &Time| {
            !is_observed(observations) && time.saturating_sub(*latest) <= self.patience
        };
        let end = latest.filter(waits).unwrap_or(time);
        let earliest = end.saturating_sub(self.covariance.weights().window as Time);
        self.window.retain(|(own, _)| *own >= earliest);
        self.window.push_back((time, innovations));
        let first = first_used(&self.frames(), usize::MAX) as Time + self.window[0].0;
        self.window.retain(|(own, _)| *own >= first.min(end));
        Ok(&self.window[self.window.len() - 1].1)
    }

    /// The analysis of the latest time that was [observed](Self::observe).
    pub fn solve(&self) -> Result<Solution> {
        solve(&self.covariance, &self.frames(), 0)
    }

    /// The same with the observations of the frames that come `later` too, as far as the window reaches
    /// either way. The background is `climatology`.
    pub fn solve_ahead(
        &self,
        climatology: &Climatology,
        later: &[Vec<Observations>],
    ) -> Result<Solution> {
        let time = self.window.back().map_or(0, |(time, _)| *time);
        let later = (1..).zip(later).take(self.covariance.weights().window);
        let later = later.map(|(lead, frame)| {
            innovations(climatology.at(time.saturating_add(lead)).view(), frame)
        });
        let later = later.collect::<Result<Vec<_>>>()?;
        // The limit on the values holds on this side as on the other.
        let reversed: Vec<_> = later
            .iter()
            .rev()
            .map(Vec::as_slice)
            .chain([&[][..]])
            .collect();
        let after = later.len() - first_used(&reversed, usize::MAX);
        let mut frames = self.frames();
        frames.resize(frames.len().max(1), &[]);
        frames.extend(later[..after].iter().map(Vec::as_slice));
        solve(&self.covariance, &frames, after)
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
        let save = |(time, frame): &(Time, Vec<Observations>)| {
            (
                *time,
                frame.iter().filter_map(SavedObservations::of).collect(),
            )
        };
        SavedWindow(self.window.iter().map(save).collect())
    }

    /// Takes back a window that was [saved](Self::save) on `domain`.
    pub fn restore(&mut self, saved: &SavedWindow, domain: &Domain) -> Result<()> {
        self.window.clear();
        let reach = self.covariance.weights().window as Time + self.patience;
        for (time, frame) in &saved.0 {
            let next = self
                .window
                .back()
                .map_or(*time, |(latest, _)| latest.saturating_add(1));
            Error::check(
                "the time of saved observations",
                *time,
                next..=saved.0[0].0.saturating_add(reach),
            )?;
            let restore =
                |each: &SavedObservations| each.restore(domain, self.covariance.shape()[0]);
            self.window
                .push_back((*time, frame.iter().map(restore).collect::<Result<_>>()?));
        }
        Ok(())
    }
}

/// `observations`, with their innovations against `background` as their values.
pub fn innovations(
    background: ArrayView3<f32>,
    observations: &[Observations],
) -> Result<Vec<Observations>> {
    let innovation =
        |each: &Observations| Ok(each.instrument.reading(each.innovation(background)?));
    observations.iter().map(innovation).collect()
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
pub struct SavedWindow(Vec<(Time, Vec<SavedObservations>)>);
