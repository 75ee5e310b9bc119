//! Scores of an ensemble at one time.

use ndarray::{ArrayView2, ArrayView3, Axis};
use rayon::prelude::*;
use whorls_core::ObservationOperator;
use whorls_eval::EvalError;

use crate::distance::{grid_of, relative_error, with_truth};
use crate::{Distance, Embedding, Result};

/// `Σ d(xᵢ, y) / m − Σ_{i≠j} d(xᵢ, xⱼ) / (2m(m − 1))` for `members`, `[m, y, x]`. Lower is better.
///
/// The second term rewards diversity, and one member has none. Each field is embedded once.
pub fn energy_score(
    distance: &dyn Distance,
    members: ArrayView3<f32>,
    truth: ArrayView2<f32>,
) -> Result<f64> {
    let embedded = distance.embed(with_truth(members, truth)?.view())?;
    let m = members.dim().0;
    let counted = |&(i, j): &(usize, usize)| {
        if distance.is_symmetric() {
            i < j
        } else {
            i != j
        }
    };
    let pairs = (0..m)
        .flat_map(|i| (0..m).map(move |j| (i, j)))
        .filter(counted);
    let diversity = mean_distance(distance, &embedded, pairs)?;
    Ok(mean_distance(distance, &embedded, (0..m).map(|i| (i, m)))? - diversity / 2.0)
}

/// The [`energy_score`] of a symmetric distance, and the mean over `members` of a relative error.
pub fn ensemble_score(
    distance: &dyn Distance,
    members: ArrayView3<f32>,
    truth: ArrayView2<f32>,
) -> Result<f64> {
    if distance.is_symmetric() {
        return energy_score(distance, members, truth);
    }
    let (embedded, m) = (
        distance.embed(with_truth(members, truth)?.view())?,
        members.dim().0,
    );
    mean_distance(distance, &embedded, (0..m).map(|i| (i, m)))
}

/// The sample standard deviation of `members`, `[m, y, x]`, averaged over the points. It is 0 for
/// one member.
pub fn spread(members: ArrayView3<f32>) -> Result<f64> {
    grid_of(members)?;
    let freedom_lost = if members.dim().0 > 1 { 1.0 } else { 0.0 };
    let deviations = members.mapv(f64::from).std_axis(Axis(0), freedom_lost);
    Ok(deviations.sum() / deviations.len() as f64)
}

/// Cycle consistency: `‖A x − o‖ / ‖o‖`, averaged over `members`, `[m, y, x]`.
///
/// NaN marks the points of the `observation` that are missing, and both norms leave them out. That
/// is the partial form; with no NaN it is the full one.
pub fn cycle_error(
    operator: &mut dyn ObservationOperator,
    members: ArrayView3<f32>,
    observation: ArrayView2<f32>,
) -> Result<f64> {
    grid_of(members)?;
    let mut sum = 0.0;
    for member in members.outer_iter() {
        let seen = operator.apply(member)?;
        if seen.dim() != observation.dim() {
            let (found, expected) = (observation.dim().into(), seen.dim().into());
            return Err(EvalError::Shape { found, expected }.into());
        }
        let observed = seen.iter().zip(&observation).filter(|(_, o)| !o.is_nan());
        sum += relative_error(observed, "observation")?;
    }
    Ok(sum / members.dim().0 as f64)
}

/// The distance from the first to the second of each of `pairs`, which index `embedded`.
pub(crate) fn distances(
    distance: &dyn Distance,
    embedded: &[Embedding],
    pairs: impl Iterator<Item = (usize, usize)>,
) -> Result<Vec<f64>> {
    let pairs: Vec<_> = pairs.collect();
    pairs
        .par_iter()
        .map(|&(i, j)| distance.compare(&embedded[i], &embedded[j]))
        .collect()
}

/// The mean of [`distances`], or 0 with no pairs.
pub(crate) fn mean_distance(
    distance: &dyn Distance,
    embedded: &[Embedding],
    pairs: impl Iterator<Item = (usize, usize)>,
) -> Result<f64> {
    Ok(mean(&distances(distance, embedded, pairs)?))
}

/// The mean, or 0 with no values.
pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}
