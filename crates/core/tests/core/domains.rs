//! Domains, and the periodic grids that hold them.

use std::f64::consts::TAU;

use ndarray::Array2;
use whorls_core::{Axis, Domain, Result};

use crate::{assert_refused, domain, fine};

#[test]
fn an_embedding_pads_only_bounded_axes_to_a_quick_size() -> Result<()> {
    for (shape, periodic, unit, expected) in [
        ([33, 49], [false, false], 1, [42, 63]),
        ([33, 49], [false, false], 4, [48, 64]),
        ([33, 49], [false, false], 11, [44, 66]),
        ([33, 49], [true, false], 8, [33, 64]),
        ([1, 49], [false, true], 8, [1, 49]),
    ] {
        let grid = domain(shape, periodic)?.embedding(|points| points / 4, unit)?;
        assert_eq!(grid.shape(), expected);
    }
    Ok(())
}

#[test]
fn an_embedding_keeps_the_shape_of_the_cells() -> Result<()> {
    let y = Axis {
        points: 20,
        spacing: 3.0,
        periodic: false,
    };
    let x = Axis {
        points: 40,
        spacing: 2.0,
        periodic: true,
    };
    let [height, width] = Domain::new([y, x])?.embedding(|_| 10, 2)?.lengths();
    assert!((height / 30.0 / (width / 40.0) - 1.5).abs() < 1e-12);
    assert!((height - TAU).abs() < 1e-12);
    let torus = Domain::from(fine());
    assert!(torus.is_torus());
    assert_eq!(torus.embedding(|_| 10, 7)?, fine());
    Ok(())
}

#[test]
fn only_a_periodic_axis_wraps() -> Result<()> {
    let [bounded, periodic] = domain([10, 10], [false, true])?.axes();
    assert_eq!([-1, 3, 12].map(|index| bounded.point(index)), [0, 3, 9]);
    assert_eq!([-1, 3, 12].map(|index| periodic.point(index)), [9, 3, 2]);
    assert_eq!(bounded.separation(0.5, 9.0), 8.5);
    assert_eq!(
        [9.0, -21.0].map(|place| periodic.separation(0.5, place)),
        [1.5; 2]
    );
    Ok(())
}

#[test]
fn bad_domains_and_embeddings_are_refused() -> Result<()> {
    assert_refused(Domain::bounded([0, 4]), "0×4");
    assert_refused(Domain::bounded([usize::MAX; 2]), "grid");
    for spacing in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        let axis = Axis {
            points: 4,
            spacing,
            periodic: false,
        };
        assert_refused(Domain::new([axis; 2]), "cell");
    }
    let domain = Domain::bounded([3, 4])?;
    assert_refused(domain.embedding(|_| 1, 0), "unit");
    assert_refused(domain.embedding(|_| usize::MAX, 2), "side");
    assert_refused(
        domain.with_land(Array2::from_elem((4, 3), true)),
        "the land",
    );
    Ok(())
}
