//! The textbook ensemble Kalman analyses.

use nalgebra::DMatrix;
use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};
use whorls_core::{Domain, Error, Observations, Result, Sampling, States, Time, Update};
use whorls_spectral::Seed;

use super::localisation::Localisation;
use super::members::{check_count, mean};
use super::weights::{ObservationSpace, inflation, recombine, rotation};

/// How observations update the members.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Analysis {
    /// The EnKF in which each member sees the observations with noise of its own (Burgers, van
    /// Leeuwen and Evensen 1998).
    Perturbed,
    /// The ensemble transform filter, or ETKF (Bishop, Etherton and Majumdar 2001), with the
    /// symmetric square root.
    Transform,
    /// The local ensemble transform filter, or LETKF (Hunt, Kostelich and Szunyogh 2007).
    Local {
        /// Gaspari and Cohn's `c`, in grid points along x. Observations reach as far as `2c`.
        half_width: f64,
        /// The grid points between local analyses, whose weights are interpolated. 1 analyses each point.
        stride: usize,
    },
    /// [`Perturbed`](Self::Perturbed), localised like the LETKF.
    LocalPerturbed {
        /// Gaspari and Cohn's `c`, in grid points along x.
        half_width: f64,
        /// The grid points between local analyses.
        stride: usize,
    },
}

/// The settings of an [`EnsembleAnalysis`].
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

/// An ensemble Kalman analysis of any channels, for any observations with independent errors.
///
/// The prior of its filter is the caller's: 2 to 1,024 members that sample the first frame's uncertainty.
pub struct EnsembleAnalysis {
    shape: [usize; 2],
    config: FilterConfig,
    localisation: Option<Localisation>,
}

impl EnsembleAnalysis {
    /// An analysis of fields on `domain`.
    pub fn new(domain: &Domain, config: FilterConfig) -> Result<Self> {
        Error::check_positive("inflation", config.inflation)?;
        let localisation = match config.analysis {
            Analysis::Local { half_width, stride }
            | Analysis::LocalPerturbed { half_width, stride } => {
                Error::check_positive("half_width", half_width)?;
                Error::check_positive("stride", stride as f64)?;
                let [y, x] = domain.axes();
                let half_widths = [half_width * x.spacing / y.spacing, half_width];
                Some(Localisation::strided([y, x], stride, half_widths))
            }
            Analysis::Perturbed | Analysis::Transform => None,
        };
        Ok(Self {
            shape: domain.shape(),
            config,
            localisation,
        })
    }
}

impl whorls_core::Analysis for EnsembleAnalysis {
    fn update(
        &mut self,
        background: States,
        time: Time,
        observations: &[Observations],
    ) -> Result<Update> {
        self.transform(
            &background,
            self.config.inflation,
            &background,
            time,
            observations,
        )
    }

    fn revise(
        &mut self,
        past: &mut States,
        background: &States,
        time: Time,
        observations: &[Observations],
    ) -> Result<()> {
        *past = self
            .transform(past, 1.0, background, time, observations)?
            .states;
        Ok(())
    }
}

impl EnsembleAnalysis {
    /// Recombines `members` with the weights that the `observations` give to those of `background`, and
    /// multiplies their anomalies by `factor`.
    fn transform(
        &self,
        members: &States,
        factor: f64,
        background: &States,
        time: Time,
        observations: &[Observations],
    ) -> Result<Update> {
        let count = background.len_of(Axis(0));
        check_count(count)?;
        Error::check_shape("a member", &background.shape()[2..], &self.shape)?;
        let expected = [count, members.dim().1, self.shape[0], self.shape[1]];
        Error::check_shape("the past members", members.shape(), &expected)?;

        let (mut space, innovations) = observe(background, observations)?;
        if space.is_missing() {
            return Ok(Update {
                states: members.clone(),
                innovations,
            });
        }

        let mut stream = Sampling::new(count, self.config.seed).stream(time as u64, 0);
        let rotation = match self.config.rotate {
            true => rotation(count, &mut stream),
            false => DMatrix::identity(count, count),
        };
        let after = &rotation * inflation(count, factor);
        if let Analysis::Perturbed | Analysis::LocalPerturbed { .. } = self.config.analysis {
            space.perturb(&mut stream);
        }
        let states = match &self.localisation {
            Some(local) => local.analyse(members, &space, &places(observations)?, |weights| {
                weights.map_or_else(|| rotation.clone(), |weights| &after * weights)
            }),
            None => recombine(&(after * space.weights()), members),
        };
        Ok(Update {
            states,
            innovations,
        })
    }
}

/// The `background` in the space of the `observations`, and their innovations.
pub(super) fn observe(
    background: &States,
    observations: &[Observations],
) -> Result<(ObservationSpace, Vec<Array2<f32>>)> {
    let mut space = ObservationSpace::new(background.len_of(Axis(0)));
    let mut innovations = Vec::new();
    for Observations { values, instrument } in observations {
        let mut predicted = ndarray::Array3::zeros((0, values.nrows(), values.ncols()));
        for member in background.outer_iter() {
            let own = instrument.predict(member)?;
            let wrong = Error::WrongGrid {
                found: values.dim().into(),
                expected: own.dim().into(),
            };
            predicted.push(Axis(0), own.view()).map_err(|_| wrong)?;
        }
        let innovation = values - mean(&predicted);
        space.push(&predicted, &innovation, &instrument.errors)?;
        innovations.push(innovation);
    }
    Ok((space, innovations))
}

/// The `[y, x]` place of every value of the `observations`, in order.
pub(super) fn places(observations: &[Observations]) -> Result<Vec<[f64; 2]>> {
    let mut all = Vec::new();
    for Observations { values, instrument } in observations {
        let places = instrument.places();
        let places = places.ok_or(Error::Unimplemented("ObservationOperator::places"))?;
        Error::check_shape("the array of places", places.shape(), values.shape())?;
        all.extend(&places);
    }
    match all.iter().flatten().find(|place: &&f64| !place.is_finite()) {
        Some(place) => Err(Error::setting(
            "the place of an observation",
            place,
            "finite",
        )),
        None => Ok(all),
    }
}
