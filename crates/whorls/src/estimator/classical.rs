//! The ensemble filters and 4D-Var, from a forecaster and what is known of its flow.

use super::{Dynamics, Estimator, Method, Observed, Running};
use crate::cascade::LearnedForecaster;
use crate::core::{self, Analysis, Forecaster, Lag, States, Time};
use crate::kalman::FlowStatistics;
use crate::kalman::ensemble::{
    Adaptation, AdaptiveAnalysis, PaperAnalysis, PaperSettings, SharedEnsemble, SpectralAnalysis,
    Tuning, WithModelError,
};
use crate::kalman::variational::{FourDVar, VariationalConfig};
use crate::pde::{Solver, free_run};
use crate::{Backend, Error, Model, Result, Sampling};

/// The members of an ensemble Kalman filter whose mean is asked for.
const ENSEMBLE_SIZE: usize = 20;

/// The settings of the ensemble filters and of 4D-Var. The default leaves all to the method.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Settings {
    /// The localisation and the inflation of an ensemble filter.
    pub ensemble: Adaptation,
    /// The window and the descent of 4D-Var.
    pub variational: Option<VariationalConfig>,
    /// A factor on the errors that training measured of a model's forecaster.
    pub model_error: Option<f64>,
}

impl Settings {
    /// Refuses values out of range, and those that `method` has no use for.
    pub(super) fn check(&self, method: &Method) -> Result<()> {
        self.ensemble.check()?;
        self.variational.unwrap_or_default().check()?;
        core::Error::check(
            "the model error",
            self.model_error.unwrap_or(1.0),
            0.0..=1e3,
        )?;
        let is_variational = matches!(method, Method::FourDVar(_));
        let is_learned = matches!(method.ensemble(), Some(Dynamics::Learned(_)));
        Err(Error::Method(
            if self.ensemble != Adaptation::default() && method.ensemble().is_none() {
                "only the ensemble filters take a radius, a relaxation or an inflation"
            } else if self.variational.is_some() && !is_variational {
                "only 4D-Var takes a window, iterations or a background error"
            } else if self.model_error.is_some() && !is_variational && !is_learned {
                "only 4D-Var and the ensemble filters with a model's forecaster take a model error"
            } else {
                return Ok(());
            },
        ))
    }
}

impl Estimator {
    fn ensemble_sampling(&self, trajectory: usize) -> Sampling {
        Sampling {
            members: self.members.unwrap_or(ENSEMBLE_SIZE),
            seed: self.seed,
            first_trajectory: trajectory as u64,
        }
    }

    /// The climatological members at `time` from which every trajectory starts, if the method needs them.
    /// The ensemble filters for exact truncations do not.
    pub(crate) fn prior(
        &self,
        backend: &Backend,
        observed: Observed,
        time: Time,
    ) -> Result<Option<States>> {
        let sampling = self.ensemble_sampling(0);
        let has_its_lag = self.lag == Lag::default() || matches!(self.method, Method::Letkf(_));
        let is_spectral =
            observed.is_exact_truncation && has_its_lag && self.settings == Settings::default();
        Ok(match self.method.ensemble().filter(|_| !is_spectral) {
            None => None,
            Some(Dynamics::Learned(model)) => {
                Some(self.statistics(model, time)?.members(sampling)?)
            }
            Some(Dynamics::Solver(flow)) => {
                core::Error::check(
                    "the number of members",
                    sampling.members,
                    2..=Sampling::MAX_MEMBERS,
                )?;
                Some(free_run(flow, sampling.members, self.seed, backend.kind())?)
            }
        })
    }

    fn statistics(&self, model: &Model, time: Time) -> Result<FlowStatistics> {
        let statistics = LearnedForecaster::statistics(model, time)?;
        let factor = self.settings.model_error.unwrap_or(1.0);
        Ok(FlowStatistics {
            model_errors: statistics.model_errors.scaled(factor),
            ..statistics
        })
    }

    /// The ensemble filter of a `trajectory` for any observations, whose members each have a random
    /// forcing or model error.
    pub(super) fn local_filter(
        &self,
        dynamics: &Dynamics,
        backend: &Backend,
        trajectory: usize,
        prior: States,
    ) -> Result<Box<dyn Running>> {
        let (sampling, ranks) = (self.ensemble_sampling(trajectory), backend.ranks().clone());
        let forecaster: Box<dyn Forecaster> = match dynamics {
            Dynamics::Solver(flow) => {
                let first_member = ranks.share(sampling.members).start;
                let solver = Solver::on(flow, backend.kind())?.forced(sampling, first_member)?;
                Box::new(SharedEnsemble::new(solver, ranks))
            }
            Dynamics::Learned(model) => Box::new(WithModelError {
                forecaster: SharedEnsemble::new(dynamics.forecaster(backend)?, ranks),
                errors: self.statistics(model, 0)?.model_errors,
                sampling,
            }),
        };
        let (domain, fixed) = (self.domain()?, self.settings.ensemble);
        let analysis = match self.method {
            Method::Enkf(_) => AdaptiveAnalysis::enkf(&domain, fixed, self.seed)?,
            _ => AdaptiveAnalysis::letkf(&domain, fixed)?,
        };
        Ok(self.running(forecaster, prior, Box::new(analysis), trajectory))
    }

    /// The ensemble filter of a `trajectory` for exact truncations to a grid of `observed`.
    pub(super) fn spectral_filter(
        &self,
        dynamics: &Dynamics,
        backend: &Backend,
        trajectory: usize,
        observed: [usize; 2],
    ) -> Result<Box<dyn Running>> {
        let (grid, sampling) = (dynamics.grid()?, self.ensemble_sampling(trajectory));
        let (prior, analysis): (_, Box<dyn Analysis>) = if let Method::Enkf(_) = self.method {
            let analysis = match dynamics {
                Dynamics::Solver(flow) => PaperAnalysis::for_flow(*flow, observed, sampling)?,
                Dynamics::Learned(model) => {
                    let settings = PaperSettings::learned().scaled(model.scales()[0].deviation);
                    PaperAnalysis::new(grid, observed, settings, sampling)?
                }
            };
            (analysis.prior(), Box::new(analysis))
        } else {
            let tuning = Tuning::for_shape(grid.shape());
            let analysis = SpectralAnalysis::new(grid, observed, tuning, sampling)?;
            (analysis.prior(), Box::new(analysis))
        };
        let shared = SharedEnsemble::new(dynamics.forecaster(backend)?, backend.ranks().clone());
        Ok(self.running(Box::new(shared), prior, analysis, trajectory))
    }

    /// The 4D-Var of a `trajectory` whose first frame is at `time`.
    pub(super) fn four_d_var(
        &self,
        model: &Model,
        backend: &Backend,
        trajectory: usize,
        time: Time,
    ) -> Result<Box<dyn Running>> {
        let mut smoother = FourDVar::new(
            LearnedForecaster::new(model, backend)?,
            self.statistics(model, time)?,
            self.settings.variational.unwrap_or_default(),
            self.lag,
        )?;
        smoother.trajectory = trajectory as u64;
        Ok(Box::new(smoother))
    }
}
