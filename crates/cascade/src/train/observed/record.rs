//! The observations that a model is trained from.

use ndarray::{Array2, Array4, s};
use whorls_core::{Domain, Error, Errors, Footprints, Observations, Operator, Time};
use whorls_io::Georeference;
use whorls_kalman::interpolation::ObservedSequence;
use whorls_nn::{Stretch, mix_hash};

use crate::{CascadeError, Model, ModelConfig, Result};

/// Observations of a flow of which there are no true fields.
#[derive(Debug, Clone)]
pub struct Record {
    domain: Domain,
    georeference: Georeference,
    trajectories: Vec<Vec<Vec<Observations>>>,
}

/// The part of a [`Record`] that lies on one regular grid over the whole domain.
#[derive(Debug, Clone)]
pub struct Gridded {
    /// `H`, from the domain's grid.
    pub operator: Operator,
    /// For each trajectory `[time, channel, y, x]`, with NaN in the gaps.
    pub trajectories: Vec<Array4<f32>>,
}

impl Record {
    /// The observations of each frame of each of the `trajectories`, of fields on `domain`.
    ///
    /// Frames count from 0 on the clock of `georeference`, which also gives the number of channels.
    /// Each instrument sees one channel, and has places and an adjoint. An error of NaN is not known.
    pub fn new(
        domain: Domain,
        georeference: Georeference,
        trajectories: Vec<Vec<Vec<Observations>>>,
    ) -> Result<Self> {
        let channels = georeference.channels();
        Error::check("the number of channels", channels, 1..=Model::MAX_CHANNELS)?;
        ModelConfig::check_size(domain.grid()?, channels)?;
        for (frame, all) in trajectories.iter().flat_map(|run| (0..).zip(run)) {
            for Observations { values, instrument } in all {
                let places = instrument
                    .places()
                    .filter(|_| instrument.channels.len() == 1);
                let places = places.ok_or(CascadeError::Unsupported(
                    "training from observations needs operators that see one channel and have places",
                ))?;
                Error::check("a channel", instrument.channels.start, 0..=channels - 1)?;
                Error::check_shape("the observations", values.shape(), places.shape())?;
                if let Errors::Each(errors) = &instrument.errors {
                    Error::check_shape("the errors", errors.shape(), values.shape())?;
                }
                if values.iter().any(|value| value.is_infinite()) {
                    return Err(Error::NotFinite { frame }.into());
                }
            }
        }
        Ok(Self {
            domain,
            georeference,
            trajectories,
        })
    }

    /// Where the fields lie.
    pub fn domain(&self) -> &Domain {
        &self.domain
    }

    /// Their names, coordinates and clock.
    pub fn georeference(&self) -> &Georeference {
        &self.georeference
    }

    /// The number of variables.
    pub fn channels(&self) -> usize {
        self.georeference.channels()
    }

    /// The observations of each frame of each trajectory.
    pub fn trajectories(&self) -> &[Vec<Vec<Observations>>] {
        &self.trajectories
    }

    /// The number of values that are not missing.
    pub fn count(&self) -> usize {
        self.all().map(Observations::count).sum()
    }

    /// The operator and the `[y, x]` of the finest grid that covers the whole domain, if one does.
    pub fn grid(&self) -> Option<(Operator, [usize; 2])> {
        let grids = self.all().filter_map(grid_of);
        grids.max_by_key(|(_, [ny, nx])| ny * nx)
    }

    /// The observations on that [grid](Self::grid).
    pub fn gridded(&self) -> Option<Gridded> {
        let grid @ (operator, [ny, nx]) = self.grid()?;
        let stack = |run: &Vec<Vec<Observations>>| {
            let mut frames = Array4::from_elem((run.len(), self.channels(), ny, nx), f32::NAN);
            for (time, all) in run.iter().enumerate() {
                for each in all.iter().filter(|each| grid_of(each) == Some(grid)) {
                    let mut field = frames.slice_mut(s![time, channel_of(each), .., ..]);
                    field.zip_mut_with(&each.values, |x, &y| *x = if y.is_nan() { *x } else { y });
                }
            }
            frames
        };
        Some(Gridded {
            operator,
            trajectories: self.trajectories.iter().map(stack).collect(),
        })
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Observations> {
        self.trajectories.iter().flatten().flatten()
    }

    /// The observations of one `channel`.
    pub(super) fn of_channel(&self, channel: usize) -> impl Iterator<Item = &Observations> {
        self.all().filter(move |each| channel_of(each) == channel)
    }

    /// Whether every frame holds each channel once, on that grid and without a gap.
    pub(super) fn is_complete(&self) -> bool {
        let grid = self.grid();
        let is_whole = |each: &Observations| {
            let has_one_error = matches!(each.instrument.errors, Errors::Equal(_));
            grid_of(each) == grid && each.count() == each.values.len() && has_one_error
        };
        let has_all = |frame: &Vec<Observations>| {
            let holds = |channel| frame.iter().any(|each| channel_of(each) == channel);
            frame.len() == self.channels() && (0..self.channels()).all(holds)
        };
        grid.is_some()
            && self.all().all(is_whole)
            && self.trajectories.iter().flatten().all(has_all)
    }

    /// Whether some value has no known error.
    pub(super) fn lacks_errors(&self) -> bool {
        self.all().any(|each| match &each.instrument.errors {
            Errors::Equal(error) => error.is_nan(),
            Errors::Each(errors) => errors.iter().any(|error| error.is_nan()),
        })
    }

    /// The RMS of the errors of each channel.
    pub(super) fn known_noise(&self) -> Vec<f64> {
        let variance = |each: &Observations| match &each.instrument.errors {
            Errors::Equal(error) => f64::from(*error).powi(2),
            Errors::Each(errors) => errors.pow2().mean().map_or(0.0, f64::from),
        };
        let rms = |channel| {
            let count = self.of_channel(channel).count().max(1);
            (self.of_channel(channel).map(variance).sum::<f64>() / count as f64).sqrt()
        };
        (0..self.channels()).map(rms).collect()
    }

    /// The same, with the `noise` of its channel for each error that is not known.
    pub(super) fn with_noise(&self, noise: impl Fn(usize) -> f64) -> Self {
        self.with_errors(|channel, error| {
            if error.is_nan() {
                noise(channel) as f32
            } else {
                error
            }
        })
    }

    /// The same, with `change(channel, error)` for each error.
    pub(super) fn with_errors(&self, change: impl Fn(usize, f32) -> f32) -> Self {
        self.changed(|_, frame| {
            for each in frame {
                let channel = channel_of(each);
                let fill = |error: &mut f32| *error = change(channel, *error);
                match &mut each.instrument.errors {
                    Errors::Equal(error) => fill(error),
                    Errors::Each(errors) => errors.iter_mut().for_each(fill),
                }
            }
        })
    }

    /// A copy in which `change` has had each frame, with its `[trajectory, time]`.
    pub(super) fn changed(&self, change: impl Fn([usize; 2], &mut Vec<Observations>)) -> Self {
        let mut record = self.clone();
        for (trajectory, run) in record.trajectories.iter_mut().enumerate() {
            for (time, frame) in run.iter_mut().enumerate() {
                change([trajectory, time], frame);
            }
        }
        record
    }

    /// Each trajectory as a whole.
    pub(super) fn stretches(&self) -> Vec<Stretch> {
        let whole = |(trajectory, run): (usize, &Vec<_>)| Stretch {
            trajectory,
            times: 0..run.len(),
        };
        self.trajectories.iter().enumerate().map(whole).collect()
    }

    /// The observations of each of `stretches`.
    pub(super) fn sequences(&self, stretches: &[Stretch]) -> Vec<ObservedSequence> {
        let sequence = |Stretch { trajectory, times }: &Stretch| ObservedSequence {
            start: times.start as Time,
            frames: self.trajectories[*trajectory][times.clone()].to_vec(),
        };
        stretches.iter().map(sequence).collect()
    }

    /// The grid point nearest to each value of `observations` that is not missing, with that value.
    pub(super) fn on_grid(&self, observations: &Observations) -> Vec<([usize; 2], f32)> {
        let places = observations.instrument.places().unwrap_or_default();
        let (axes, pairs) = (self.domain.axes(), places.iter().zip(&observations.values));
        let nearest = |place: &[f64; 2]| [0, 1].map(|i| axes[i].point(place[i].round() as i64));
        let present = pairs.filter(|(_, value)| !value.is_nan());
        present
            .map(|(place, &value)| (nearest(place), value))
            .collect()
    }

    /// The usual distance between the places that were ever observed, in grid points.
    pub(super) fn spacing(&self) -> f64 {
        let mut seen = Array2::<f32>::zeros(self.domain.shape());
        for (point, _) in self.all().flat_map(|each| self.on_grid(each)) {
            seen[point] = 1.0;
        }
        let area = f64::from(self.domain.sea().sum() / seen.sum().max(1.0)).max(1.0);
        match self.domain.shape() {
            [1, _] | [_, 1] => area,
            _ => area.sqrt(),
        }
    }

    /// A number that changes with the amount of observations in any frame.
    pub(super) fn fingerprint(&self) -> u64 {
        let counts = self.all().map(|each| each.count() as u64);
        counts.fold(self.trajectories.len() as u64, mix_hash)
    }
}

pub(super) fn channel_of(observations: &Observations) -> usize {
    observations.instrument.channels.start
}

fn grid_of(observations: &Observations) -> Option<(Operator, [usize; 2])> {
    match observations.instrument.footprints()? {
        Footprints::Grid(operator, shape) => Some((*operator, *shape)),
        _ => None,
    }
}
