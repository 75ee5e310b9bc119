//! The mean and spectrum of one flow.

use ndarray::{Array2, ArrayView2};
use whorls_theory::{Matrix, Noising, Stationary};

use crate::Result;

/// The least power of a mode of the anomalies. The network's scalings divide by it.
pub(crate) const LEAST_POWER: f64 = 1e-7;

/// The Gaussian approximation of one flow.
///
/// Diffusion runs on anomalies, `(field − mean) / deviation`, which have unit variance.
#[derive(Clone)]
pub struct Climate {
    pub(crate) name: String,
    pub(crate) mean: Array2<f32>,
    pub(crate) deviation: f64,
    pub(crate) covariance: Stationary,
}

impl Climate {
    /// The name of the case.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The mean field, `[y, x]`.
    pub fn mean(&self) -> ArrayView2<'_, f32> {
        self.mean.view()
    }

    /// The root mean square about the mean field, in the data's units.
    pub fn deviation(&self) -> f64 {
        self.deviation
    }

    /// The covariance of the anomalies.
    pub fn covariance(&self) -> &Stationary {
        &self.covariance
    }

    /// The anomaly of `field`, as one column.
    pub fn anomaly(&self, field: ArrayView2<f32>) -> Result<Matrix> {
        self.covariance.grid().check_shape(field.dim())?;
        let values = field.iter().zip(&self.mean);
        let values = values.map(|(&x, &mean)| (f64::from(x) - f64::from(mean)) / self.deviation);
        Ok(Matrix::from_iterator(field.len(), 1, values))
    }

    /// The field with the row-major `anomaly`.
    pub(crate) fn field(&self, anomaly: &[f64]) -> Array2<f32> {
        let mut field = self.mean.clone();
        for (x, anomaly) in field.iter_mut().zip(anomaly) {
            *x = (f64::from(*x) + self.deviation * anomaly) as f32;
        }
        field
    }

    /// The variation of the mean field, in the units of the anomalies. From it the network learns
    /// where it is relative to the forcing.
    pub(crate) fn pattern(&self) -> Vec<f32> {
        let level = self.mean.iter().map(|&x| f64::from(x)).sum::<f64>() / self.mean.len() as f64;
        self.mean
            .iter()
            .map(|&x| ((f64::from(x) - level) / self.deviation) as f32)
            .collect()
    }

    /// The size of the network's correction along a mode of each power: `P^¼`, scaled so that the
    /// Gaussian denoiser's loss is 1. That weighs errors halfway between the likelihood, which
    /// counts all modes alike, and the mean square, which sees only the strongest.
    pub(crate) fn unit(&self, level: Noising) -> impl Fn(f64) -> f64 + use<> {
        let typical = self
            .covariance
            .mean_of(|power| level.uncertainty(power).sqrt());
        move |power| (level.uncertainty(power).sqrt() * typical).sqrt()
    }
}

/// `Q^-½` along a mode of each power, which gives a noisy anomaly a flat spectrum.
pub(crate) fn whitening(level: Noising) -> impl Fn(f64) -> f64 {
    move |power| level.variance(power).sqrt().recip()
}
