//! The streaming filter of a trained model.

mod nudging;
mod published;
mod scheme;
mod smoother;
mod snapshot;

use std::collections::VecDeque;

use ndarray::{ArrayView2, ArrayView3, ArrayView4, Axis, Ix3};
use whorls_core::{
    Assimilator, Error, Estimate, Filter, Forecaster, Instrument, Observations, Persistence,
    Sampling, Time,
};
use whorls_nn::Backend;
use whorls_spectral::Seed;

use self::published::Published;
pub(crate) use self::scheme::{SavedScheme, Scheme, member_groups};
pub use self::smoother::LaggedCascade;
pub use self::snapshot::Snapshot;
use crate::analysis::LearnedAnalysis;
use crate::{CascadeError, LearnedForecaster, Model, Networks, OnMisfit, Result};

/// The filter of a [`Model`]: a forecast, a linear analysis, and then a correction of each band of
/// scales, from the coarsest to the finest.
///
/// The default model feeds back its posterior mean, and draws members around it, so asking for them
/// leaves the mean as it is. It never diverges: a frame whose forecast fails gets the linear analysis.
/// It also watches its innovations, and reports a [`Misfit`](whorls_core::Misfit) with its estimate.
///
/// In the published method each member is a filter of its own; the mean is their average, or one
/// such filter if there are no members.
pub struct Cascade {
    pub(crate) filter: Filter<Box<dyn Forecaster + Send>, Box<dyn Scheme>>,
    /// The filters of the further trajectories of a batch.
    others: Vec<Self>,
    /// Those that the model was trained for, one for each channel.
    instruments: Vec<Instrument>,
    /// The observations that a resumed state had not reached, for its [smoother](Self::lagged).
    held_back: VecDeque<(Time, Vec<Observations>)>,
    model: Model,
    sampling: Sampling,
    on_misfit: OnMisfit,
    backend: Backend,
}

/// Stands in for a forecaster of the user's own, until that is given.
struct Absent;

impl Forecaster for Absent {
    fn forecast(&mut self, _: ArrayView2<f32>) -> whorls_core::Result<ndarray::Array2<f32>> {
        let remedy = "this model was trained with a forecaster of your own; give it to `Cascade::with_forecaster`";
        Err(CascadeError::Unsupported(remedy).into())
    }
}

impl Cascade {
    /// The most frames from one cycle to the next. After so many a filter may as well start again.
    pub const MAX_INTERVAL: Time = 10_000;

    /// A filter on the CPU, without members.
    pub fn new(model: &Model) -> Result<Self> {
        Self::on(model, &Backend::cpu())
    }

    /// A filter on `backend`, without members.
    pub fn on(model: &Model, backend: &Backend) -> Result<Self> {
        Self::drawing(model, backend, Sampling::new(0, Seed::new(0)))
    }

    /// A filter on `backend` that also draws members.
    pub fn drawing(model: &Model, backend: &Backend, sampling: Sampling) -> Result<Self> {
        let forecaster: Box<dyn Forecaster + Send> = match &model.config.networks {
            _ if model.needs_own_forecaster() => Box::new(Absent),
            Networks::Bands(_) => Box::new(LearnedForecaster::new(model, backend)?),
            Networks::Paper(_) | Networks::Edsr(_) => Box::new(Persistence),
        };
        let scheme = scheme(model, backend, sampling)?;
        let chains = match model.config.networks {
            Networks::Paper(_) => sampling.members.max(1),
            Networks::Bands(_) | Networks::Edsr(_) => 1,
        };
        let level = model.embedding().level().insert_axis(Axis(0));
        let prior = level.select(Axis(0), &vec![0; chains]);
        let mut filter = Filter::new(forecaster, scheme, prior);
        filter.trajectory = sampling.first_trajectory;
        Ok(Self {
            filter,
            others: Vec::new(),
            held_back: VecDeque::new(),
            instruments: model.instruments()?,
            model: model.clone(),
            sampling,
            on_misfit: OnMisfit::default(),
            backend: backend.clone(),
        })
    }

    /// A filter that also draws members, and has seen nothing.
    pub fn with_sampling(self, sampling: Sampling) -> Result<Self> {
        let mut fresh = Self::drawing(&self.model, &self.backend, sampling)?;
        fresh.filter.forecaster = self.filter.forecaster;
        Ok(fresh.on_misfit(self.on_misfit))
    }

    /// The same filter with your own `forecaster`, which the model should have been
    /// [trained with](crate::Training::forecaster).
    #[must_use]
    pub fn with_forecaster(mut self, forecaster: impl Forecaster + Send + 'static) -> Self {
        self.filter.forecaster = Box::new(forecaster);
        self
    }

    /// A filter that has seen nothing, but knows the `field` at `time`: `[channel, y, x]`, with anything
    /// on land. Its first estimate is that of a later frame.
    pub fn starting_from(mut self, time: Time, field: ArrayView3<f32>) -> Result<Self> {
        if self.filter.analysis.learned().is_none() || !self.model.makes_forecasts() {
            return Err(CascadeError::Unsupported(
                "only a default model that makes forecasts can start from a known field",
            ));
        } else if self.filter.time.is_some() {
            return Err(CascadeError::Unsupported("this filter has started already"));
        }
        Error::check_shape("the start", field.shape(), &self.filter.states.shape()[1..])?;
        let (level, embedding) = (self.model.embedding().level(), self.model.embedding());
        let mut state = level.clone();
        embedding.add_to(
            state.view_mut(),
            embedding.embed(field, level.view()).view(),
        );
        if !state.iter().all(|value| value.is_finite()) {
            return Err(CascadeError::Unsupported(
                "the start lacks values at sea; give it as observations",
            ));
        }
        self.filter.states.assign(&state);
        self.filter.time = Some(time);
        Ok(self)
    }

    /// A filter that does this about a severe misfit.
    #[must_use]
    pub fn on_misfit(mut self, on_misfit: OnMisfit) -> Self {
        self.filter.analysis.set_on_misfit(on_misfit);
        let others = self
            .others
            .into_iter()
            .map(|other| other.on_misfit(on_misfit));
        Self {
            on_misfit,
            others: others.collect(),
            ..self
        }
    }

    /// The estimate at `time`, from any `observations` of that time. There may be none.
    ///
    /// Times count frames from the first of the training data, which sets the phase of its daily and
    /// yearly cycles. Values go in and come out less the model's [offsets](whorls_io::Georeference::offsets).
    pub fn cycle(&mut self, time: Time, observations: &[Observations]) -> Result<Estimate<Ix3>> {
        self.check_lag(0)?;
        self.skip_to(time)?;
        self.estimate(time, observations)
    }

    /// A cycle that looks at the observations of the frames that come `later`.
    fn cycle_ahead(
        &mut self,
        time: Time,
        observations: &[Observations],
        later: &[Vec<Observations>],
    ) -> Result<Estimate<Ix3>> {
        self.skip_to(time)?;
        if let Some(analysis) = self.filter.analysis.learned() {
            analysis.later = Some(later.to_vec());
        }
        self.estimate(time, observations)
    }

    /// Cycles the frames before `time`, since each analysis remembers the one before.
    fn skip_to(&mut self, time: Time) -> Result<()> {
        if let Some(latest) = self.filter.time {
            Error::check(
                "the number of frames since the latest estimate",
                time.saturating_sub(latest),
                1..=Self::MAX_INTERVAL,
            )?;
            for skipped in latest + 1..time {
                self.estimate(skipped, &[])?;
            }
        }
        Ok(())
    }

    fn estimate(&mut self, time: Time, observations: &[Observations]) -> Result<Estimate<Ix3>> {
        let update = self.filter.cycle(time, observations)?;
        let mut estimate = self.filter.analysis.estimate(update.states)?;
        let fields = [&mut estimate.mean]
            .into_iter()
            .chain(&mut estimate.members);
        for frame in fields.chain(&mut estimate.deviation) {
            self.model.domain.fill_land(frame, f32::NAN);
        }
        Ok(estimate)
    }

    /// The time of the latest estimate, if there has been one.
    pub fn time(&self) -> Option<Time> {
        self.filter.time
    }

    /// The next cycle, from an observation `[channel, y, x]` of the kind that the model was trained for.
    pub fn assimilate_channels(&mut self, observation: ArrayView3<f32>) -> Result<Estimate<Ix3>> {
        Error::check_channels(observation.dim().0, self.instruments.len())?;
        let (config, observation) = (&self.model.config, self.model.less_offsets(observation));
        let values = config.sensing.gather(
            observation.view(),
            [config.grid, config.observation_grid()?],
        )?;
        let channels = self.instruments.iter().zip(values.outer_iter());
        let observations: Vec<_> = channels
            .map(|(instrument, values)| instrument.reading(values.to_owned()))
            .collect();
        let estimate = self.cycle(self.filter.next_time(), &observations)?;
        Ok(self.model.with_offsets(estimate))
    }

    /// The same for several trajectories, from observations `[trajectory, channel, y, x]`.
    pub fn assimilate_batch(
        &mut self,
        observations: ArrayView4<f32>,
    ) -> Result<Vec<Estimate<Ix3>>> {
        let count = observations.dim().0;
        if self.filter.cycles == 0 {
            self.follow(count)?;
        }
        Error::check(
            "the number of trajectories",
            count,
            self.others.len() + 1..=self.others.len() + 1,
        )?;
        let mut estimates = vec![self.assimilate_channels(observations.index_axis(Axis(0), 0))?];
        for (other, observation) in self
            .others
            .iter_mut()
            .zip(observations.outer_iter().skip(1))
        {
            estimates.push(other.assimilate_channels(observation)?);
        }
        Ok(estimates)
    }

    /// Makes it follow so many `trajectories`.
    fn follow(&mut self, trajectories: usize) -> Result<()> {
        Error::check("the number of trajectories", trajectories, 1..=4096)?;
        let other = |row| {
            let first_trajectory = self.sampling.first_trajectory.wrapping_add(row);
            let sampling = Sampling {
                first_trajectory,
                ..self.sampling
            };
            Ok(Self::drawing(&self.model, &self.backend, sampling)?.on_misfit(self.on_misfit))
        };
        self.others = (1..trajectories as u64).map(other).collect::<Result<_>>()?;
        Ok(())
    }
}

fn scheme(model: &Model, backend: &Backend, sampling: Sampling) -> Result<Box<dyn Scheme>> {
    Error::check(
        "the number of members",
        sampling.members,
        0..=Sampling::MAX_MEMBERS,
    )?;
    Ok(match &model.config.networks {
        Networks::Bands(networks) => {
            Box::new(LearnedAnalysis::new(model, networks, backend, sampling)?)
        }
        Networks::Paper(networks) => {
            Box::new(Published::refinement(model, networks, backend, sampling)?)
        }
        Networks::Edsr(network) => Box::new(Published::edsr(model, network, backend, sampling)?),
    })
}

impl Assimilator for Cascade {
    fn assimilate(&mut self, observation: ArrayView2<f32>) -> whorls_core::Result<Estimate> {
        self.assimilate_channels(observation.insert_axis(Axis(0)))?
            .into_only_channel()
    }
}
