//! Observations in the units of a prior.

use ndarray::{Array2, ArrayView2};
use whorls_core::Error;
use whorls_diffusion::Evidence;
use whorls_theory::{Matrix, StationaryProblem};

use crate::operator::Blocks;
use crate::{Climate, GuidanceError, PriorConfig, Result};

/// The observation error that is always allowed for, relative to the climate's deviation.
pub(crate) const LEAST_ERROR: f64 = 1e-3;
/// The largest observed anomaly that is believed.
const MOST_ANOMALOUS: f64 = 50.0;

/// An observation as anomalies, with the Gaussian problem that its gaps define.
#[derive(Clone)]
pub struct Reading {
    pub(crate) blocks: Blocks,
    pub(crate) problem: StationaryProblem,
    /// Which blocks have a value.
    pub(crate) seen: Array2<bool>,
    /// The observation error, relative to the climate's deviation.
    pub(crate) error: f64,
    /// One column for each member, or one for all.
    pub(crate) values: Matrix,
    /// The observation of the climate's mean, relative to its deviation.
    pub(crate) expected: Matrix,
}

impl Reading {
    /// Reads the output of a [`QgOperator`](crate::QgOperator) at `scale`, or one value a block.
    /// NaN is missing, and a block is seen if any of its points is.
    ///
    /// `error` is the standard deviation of a block's value, in the data's units. It is raised to
    /// at least a thousandth of the climate's deviation.
    pub fn new(
        climate: &Climate,
        observation: ArrayView2<f32>,
        scale: usize,
        error: f64,
    ) -> Result<Self> {
        Error::check("the observation error", error, 0.0..=1e30)?;
        let blocks = Blocks::new(climate.covariance.grid(), scale)?;
        let means = blocks.means(observation)?;
        let seen = means.map(|mean| !mean.is_nan());
        let corners = blocks.corners(seen.view());
        Error::check(
            "the number of observed blocks",
            corners.len(),
            0..=PriorConfig::MAX_BLOCKS,
        )?;
        let sensor = blocks.sensor()?.at(corners)?;

        let mean = climate.mean.iter().map(|&x| f64::from(x));
        let expected = sensor.apply(&Matrix::from_iterator(climate.mean.len(), 1, mean))?;
        let present = means.iter().copied().filter(|mean| !mean.is_nan());
        let values =
            (Matrix::from_iterator(expected.len(), 1, present) - &expected) / climate.deviation;
        // Opposite infinities in one block would pass for a gap.
        let infinite = observation
            .iter()
            .filter(|x| x.is_infinite())
            .map(|&x| f64::from(x));
        if let Some(value) = values
            .iter()
            .copied()
            .chain(infinite)
            .find(|x| x.abs() > MOST_ANOMALOUS)
        {
            return Err(GuidanceError::OutOfRange(value.abs()));
        }
        let error = (error / climate.deviation).max(LEAST_ERROR);
        let problem = StationaryProblem::new(climate.covariance.clone(), sensor, error)?;
        Ok(Self {
            blocks,
            problem,
            seen,
            error,
            values,
            expected: expected / climate.deviation,
        })
    }

    /// The climate's covariance, the sensor at the blocks that are seen, and their error.
    pub fn problem(&self) -> &StationaryProblem {
        &self.problem
    }

    /// What guidance needs.
    pub fn evidence(&self) -> Evidence<'_> {
        Evidence {
            problem: &self.problem,
            values: &self.values,
        }
    }

    /// Each column's observed anomalies on the fine grid, with zero in the gaps.
    pub(crate) fn filled(&self) -> Matrix {
        let mut filled = Matrix::zeros(self.blocks.fine.points(), self.values.ncols());
        for (mut field, values) in filled.column_iter_mut().zip(self.values.column_iter()) {
            let mut coarse = Array2::zeros(self.seen.dim());
            let slots = coarse.iter_mut().zip(&self.seen).filter(|(_, seen)| **seen);
            slots
                .zip(&values)
                .for_each(|((slot, _), &value)| *slot = value);
            field
                .iter_mut()
                .zip(self.blocks.repeat(coarse.view()))
                .for_each(|(x, value)| *x = value);
        }
        filled
    }
}
