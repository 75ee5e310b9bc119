//! Where a one-dimensional field has its strongest shock.

use std::f64::consts::TAU;

use ndarray::{ArrayView1, Axis};

use crate::Result;
use crate::error::check_field;

/// An estimate's shock is sought within the domain over this, on either side of the truth's.
const SEARCH_DIVISOR: usize = 16;

/// The `x` in `[0, 2π)` at which a periodic field falls most steeply.
///
/// A parabola through the three differences around the steepest places it between grid points.
pub fn shock_position(field: ArrayView1<f32>) -> Result<f64> {
    check_field(field.insert_axis(Axis(0)), (1, field.len()))?;
    let (_, place) = steepest(field, 0..field.len());
    Ok(place.rem_euclid(field.len() as f64) * TAU / field.len() as f64)
}

/// The distance from the truth's strongest shock to the estimate's strongest one near it.
///
/// The search is local, since otherwise two shocks of like strength could swap places.
pub(crate) fn shock_error(estimate: ArrayView1<f32>, truth: ArrayView1<f32>) -> f64 {
    let n = truth.len();
    let (at, expected) = steepest(truth, n..2 * n);
    let reach = n / SEARCH_DIVISOR;
    let (_, found) = steepest(estimate, at - reach..at + reach + 1);
    (found - expected).abs() * TAU / n as f64
}

/// The point of a range, which may wrap, after which the field falls most, and the refined place of that fall.
fn steepest(field: ArrayView1<f32>, points: std::ops::Range<usize>) -> (usize, f64) {
    let n = field.len();
    let fall = |i: usize| f64::from(field[i % n]) - f64::from(field[(i + 1) % n]);
    let at = points
        .max_by(|&a, &b| fall(a).total_cmp(&fall(b)))
        .expect("the range is not empty");
    let (before, after) = (fall(at + n - 1), fall(at + 1));
    let curvature = 2.0 * fall(at) - before - after;
    let shift = if curvature > 0.0 {
        0.5 * (after - before) / curvature
    } else {
        0.0
    };
    (at, at as f64 + 0.5 + shift.clamp(-0.5, 0.5))
}
