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
use whorls_core::{Domain, Error, Forecaster, Result, States, Time};

use super::Moments;

/// What is added to the unit variances of the coefficients, which few frames leave dependent.
const RIDGE: f64 = 1e-4;
/// The most of its size that any pattern keeps in one frame.
const MOST_KEPT: f64 = 0.9999;

/// `A`, from `series` of coefficients of unit variance, `[time, mode]`.
pub(super) fn propagator(series: &[Array2<f32>]) -> Array2<f32> {
    let rank = series[0].ncols();
    let fit = || {
        let [before, after] = [s![..-1, ..], s![1.., ..]].map(|times| {
            let parts = series.iter().filter(|own| own.nrows() > 1);
            concatenate(
                Axis(0),
                &parts.map(|own| own.slice(times)).collect::<Vec<_>>(),
            )
            .ok()
        });
        let (before, after) = before.zip(after).filter(|_| rank > 0)?;
        let [c0, c1] = [&before, &after].map(|own| {
            let sums = own.t().dot(&before) / before.nrows() as f32;
            DMatrix::from_fn(rank, rank, |i, j| f64::from(sums[[i, j]]))
        });
        // With `C(0) = L Lᵀ`, a stationary process has no singular value of `L⁻¹ A L` above one.
        let l = (c0 + DMatrix::identity(rank, rank) * RIDGE).cholesky()?.l();
        let whiten = l.clone().try_inverse()?;
        let mut svd = (&whiten * c1 * whiten.transpose()).try_svd(true, true, 1e-9, 100 * rank)?;
        svd.singular_values
            .apply(|value| *value = value.min(MOST_KEPT));
        Some(l * svd.recompose().ok()? * whiten)
    };
    let a = fit().unwrap_or_else(|| DMatrix::zeros(rank, rank));
    Array2::from_shape_fn((rank, rank), |at| a[at] as f32)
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
            let coefficients = span.clone().fold(start, |z, _| modes.propagator.dot(&z));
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
