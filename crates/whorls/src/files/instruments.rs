//! From what files hold to observations with their operators.

use ndarray::{Array2, Array3, Axis};

use crate::core::{
    self, Domain, Errors, Footprints, Instrument, Nonlinearity, Observations, Operator,
};
use crate::io::Readings;
use crate::{Error, Estimator, Method, Result, Sensing};

/// The part of a cell within which two places are the same.
const SAME_PLACE: f64 = 0.01;

/// How a method takes values that went through a function.
#[derive(Clone, Copy)]
pub(super) enum Nonlinear {
    /// With the function in their operator.
    InOperator(Nonlinearity),
    /// As linear observations of its inverse.
    Inverted(Nonlinearity),
}

impl Nonlinear {
    /// The way of `estimator`, if there is a `nonlinearity`.
    pub fn of(estimator: &Estimator, nonlinearity: Option<Nonlinearity>) -> Result<Option<Self>> {
        let Some(nonlinearity) = nonlinearity else {
            return Ok(None);
        };
        let offsets = estimator
            .model()
            .map(|model| model.georeference().offsets());
        match &estimator.method {
            _ if offsets.is_some_and(|offsets| !offsets.is_empty()) => Err(Error::Method(
                "this model works on values less an offset, so it takes no nonlinear observations",
            )),
            method if method.takes_any_operator() => Ok(Some(Self::InOperator(nonlinearity))),
            Method::Model(_) if estimator.knows_spread() => Ok(Some(Self::Inverted(nonlinearity))),
            _ => Err(Error::Method(
                "this method takes no nonlinear observations; the ensemble filters, 4D-Var and a model that interpolates do",
            )),
        }
    }

    /// What the method gets in place of `observations`, whose operator lacks the function.
    fn apply(self, observations: Observations) -> Result<Observations> {
        Ok(match self {
            Self::InOperator(nonlinearity) => Observations {
                instrument: observations.instrument.through(nonlinearity),
                ..observations
            },
            Self::Inverted(nonlinearity) => nonlinearity.invert(observations)?,
        })
    }
}

/// Makes the observations of a domain from readings.
pub(super) struct Instruments {
    domain: Domain,
    sensing: Sensing,
    /// The `[y, x]` of a grid without coordinates, if only one will do beside the domain's own.
    expected: Option<[usize; 2]>,
    /// The user's own, which then stands for the operator of every grid.
    own: Option<Instrument>,
    nonlinear: Option<Nonlinear>,
    /// Those of the latest frame, which the next mostly has again.
    known: Vec<Instrument>,
    /// The values so far that were left out because they lie on land.
    pub on_land: u64,
}

/// Whether rows and columns at `places` are those of `operator`, on a grid of `shape` over `fine`.
pub(super) fn covers(
    operator: Operator,
    fine: [usize; 2],
    shape: [usize; 2],
    places: &[Option<Vec<f64>>; 2],
) -> bool {
    let lies_at = |centres: [Vec<f64>; 2]| {
        let along = |axis: usize| {
            places[axis]
                .iter()
                .flatten()
                .zip(&centres[axis])
                .all(|(a, b)| (a - b).abs() < SAME_PLACE)
        };
        along(0) && along(1)
    };
    let fits = |axis: usize| {
        shape[axis] <= fine[axis]
            && (operator == Operator::Truncate || fine[axis].is_multiple_of(shape[axis]))
    };
    // Blocks that tile the domain are often labelled by their first points.
    fits(0)
        && fits(1)
        && [operator, Operator::Point]
            .iter()
            .any(|labels| lies_at(labels.centres(fine, shape)))
}

impl Instruments {
    /// Grids come from the operator of `sensing`, and values without errors have its noise.
    pub fn new(domain: &Domain, sensing: &Sensing, expected: Option<[usize; 2]>) -> Self {
        Self {
            domain: domain.clone(),
            sensing: sensing.clone(),
            expected,
            own: None,
            nonlinear: None,
            known: Vec::new(),
            on_land: 0,
        }
    }

    /// The same, with an `own` instrument for grids if there is one.
    pub fn with_own(self, own: Option<Instrument>) -> Self {
        Self { own, ..self }
    }

    /// The same, for values that went through a function if there is one.
    pub fn with_nonlinear(self, nonlinear: Option<Nonlinear>) -> Self {
        Self { nonlinear, ..self }
    }

    /// The observations of one frame.
    pub fn observations(&mut self, readings: Vec<Readings>) -> Result<Vec<Observations>> {
        let mut all = Vec::new();
        for readings in readings {
            let (channel, instrument, mut values, errors) = match readings {
                Readings::Grid {
                    channel, values, ..
                } if let Some(own) = &self.own => (channel, own.clone(), values, None),
                Readings::Grid {
                    channel,
                    places,
                    values,
                } => {
                    let (footprints, values) = self.grid(places, values)?;
                    (channel, self.instrument(footprints, &all)?, values, None)
                }
                Readings::Points {
                    channel,
                    places,
                    values,
                    errors,
                } => (
                    channel,
                    self.instrument(Footprints::Points(places), &all)?,
                    row(values),
                    errors.map(row),
                ),
            };
            let noise = self.sensing.noise_of(channel) as f32;
            let errors = errors
                .map(|errors| errors.mapv_into(|error| if error.is_nan() { noise } else { error }));
            if self.domain.land().is_some() {
                let [ny, nx] = self.domain.shape();
                let possible = instrument.predict(Array3::zeros((1, ny, nx)).view())?;
                core::Error::check_shape("the observations", values.shape(), possible.shape())?;
                values.zip_mut_with(&possible, |value, possible| {
                    self.on_land += u64::from(possible.is_nan() && !value.is_nan());
                    *value += possible;
                });
            }
            let errors = errors.map_or(Errors::Equal(noise), Errors::Each);
            all.push(
                instrument
                    .on_channel(channel)
                    .with_errors(errors)
                    .reading(values),
            );
        }
        if !all.is_empty() {
            self.known = all.iter().map(|each| each.instrument.clone()).collect();
        }
        match self.nonlinear {
            Some(nonlinear) => all.into_iter().map(|each| nonlinear.apply(each)).collect(),
            None => Ok(all),
        }
    }

    /// That of `footprints`, on the first channel. It is shared with the `frame` so far, or the one before.
    fn instrument(&self, footprints: Footprints, frame: &[Observations]) -> Result<Instrument> {
        let mut made = frame.iter().map(|each| &each.instrument).chain(&self.known);
        match made.find(|instrument| instrument.footprints() == Some(&footprints)) {
            Some(instrument) => Ok(instrument.clone().on_channel(0)),
            None => Ok(Instrument::at(footprints, &self.domain, 0.0)?),
        }
    }

    fn grid(
        &self,
        places: [Option<Vec<f64>>; 2],
        values: Array2<f32>,
    ) -> Result<(Footprints, Array2<f32>)> {
        let (operator, fine, found) = (
            self.sensing.operator,
            self.domain.shape(),
            values.dim().into(),
        );
        match self.expected {
            Some(expected) if operator == Operator::Qg && found == fine => {
                let grid = self.domain.grid()?;
                let gathered = self.sensing.gather(
                    values.view().insert_axis(Axis(0)),
                    [grid, operator.coarsen(grid, expected)?],
                )?;
                return Ok((
                    Footprints::Grid(operator, expected),
                    gathered.remove_axis(Axis(0)),
                ));
            }
            Some(expected) if places == [None, None] && found != expected && found != fine => {
                return Err(core::Error::WrongGrid { found, expected }.into());
            }
            _ if places == [None, None] || covers(operator, fine, found, &places) => {
                return Ok((Footprints::Grid(operator, found), values));
            }
            _ => {}
        }
        let ([y, x], [rows, columns]) = (places, operator.centres(fine, found));
        let centres = [y.unwrap_or(rows), x.unwrap_or(columns)];
        let footprints = if operator.is_centred() {
            Footprints::Means(centres)
        } else {
            Footprints::Samples(centres)
        };
        Ok((footprints, values))
    }
}

fn row(values: Vec<f32>) -> Array2<f32> {
    ndarray::Array1::from(values).insert_axis(Axis(0))
}
