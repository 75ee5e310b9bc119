//! What the members of an ensemble say about one frame.

use ndarray::{Array2, ArrayView2};
use whorls_spectral::lines::vectorised;

use crate::frame::mean_square_error;

/// Points that are sorted side by side.
const LANES: usize = 64;

/// Means over the points of a frame, for members `x₁ … x_M` and the truth `y`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct MemberTerms {
    /// `(xᵢ − y)²` for each member.
    pub(crate) mean_squares: Vec<f64>,
    /// `Σ (xᵢ − x̄)² / (M − 1)`, or 0 for one member.
    pub(crate) variance: f64,
    /// `Σ |xᵢ − y| / M − Σ_{i<j} |xᵢ − xⱼ| / (M (M − 1))`, without the second sum for one member.
    pub(crate) crps: f64,
}

/// The mean of one or more members of one shape.
pub(crate) fn mean(members: &[ArrayView2<f32>]) -> Array2<f32> {
    let mut sum = Array2::<f64>::zeros(members[0].dim());
    for member in members {
        sum.zip_mut_with(member, |sum, &value| *sum += f64::from(value));
    }
    sum.mapv(|sum| (sum / members.len() as f64) as f32)
}

/// The terms of one or more members, each shaped like `truth`.
pub(crate) fn summarise(members: &[ArrayView2<f32>], truth: ArrayView2<f32>) -> MemberTerms {
    let m = members.len() as f64;
    let squares: Vec<f64> = members
        .iter()
        .map(|&member| mean_square_error(member, truth))
        .collect();

    let in_order: Vec<_> = members
        .iter()
        .chain([&truth])
        .map(|field| field.as_standard_layout())
        .collect();
    let slices: Vec<_> = in_order
        .iter()
        .map(|field| field.as_slice().expect("the layout is standard"))
        .collect();
    let (truth_values, member_values) = (slices[members.len()], &slices[..members.len()]);
    let [distance, scatter, separation] = vectorised(
        #[inline(always)]
        || pointwise_sums(member_values, truth_values),
    )
    .map(|total| total / truth.len() as f64);

    let others = (m - 1.0).max(1.0);
    MemberTerms {
        mean_squares: squares,
        variance: scatter / others,
        crps: distance / m - separation / (m * others),
    }
}

/// `Σ |xᵢ − y|`, `Σ (xᵢ − x̄)²` and `Σ_{i<j} |xᵢ − xⱼ|`, each summed over the points.
///
/// With the members in rising order and `i` counted from 0, the last is `Σ (2i − M + 1) xᵢ`.
#[inline(always)]
fn pointwise_sums(members: &[&[f32]], truth: &[f32]) -> [f64; 3] {
    let m = members.len() as f64;
    let [mut distance, mut scatter, mut separation] = [[0.0; LANES]; 3];
    let mut errors = vec![[0.0; LANES]; members.len()];
    for (block, truth) in truth.chunks(LANES).enumerate() {
        let mut mean = [0.0; LANES];
        for (errors, member) in errors.iter_mut().zip(members) {
            // Lanes past the end of the frame hold zeros, which add nothing.
            errors[truth.len()..].fill(0.0);
            for ((error, &x), &y) in errors.iter_mut().zip(&member[block * LANES..]).zip(truth) {
                *error = f64::from(x) - f64::from(y);
            }
            for (mean, error) in mean.iter_mut().zip(errors) {
                *mean += *error * m.recip();
            }
        }
        sort_lanes(&mut errors);
        for (i, errors) in errors.iter().enumerate() {
            for lane in 0..LANES {
                distance[lane] += errors[lane].abs();
                scatter[lane] += (errors[lane] - mean[lane]).powi(2);
                separation[lane] += (2.0 * i as f64 - m + 1.0) * errors[lane];
            }
        }
    }
    [distance, scatter, separation].map(|lanes| lanes.iter().sum())
}

/// Sorts every lane across the rows, by Batcher's odd-even merges.
///
/// The comparisons do not depend on the values, so all lanes take them together.
#[inline(always)]
fn sort_lanes(rows: &mut [[f64; LANES]]) {
    let n = rows.len();
    for level in 0..n.next_power_of_two().ilog2() {
        let run = 1 << level;
        for gap in (0..=level).rev().map(|shift| 1 << shift) {
            for start in (gap % run..n).step_by(2 * gap) {
                for low in start..(start + gap).min(n - gap) {
                    if low / (2 * run) == (low + gap) / (2 * run) {
                        let (head, tail) = rows.split_at_mut(low + gap);
                        for (a, b) in head[low].iter_mut().zip(&mut tail[0]) {
                            (*a, *b) = if *a < *b { (*a, *b) } else { (*b, *a) };
                        }
                    }
                }
            }
        }
    }
}
