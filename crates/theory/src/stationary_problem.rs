//! The posterior of a stationary field, without its dense covariance.

use whorls_spectral::Stream;

use crate::error::{check_finite, check_range, check_size};
use crate::{
    Covariance, Gain, LinearGaussian, Matrix, Noising, Result, Sensor, Stationary, Vector,
};

/// Fields that [`StationaryProblem::variance_reduction`] holds at a time.
const BATCH: usize = 32;

/// A centred [`Stationary`] prior, a [`Sensor`], and independent errors of one size.
///
/// Only the `m × m` matrix `Γ` is ever dense, so the field may be large.
#[derive(Clone)]
pub struct StationaryProblem {
    prior: Stationary,
    sensor: Sensor,
    deviation: f64,
}

impl StationaryProblem {
    /// `R = deviation² I`. The sensor may read up to [`Covariance::MAX_SIZE`] points, or none.
    pub fn new(prior: Stationary, sensor: Sensor, deviation: f64) -> Result<Self> {
        prior.grid().check_shape(sensor.grid().shape().into())?;
        let (count, most) = (sensor.points().len() as f64, Covariance::MAX_SIZE as f64);
        check_range("the number of observed values", count, 0.0..=most)?;
        check_range("the observation error", deviation, 0.0..=1e100)?;
        Ok(Self {
            prior,
            sensor,
            deviation,
        })
    }

    /// `Σ`.
    pub fn prior(&self) -> &Stationary {
        &self.prior
    }

    /// `H`.
    pub fn sensor(&self) -> &Sensor {
        &self.sensor
    }

    /// `ΣHᵀS⁻¹y` for each column `y` of `observations`.
    pub fn posterior_mean(&self, observations: &Matrix) -> Result<Matrix> {
        check_finite("the observation", observations.as_slice())?;
        Gain::new(self, Noising::PURE_NOISE)?.update(observations)
    }

    /// An exact draw from the posterior of each column of `observations`, each from its own stream:
    /// a draw `x` from the prior, plus `ΣHᵀS⁻¹(y − Hx − n)` with `n ~ N(0, R)`.
    pub fn posterior_draws(&self, observations: &Matrix, streams: &mut [Stream]) -> Result<Matrix> {
        check_size(
            "the observation",
            observations.nrows(),
            self.sensor.points().len(),
        )?;
        check_size("the list of streams", streams.len(), observations.ncols())?;
        let mut white = |rows| Matrix::from_fn(rows, streams.len(), |_, j| streams[j].normal());
        let draws = self
            .prior
            .apply(f64::sqrt, &white(self.prior.grid().points()))?;
        let imagined = self.apply(&draws)? + white(observations.nrows()) * self.deviation;
        Ok(draws + self.posterior_mean(&(observations - imagined))?)
    }

    /// The diagonal of `ΣHᵀS⁻¹HΣ`: the variance that the observation removes at each grid point.
    pub fn variance_reduction(&self) -> Result<Vector> {
        let root = Gain::new(self, Noising::PURE_NOISE)?.inverse_root();
        let mut reduction = Vector::zeros(self.prior.grid().points());
        for first in (0..root.ncols()).step_by(BATCH) {
            let weights = root.columns(first, BATCH.min(root.ncols() - first)).into();
            let explained = self.prior.apply(|power| power, &self.adjoint(&weights)?)?;
            reduction += explained.map(|value| value * value).column_sum();
        }
        Ok(reduction)
    }

    /// `I(U; Y) = ½ log(det S / det R)`, in nats, for the whole field.
    pub fn information(&self) -> Result<f64> {
        let noise: f64 = self
            .sensor
            .points()
            .iter()
            .map(|_| self.deviation.ln())
            .sum();
        Ok(0.5 * Gain::new(self, Noising::PURE_NOISE)?.log_determinant() - noise)
    }
}

impl LinearGaussian for StationaryProblem {
    fn apply(&self, states: &Matrix) -> Result<Matrix> {
        self.sensor.apply(states)
    }

    fn adjoint(&self, weights: &Matrix) -> Result<Matrix> {
        self.sensor.adjoint(weights)
    }

    fn noise(&self, weights: &Matrix) -> Result<Matrix> {
        Ok(weights * self.deviation.powi(2))
    }

    fn uncertainty(&self, level: Noising, states: &Matrix) -> Result<Matrix> {
        self.prior.apply(|power| level.uncertainty(power), states)
    }

    fn gamma(&self, level: Noising) -> Result<Matrix> {
        let power = self.prior.power();
        let mut gamma = self
            .sensor
            .covariance(|index| level.uncertainty(power[index]))?;
        gamma.set_diagonal(&gamma.diagonal().add_scalar(self.deviation.powi(2)));
        Ok(gamma)
    }
}
