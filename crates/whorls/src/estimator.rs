//! Every method of estimation, as plain data.

use ndarray::{Array2, ArrayView2, ArrayView3, Axis};

use crate::assimilate::ensemble::{PaperEnkf, SpectralLetkf};
use crate::assimilate::{
    AssimilateError, Forecaster, FreeRun, Insertion, LearnedForecaster, Upsampling,
};
use crate::nn::NnError;
use crate::pde::{Batch, FlowConfig};
use crate::{Assimilator, Backend, Cascade, Device, Estimate, Grid, Model, Result, Sampling, Seed};

/// The members of an ensemble Kalman filter whose mean is asked for.
const ENSEMBLE_SIZE: usize = 20;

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
    /// The filter of a trained model, of any preset.
    Model(Box<Model>),
    /// Spectral interpolation to this grid.
    Upsample(Grid),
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
    /// If set, the output is this many members instead of the mean. An ensemble Kalman filter then
    /// has as many, and otherwise 20.
    pub members: Option<usize>,
    /// The seed of all noise.
    pub seed: Seed,
    /// Only frames 0, `every`, 2 `every`, … are observed.
    pub every: usize,
}

/// One cycle of some trajectories: their observations `[trajectory, y, x]` in, their estimates out.
pub(crate) type Filters = Box<dyn FnMut(ArrayView3<f32>) -> Result<Vec<Estimate>>>;

impl From<Method> for Estimator {
    fn from(method: Method) -> Self {
        Self {
            method,
            members: None,
            seed: Seed::new(0),
            every: 1,
        }
    }
}

impl Estimator {
    /// The grid of the estimates, if the method can take observations of size `observed`.
    pub(crate) fn grid(&self, observed: [usize; 2]) -> Result<Grid> {
        NnError::check(
            "the interval between observations",
            self.every,
            1..=usize::MAX,
        )?;
        match &self.method {
            Method::Model(model) if model.config().observed != observed => {
                Err(AssimilateError::WrongGrid {
                    found: observed,
                    expected: model.config().observed,
                }
                .into())
            }
            Method::Model(model) => Ok(model.config().grid),
            Method::Enkf(dynamics) | Method::Letkf(dynamics) => dynamics.grid(),
            _ if self.members.is_some() => Err(unsuited(
                "this method gives one estimate, and has no members",
            )),
            Method::Upsample(grid) => Ok(*grid),
            Method::Forecast(dynamics) | Method::Insertion(dynamics) => dynamics.grid(),
        }
    }

    /// The most trajectories that [`Self::start`] takes side by side.
    pub(crate) fn batch(&self, backend: &Backend) -> usize {
        match (&self.method, backend.kind()) {
            (Method::Model(_), Device::Cuda) => 32,
            _ => 1,
        }
    }

    /// Filters for the trajectories from `first` on.
    pub(crate) fn start(
        &self,
        backend: &Backend,
        observed: [usize; 2],
        first: usize,
    ) -> Result<Filters> {
        let (grid, first_trajectory) = (self.grid(observed)?, first as u64);
        let sampling = Sampling {
            members: self.members.unwrap_or(0),
            seed: self.seed,
            first_trajectory,
        };
        let ensemble = Sampling {
            members: self.members.unwrap_or(ENSEMBLE_SIZE),
            ..sampling
        };
        let mut filter: Box<dyn Assimilator> = match &self.method {
            Method::Model(model) => {
                let mut cascade = Cascade::on(model, backend)?.with_sampling(sampling)?;
                return Ok(Box::new(move |observations| {
                    Ok(cascade.assimilate_batch(observations)?)
                }));
            }
            Method::Upsample(_) if backend.kind() == Device::Cuda => {
                return Err(unsuited("upsampling runs only on the CPU"));
            }
            Method::Upsample(_) => Box::new(Upsampling::new(grid, observed)?),
            Method::Forecast(dynamics) => {
                Box::new(FreeRun::new(dynamics.forecaster(backend)?, grid, observed)?)
            }
            Method::Insertion(dynamics) => Box::new(Insertion::new(
                dynamics.forecaster(backend)?,
                grid,
                observed,
            )?),
            Method::Enkf(Dynamics::Solver(flow)) => Box::new(PaperEnkf::with_solver(
                *flow,
                backend.kind(),
                observed,
                ensemble,
            )?),
            Method::Enkf(Dynamics::Learned(model)) => {
                Box::new(PaperEnkf::with_model(model, backend, observed, ensemble)?)
            }
            Method::Letkf(Dynamics::Solver(flow)) => Box::new(SpectralLetkf::with_solver(
                *flow,
                backend.kind(),
                observed,
                ensemble,
            )?),
            Method::Letkf(Dynamics::Learned(model)) => Box::new(SpectralLetkf::with_model(
                model, backend, observed, ensemble,
            )?),
        };
        Ok(Box::new(move |observations| {
            match filter.assimilate(observations.index_axis(Axis(0), 0)) {
                Err(AssimilateError::Diverged { frame, .. }) => Err(AssimilateError::Diverged {
                    trajectory: first_trajectory,
                    frame,
                }
                .into()),
                estimate => Ok(vec![estimate?]),
            }
        }))
    }
}

fn unsuited(reason: &str) -> crate::Error {
    AssimilateError::Unsuited(reason.into()).into()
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
            Self::Solver(flow) => {
                let rest = Array2::zeros(self.grid()?.shape()).insert_axis(Axis(0));
                Box::new(BatchOfOne(
                    Batch::new(*flow, rest.view(), backend.kind())?,
                    flow.steps_per_frame(),
                ))
            }
        })
    }
}

/// The solver on either device, with its steps in a frame.
struct BatchOfOne(Batch, usize);

impl Forecaster for BatchOfOne {
    fn forecast(&mut self, field: ArrayView2<f32>) -> crate::assimilate::Result<Array2<f32>> {
        self.0.restart(field.insert_axis(Axis(0)))?;
        self.0.advance(self.1)?;
        Ok(self.0.fields()?.index_axis_move(Axis(0), 0))
    }
}
