//! The textbook ensemble Kalman filters.

use nalgebra::DMatrix;
use ndarray::{Array2, Array3, ArrayView2, ArrayView3};
use serde::{Deserialize, Serialize};
use whorls_spectral::Seed;

use super::error::{EnsembleError, Setup, require, require_positive};
use super::forecast::{EnsembleForecaster, advance};
use super::localisation::{Localisation, even_positions};
use super::members::{Members, map_members};
use super::weights::{Evidence, inflation, recombine, rotation};
use crate::{Assimilator, Estimate, ObservationOperator, Result};

/// How observations update the members.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Analysis {
    /// The EnKF in which each member sees the observations with noise of its own.
    Perturbed,
    /// The ensemble transform filter (ETKF), with the symmetric square root.
    Transform,
    /// The local ensemble transform filter (LETKF), on a periodic domain.
    Local {
        /// Gaspari and Cohn's `c`, in grid points. Observations reach as far as `2c`.
        half_width: f64,
        /// The grid points between local analyses, whose weights are interpolated. 1 analyses each point.
        stride: usize,
    },
}

/// The settings of an [`EnsembleFilter`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FilterConfig {
    /// The update.
    pub analysis: Analysis,
    /// The factor on the anomalies after each analysis. It is left out where nothing was observed.
    pub inflation: f64,
    /// Whether the members are then mixed at random, in a way that keeps their mean and covariance.
    pub rotate: bool,
    /// The seed of the rotations and of the perturbed observations.
    pub seed: Seed,
}

/// Observations `y = H x + ε`, with independent Gaussian noise.
pub struct Observer<H> {
    /// `H`.
    pub operator: H,
    /// The `[y, x]` place of each observation, in grid points of the field.
    pub positions: Array2<[f64; 2]>,
    /// The standard deviation of each observation's noise.
    pub noise: Array2<f32>,
}

impl<H> Observer<H> {
    /// Observations with equal `noise`, on an even lattice of size `observed` over a field of size `field`.
    pub fn even(operator: H, field: [usize; 2], observed: [usize; 2], noise: f32) -> Self {
        Self {
            operator,
            positions: even_positions(field, observed),
            noise: Array2::from_elem(observed, noise),
        }
    }
}

/// An ensemble Kalman filter. Observations that are NaN are missing.
pub struct EnsembleFilter<F, H> {
    forecaster: F,
    observer: Observer<H>,
    config: FilterConfig,
    localisation: Option<Localisation>,
    members: Members,
}

impl<F: EnsembleForecaster, H: ObservationOperator> EnsembleFilter<F, H> {
    /// Starts from the `[member, y, x]` prior of the first frame, which is analysed without a forecast.
    pub fn new(
        forecaster: F,
        mut observer: Observer<H>,
        prior: Array3<f32>,
        config: FilterConfig,
    ) -> Setup<Self> {
        let (count, ny, nx) = prior.dim();
        let mut members = Members::new(count, [ny, nx], config.seed, 0)?;
        require_positive("the number of grid points", (ny * nx) as f64)?;
        require_positive("inflation", config.inflation)?;
        prior
            .iter()
            .try_for_each(|&x| require("a value of the prior", x.into(), true, "finite"))?;
        observer
            .noise
            .iter()
            .try_for_each(|&x| require_positive("an observation's noise", x.into()))?;
        let mut coordinates = observer.positions.iter().flatten();
        coordinates.try_for_each(|&x| require("an observation's position", x, true, "finite"))?;

        let expected = observer.positions.dim().into();
        let predicted = observer
            .operator
            .apply(Array2::zeros((ny, nx)).view())
            .map_err(crate::AssimilateError::from)?;
        for (what, found) in [
            ("the noise", observer.noise.dim()),
            ("the operator's output", predicted.dim()),
        ] {
            let found: [usize; 2] = found.into();
            if found != expected {
                return Err(EnsembleError::Shape {
                    what,
                    found,
                    expected,
                });
            }
        }
        let localisation = match config.analysis {
            Analysis::Local { half_width, stride } => {
                require_positive("half_width", half_width)?;
                require_positive("stride", stride as f64)?;
                let nodes = [ny, nx].map(|side| side.div_ceil(stride));
                Some(Localisation::new(
                    [ny, nx],
                    nodes,
                    observer.positions.view(),
                    [half_width; 2],
                ))
            }
            Analysis::Perturbed | Analysis::Transform => None,
        };
        members.fields = prior;
        Ok(Self {
            forecaster,
            observer,
            config,
            localisation,
            members,
        })
    }

    fn analyse(
        &mut self,
        prior: ArrayView3<f32>,
        observation: ArrayView2<f32>,
    ) -> Result<Array3<f32>> {
        let predicted = map_members(prior, |member| Ok(self.observer.operator.apply(member)?))?;
        let evidence = Evidence::new(predicted.view(), observation, self.observer.noise.view());
        let (count, mut stream) = (evidence.members(), self.members.stream());
        let rotation = match self.config.rotate {
            true => rotation(count, &mut stream),
            false => DMatrix::identity(count, count),
        };
        let weights = match (&self.localisation, self.config.analysis) {
            (Some(local), _) => {
                return Ok(local.analyse(prior, &evidence, self.config.inflation, &rotation));
            }
            (None, Analysis::Perturbed) => evidence.perturbed(&mut stream),
            (None, _) => evidence.square_root(),
        };
        Ok(recombine(
            &(rotation * inflation(count, self.config.inflation) * weights),
            prior,
        ))
    }
}

impl<F: EnsembleForecaster, H: ObservationOperator> Assimilator for EnsembleFilter<F, H> {
    fn assimilate(&mut self, observation: ArrayView2<f32>) -> Result<Estimate> {
        let observed = self
            .members
            .has_values(observation, self.observer.noise.dim().into())?;
        let mut fields = match self.members.frame {
            0 => self.members.fields.clone(),
            _ => advance(&mut self.forecaster, self.members.fields.view())?,
        };
        if observed {
            fields = self.analyse(fields.view(), observation)?;
        }
        self.members.accept(fields)
    }
}
