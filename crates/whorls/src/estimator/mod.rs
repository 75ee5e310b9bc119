//! Every method of estimation, as plain data.

mod classical;

use ndarray::Array3;

pub use self::classical::Settings;
use crate::cascade::{LaggedCascade, LearnedForecaster, OnMisfit, Snapshot};
use crate::core::{
    self, Analysis, Domain, EnsembleSmoother, Filter, Forecaster, Lag, Nonlinearity, Operator,
    Persistence, Smoother, States, Time,
};
use crate::files::OwnParts;
use crate::kalman::variational::FourDVar;
use crate::kalman::{FreeRunAnalysis, InsertionAnalysis, UpsamplingAnalysis};
use crate::pde::{FlowConfig, Solver};
use crate::{Backend, Device, Error, Grid, Model, Result, Seed, Sensing};

/// The most frames of a forecast, and of the lag of an ensemble, which holds them all in memory.
const MAX_FORECAST: usize = 100_000;
const MAX_ENSEMBLE_LAG: usize = 256;

/// What a classical filter forecasts with.
#[derive(Debug, Clone)]
pub enum Dynamics {
    /// The true equation, which knows only the statistics of its random forcing.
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
    /// The ensemble Kalman filter with perturbed observations. Under exact truncations and the default
    /// [`Settings`], and without a lag, it is the iterative-refinement paper's.
    Enkf(Dynamics),
    /// The local ensemble transform Kalman filter. Under exact truncations and the default settings it is
    /// the spectral one.
    Letkf(Dynamics),
    /// Weak-constraint 4D-Var, with the forecaster of a model.
    FourDVar(Box<Model>),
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
    /// The operator of gridded observations, unless it is that of the files or the model.
    pub operator: Option<Operator>,
    /// The function that the observed values went through, unless the files record it.
    pub nonlinearity: Option<Nonlinearity>,
    /// Those of the ensemble filters and of 4D-Var.
    pub settings: Settings,
}

/// What a classical method must know of its observations before it starts.
#[derive(Clone, Copy)]
pub(crate) struct Observed {
    pub operator: Operator,
    pub channels: usize,
    /// The `[y, x]` of the first that lie on a grid over the whole domain.
    pub shape: Option<[usize; 2]>,
    /// Whether all are exact truncations of one periodic variable, to one coarser grid.
    pub is_exact_truncation: bool,
}

/// What the filter of a trajectory starts from. With none of these it starts cold.
pub(crate) struct Beginning<'a> {
    /// The time of its first frame.
    pub time: Time,
    pub resumed: Option<&'a Snapshot>,
    /// The field one frame earlier.
    pub known: Option<Array3<f32>>,
    /// The [members](Estimator::prior) of an ensemble filter.
    pub prior: Option<&'a States>,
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

impl Running for FourDVar<LearnedForecaster> {}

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
            operator: None,
            nonlinearity: None,
            settings: Settings::default(),
        }
    }
}

impl Estimator {
    /// The domain of the estimates.
    pub(crate) fn domain(&self) -> Result<Domain> {
        Ok(match &self.method {
            Method::Model(model)
            | Method::UpsampleFor(model)
            | Method::FourDVar(model)
            | Method::Enkf(Dynamics::Learned(model))
            | Method::Letkf(Dynamics::Learned(model)) => model.domain().clone(),
            Method::Upsample(grid) => (*grid).into(),
            Method::Forecast(dynamics)
            | Method::Insertion(dynamics)
            | Method::Enkf(dynamics)
            | Method::Letkf(dynamics) => dynamics.grid()?.into(),
        })
    }

    /// The variables of its model or its flow. Plain upsampling has none of its own, and counts one.
    pub(crate) fn channels(&self) -> Result<usize> {
        Ok(match &self.method {
            Method::Forecast(Dynamics::Solver(flow))
            | Method::Insertion(Dynamics::Solver(flow))
            | Method::Enkf(Dynamics::Solver(flow))
            | Method::Letkf(Dynamics::Solver(flow)) => flow.channels()?,
            _ => self.model().map_or(1, Model::channels),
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
        self.settings.check(&self.method)?;
        if let (Some(_), Lag::Frames(lag)) = (self.method.ensemble(), self.lag) {
            core::Error::check("the lag of an ensemble", lag, 0..=MAX_ENSEMBLE_LAG)?;
        }
        let is_lagged = self.lag != Lag::default();
        let has_members = matches!(
            self.method,
            Method::Model(_) | Method::Enkf(_) | Method::Letkf(_)
        );
        let takes_any = self.method.takes_any_operator()
            || matches!(
                self.method,
                Method::Model(_) | Method::Upsample(_) | Method::UpsampleFor(_)
            );
        let is_plain = |model: &Model| {
            model.channels() == 1
                && model.domain().is_torus()
                && model.config().sensing.operator == Operator::Truncate
        };
        let is_one_periodic_variable = self.model().is_none_or(is_plain) && self.channels()? == 1;
        let refusals = [
            (
                is_lagged
                    && !matches!(self.method, Method::Model(_))
                    && !self.method.takes_any_operator(),
                "this method takes no lag; a model, its optimal interpolation, the ensemble filters and 4D-Var do",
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
                !takes_any && !is_one_periodic_variable,
                "this method takes truncations of one variable on a periodic domain",
            ),
        ];
        let refusal = refusals.into_iter().find(|(applies, _)| *applies);
        refusal.map_or(Ok(()), |(_, reason)| Err(Error::Method(reason)))
    }

    /// `sensing`, with the estimator's noise if it has one.
    pub(crate) fn with_noise(&self, mut sensing: Sensing) -> Result<Sensing> {
        let takes_noise = self.method.takes_any_operator()
            || matches!(&self.method, Method::Model(model) if model.takes_any_noise());
        match self.noise.len() {
            0 => return Ok(sensing),
            _ if !takes_noise => {
                return Err(Error::Method(
                    "this method takes no noise level; the ensemble filters, 4D-Var and a newly trained default model do",
                ));
            }
            1 => {}
            count => core::Error::check_shape("the noise", &[count], &[self.channels()?])?,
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
            | Method::FourDVar(model)
            | Method::Forecast(Dynamics::Learned(model))
            | Method::Insertion(Dynamics::Learned(model))
            | Method::Enkf(Dynamics::Learned(model))
            | Method::Letkf(Dynamics::Learned(model)) => Some(model),
            _ => None,
        }
    }

    /// The filter of a `trajectory`.
    pub(crate) fn start(
        &self,
        backend: &Backend,
        observed: Observed,
        own: &OwnParts,
        trajectory: usize,
        beginning: Beginning,
    ) -> Result<Box<dyn Running>> {
        let shape = observed.shape.unwrap_or_default();
        let running =
            |forecaster, prior, analysis| self.running(forecaster, prior, analysis, trajectory);
        Ok(match &self.method {
            Method::Model(_) => {
                let mut cascade = own.cascade(self, backend, trajectory, beginning.resumed)?;
                if let Some(field) = beginning.known {
                    cascade =
                        cascade.starting_from(beginning.time.saturating_sub(1), field.view())?;
                }
                Box::new(cascade.lagged(self.lag)?)
            }
            Method::Upsample(_) | Method::UpsampleFor(_) if backend.kind() == Device::Cuda => {
                return Err(Error::Method("upsampling runs only on the CPU"));
            }
            Method::Upsample(_) | Method::UpsampleFor(_) => {
                let grid = self.domain()?.grid()?;
                let analysis =
                    UpsamplingAnalysis::new(observed.operator, observed.channels, grid, shape)?;
                running(Box::new(Persistence), analysis.prior(), Box::new(analysis))
            }
            Method::Forecast(dynamics) => {
                let analysis = FreeRunAnalysis::new(dynamics.grid()?, shape)?;
                running(
                    dynamics.forecaster(backend)?,
                    analysis.prior(),
                    Box::new(analysis),
                )
            }
            Method::Insertion(dynamics) => {
                let analysis = InsertionAnalysis::new(dynamics.grid()?, shape)?;
                running(
                    dynamics.forecaster(backend)?,
                    analysis.prior(),
                    Box::new(analysis),
                )
            }
            Method::Enkf(dynamics) | Method::Letkf(dynamics) => match beginning.prior {
                Some(prior) => self.local_filter(dynamics, backend, trajectory, prior.clone())?,
                None => self.spectral_filter(dynamics, backend, trajectory, shape)?,
            },
            Method::FourDVar(model) => {
                self.four_d_var(model, backend, trajectory, beginning.time)?
            }
        })
    }

    fn running(
        &self,
        forecaster: Box<dyn Forecaster>,
        prior: States,
        analysis: Box<dyn Analysis>,
        trajectory: usize,
    ) -> Box<dyn Running> {
        let filter = Filter {
            trajectory: trajectory as u64,
            ..Filter::new(forecaster, analysis, prior)
        };
        Box::new(EnsembleSmoother::new(filter, self.lag))
    }
}

impl Method {
    /// The dynamics of an ensemble Kalman filter, if it is one.
    pub(crate) fn ensemble(&self) -> Option<&Dynamics> {
        match self {
            Self::Enkf(dynamics) | Self::Letkf(dynamics) => Some(dynamics),
            _ => None,
        }
    }

    /// Whether it needs nothing of the observations but their operator and their errors.
    pub(crate) fn takes_any_operator(&self) -> bool {
        matches!(self, Self::Enkf(_) | Self::Letkf(_) | Self::FourDVar(_))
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
