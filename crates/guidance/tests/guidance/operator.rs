use std::f32::consts::TAU;

use ndarray::{Array2, s};
use whorls_core::ObservationOperator;
use whorls_guidance::{QgOperator, scale_of, swaths};
use whorls_spectral::Grid;

use crate::{assert_refused, rms, white};

fn operator() -> QgOperator {
    QgOperator::new(Grid::new(32, 48).unwrap(), 4).unwrap()
}

fn wave(my: f32, mx: f32) -> Array2<f32> {
    Array2::from_shape_fn((32, 48), |(y, x)| {
        (TAU * (my * y as f32 / 32.0 + mx * x as f32 / 48.0) + 0.4).cos()
    })
}

#[test]
fn a_resolved_wave_is_blurred_averaged_and_repeated() {
    for (my, mx) in [(0.0, 0.0), (3.0, 5.0), (-3.0, 2.0)] {
        let (field, k) = (
            wave(my, mx),
            (4.0 * TAU * my / 32.0).hypot(4.0 * TAU * mx / 48.0),
        );
        let expected = Array2::from_shape_fn((32, 48), |(y, x)| {
            let block = field.slice(s![y / 4 * 4..y / 4 * 4 + 4, x / 4 * 4..x / 4 * 4 + 4]);
            (-k * k / 6.0).exp() * block.sum() / 16.0
        });
        assert!(rms((operator().apply(field.view()).unwrap() - expected).view()) < 1e-6);
    }
}

#[test]
fn the_cut_removes_both_signs_from_the_coarse_nyquist_on() {
    for (my, mx) in [(4.0, 1.0), (-4.0, 1.0), (-5.0, 1.0), (1.0, 6.0)] {
        assert!(rms(operator().apply(wave(my, mx).view()).unwrap().view()) < 1e-6);
    }
}

#[test]
fn the_adjoint_matches_under_masks_of_points_and_of_blocks() {
    for shape in [(32, 48), (8, 12)] {
        let mut operator = operator()
            .with_mask(white(shape, 3).mapv(|x| x > -0.3).view())
            .unwrap();
        let (x, y) = (white((32, 48), 1), white((32, 48), 2));
        let products = operator.apply(x.view()).unwrap() * &y;
        let forward: f32 = products.iter().filter(|product| !product.is_nan()).sum();
        // Both sides sum the same products; only rounding differs.
        assert!((forward - (operator.adjoint(y.view()).unwrap() * x).sum()).abs() < 1e-4);
    }
}

#[test]
fn the_swaths_hide_the_columns_of_the_paper() {
    let mut operator = QgOperator::new(Grid::new(16, 64).unwrap(), 4)
        .unwrap()
        .with_mask(swaths([16, 64]).view())
        .unwrap();
    let observation = operator.apply(white((16, 64), 1).view()).unwrap();
    for ((_, x), value) in observation.indexed_iter() {
        assert_eq!(value.is_nan(), matches!(x, 0..=11 | 26..=37 | 52..=63));
    }
    assert!(
        operator
            .adjoint(observation.view())
            .unwrap()
            .iter()
            .all(|x| x.is_finite())
    );
}

#[test]
fn an_observation_shows_its_scale_unless_too_little_is_seen() {
    let field = white((32, 48), 1);
    for scale in [2, 4, 8] {
        let seen = |mask: Array2<bool>| {
            let operator = QgOperator::new(Grid::new(32, 48).unwrap(), scale).unwrap();
            let observation = operator.with_mask(mask.view()).unwrap().apply(field.view());
            scale_of(observation.unwrap().view())
        };
        assert_eq!(seen(swaths([32, 48])), Some(scale));
        // Two points on either side of an edge that all the scales share.
        let pair = Array2::from_shape_fn((32, 48), |(y, x)| y == 0 && matches!(x, 15 | 16));
        assert_eq!(seen(pair), None);
    }
    assert_eq!(scale_of(field.view()), None);
}

#[test]
fn shapes_that_do_not_fit_are_refused() {
    for scale in [0, 5] {
        assert_refused(
            QgOperator::new(Grid::new(32, 48).unwrap(), scale),
            "do not tile",
        );
    }
    assert_refused(
        operator().with_mask(swaths([48, 32]).view()),
        "the mask is 48×32",
    );
    assert!(operator().apply(white((8, 12), 1).view()).is_err());
    assert!(operator().adjoint(white((8, 12), 1).view()).is_err());
}
