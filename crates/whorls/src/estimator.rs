//! Every method of estimation, as plain data.

use ndarray::Array3;

use crate::cascade::{LaggedCascade, LearnedForecaster, OnMisfit, Snapshot};
use crate::core::{
    self, Analysis, Domain, EnsembleSmoother, Filter, Forecaster, Lag, Persistence, Smoother,
    States, Time,
};
use crate::files::OwnParts;
use crate::kalman::ensemble::{
    PaperAnalysis, PaperSettings, SharedEnsemble, SpectralAnalysis, Tuning,
};
use crate::kalman::{FreeRunAnalysis, InsertionAnalysis, UpsamplingAnalysis};
use crate::pde::{FlowConfig, Solver};
use crate::{Backend, Device, Error, Grid, Model, Result, Sampling, Seed, Sensing};

/// The members of an ensemble Kalman filter whose mean is asked for.
const ENSEMBLE_SIZE: usize = 20;
/// The most frames of a forecast, and of the lag of an ensemble, which holds them all in memory.
const MAX_FORECAST: usize = 100_000;
const MAX_ENSEMBLE_LAG: usize = 256;

/// What a classical filter forecasts with.
#[derive(Debug, Clone)]
pub enum Dynamics {
    /// The true equation, without knowledge of its random forcing.
    Solver(FlowConfig),
    /// The forecaster of a model.
    Learned(Box<Model>),
}

/// A way to estimate fine fields from observations.
#[derive(Debug, Clone)]
pub enum Method {
    /// The filter of a trained model, of any preset. [`Model::linear`] gives optimal interpolation.
    Model(Box<Model>),
    /// Spectral interpolation to this grid.
    Upsample(Grid),
    /// Spectral interpolation of the observations that this model takes, to its grid.
    UpsampleFor(Box<Model>),
    /// A forecast from the first observation, without analysis.
    Forecast(Dynamics),
    /// A forecast whose observed modes are replaced.
    Insertion(Dynamics),
    /// The iterative-refinement paper's ensemble Kalman filter.
    Enkf(Dynamics),
    /// The local ensemble transform Kalman filter.
    Letkf(Dynamics),
}

/// A method, with what to ask of it.
#[derive(Debug, Clone)]
pub struct Estimator {
    /// The method.
    pub method: Method,
    /// The members to draw beside the mean, if any. An ensemble Kalman filter then
    /// has as many, and otherwise 20.
    pub members: Option<usize>,
    /// The seed of all noise.
    pub seed: Seed,
    /// Only frames 0, `every`, 2 `every`, … are observed.
    pub every: usize,
    /// What a model's filter does when the observations do not fit it.
    pub on_misfit: OnMisfit,
    /// The later frames that each estimate may use.
    pub lag: Lag,
    /// The frames to forecast after the last observed one.
    pub forecast: usize,
    /// The noise of the observations, for all channels or for each, unless it is that of the files or the model.
    pub noise: Vec<f64>,
}

/// The filter of one trajectory, with its lag.
pub(crate) trait Running: Smoother {
    fn snapshots(&self) -> Result<Vec<Snapshot>> {
        Ok(Vec::new())
    }
}

impl Running for LaggedCascade {
    fn snapshots(&self) -> Result<Vec<Snapshot>> {
        Ok(LaggedCascade::snapshots(self)?)
    }
}

impl<F: Forecaster, A: Analysis> Running for EnsembleSmoother<F, A> {}

impl From<Method> for Estimator {
    fn from(method: Method) -> Self {
        Self {
            method,
            members: None,
            seed: Seed::new(0),
            every: 1,
            on_misfit: OnMisfit::default(),
            lag: Lag::default(),
            forecast: 0,
            noise: Vec::new(),
        }
    }
}

impl Estimator {
    /// The domain of the estimates.
    pub(crate) fn domain(&self) -> Result<Domain> {
        Ok(match &self.method {
            Method::Model(model) | Method::UpsampleFor(model) => model.domain().clone(),
            Method::Upsample(grid) => (*grid).into(),
            Method::Forecast(dynamics)
            | Method::Insertion(dynamics)
            | Method::Enkf(dynamics)
            | Method::Letkf(dynamics) => dynamics.grid()?.into(),
        })
    }

    /// Whether its filter knows the spread without members.
    pub fn knows_spread(&self) -> bool {
        matches!(&self.method, Method::Model(model) if model.config().interpolation.is_some())
    }

    /// Refuses members, a `spread` or a saved `state` that this method does not have.
    pub(crate) fn check(&self, spread: bool, state: bool) -> Result<()> {
        core::Error::check(
            "the interval between observations",
            self.every,
            1..=usize::MAX,
        )?;
        core::Error::check(
            "the length of the forecast",
            self.forecast,
            0..=MAX_FORECAST,
        )?;
        if let (Method::Letkf(_), Lag::Frames(lag)) = (&self.method, self.lag) {
            core::Error::check("the lag of an ensemble", lag, 0..=MAX_ENSEMBLE_LAG)?;
        }
        let is_lagged = self.lag != Lag::default();
        let has_members = matches!(
            self.method,
            Method::Model(_) | Method::Enkf(_) | Method::Letkf(_)
        );
        let takes_any = matches!(
            self.method,
            Method::Model(_) | Method::Upsample(_) | Method::UpsampleFor(_)
        );
        let is_plain = |model: &Model| {
            model.channels() == 1
                && model.domain().is_torus()
                && model.config().sensing.operator == core::Operator::Truncate
        };
        let refusals = [
            (
                is_lagged && !matches!(self.method, Method::Model(_) | Method::Letkf(_)),
                "this method takes no lag; a model, its optimal interpolation and the LETKF do",
            ),
            (
                self.members.is_some() && !has_members,
                "this method gives one estimate, and has no members",
            ),
            (
                spread && self.members.unwrap_or(0) < 2 && !self.knows_spread(),
                "a spread needs at least two members",
            ),
            (
                state && !matches!(self.method, Method::Model(_)),
                "only the filter of a model can be saved and continued",
            ),
            (
                !takes_any && !self.model().is_none_or(is_plain),
                "this method takes truncations of one variable on a periodic domain",
            ),
        ];
        let refusal = refusals.into_iter().find(|(applies, _)| *applies);
        refusal.map_or(Ok(()), |(_, reason)| Err(Error::Method(reason)))
    }

    /// `sensing`, with the estimator's noise if it has one.
    pub(crate) fn with_noise(&self, mut sensing: Sensing) -> Result<Sensing> {
        match &self.method {
            _ if self.noise.is_empty() => return Ok(sensing),
            Method::Model(model) if model.takes_any_noise() => {
                if self.noise.len() > 1 {
                    core::Error::check_shape(
                        "the noise",
                        &[self.noise.len()],
                        &[model.channels()],
                    )?;
                }
            }
            _ => {
                return Err(Error::Method(
                    "this method takes no noise level; a newly trained default model does",
                ));
            }
        }
        (self.noise.iter())
            .try_for_each(|&noise| core::Error::check_not_negative("the noise", noise))?;
        sensing.noise.clone_from(&self.noise);
        Ok(sensing)
    }

    /// The estimates that a saved state holds back, until later observations come.
    pub(crate) fn held_back(&self) -> usize {
        self.model()
            .map_or(0, |model| self.lag.within(model.horizon()))
    }

    /// The model that the method uses in any way.
    pub(crate) fn model(&self) -> Option<&Model> {
        match &self.method {
            Method::Model(model)
            | Method::UpsampleFor(model)
            | Method::Forecast(Dynamics::Learned(model))
            | Method::Insertion(Dynamics::Learned(model))
            | Method::Enkf(Dynamics::Learned(model))
            | Method::Letkf(Dynamics::Learned(model)) => Some(model),
            _ => None,
        }
    }

    /// The filter of a `trajectory`, which starts cold unless it is `resumed` or has a `known` field. A classical one takes so many
    /// `channels`, on a grid of `observed` from this `operator`.
    pub(crate) fn start(
        &self,
        backend: &Backend,
        (operator, channels, observed): (core::Operator, usize, [usize; 2]),
        own: &OwnParts,
        trajectory: usize,
        (resumed, known): (Option<&Snapshot>, Option<(Time, Array3<f32>)>),
    ) -> Result<Box<dyn Running>> {
        let sampling = Sampling {
            members: self.members.unwrap_or(0),
            seed: self.seed,
            first_trajectory: trajectory as u64,
        };
        let ensemble = Sampling {
            members: self.members.unwrap_or(ENSEMBLE_SIZE),
            ..sampling
        };
        let classical = |forecaster: Box<dyn Forecaster>,
                         prior: States,
                         analysis: Box<dyn Analysis>|
         -> Box<dyn Running> {
            let filter = Filter {
                trajectory: sampling.first_trajectory,
                ..Filter::new(forecaster, analysis, prior)
            };
            Box::new(EnsembleSmoother::new(filter, self.lag))
        };
        let shared = |dynamics: &Dynamics| -> Result<Box<dyn Forecaster>> {
            Ok(Box::new(SharedEnsemble::new(
                dynamics.forecaster(backend)?,
                backend.ranks().clone(),
            )))
        };
        Ok(match &self.method {
            Method::Model(_) => {
                let mut cascade = own.cascade(self, backend, trajectory, resumed)?;
                if let Some((time, field)) = known {
                    cascade = cascade.starting_from(time, field.view())?;
                }
                Box::new(cascade.lagged(self.lag)?)
            }
            Method::Upsample(_) | Method::UpsampleFor(_) if backend.kind() == Device::Cuda => {
                return Err(Error::Method("upsampling runs only on the CPU"));
            }
            Method::Upsample(_) | Method::UpsampleFor(_) => {
                let analysis =
                    UpsamplingAnalysis::new(operator, channels, self.domain()?.grid()?, observed)?;
                classical(Box::new(Persistence), analysis.prior(), Box::new(analysis))
            }
            Method::Forecast(dynamics) => {
                let analysis = FreeRunAnalysis::new(dynamics.grid()?, observed)?;
                classical(
                    dynamics.forecaster(backend)?,
                    analysis.prior(),
                    Box::new(analysis),
                )
            }
            Method::Insertion(dynamics) => {
                let analysis = InsertionAnalysis::new(dynamics.grid()?, observed)?;
                classical(
                    dynamics.forecaster(backend)?,
                    analysis.prior(),
                    Box::new(analysis),
                )
            }
            Method::Enkf(dynamics) => {
                let analysis = match dynamics {
                    Dynamics::Solver(flow) => PaperAnalysis::for_flow(*flow, observed, ensemble)?,
                    Dynamics::Learned(model) => {
                        let settings = PaperSettings::learned().scaled(model.scales()[0].deviation);
                        PaperAnalysis::new(dynamics.grid()?, observed, settings, ensemble)?
                    }
                };
                classical(shared(dynamics)?, analysis.prior(), Box::new(analysis))
            }
            Method::Letkf(dynamics) => {
                let grid = dynamics.grid()?;
                let analysis = SpectralAnalysis::new(
                    grid,
                    observed,
                    Tuning::for_shape(grid.shape()),
                    ensemble,
                )?;
                classical(shared(dynamics)?, analysis.prior(), Box::new(analysis))
            }
        })
    }
}

impl Dynamics {
    /// The grid of the forecasts.
    pub fn grid(&self) -> Result<Grid> {
        match self {
            Self::Solver(flow) => Ok(flow.frame_grid()?),
            Self::Learned(model) => Ok(model.config().grid),
        }
    }

    fn forecaster(&self, backend: &Backend) -> Result<Box<dyn Forecaster>> {
        Ok(match self {
            Self::Learned(model) => Box::new(LearnedForecaster::new(model, backend)?),
            Self::Solver(flow) => Box::new(Solver::<f32>::on(*flow, backend.kind())?),
        })
    }
}
