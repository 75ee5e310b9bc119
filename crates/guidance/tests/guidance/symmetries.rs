use std::f32::consts::TAU;

use ndarray::{Array2, ArrayView2};
use whorls_guidance::Symmetries;
use whorls_spectral::{Filter, Grid};

use crate::{rms, white};

/// `∂ω/∂t` of the QG equation on a 16×16 grid, without the terms that commute with everything.
fn tendency(omega: ArrayView2<f32>, beta: f32) -> Array2<f32> {
    let grid = Grid::new(16, 16).unwrap();
    let psi = Filter::new(grid, |mode| -mode.norm().max(1.0).powi(-2))
        .apply(omega)
        .unwrap();
    let gradient = |field: ArrayView2<f32>| {
        [[1, 0], [0, 1]].map(|order| Filter::derivative(grid, order).apply(field).unwrap())
    };
    let ([psi_y, v], [omega_y, omega_x]) = (gradient(psi.view()), gradient(omega));
    let wave = |i: usize| 0.1 * (2.0 * TAU * i as f32 / 16.0).cos();
    Array2::from_shape_fn((16, 16), |(y, x)| wave(y) - wave(x)) + psi_y * omega_x
        - v * (omega_y + beta)
}

/// The number of transformations that commute with the equation.
fn commuting(symmetries: Symmetries, beta: f32) -> usize {
    let omega = white((16, 16), 1);
    let commutes = |&index: &usize| {
        let posed = |field: &Array2<f32>| symmetries.apply(index, field.view()).unwrap();
        let difference =
            tendency(posed(&omega).view(), beta) - posed(&tendency(omega.view(), beta));
        rms(difference.view()) < 1e-4
    };
    (0..symmetries.count([16, 16]).unwrap())
        .filter(commutes)
        .count()
}

#[test]
fn each_group_commutes_with_its_equation() {
    assert_eq!(commuting(Symmetries::Eddy, 0.0), 32);
    assert_eq!(commuting(Symmetries::Jet, 2.5), 8);
    // No more than those do.
    assert_eq!(commuting(Symmetries::Eddy, 2.5), 8);
    assert_eq!(commuting(Symmetries::Shifts, 0.0), 4);
}

#[test]
fn the_transformations_are_distinct_and_start_with_the_identity() {
    for (symmetries, shape) in [
        (Symmetries::Eddy, [8, 8]),
        (Symmetries::Jet, [8, 12]),
        (Symmetries::Shifts, [3, 5]),
    ] {
        let frame = white(shape, 1);
        let all: Vec<_> = (0..)
            .map_while(|index| symmetries.apply(index, frame.view()))
            .collect();
        assert_eq!(
            (Some(all.len()), &all[0]),
            (symmetries.count(shape), &frame)
        );
        assert!((1..all.len()).all(|i| !all[..i].contains(&all[i])));
    }
    assert_eq!(Symmetries::Eddy.count([8, 12]), None);
}
