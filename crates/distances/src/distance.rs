//! The one interface of every distance.

use ndarray::{ArrayD, ArrayView2, ArrayView3, Axis};
use whorls_eval::EvalError;

use crate::{DistanceError, Result};

/// What a [`Distance`] keeps of a field. Only the distance that made it can read it.
pub type Embedding = ArrayD<f32>;

/// A measure of how far one periodic field is from another. Lower is closer.
///
/// Most distances take their units and their grid from *reference* fields, which should be true
/// states of the flow.
pub trait Distance: Send + Sync {
    /// The embedding of each of the finite `[field, y, x]`.
    fn embed(&self, fields: ArrayView3<f32>) -> Result<Vec<Embedding>>;

    /// The distance between two embedded fields. By default it is their RMS difference.
    fn compare(&self, estimate: &Embedding, truth: &Embedding) -> Result<f64> {
        check_pair(estimate, truth)?;
        rms_difference(estimate.iter().zip(truth))
    }

    /// Whether the two fields may change places. A relative error says no.
    fn is_symmetric(&self) -> bool {
        true
    }

    /// The distance between two `[y, x]` fields.
    fn between(&self, estimate: ArrayView2<f32>, truth: ArrayView2<f32>) -> Result<f64> {
        let pair = self.embed(with_truth(estimate.insert_axis(Axis(0)), truth)?.view())?;
        self.compare(&pair[0], &pair[1])
    }
}

/// `members` followed by `truth`.
pub(crate) fn with_truth(
    members: ArrayView3<f32>,
    truth: ArrayView2<f32>,
) -> Result<ndarray::Array3<f32>> {
    check_fields(members, truth.dim().into())?;
    let parts = [members.view(), truth.view().insert_axis(Axis(0))];
    Ok(ndarray::concatenate(Axis(0), &parts)?)
}

/// The `[y, x]` size of `fields`, which must be finite and not empty.
pub(crate) fn grid_of(fields: ArrayView3<f32>) -> Result<[usize; 2]> {
    let (_, ny, nx) = fields.dim();
    check_fields(fields, [ny, nx]).map(|()| [ny, nx])
}

/// Refuses `fields` that are empty, not finite, or not of the `expected` size.
pub(crate) fn check_fields(fields: ArrayView3<f32>, expected: [usize; 2]) -> Result<()> {
    let (_, ny, nx) = fields.dim();
    if fields.is_empty() {
        return Err(EvalError::Empty("fields").into());
    }
    if [ny, nx] != expected {
        return Err(EvalError::Shape {
            found: [ny, nx],
            expected,
        }
        .into());
    }
    if fields.fold(true, |finite, value| finite & value.is_finite()) {
        return Ok(());
    }
    let bad = fields.indexed_iter().find(|(_, value)| !value.is_finite());
    bad.map_or(Ok(()), |((_, y, x), &value)| {
        Err(EvalError::NotFinite { value, y, x }.into())
    })
}

pub(crate) fn check_pair(a: &Embedding, b: &Embedding) -> Result<()> {
    if a.shape() == b.shape() {
        return Ok(());
    }
    Err(DistanceError::Embeddings(
        a.shape().into(),
        b.shape().into(),
    ))
}

/// `√mean (a − b)²`.
pub(crate) fn rms_difference<'a>(
    pairs: impl ExactSizeIterator<Item = (&'a f32, &'a f32)>,
) -> Result<f64> {
    let count = pairs.len() as f64;
    let squares = pairs.map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2));
    finite((squares.sum::<f64>() / count).sqrt())
}

/// `‖a − b‖ / ‖b‖`, where errors call `b` by `name`.
pub(crate) fn relative_error<'a>(
    pairs: impl Iterator<Item = (&'a f32, &'a f32)>,
    name: &'static str,
) -> Result<f64> {
    let (error, norm) = pairs.fold((0.0, 0.0), |(error, norm), (&a, &b)| {
        let (a, b) = (f64::from(a), f64::from(b));
        (error + (a - b).powi(2), norm + b * b)
    });
    if norm == 0.0 {
        return Err(DistanceError::ZeroNorm(name));
    }
    finite((error / norm).sqrt())
}

pub(crate) fn finite(distance: f64) -> Result<f64> {
    distance
        .is_finite()
        .then_some(distance)
        .ok_or(DistanceError::Overflow)
}

/// Each row as an embedding.
pub(crate) fn rows(matrix: ArrayView2<f32>) -> Vec<Embedding> {
    matrix
        .outer_iter()
        .map(|row| row.to_owned().into_dyn())
        .collect()
}
