//! The operators against their adjoints, exact values and naive versions.

use ndarray::{Array2, Array3, s};
use whorls_core::{
    AtSea, Cells, Domain, Instrument, Lift, Nonlinearity, ObservationOperator, Operator, Points,
    Result, Truncation,
};
use whorls_spectral::Complex;

use crate::{COARSE, assert_close, assert_refused, domain, fine, noise};

const OPERATORS: [Operator; 4] = [
    Operator::Truncate,
    Operator::Block,
    Operator::Point,
    Operator::Qg,
];

/// `Re(factor · exp(i k·x))` for the mode `[my, mx]`, on a grid of `shape`.
fn wave([my, mx]: [i64; 2], factor: Complex<f64>, [ny, nx]: [usize; 2]) -> Array2<f32> {
    Array2::from_shape_fn((ny, nx), |(y, x)| {
        let turns = (my * y as i64) as f64 / ny as f64 + (mx * x as i64) as f64 / nx as f64;
        (factor * Complex::cis(std::f64::consts::TAU * turns)).re as f32
    })
}

/// `⟨H x, y⟩ = ⟨x, Hᵀ y⟩` over the values that are not missing, each of which has a place.
#[track_caller]
fn assert_adjoint(mut operator: impl ObservationOperator, shape: [usize; 2]) -> Result<()> {
    let x = noise(shape, 1);
    let observed = operator.apply(x.view())?;
    let y = noise(observed.dim(), 2);
    let left: f32 = (&observed * &y).iter().filter(|term| !term.is_nan()).sum();
    let right = (operator.adjoint(y.view())? * x).sum();
    // Both sides sum the same products; only rounding differs.
    assert!(
        left != 0.0 && (left - right).abs() < 1e-4,
        "{left} against {right}"
    );
    assert_eq!(operator.places().map(|places| places.dim()), Some(y.dim()));
    Ok(())
}

fn with_land(domain: Domain) -> Result<Domain> {
    let land = Array2::from_shape_fn(domain.shape(), |(y, x)| x + 2 * y < 13 || (x * y) % 11 == 5);
    domain.with_land(land)
}

#[test]
fn points_and_cells_match_their_adjoints() -> Result<()> {
    // Some places lie beyond the edges.
    let scatter = noise((50, 2), 3).mapv(f64::from);
    let places: Vec<_> = scatter
        .outer_iter()
        .map(|z| [4.0 + 5.0 * z[0], 7.0 + 8.0 * z[1]])
        .collect();
    let centres = || {
        [
            vec![8.5, 5.0, 2.2, -0.4],
            vec![0.0, 0.7, 1.1, 4.5, 9.0, 13.6],
        ]
    };
    for periodic in [[false, false], [false, true], [true, false], [true, true]] {
        let open = domain([9, 14], periodic)?;
        for domain in [with_land(open.clone())?, open] {
            let operators: [Box<dyn ObservationOperator>; 3] = [
                Box::new(Points::new(&domain, &places)?),
                Box::new(Cells::samples(&domain, centres())?),
                Box::new(Cells::means(&domain, centres())?),
            ];
            for mut operator in operators {
                assert_adjoint(&mut operator, [9, 14])?;
                assert_adjoint(AtSea::new(operator, &domain)?, [9, 14])?;
            }
        }
    }
    Ok(())
}

#[test]
fn each_grid_operator_matches_its_adjoint() -> Result<()> {
    let coast = with_land(fine().into())?;
    for operator in OPERATORS {
        for shape in [COARSE, [1, 3], [24, 48]] {
            assert_adjoint(operator.on(fine(), shape)?, [24, 48])?;
            assert_adjoint(AtSea::new(operator.on(fine(), shape)?, &coast)?, [24, 48])?;
        }
    }
    assert_adjoint(Truncation::new(fine(), [7, 10])?, [24, 48])
}

#[test]
fn an_instrument_of_several_channels_matches_its_adjoint() -> Result<()> {
    let mut instrument = Instrument::new(
        Points::new(&Domain::bounded([6, 5])?, &[[0.5, 1.2], [4.1, 3.0]])?,
        0.0,
    );
    instrument.channels = 1..3;
    let x = noise((4, 3, 5), 1);
    let y = noise((1, 2), 2);
    let mut adjoint = Array3::zeros(x.dim());
    instrument.add_adjoint(y.view(), adjoint.view_mut())?;
    assert!(
        adjoint
            .slice(s![..;3, .., ..])
            .iter()
            .all(|&value| value == 0.0)
    );
    assert!(((instrument.predict(x.view())? * y).sum() - (adjoint * x).sum()).abs() < 1e-5);
    Ok(())
}

#[test]
fn samples_and_means_are_exact_on_linear_fields() -> Result<()> {
    let domain = Domain::bounded([9, 14])?;
    let linear = |[y, x]: [f64; 2]| (0.5 + 0.3 * y - 0.2 * x) as f32;
    let field = Array2::from_shape_fn((9, 14), |(y, x)| linear([y as f64, x as f64]));
    let operators: [Box<dyn ObservationOperator>; 3] = [
        Box::new(Points::new(
            &domain,
            &[[0.0, 0.0], [8.0, 13.0], [2.3, 11.9], [7.5, 0.25]],
        )?),
        Box::new(Cells::samples(
            &domain,
            [vec![7.7, 0.1], vec![0.4, 3.0, 12.5]],
        )?),
        Box::new(Cells::means(
            &domain,
            [vec![6.3, 4.3, 2.3], vec![1.6, 4.6, 7.6, 10.6]],
        )?),
    ];
    for mut operator in operators {
        let expected = operator.places().unwrap().mapv(linear);
        assert_close(&operator.apply(field.view())?, &expected);
    }
    Ok(())
}

#[test]
fn a_place_beyond_an_edge_wraps_or_takes_the_edge() -> Result<()> {
    let field = noise((4, 6), 1);
    let observed = Points::new(
        &domain([4, 6], [false, true])?,
        &[[-3.0, 5.25], [9.0, -7.0]],
    )?
    .apply(field.view())?;
    let expected = ndarray::array![[0.75 * field[[0, 5]] + 0.25 * field[[0, 0]], field[[3, 5]]]];
    assert_close(&observed, &expected);
    Ok(())
}

#[test]
fn a_station_on_a_grid_point_does_not_read_the_land_beside_it() -> Result<()> {
    let field = ndarray::array![[1.0, f32::NAN], [f32::NAN, f32::NAN]];
    let observed = Points::new(&Domain::bounded([2, 2])?, &[[0.0, 0.0]])?.apply(field.view())?;
    assert_eq!(observed[[0, 0]], 1.0);
    Ok(())
}

#[test]
fn block_means_are_the_means_of_their_sea() -> Result<()> {
    let coast = with_land(fine().into())?;
    let mut field = noise((1, 24, 48), 1);
    let naive = |field: &Array3<f32>| {
        Array2::from_shape_fn(COARSE, |(j, i)| {
            let block = field.slice(s![0, 3 * j..3 * j + 3, 4 * i..4 * i + 4]);
            let sea: Vec<_> = block.into_iter().filter(|x| !x.is_nan()).collect();
            match sea.len() {
                ..6 => f32::NAN,
                count => sea.into_iter().sum::<f32>() / count as f32,
            }
        })
    };
    let mut blocks = Operator::Block.on(fine(), COARSE)?;
    assert_close(&blocks.apply(field.slice(s![0, .., ..]))?, &naive(&field));
    coast.fill_land(&mut field, f32::NAN);
    assert!(naive(&field).is_any_nan());
    assert_close(
        &AtSea::new(blocks, &coast)?.apply(field.slice(s![0, .., ..]))?,
        &naive(&field),
    );
    Ok(())
}

#[test]
fn cells_reach_halfway_to_uneven_falling_or_wrapped_neighbours() -> Result<()> {
    let field = noise((1, 16), 1);
    for (periodic, centres, edges) in [
        (false, vec![1.5, 3.5, 9.5], vec![[1, 3], [3, 7], [7, 13]]),
        (false, vec![9.5, 3.5, 1.5], vec![[7, 13], [3, 7], [1, 3]]),
        (
            true,
            vec![9.5, 13.5, 1.5, 5.5],
            vec![[8, 12], [12, 16], [0, 4], [4, 8]],
        ),
        (true, vec![3.5, 11.5], vec![[0, 8], [8, 16]]),
    ] {
        let mut cells = Cells::means(&domain([1, 16], [false, periodic])?, [vec![0.0], centres])?;
        let mean =
            |(_, i): (usize, usize)| field.slice(s![0, edges[i][0]..edges[i][1]]).mean().unwrap();
        assert_close(
            &cells.apply(field.view())?,
            &Array2::from_shape_fn((1, edges.len()), mean),
        );
    }
    Ok(())
}

#[test]
fn each_operator_multiplies_a_wave_by_its_response_and_aliases_it() -> Result<()> {
    let grids = [fine(), fine().resized(8, 12)?];
    for operator in OPERATORS {
        // Resolved, at the Nyquist limit, and beyond it.
        for [my, mx] in [[-2, 3], [4, 1], [1, 6], [5, 9]] {
            let field = wave([my, mx], Complex::cis(0.7), [24, 48]);
            let factor = Complex::cis(0.7) * operator.response(grids, fine().mode(my, mx));
            let observed = operator.on(fine(), COARSE)?.apply(field.view())?;
            assert_close(&observed, &wave([my, mx], factor, COARSE));
        }
    }
    Ok(())
}

#[test]
fn bad_places_and_shapes_are_refused() -> Result<()> {
    let coast = with_land(fine().into())?;
    for place in [f64::NAN, f64::INFINITY, -1e300] {
        assert_refused(Points::new(&coast, &[[0.0, place]]), "place");
        assert_refused(Cells::means(&coast, [vec![place], vec![0.0]]), "place");
    }
    assert_refused(
        Cells::means(&coast, [vec![0.0], vec![1.0, 9.0, 5.0]]),
        "cell is 9",
    );
    assert_refused(Truncation::new(fine(), [25, 12]), "coarser");
    assert_refused(Operator::Block.on(fine(), [7, 12]), "does not divide");
    assert_refused(Operator::Point.on(fine(), [0, 12]), "0×12");

    let mut operators = Vec::from(OPERATORS.map(|operator| operator.on(fine(), COARSE).unwrap()));
    operators.push(Box::new(Points::new(&coast, &[])?));
    operators.push(Box::new(Cells::means(&coast, [vec![], vec![-1e9, 1e9]])?));
    operators.push(Box::new(AtSea::new(
        Truncation::new(fine(), COARSE)?,
        &coast,
    )?));
    for mut operator in operators {
        operator.apply(noise((24, 48), 1).view())?;
        assert_refused(operator.apply(noise((48, 24), 1).view()), "48");
        assert_refused(operator.adjoint(noise((12, 8), 1).view()), "12");
    }

    let mut lift = Lift::new(Operator::Block, [fine(), fine().resized(8, 12)?])?;
    for (shape, cause) in [((1, 24, 48), "channels"), ((2, 48, 24), "shape")] {
        let refusal =
            lift.apply_channels(noise((2, 8, 12), 1).view(), Array3::zeros(shape).view_mut());
        assert_refused(refusal, cause);
    }
    Ok(())
}

#[test]
fn a_nonlinear_instrument_has_the_adjoint_of_its_derivative() -> Result<()> {
    let linear = Instrument::new(Operator::Block.on(fine(), COARSE)?, 0.1).on_channel(1);
    let (x, dx, y) = (
        noise((2, 24, 48), 1) * 4.0,
        noise((2, 24, 48), 2),
        noise(COARSE, 3),
    );
    for nonlinearity in [Nonlinearity::Arctan, Nonlinearity::Square] {
        let instrument = linear.clone().through(nonlinearity);
        let expected = linear.predict(x.view())?.mapv(|x| nonlinearity.apply(x));
        assert_close(&instrument.predict(x.view())?, &expected);
        assert_eq!(instrument.places(), linear.places());

        let along = |step: f32| instrument.predict((&x + &dx * step).view());
        let derivative = ((along(0.02)? - along(-0.02)?) * &y).sum() / 0.04;
        let mut gradient = Array3::zeros(x.dim());
        instrument.add_adjoint_at(x.view(), y.view(), gradient.view_mut())?;
        // Central differences err by the square of the step, and by rounding over the step.
        assert!(((&gradient * &dx).sum() - derivative).abs() < 1e-3);
        assert_refused(
            instrument.add_adjoint(y.view(), gradient.view_mut()),
            "adjoint",
        );
    }
    Ok(())
}

#[test]
fn an_inverse_has_its_errors_over_the_slope_and_leaves_out_saturated_values() -> Result<()> {
    let gauges = Instrument::new(Points::new(&fine().into(), &[[0.0; 2]; 3])?, 0.01);
    let observed = gauges.reading(ndarray::array![[2.0f32.atan(), -1.56, f32::NAN]]);
    let linear = Nonlinearity::Arctan.invert(observed.clone())?;
    assert_close(&linear.values, &ndarray::array![[2.0, f32::NAN, f32::NAN]]);
    assert!((linear.instrument.errors.at((0, 0)) - 0.05).abs() < 1e-6);
    assert_refused(Nonlinearity::Square.invert(observed), "invertible");
    Ok(())
}
