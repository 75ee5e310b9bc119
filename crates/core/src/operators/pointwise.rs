//! Observations that are a nonlinear function of each value.

use std::f32::consts::FRAC_PI_2;

use ndarray::{Array2, ArrayView2, Zip};
use serde::{Deserialize, Serialize};

use crate::{Error, Errors, ObservationOperator, Observations, Result};

/// A value within so many errors of the end of a sensor's range has no useful inverse.
const SATURATED: f32 = 2.0;

/// The function `g` in `y = g(H x) + ε`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Nonlinearity {
    /// `arctan x`: a sensor that saturates.
    Arctan,
    /// `x²`: one that loses the sign.
    Square,
}

impl Nonlinearity {
    /// `g(x)`.
    pub fn apply(self, x: f32) -> f32 {
        match self {
            Self::Arctan => x.atan(),
            Self::Square => x * x,
        }
    }

    /// `g′(x)`.
    pub fn slope(self, x: f32) -> f32 {
        match self {
            Self::Arctan => (1.0 + x * x).recip(),
            Self::Square => 2.0 * x,
        }
    }

    /// Linear observations in place of those whose values went through `g`: the values `x = g⁻¹(y)`,
    /// with the errors over `g′(x)`. Saturated values become missing.
    pub fn invert(self, observations: Observations) -> Result<Observations> {
        let Observations { values, instrument } = observations;
        if self == Self::Square {
            let allowed = "invertible for this method; the ensemble filters and 4D-Var take any";
            return Err(Error::setting("the nonlinearity", "a square", allowed));
        }
        if let Errors::Each(errors) = &instrument.errors {
            Error::check_shape("the errors", errors.shape(), values.shape())?;
        }
        let error = |index| instrument.errors.at(index);
        let values = Zip::indexed(&values).map_collect(|index, y| {
            match y.abs() + SATURATED * error(index) < FRAC_PI_2 {
                true => y.tan(),
                false => f32::NAN,
            }
        });
        let errors = Zip::indexed(&values).map_collect(|index, &x| match x.is_nan() {
            true => error(index),
            false => error(index) / self.slope(x),
        });
        Ok(instrument.with_errors(Errors::Each(errors)).reading(values))
    }
}

/// `g(H x)`, value by value. It has an adjoint only [about a field](ObservationOperator::adjoint_at).
pub struct Pointwise<H> {
    /// `H`.
    pub operator: H,
    /// `g`.
    pub nonlinearity: Nonlinearity,
}

impl<H: ObservationOperator> ObservationOperator for Pointwise<H> {
    fn apply(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        let values = self.operator.apply(field)?;
        Ok(values.mapv_into(|x| self.nonlinearity.apply(x)))
    }

    fn adjoint_at(
        &mut self,
        field: ArrayView2<f32>,
        observation: ArrayView2<f32>,
    ) -> Result<Array2<f32>> {
        let values = self.operator.apply(field)?;
        Error::check_shape("the observation", observation.shape(), values.shape())?;
        let weigh = |&x: &f32, y: &f32| match x.is_nan() {
            true => 0.0,
            false => self.nonlinearity.slope(x) * y,
        };
        let weighted = Zip::from(&values).and(observation).map_collect(weigh);
        self.operator.adjoint_at(field, weighted.view())
    }

    fn places(&self) -> Option<Array2<[f64; 2]>> {
        self.operator.places()
    }
}
