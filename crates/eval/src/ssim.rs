//! The structural similarity index.

use std::array;

use ndarray::ArrayView2;
use whorls_spectral::lines::vectorised;

use crate::area::Areas;
use crate::error::{check_field, check_range};
use crate::known::check_known;
use crate::{EvalError, Result};

const RADIUS: usize = 5;
const WINDOW: usize = 2 * RADIUS + 1;
const SIGMA: f64 = 1.5;

/// The structural similarity of two fields `a` and `b`, for a stated data range `L`.
///
/// With means, variances and the covariance taken in an 11-point Gaussian window of σ = 1.5,
///
/// ```text
/// SSIM = (2 μa μb + C₁)(2 σab + C₂) / ((μa² + μb² + C₁)(σa² + σb² + C₂))
/// C₁ = (0.01 L)²,  C₂ = (0.03 L)²
/// ```
///
/// averaged over the points whose window lies inside the field. That is scikit-image's
/// `structural_similarity` with `gaussian_weights=True, use_sample_covariance=False`. Along an axis
/// shorter than the window, every point counts and the edges are reflected, so a field of one row
/// gets the one-dimensional index.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ssim {
    data_range: f64,
    /// The value from which the means are measured.
    centre: f64,
}

impl Default for Ssim {
    /// A data range of 1, as in the iterative-refinement paper.
    fn default() -> Self {
        Self {
            data_range: 1.0,
            centre: 0.0,
        }
    }
}

impl Ssim {
    /// Sets the data range `L`, in the field's units. A larger one gives a higher index.
    pub fn new(data_range: f64) -> Result<Self> {
        Ok(Self {
            data_range: check_range("the SSIM data range", data_range, 1e-30, 1e30)?,
            centre: 0.0,
        })
    }

    /// Measures the means from `centre`, as if it were taken from both fields.
    pub(crate) fn about(self, centre: f64) -> Self {
        Self { centre, ..self }
    }

    /// The data range `L`.
    pub fn data_range(&self) -> f64 {
        self.data_range
    }

    /// The index of two `[y, x]` fields: 1 if they are equal, and never below −1.
    pub fn compare(&self, a: ArrayView2<f32>, b: ArrayView2<f32>) -> Result<f64> {
        check_field(b, b.dim())?;
        self.compare_known(a, b, &Areas::default())?
            .ok_or(EvalError::Empty("windows"))
    }

    /// The index over the windows in which the truth `b` has no NaN, if there are any. Each counts
    /// by the area at its centre.
    pub(crate) fn compare_known(
        &self,
        a: ArrayView2<f32>,
        b: ArrayView2<f32>,
        areas: &Areas,
    ) -> Result<Option<f64>> {
        check_known(a, b)?;
        check_known(b, b)?;
        let (a, b) = (a.as_standard_layout(), b.as_standard_layout());
        let fields = [&a, &b].map(|field| field.as_slice().expect("the layout is standard"));
        Ok(vectorised(
            #[inline(always)]
            || self.mean_index(fields, b.dim(), areas),
        ))
    }

    /// The window is separable: each row is blurred along x as it arrives, and the latest
    /// [`WINDOW`] of them are blurred along y.
    #[inline(always)]
    fn mean_index(
        &self,
        [a, b]: [&[f32]; 2],
        (ny, nx): (usize, usize),
        areas: &Areas,
    ) -> Option<f64> {
        let weights = gaussian_weights();
        let (rows, columns) = (points_under_windows(ny), points_under_windows(nx));
        let width = columns.len() - 2 * RADIUS;
        // Moments about a value of the field itself do not cancel when it has a large offset.
        let first = b.iter().position(|value| !value.is_nan())?;
        let origin = [a[first], b[first]].map(f64::from);

        // Each set of four holds a, b, a² + b² and 2ab.
        let four = |length| -> [Vec<f64>; 4] { array::from_fn(|_| vec![0.0; length]) };
        let mut raw = four(columns.len());
        let mut recent: [_; WINDOW] = array::from_fn(|_| four(width));
        let mut local = four(width);
        let mut totals = [vec![0.0; width], vec![0.0; width]];
        for (j, &y) in rows.iter().enumerate() {
            let [raw_a, raw_b, squares, products] = &mut raw;
            widen(&a[y * nx..][..nx], &columns, origin[0], raw_a);
            widen(&b[y * nx..][..nx], &columns, origin[1], raw_b);
            for (((a, b), square), product) in raw_a.iter().zip(&*raw_b).zip(squares).zip(products)
            {
                (*square, *product) = (a * a + b * b, 2.0 * a * b);
            }
            for (raw, blurred) in raw.iter().zip(&mut recent[j % WINDOW]) {
                blur(&weights, array::from_fn(|tap| &raw[tap..]), blurred);
            }
            if j + 1 >= WINDOW {
                for (moment, local) in local.iter_mut().enumerate() {
                    blur(
                        &weights,
                        array::from_fn(|tap| &recent[(j + 1 + tap) % WINDOW][moment][..]),
                        local,
                    );
                }
                self.add_indices(&local, origin, areas.of_row(rows[j - RADIUS]), &mut totals);
            }
        }
        let [sum, windows] = totals.map(|columns| columns.iter().sum::<f64>());
        (windows > 0.0).then(|| sum / windows)
    }

    /// Adds the index of each point in a row, given its local moments about `origin`, and counts it.
    /// A gap makes the moments of its windows NaN, and those are skipped.
    #[inline(always)]
    fn add_indices(
        &self,
        local: &[Vec<f64>; 4],
        origin: [f64; 2],
        area: f64,
        [totals, windows]: &mut [Vec<f64>; 2],
    ) {
        let [c1, c2] = [0.01, 0.03].map(|k| (k * self.data_range).powi(2));
        let [a, b, squares, products] = local;
        for ((((a, b), square), product), (total, count)) in a
            .iter()
            .zip(b)
            .zip(squares)
            .zip(products)
            .zip(totals.iter_mut().zip(windows))
        {
            // Rounding must not break |2σab| ≤ σa² + σb².
            let variances = (square - (a * a + b * b)).max(0.0);
            let covariances = (product - 2.0 * a * b).min(variances).max(-variances);
            let (mean_a, mean_b) = (a + (origin[0] - self.centre), b + (origin[1] - self.centre));
            let index = (2.0 * mean_a * mean_b + c1) * (covariances + c2)
                / ((mean_a * mean_a + mean_b * mean_b + c1) * (variances + c2));
            *total += if b.is_nan() { 0.0 } else { area * index };
            *count += if b.is_nan() { 0.0 } else { area };
        }
    }
}

/// The weights of the window, from its edge to its centre. The whole window sums to 1.
fn gaussian_weights() -> [f64; RADIUS + 1] {
    let bell = |tap: usize| (-0.5 * (tap.abs_diff(RADIUS) as f64 / SIGMA).powi(2)).exp();
    let total: f64 = (0..WINDOW).map(bell).sum();
    array::from_fn(|tap| bell(tap) / total)
}

/// The indices that the windows slide over, along an axis of `n` points.
///
/// A short axis is extended by reflection: `… 1 0 | 0 1 2 | 2 1 …`.
fn points_under_windows(n: usize) -> Vec<usize> {
    if n >= WINDOW {
        return (0..n).collect();
    }
    let period = 2 * n;
    let phases = (0..n + 2 * RADIUS).map(|i| (i + RADIUS * period - RADIUS) % period);
    phases.map(|phase| phase.min(period - 1 - phase)).collect()
}

/// Writes the `columns` of a row in double precision, less `origin`.
#[inline(always)]
fn widen(row: &[f32], columns: &[usize], origin: f64, out: &mut [f64]) {
    if columns.len() == row.len() {
        for (out, &value) in out.iter_mut().zip(row) {
            *out = f64::from(value) - origin;
        }
    } else {
        for (out, &x) in out.iter_mut().zip(columns) {
            *out = f64::from(row[x]) - origin;
        }
    }
}

/// `out[i] = Σ weight(tap) · taps[tap][i]`.
#[inline(always)]
fn blur(weights: &[f64; RADIUS + 1], mut taps: [&[f64]; WINDOW], out: &mut [f64]) {
    for tap in &mut taps {
        *tap = &tap[..out.len()];
    }
    for i in 0..out.len() {
        let mut sum = weights[RADIUS] * taps[RADIUS][i];
        for tap in 0..RADIUS {
            sum += weights[tap] * (taps[tap][i] + taps[WINDOW - 1 - tap][i]);
        }
        out[i] = sum;
    }
}
