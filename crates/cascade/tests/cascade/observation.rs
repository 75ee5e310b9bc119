use ndarray::{Array2, Array3, Axis, array, s};
use whorls_assimilate::{Assimilator, Gaps, Masks, Operator, Result, Sensing, Sensor, Upsampling};
use whorls_spectral::{Complex, Draw, Grid, Seed};

use crate::support::rmse;

const OPERATORS: [Operator; 4] = [
    Operator::Truncate,
    Operator::Block,
    Operator::Point,
    Operator::Qg,
];
const COARSE: [usize; 2] = [8, 12];

fn fine() -> Grid {
    Grid::new(24, 48).unwrap()
}

fn noise(shape: [usize; 2], seed: u64) -> Array2<f32> {
    let mut stream = Seed::new(seed).stream(Draw::Test);
    Array2::from_shape_simple_fn(shape, || stream.normal() as f32)
}

/// `Re(factor · exp(i k·x))` for the mode `[my, mx]`, on a grid of `shape`.
fn wave([my, mx]: [i64; 2], factor: Complex<f64>, [ny, nx]: [usize; 2]) -> Array2<f32> {
    Array2::from_shape_fn((ny, nx), |(y, x)| {
        let turns = (my * y as i64) as f64 / ny as f64 + (mx * x as i64) as f64 / nx as f64;
        (factor * Complex::cis(std::f64::consts::TAU * turns)).re as f32
    })
}

/// Frames of two channels that are all zero, as `sensing` observes them.
fn errors(sensing: Sensing, frames: u64) -> Result<Vec<Array3<f32>>> {
    let (mut sensor, zeros) = (
        Sensor::new(&sensing, 2, fine(), COARSE)?,
        Array3::zeros((2, 24, 48)),
    );
    let mut stream = Seed::new(1).stream(Draw::Test);
    (0..frames)
        .map(|time| sensor.observe(zeros.view(), time, &mut stream))
        .collect()
}

#[test]
fn each_operator_matches_its_adjoint() -> Result<()> {
    for operator in OPERATORS {
        let (mut h, x, y) = (
            operator.on(fine(), COARSE)?,
            noise([24, 48], 1),
            noise(COARSE, 2),
        );
        let (left, right) = (
            (h.apply(x.view())? * &y).sum(),
            (h.adjoint(y.view())? * x).sum(),
        );
        // Both sides sum the same products; only rounding differs.
        assert!(
            (left - right).abs() < 1e-4,
            "{operator:?}: {left} against {right}"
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
            let observed = operator
                .on(fine(), COARSE)?
                .apply(wave([my, mx], Complex::cis(0.7), [24, 48]).view())?;
            let factor = Complex::cis(0.7) * operator.response(grids, fine().mode(my, mx));
            assert!(
                rmse(observed.view(), wave([my, mx], factor, COARSE).view()) < 1e-6,
                "{operator:?} {my} {mx}"
            );
        }
    }
    Ok(())
}

#[test]
fn upsampling_puts_block_means_at_the_centres_of_their_blocks() -> Result<()> {
    let (grids, field) = (
        [fine(), fine().resized(8, 12)?],
        wave([1, 2], 1.0.into(), [24, 48]),
    );
    for operator in OPERATORS {
        let observed = operator.on(fine(), COARSE)?.apply(field.view())?;
        let lifted = Upsampling::of(operator, fine(), COARSE)?
            .assimilate(observed.view())?
            .mean;
        let damping = operator.response(grids, fine().mode(1, 2)).norm() as f32;
        assert!(
            rmse(lifted.view(), (&field * damping).view()) < 1e-6,
            "{operator:?}"
        );
    }
    Ok(())
}

#[test]
fn the_noise_of_each_channel_has_its_size() -> Result<()> {
    let frames = errors(
        Sensing {
            noise: vec![0.1, 30.0],
            ..Sensing::default()
        },
        100,
    )?;
    for (channel, size) in [0.1, 30.0].into_iter().enumerate() {
        let squares = frames
            .iter()
            .map(|frame| frame.index_axis(Axis(0), channel).pow2().mean().unwrap());
        // 9,600 draws give the deviation to 0.7%.
        assert!(((squares.sum::<f32>() / 100.0).sqrt() / size - 1.0).abs() < 0.03);
    }
    Ok(())
}

#[test]
fn each_kind_of_gap_leaves_out_its_part() -> Result<()> {
    let masks =
        Masks::new(Array3::from_shape_fn((2, 8, 12), |(time, _, x)| time == 1 || x < 6).view())?;
    for (gaps, part) in [
        (Gaps::Swaths, 0.5),
        (Gaps::Moving(0.3), 0.3),
        (Gaps::Points(0.2), 0.2),
        (Gaps::Frames(0.6), 0.6),
        (Gaps::Every(4), 0.75),
        (Gaps::Channel(1), 0.5),
        (Gaps::Masks(masks), 0.25),
    ] {
        let sensing = Sensing {
            gaps: vec![gaps.clone()],
            ..Sensing::default()
        };
        assert_eq!(
            serde_json::from_str::<Sensing>(&serde_json::to_string(&sensing).unwrap()).unwrap(),
            sensing
        );
        let frames = errors(sensing, 1000)?;
        let missing = frames
            .iter()
            .flatten()
            .filter(|value| value.is_nan())
            .count();
        // A thousand frames give the part of whole frames to 0.015.
        assert!(
            (missing as f64 / 192e3 - part).abs() < 0.05,
            "{gaps:?}: {missing}"
        );
    }
    Ok(())
}

#[test]
fn moving_swaths_visit_every_point() -> Result<()> {
    let frames = errors(
        Sensing {
            gaps: vec![Gaps::Moving(0.7)],
            ..Sensing::default()
        },
        5,
    )?;
    assert!(
        ndarray::indices((2, 8, 12))
            .into_iter()
            .all(|point| frames.iter().any(|frame| frame[point] == 0.0))
    );
    Ok(())
}

#[test]
fn a_block_at_the_coast_has_the_mean_of_its_sea() -> Result<()> {
    let sensing = Sensing {
        operator: Operator::Block,
        ..Sensing::default()
    };
    let mut frame = Array3::from_shape_fn((1, 24, 48), |(_, _, x)| 300.0 + x as f32);
    frame.slice_mut(s![.., .., ..5]).fill(f32::NAN);
    let observed = Sensor::new(&sensing, 1, fine(), COARSE)?.observe(
        frame.view(),
        0,
        &mut Seed::new(0).stream(Draw::Test),
    )?;
    assert!(observed[[0, 0, 0]].is_nan());
    assert_eq!(observed.slice(s![0, 0, 1..3]), array![306.0, 309.5]);
    Ok(())
}

#[test]
fn settings_that_do_not_fit_are_refused_with_the_cause() -> Result<()> {
    let with = |noise: &[f64], gaps| Sensing {
        noise: noise.into(),
        gaps,
        operator: Operator::Block,
    };
    let masks = Gaps::Masks(Masks::new(Array3::from_elem((1, 5, 12), true).view())?);
    for (sensing, observed, cause) in [
        (with(&[], vec![]), [7, 12], "does not divide"),
        (with(&[f64::NAN], vec![]), COARSE, "noise is NaN"),
        (
            with(&[1.0; 3], vec![]),
            COARSE,
            "3 sizes of noise for 2 channels",
        ),
        (with(&[], vec![Gaps::Points(1.0)]), COARSE, "missing is 1"),
        (with(&[], vec![Gaps::Every(0)]), COARSE, "observations is 0"),
        (with(&[], vec![Gaps::Channel(2)]), COARSE, "channel 2"),
        (with(&[], vec![masks]), COARSE, "mask is 5×12"),
    ] {
        let message = Sensor::new(&sensing, 2, fine(), observed)
            .err()
            .unwrap()
            .to_string();
        assert!(message.contains(cause), "{message}");
    }
    let forged = r#"{"masks": {"shape": [1, 2, 2], "runs": [0, 18446744073709551615]}}"#;
    assert!(serde_json::from_str::<Gaps>(forged).is_err());
    Ok(())
}
