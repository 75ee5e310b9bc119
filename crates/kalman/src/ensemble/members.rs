//! Arithmetic on ensembles, whose first axis is the member.

use std::ops::Range;

use ndarray::{
    Array, Array2, Array3, ArrayRef, ArrayView2, Axis, Dimension, Ix3, RemoveAxis, ShapeBuilder,
};
use whorls_core::{Error, Forecaster, Result, Sampling, Time};
use whorls_spectral::Stream;

/// Refuses an ensemble too small for a covariance, or too large for its weights.
pub(super) fn check_count(members: usize) -> Result<()> {
    Error::check("the number of members", members, 2..=Sampling::MAX_MEMBERS)
}

/// The mean over the members.
pub(super) fn mean<D: RemoveAxis>(members: &ArrayRef<f32, D>) -> Array<f32, D::Smaller> {
    members.sum_axis(Axis(0)) / members.len_of(Axis(0)) as f32
}

/// Each member less the mean.
pub(super) fn anomalies<D: RemoveAxis>(members: &ArrayRef<f32, D>) -> Array<f32, D> {
    let mut anomalies = members.to_owned();
    anomalies -= &mean(members);
    anomalies
}

/// `map` of each of one or more `[y, x]` members.
pub(super) fn map_members(
    members: &ArrayRef<f32, Ix3>,
    map: impl FnMut(ArrayView2<f32>) -> Result<Array2<f32>>,
) -> Result<Array3<f32>> {
    let fields = members.outer_iter().map(map).collect::<Result<Vec<_>>>()?;
    let views: Vec<_> = fields.iter().map(|field| field.view()).collect();
    ndarray::stack(Axis(0), &views).map_err(Error::other)
}

/// The forecast of `[member, y, x]` fields of one variable.
pub(super) fn forecast(
    forecaster: &mut dyn Forecaster,
    members: Array3<f32>,
    span: Range<Time>,
) -> Result<Array3<f32>> {
    let mut states = members.insert_axis(Axis(1));
    let shape = states.shape().to_vec();
    forecaster.advance(&mut states, span)?;
    Error::check_shape("the forecast", states.shape(), &shape)?;
    Ok(states.remove_axis(Axis(1)))
}

/// The root of the mean square.
pub(super) fn rms<D: Dimension>(values: &Array<f32, D>) -> f64 {
    (values.fold(0.0, |sum, &x| sum + f64::from(x).powi(2)) / values.len() as f64).sqrt()
}

/// Independent draws from the standard normal distribution.
pub(super) fn white<S: ShapeBuilder>(shape: S, stream: &mut Stream) -> Array<f32, S::Dim> {
    Array::from_shape_simple_fn(shape, || stream.normal() as f32)
}
