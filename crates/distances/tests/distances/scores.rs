use std::sync::atomic::{AtomicUsize, Ordering};

use approx::assert_relative_eq;
use ndarray::{ArrayView3, array, s};
use whorls_core::{ObservationOperator, Truncation};
use whorls_distances::{
    Distance, Embedding, Reconstruction, Result, cycle_error, energy_score, ensemble_score, spread,
};
use whorls_spectral::Grid;

use crate::{noise, refused};

/// The plain RMS difference. It counts the fields that it embeds.
#[derive(Default)]
struct Counting(AtomicUsize);

impl Distance for Counting {
    fn embed(&self, fields: ArrayView3<f32>) -> Result<Vec<Embedding>> {
        self.0.fetch_add(fields.dim().0, Ordering::Relaxed);
        Reconstruction.embed(fields)
    }
}

#[test]
fn the_energy_score_of_numbers_is_the_fair_crps() -> Result<()> {
    let (members, distance) = (
        array![[[1.0]], [[-1.0]], [[1.5]], [[-1.5]]],
        Counting::default(),
    );
    let truth = array![[0.0]];
    assert_relative_eq!(
        energy_score(&distance, members.view(), truth.view())?,
        1.0 / 3.0,
        epsilon = 1e-12
    );
    assert_eq!(distance.0.load(Ordering::Relaxed), 5);
    assert_eq!(
        energy_score(&distance, members.slice(s![2..3, .., ..]), truth.view())?,
        1.5
    );
    assert_relative_eq!(spread(members.view())?, (6.5_f64 / 3.0).sqrt());
    assert_eq!(spread(members.slice(s![..1, .., ..]))?, 0.0);
    refused(
        energy_score(&distance, members.slice(s![..0, .., ..]), truth.view()),
        "no fields",
    );
    Ok(())
}

#[test]
fn a_relative_error_is_taken_in_both_orders_or_by_member() -> Result<()> {
    let (members, truth) = (array![[[1.0]], [[4.0]]], array![[2.0]]);
    assert_eq!(
        ensemble_score(&Reconstruction, members.view(), truth.view())?,
        0.75
    );
    assert_eq!(
        energy_score(&Reconstruction, members.view(), truth.view())?,
        0.75 - (0.75 + 3.0) / 4.0
    );
    Ok(())
}

#[test]
fn cycle_consistency_sees_only_what_was_observed() -> Result<()> {
    let mut operator = Truncation::new(Grid::new(16, 24)?, [4, 6])?;
    let truth = noise([1, 16, 24], 0);
    let mut observation = operator.apply(truth.slice(s![0, .., ..]))?;
    let members = ndarray::concatenate![ndarray::Axis(0), truth, &truth * 1.5];
    // Each error below is exact but for rounding in f32.
    assert_relative_eq!(
        cycle_error(&mut operator, members.view(), observation.view())?,
        0.25,
        epsilon = 1e-6
    );
    observation.column_mut(2).fill(100.0);
    assert!(cycle_error(&mut operator, truth.view(), observation.view())? > 0.9);
    observation.column_mut(2).fill(f32::NAN);
    assert_relative_eq!(
        cycle_error(&mut operator, members.view(), observation.view())?,
        0.25,
        epsilon = 1e-6
    );
    refused(
        cycle_error(&mut operator, members.view(), observation.t()),
        "[6, 4]",
    );
    observation.fill(f32::NAN);
    refused(
        cycle_error(&mut operator, members.view(), observation.view()),
        "undefined",
    );
    Ok(())
}
