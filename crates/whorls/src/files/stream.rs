//! A model's filter that is given its observations as they arrive.

use std::path::Path;

use ndarray::{ArrayView3, Ix3};

use super::Sources;
use super::instruments::{Instruments, Nonlinear};
use super::observations::{Matched, NEEDS_TIMES, needs_times, sensing};
use crate::cascade::Snapshot;
use crate::core::{self, Time};
use crate::io::{Description, Readings};
use crate::{Backend, Cascade, Error, Estimate, Estimator, Model, Result};

/// The filter of one trajectory. Frame by frame it gives what [`assimilate`](super::assimilate)
/// gives for all frames at once.
pub struct Stream {
    cascade: Cascade,
    estimator: Estimator,
    /// The selection and the own parts of every frame's files.
    sources: Sources,
    instruments: Instruments,
}

impl Stream {
    /// Starts the filter of the estimator's model, or continues it from the state in `resume`. The
    /// paths of `sources` are not used.
    pub fn new(
        estimator: Estimator,
        backend: &Backend,
        sources: Sources,
        resume: Option<&Path>,
    ) -> Result<Self> {
        if estimator.lag != core::Lag::default()
            || estimator.forecast > 0
            || sources.start.is_some()
        {
            return Err(Error::Method(
                "a streaming filter takes no lag or start, and forecasts when it is given no observation",
            ));
        }
        let resumed = resume.map(Snapshot::load).transpose()?.unwrap_or_default();
        let count = resumed.len();
        core::Error::check("the number of trajectories in the state", count, 0..=1)?;
        let cascade = (sources.own).cascade(&estimator, backend, 0, resumed.first())?;
        let model = estimator.model().expect("a cascade has a model");
        estimator.check(false, false)?;
        let (sensing, expected) =
            sensing(&estimator, None).map_err(|reason| Error::Observations {
                path: "the first frame".into(),
                reason,
            })?;
        let instruments =
            Instruments::new(model.domain(), &estimator.with_noise(sensing)?, expected)
                .with_nonlinear(Nonlinear::of(&estimator, estimator.nonlinearity)?)
                .with_own(sources.own.instrument.clone());
        Ok(Self {
            cascade,
            estimator,
            sources,
            instruments,
        })
    }

    /// Its model.
    pub fn model(&self) -> &Model {
        self.estimator.model().expect("a cascade has a model")
    }

    /// What the mean and the members of its estimates lack of each channel. Most models have none.
    pub fn offsets(&self) -> &[f64] {
        self.model().georeference().offsets()
    }

    /// The time of the latest estimate, in frames on the model's clock.
    pub fn time(&self) -> Option<Time> {
        self.cascade.time()
    }

    /// The estimate at `time`, or else at the next frame, from a grid `[channel, y, x]` without
    /// coordinates. Without one it is the forecast.
    pub fn assimilate(
        &mut self,
        values: Option<ArrayView3<f64>>,
        time: Option<Time>,
    ) -> Result<Estimate<Ix3>> {
        if time.or(self.time()).is_none() && needs_times(self.model()) {
            return Err(Error::Observations {
                path: "the first frame".into(),
                reason: NEEDS_TIMES.into(),
            });
        }
        let mut readings = Vec::new();
        if let Some(values) = values {
            core::Error::check_channels(values.dim().0, self.model().channels())?;
            let offsets = self.offsets().iter().chain(std::iter::repeat(&0.0));
            let channels = values.outer_iter().zip(offsets).enumerate();
            readings.extend(channels.map(|(channel, (values, offset))| Readings::Grid {
                channel,
                places: [None, None],
                values: values.mapv(|value| (value - offset) as f32),
            }));
        }
        let observations = self.instruments.observations(readings)?;
        let time = time.unwrap_or(self.next_time());
        Ok(self.cascade.cycle(time, &observations)?)
    }

    /// The estimate from grids and tables of one frame, which are matched to the model by their
    /// names, places, times and units, and its description. `time` serves if they have none.
    pub fn assimilate_files(
        &mut self,
        paths: &[impl AsRef<Path>],
        time: Option<Time>,
    ) -> Result<(Estimate<Ix3>, Description)> {
        self.sources.paths = paths.iter().map(|path| path.as_ref().into()).collect();
        let matched = Matched::open(&self.estimator, &self.sources, true)?;
        let frames = matched.files.frames();
        let count = matched.trajectories() * frames.clone().count();
        if count != 1 {
            let reason = format!("has {count} frames; give a streaming filter one at a time");
            return Err(self.sources.refuse(reason));
        }
        let readings = matched.files.read(0, frames.start)?;
        let observations = matched.instruments().observations(readings)?;
        let own_time = matched.files.has_times().then_some(frames.start);
        let time = own_time.or(time).unwrap_or(self.next_time());
        let estimate = self.cascade.cycle(time, &observations)?;
        Ok((estimate, matched.describe(frames)))
    }

    /// Saves the state, from which a stream or a whole job can continue.
    pub fn save_state(&self, path: &Path) -> Result<()> {
        match &self.cascade.snapshots()?[..] {
            [] => Err(Error::Method("the filter has seen no frame yet")),
            snapshots => Ok(Snapshot::save(snapshots, path)?),
        }
    }

    fn next_time(&self) -> Time {
        self.time().map_or(0, |latest| latest.saturating_add(1))
    }
}
