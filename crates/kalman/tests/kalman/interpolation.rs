//! Optimal interpolation against its equation, and its statistics against known ones.

use std::f32::consts::TAU;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};
use ndarray::{Array2, Array3, Array4, ArrayView4, Axis, s, stack};
use whorls_core::{Domain, Footprints, Forecaster, Instrument, Observations, Points};
use whorls_kalman::interpolation::{
    Case, Climatology, Covariance, Cycles, Fold, Interpolation, InverseModel, Moments, Sequence,
    Weights, tune,
};
use whorls_spectral::{Complex, Draw, Filter, Grid, Mode, Seed};

use crate::{Outcome, noise};

const SHAPE: [usize; 2] = [13, 17];
const NOISE: f32 = 0.1;

/// Bounded, with an island.
fn domain() -> Outcome<Domain> {
    let land = Array2::from_shape_fn(SHAPE, |(y, x)| y < 3 && (5..9).contains(&x));
    Ok(Domain::bounded(SHAPE)?.with_land(land)?)
}

/// Smooth random fields that drift along x. The second channel is the first one's slope.
fn drifting(frames: usize, seed: u64) -> Sequence {
    let waves = noise((40, 4), seed);
    let field = |time: usize, y: usize, x: usize| {
        let phase = |wave: ndarray::ArrayView1<f32>| {
            let along = x as f32 - 0.7 * time as f32;
            0.3 * (wave[0] * y as f32 + wave[1] * along)
                + 0.05 * wave[2] * time as f32
                + TAU * wave[3]
        };
        waves
            .outer_iter()
            .map(|wave| phase(wave).cos())
            .sum::<f32>()
            / 20f32.sqrt()
    };
    let value = |(time, channel, y, x)| match channel {
        0 => field(time, y, x),
        _ => 30.0 * (field(time, y + 1, x) - field(time, y, x)),
    };
    Sequence {
        start: 0,
        frames: Array4::from_shape_fn((frames, 2, SHAPE[0], SHAPE[1]), value),
    }
}

fn moments() -> Outcome<Moments> {
    let archive: Vec<_> = (0..8).map(|seed| drifting(30, seed)).collect();
    Ok(Moments::measure(&domain()?, &archive)?)
}

fn covariance(window: usize) -> Outcome<Arc<Covariance>> {
    let weights = Weights {
        window,
        localisation: 8.0,
        ..Weights::default()
    };
    Ok(Covariance::new(&domain()?, &moments()?, weights)?.into())
}

/// Six points of the first channel, at other places in each frame.
fn observe(truth: ArrayView4<f32>, time: usize) -> Outcome<Observations> {
    let draws = noise((6, 2), 100 + time as u64).mapv(|x| f64::from((7.0 * x).sin()) / 2.0 + 0.5);
    let places = draws
        .outer_iter()
        .map(|at| [3.0 + 9.0 * at[0], 16.0 * at[1]]);
    let gauges = Instrument::at(Footprints::Points(places.collect()), &domain()?, NOISE)?;
    let mut stream = Seed::new(time as u64).stream(Draw::Test);
    Ok(gauges.measure(truth.index_axis(Axis(0), time), &mut stream)?)
}

fn dot(a: &Array4<f32>, b: &Array4<f32>) -> f64 {
    (a * b).iter().copied().map(f64::from).sum()
}

#[test]
fn the_covariance_is_symmetric_and_positive_and_nothing_on_land() -> Outcome {
    let covariance = covariance(2)?;
    for seed in 0..8 {
        let [u, v] = [0, 50].map(|other| noise((3, 2, SHAPE[0], SHAPE[1]), seed + other));
        let [bu, bv] = [covariance.apply(u.view())?, covariance.apply(v.view())?];
        let size = (dot(&u, &bu) * dot(&v, &bv)).sqrt();
        assert!(dot(&u, &bu) > 0.0 && (dot(&v, &bu) - dot(&u, &bv)).abs() < 1e-4 * size);
        assert!(bu.slice(s![.., .., ..3, 5..9]).iter().all(|&x| x == 0.0));
    }
    Ok(())
}

#[test]
fn the_increment_solves_the_normal_equations_of_the_window() -> Outcome {
    let (covariance, truth) = (covariance(2)?, drifting(3, 20).frames);
    let frames = (0..3).map(|time| observe(truth.view(), time));
    let frames = frames.collect::<Outcome<Vec<_>>>()?;
    let mut analysis = Interpolation::new(covariance.clone());
    for (time, frame) in (0..).zip(&frames) {
        let zero = Array3::zeros(covariance.shape());
        analysis.observe(zero.view(), time, std::slice::from_ref(frame))?;
    }

    // The rows of H, and B times each.
    let (mut rows, mut columns) = (Vec::new(), Vec::new());
    for (time, point) in ndarray::indices((3, 6)) {
        let unit = Array2::from_shape_fn((1, 6), |(_, own)| f32::from(own == point));
        let mut row = Array4::zeros(truth.dim());
        let instrument = &frames[time].instrument;
        instrument.add_adjoint(unit.view(), row.index_axis_mut(Axis(0), time))?;
        columns.push(covariance.apply(row.view())?);
        rows.push(row);
    }
    let system = DMatrix::from_fn(18, 18, |i, j| dot(&rows[i], &columns[j]))
        + DMatrix::identity(18, 18) * f64::from(NOISE * NOISE);
    let values = frames.iter().flat_map(|frame| &frame.values);
    let values = DVector::from_iterator(18, values.map(|&y| f64::from(y)));
    let (weights, mut exact) = (
        system.lu().solve(&values).unwrap(),
        Array4::<f32>::zeros(truth.dim()),
    );
    for (weight, column) in weights.iter().zip(&columns) {
        exact.scaled_add(*weight as f32, column);
    }
    // The last frame from those before it, and the first from those after.
    let (mut first, flat) = (
        Interpolation::new(covariance.clone()),
        Climatology::uniform(&[0.0; 2], SHAPE),
    );
    first.observe(flat.mean(), 0, &frames[..1])?;
    let later = [vec![frames[1].clone()], vec![frames[2].clone()]];
    for (solution, time) in [
        (analysis.solve()?, 2),
        (first.solve_ahead(&flat, &later)?, 0),
    ] {
        let exact = exact.index_axis(Axis(0), time);
        // The solver's tolerance allows an error of about 1.4%.
        let error = (solution.increment - exact).pow2().sum() / exact.pow2().sum();
        assert!(error.sqrt() < 0.03, "{}", error.sqrt());
        assert!((solution.chi_square * 18.0 / values.dot(&weights) - 1.0).abs() < 0.01);
    }

    let mut restored = Interpolation::new(covariance);
    restored.restore(&analysis.save(), &domain()?)?;
    assert_eq!(restored.solve()?.increment, analysis.solve()?.increment);
    Ok(())
}

#[test]
fn exact_observations_are_met_and_give_the_slope_in_another_channel() -> Outcome {
    let grid = Grid::new(32, 32)?;
    let bell = |mode: Mode| (-mode.norm().powi(2) / 16.0).exp();
    let mut level = Filter::new(grid, |mode| 8.0 * bell(mode));
    let mut slope = Filter::new(grid, |mode| Complex::new(0.0, mode.ky * bell(mode)));
    let mut frames = Array4::zeros((201, 2, 32, 32));
    for (seed, mut frame) in (0..).zip(frames.outer_iter_mut()) {
        let white = noise((32, 32), seed);
        frame.assign(&stack![
            Axis(0),
            level.apply(white.view())?,
            slope.apply(white.view())?
        ]);
    }
    let (domain, truth) = (Domain::from(grid), frames.slice(s![200, .., .., ..]));
    let frames = frames.slice(s![..200, .., .., ..]).to_owned();
    let moments = Moments::measure(&domain, &[Sequence { start: 0, frames }])?;
    let weights = Weights {
        modes: 0.0,
        reach: 64.0,
        ..Weights::default()
    };
    let mut analysis = Interpolation::new(Covariance::new(&domain, &moments, weights)?.into());
    let lattice = ndarray::indices((16, 16)).into_iter();
    let places: Vec<_> = lattice
        .map(|(y, x)| [2.0 * y as f64, 2.0 * x as f64])
        .collect();
    let gauges = Instrument::new(Points::new(&domain, &places)?, 0.0);
    let observations = [gauges.reading(gauges.predict(truth)?)];
    analysis.observe(Array3::zeros(truth.dim()).view(), 0, &observations)?;
    let error = analysis.solve()?.increment - truth;
    // To within the solver's tolerance.
    assert!(
        gauges.predict(error.view())?.pow2().sum() < 2e-4 * observations[0].values.pow2().sum()
    );
    let slope = s![1, .., ..];
    let left = error.slice(slope).pow2().sum() / truth.slice(slope).pow2().sum();
    assert!(left < 0.02, "{left}");
    Ok(())
}

#[test]
fn tuning_takes_up_a_window_where_the_past_helps() -> Outcome {
    let case = |seed: u64| -> Outcome<Case> {
        let truth = drifting(5, seed).frames;
        let frames = (0..5).map(|time| Ok(vec![observe(truth.view(), time)?]));
        Ok(Case {
            innovations: frames.collect::<Outcome<_>>()?,
            error: truth.index_axis_move(Axis(0), 4),
        })
    };
    let fold = Fold {
        moments: &moments()?,
        cases: (30..42).map(case).collect::<Outcome<_>>()?,
    };
    let tuned = tune(&domain()?, &[fold], Weights::default(), f64::INFINITY)?;
    assert_eq!(tuned.weights.window, 4);
    Ok(())
}

#[test]
fn the_climatology_finds_a_daily_cycle_and_no_pattern_in_noise() -> Outcome {
    let expected = |time: usize, x: usize| 280.0 + 0.3 * x as f32 * (TAU * time as f32 / 8.0).sin();
    let shape = (160, 1, SHAPE[0], SHAPE[1]);
    let fit = |frames| {
        let archive = [Sequence { start: 0, frames }];
        Climatology::fit(&Domain::bounded(SHAPE)?, &archive, Cycles::of([8.0], 160))
    };
    let cycle = Array4::from_shape_fn(shape, |(time, .., x)| expected(time, x));
    let later = fit(cycle + noise(shape, 1))?.at(802);
    let misses = later
        .indexed_iter()
        .map(|((.., x), m)| (m - expected(2, x)).abs());
    assert!(misses.fold(0.0, f32::max) < 0.4);
    // Least squares alone would leave √(7 / 160) = 0.21.
    assert!(fit(noise(shape, 2))?.at(3).std(0.0) < 0.05);
    Ok(())
}

#[test]
fn the_inverse_model_carries_travelling_waves_on_and_forgets_the_rest() -> Outcome {
    let waves = |frames: usize, start: f32| {
        Array4::from_shape_fn((frames, 1, SHAPE[0], SHAPE[1]), |(time, _, y, x)| {
            let (time, y, x) = (start + time as f32, y as f32, x as f32);
            (0.5 * x - TAU * time / 10.0).sin() + 0.3 * (0.9 * y + TAU * time / 4.0).sin()
        })
    };
    let (domain, frames) = (Domain::bounded(SHAPE)?, waves(201, 0.0));
    let moments = Moments::measure(&domain, &[Sequence { start: 0, frames }])?;
    let mean = Array3::zeros((1, SHAPE[0], SHAPE[1]));
    let mut forecaster = InverseModel::new(&domain, moments.into(), mean.view())?;
    let mut states = waves(1, 0.37) + noise((1, 1, SHAPE[0], SHAPE[1]), 1) * 0.1;
    forecaster.advance(&mut states, 0..7)?;
    // Four of 221 directions keep their noise, which is 0.013 in all.
    assert!((states - waves(1, 7.37)).pow2().mean().unwrap().sqrt() < 0.03);
    Ok(())
}

#[test]
fn the_forecast_errors_of_one_mode_solve_the_scalar_riccati_equation() -> Outcome {
    // z(t + 1) = 0.9 z(t) + noise, of unit variance, and the same at every point.
    let (mut frames, mut z) = (Array4::zeros((20_000, 1, 2, 2)), 0.0);
    for (mut frame, kick) in frames.outer_iter_mut().zip(noise(20_000, 1)) {
        z = 0.9 * z + 0.19f32.sqrt() * kick;
        frame.fill(z);
    }
    let domain = Domain::bounded([2, 2])?;
    let moments = Moments::measure(&domain, &[Sequence { start: 0, frames }])?;
    let forecaster = InverseModel::new(&domain, moments.into(), Array3::zeros((1, 2, 2)).view())?;
    let gauge = Instrument::new(Points::new(&domain, &[[0.0, 0.0]])?, 1.0);
    let observations = vec![gauge.reading(Array2::zeros((1, 1)))];
    let (errors, _) = forecaster.forecast_errors(&[observations])?.unwrap();
    // P = 0.81 P / (1 + P) + 0.19.
    let variance = errors.to_arrays()["patterns"].pow2().mean().unwrap();
    assert!((variance / 0.19f32.sqrt() - 1.0).abs() < 0.03, "{variance}");
    Ok(())
}
