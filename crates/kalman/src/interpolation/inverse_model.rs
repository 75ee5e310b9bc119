//! The linear inverse model (Penland 1989): linear dynamics of an archive's leading modes.
//!
//! ```text
//! x(t + 1) = m + E A E⁺ (x(t) − m),     A = C(1) C(0)⁻¹
//! ```
//!
//! `C(τ)` is the covariance of the modes' coefficients at lag `τ`. It suits a flow with few degrees of
//! freedom, such as a wake. It forgets whatever the modes do not hold, and so cannot blow up.

use std::ops::Range;
use std::sync::Arc;

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, Array3, ArrayView3, Axis, concatenate, s};
use whorls_core::{Domain, Error, Forecaster, Observations, Result, States, Time};

use super::solve::LEAST_ERROR;
use super::{Moments, Weights};

/// The error of a state along any one mode, in variance over that of all modes. Without it, the
/// regression would read the strong modes from errors in the weak ones.
const RIDGE: f64 = 1e-6;
/// The most of its size that any pattern keeps in one frame.
const MOST_KEPT: f64 = 0.9999;

/// The iterations of Riccati's equation. A filter has settled after so many frames.
const SETTLING_FRAMES: usize = 60;

/// `z(t + 1) = A z(t) + noise`, for the coefficients `z` of some modes. Both are `[mode, mode]`.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct ModeDynamics {
    /// `A`.
    pub propagator: Array2<f32>,
    /// `Q`, the covariance of the noise.
    pub noise: Array2<f32>,
}

fn matrix(array: &Array2<f32>) -> DMatrix<f64> {
    DMatrix::from_fn(array.nrows(), array.ncols(), |i, j| array[[i, j]].into())
}

fn array(matrix: &DMatrix<f64>) -> Array2<f32> {
    Array2::from_shape_fn(matrix.shape(), |at| matrix[at] as f32)
}

impl ModeDynamics {
    /// From `series` of coefficients of unit variance, `[time, mode]`, of modes with these `variances`.
    /// Without pairs of frames it is white noise.
    pub fn fit(series: &[Array2<f32>], variances: &Array1<f32>) -> Self {
        let rank = series[0].ncols();
        Self::regress(series, variances).unwrap_or_else(|| Self {
            propagator: Array2::zeros((rank, rank)),
            noise: Array2::eye(rank),
        })
    }

    fn regress(series: &[Array2<f32>], variances: &Array1<f32>) -> Option<Self> {
        let [before, after] = [s![..-1, ..], s![1.., ..]].map(|times| {
            let parts = series
                .iter()
                .filter(|own| own.nrows() > 1 && own.ncols() > 0);
            concatenate(
                Axis(0),
                &parts.map(|own| own.slice(times)).collect::<Vec<_>>(),
            )
            .ok()
        });
        let (before, after) = before.zip(after)?;
        let [c0, c1] =
            [&before, &after].map(|own| matrix(&own.t().dot(&before)) / before.nrows() as f64);
        let identity = DMatrix::identity(c0.nrows(), c0.nrows());
        let ridge = matrix(&Array2::from_diag(&(variances.sum() / variances))) * RIDGE;
        // With `C(0) = L Lᵀ`, a stationary process has no singular value of `L⁻¹ A L` above one.
        let l = (c0 + ridge).cholesky()?.l();
        let whiten = l.clone().try_inverse()?;
        let mut svd =
            (&whiten * c1 * whiten.transpose()).try_svd(true, true, 1e-9, 100 * l.nrows())?;
        svd.singular_values
            .apply(|value| *value = value.min(MOST_KEPT));
        let white = svd.recompose().ok()?;
        Some(Self {
            noise: array(&(&l * (identity - &white * white.transpose()) * l.transpose())),
            propagator: array(&(l * white * whiten)),
        })
    }

    /// A root of the settled covariance of the forecasts, `P = A (P⁻¹ + J)⁻¹ Aᵀ + Q`, under observations
    /// with the `information` `J = (H E)ᵀ R⁻¹ (H E)`.
    fn settled(&self, information: &DMatrix<f64>) -> Option<Array2<f32>> {
        let (a, q) = (matrix(&self.propagator), matrix(&self.noise));
        let identity = DMatrix::identity(a.nrows(), a.nrows());
        let mut p = identity.clone();
        for _ in 0..SETTLING_FRAMES {
            let analysis = (&identity + &p * information).try_inverse()? * p;
            p = &a * analysis * a.transpose() + &q;
        }
        Some(array(&(p + identity * 1e-6).cholesky()?.l()))
    }
}

/// The forecaster of the modes of some [`Moments`]. On land its forecast is the mean.
pub struct InverseModel {
    moments: Arc<Moments>,
    /// `m`, `[channel, y, x]`.
    mean: Array3<f32>,
    /// One over the size of each value's channel, and zero on land. The modes are orthogonal in these
    /// units, and have the `variances`.
    scales: Array1<f32>,
    variances: Array1<f32>,
}

impl InverseModel {
    /// From the `moments` of an archive's departures from its `mean`.
    pub fn new(domain: &Domain, moments: Arc<Moments>, mean: ArrayView3<f32>) -> Result<Self> {
        Error::check_shape("the mean", mean.shape(), moments.deviations.shape())?;
        Error::check_shape("the mean", &mean.shape()[1..], &domain.shape())?;
        let sea = domain.sea();
        let scale = |(channel, y, x)| sea[[y, x]] / moments.sizes[channel];
        let scales = Array3::from_shape_fn(mean.dim(), scale).into_flat();
        let variances = (&moments.modes.patterns * &scales).pow2().sum_axis(Axis(1));
        Ok(Self {
            variances: variances.mapv_into(|variance| variance.max(f32::MIN_POSITIVE)),
            mean: mean.to_owned(),
            moments,
            scales,
        })
    }

    /// The errors of its forecasts in a settled Kalman filter, whose observations are like those of
    /// these `frames`. Their values are not used. `None` if the model has no such state.
    pub fn forecast_errors(
        &self,
        frames: &[Vec<Observations>],
    ) -> Result<Option<(Moments, Weights)>> {
        let patterns = &self.moments.modes.patterns;
        let by_channel = |flat: &Array2<f32>| {
            let (channels, ny, nx) = self.mean.dim();
            let fields = flat
                .clone()
                .into_shape_with_order((flat.nrows(), channels, ny, nx));
            fields.map_err(Error::other)
        };
        let fields = by_channel(patterns)?;
        let mut information = DMatrix::zeros(patterns.nrows(), patterns.nrows());
        for Observations { values, instrument } in frames.iter().flatten() {
            let mut rows = Array2::zeros((patterns.nrows(), values.len()));
            for (mut row, field) in rows.outer_iter_mut().zip(fields.outer_iter()) {
                let predicted = instrument.predict(field)?;
                let least = LEAST_ERROR * self.moments.sizes[instrument.channels.start];
                for (out, ((at, x), y)) in row.iter_mut().zip(predicted.indexed_iter().zip(values))
                {
                    let whitened = x / instrument.errors.at(at).max(least);
                    *out = if (whitened + y).is_nan() {
                        0.0
                    } else {
                        whitened
                    };
                }
            }
            information += matrix(&rows.dot(&rows.t())) / frames.len() as f64;
        }
        let Some(root) = self.moments.modes.dynamics.settled(&information) else {
            return Ok(None);
        };
        let mut errors = (*self.moments).clone();
        errors.modes.patterns = root.t().dot(patterns).as_standard_layout().into_owned();
        let remaining = by_channel(&errors.modes.patterns)?;
        for (channel, size) in errors.sizes.iter_mut().enumerate() {
            let [own, all] = [&remaining, &fields]
                .map(|e| (&e.index_axis(Axis(1), channel) / *size).pow2().sum());
            let ratio = ((own + 1e-12) / (all + 1e-12)).sqrt();
            errors
                .deviations
                .index_axis_mut(Axis(0), channel)
                .mapv_inplace(|x| x * ratio);
            *size *= ratio;
        }
        // A little of the stationary part stands for what the modes leave out.
        let weights = Weights {
            stationary: 0.03,
            offset: 0.0,
            modes: 1.0,
            localisation: 1e9,
            ..Weights::default()
        };
        Ok(Some((errors, weights)))
    }
}

impl Forecaster for InverseModel {
    fn advance(&mut self, states: &mut States, span: Range<Time>) -> Result<()> {
        Error::check_shape("a state", &states.shape()[1..], self.mean.shape())?;
        let (modes, mean) = (&self.moments.modes, &self.mean);
        for mut state in states.outer_iter_mut() {
            let mut weighted = (&state - mean).into_flat();
            weighted.zip_mut_with(&self.scales, |x, &scale| {
                *x = if scale > 0.0 { *x * scale * scale } else { 0.0 }
            });
            let start = modes.patterns.dot(&weighted) / &self.variances;
            let coefficients = span
                .clone()
                .fold(start, |z, _| modes.dynamics.propagator.dot(&z));
            let mut anomaly = Array1::zeros(weighted.len());
            for (pattern, z) in modes.patterns.outer_iter().zip(coefficients) {
                anomaly.scaled_add(z, &pattern);
            }
            let anomaly = anomaly.into_shape_with_order(mean.dim());
            state.assign(&(anomaly.map_err(Error::other)? + mean));
        }
        Ok(())
    }
}
