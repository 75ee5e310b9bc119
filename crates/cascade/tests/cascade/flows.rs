//! Flows and observations that the papers do not have.

use std::f32::consts::TAU;
use std::ops::ControlFlow;

use ndarray::{Array2, Array3, Array5, ArrayView4, Axis, Zip, s};
use whorls_cascade::{Cascade, Model, Networks, Recipe, Result, Training, train};
use whorls_core::{Assimilator, Gaps, Operator, Sensing, Sensor};
use whorls_kalman::Upsampling;
use whorls_nn::Backend;
use whorls_spectral::{Draw, Seed};

use crate::support::{MODEL, TRAINING, recipe, unseen};

/// Trains on all trajectories of `frames` but the first.
fn fit(frames: &Array5<f32>, recipe: &Recipe) -> Result<Model> {
    let training = frames.slice(s![1.., .., .., .., ..]);
    train(training, recipe, &Backend::cpu(), None, |_| {
        ControlFlow::Continue(())
    })
}

/// The error of `model` on `truth`, `[time, channel, y, x]`, over that of upsampling. It must find
/// no misfit, and have NaN where the truth has.
fn relative_error(model: &Model, truth: ArrayView4<f32>) -> Result<f32> {
    let (config, mut filter) = (model.config(), Cascade::new(model)?);
    let mut sensor = Sensor::new(
        &config.sensing,
        model.channels(),
        config.grid,
        config.observed,
    )?;
    let lifts = (0..model.channels())
        .map(|_| Upsampling::of(config.sensing.operator, config.grid, config.observed));
    let (mut lifts, mut stream) = (
        lifts.collect::<whorls_core::Result<Vec<_>>>()?,
        Seed::new(5).stream(Draw::Test),
    );
    let mut sums = [0.0; 2];
    for (time, frame) in truth.outer_iter().enumerate() {
        let observation = sensor.observe(frame, time as u64, &mut stream)?;
        let estimate = filter.assimilate_channels(observation.view())?;
        assert_eq!(estimate.misfit, None);
        assert_eq!(estimate.mean.mapv(f32::is_nan), frame.mapv(f32::is_nan));
        for (channel, lift) in lifts.iter_mut().enumerate() {
            let lifted = lift
                .assimilate(observation.index_axis(Axis(0), channel))?
                .mean;
            let unit = model.scales()[channel].deviation as f32;
            for (sum, field) in sums
                .iter_mut()
                .zip([estimate.mean.index_axis(Axis(0), channel), lifted.view()])
            {
                let squares = ((&field - &frame.index_axis(Axis(0), channel)) / unit).pow2();
                *sum += squares
                    .iter()
                    .filter(|square| !square.is_nan())
                    .sum::<f32>();
            }
        }
    }
    Ok((sums[0] / sums[1]).sqrt())
}

/// Frames `[trajectory, time, channel, 24, 32]` of `step`, from white noise after `spin_up` frames.
fn evolve(
    channels: usize,
    spin_up: usize,
    step: impl Fn(&Array3<f32>) -> Array3<f32>,
) -> Array5<f32> {
    let (mut frames, mut stream) = (
        Array5::zeros((9, 30, channels, 24, 32)),
        Seed::new(1).stream(Draw::Test),
    );
    for mut trajectory in frames.outer_iter_mut() {
        let noise = Array3::from_shape_simple_fn((channels, 24, 32), || stream.normal() as f32);
        let states = std::iter::successors(Some(noise), |x| Some(step(x))).skip(spin_up);
        trajectory
            .outer_iter_mut()
            .zip(states)
            .for_each(|(mut frame, state)| frame.assign(&state));
    }
    frames
}

fn laplacian(x: &Array3<f32>) -> Array3<f32> {
    Array3::from_shape_fn(x.dim(), |(c, j, i)| {
        let around =
            [(1, 0), (23, 0), (0, 1), (0, 31)].map(|(dy, dx)| x[[c, (j + dy) % 24, (i + dx) % 32]]);
        around.iter().sum::<f32>() - 4.0 * x[[c, j, i]]
    })
}

/// A pattern that drifts along x and spreads, one frame later.
fn drift(x: &Array3<f32>) -> Array3<f32> {
    let moved = Array3::from_shape_fn(x.dim(), |(c, j, i)| {
        0.7 * x[[c, j, i]] + 0.3 * x[[c, j, (i + 31) % 32]]
    });
    laplacian(&moved) * 0.05 + moved
}

/// The complex Ginzburg-Landau equation over one frame, in small Euler steps.
fn ginzburg_landau(x: &Array3<f32>) -> Array3<f32> {
    (0..8).fold(x.clone(), |x, _| {
        let mut rate = laplacian(&x) * 1.5 + &x;
        Zip::from(rate.lanes_mut(Axis(0)))
            .and(x.lanes(Axis(0)))
            .for_each(|mut rate, a| {
                let size = (a[0] * a[0] + a[1] * a[1]).min(4.0);
                rate[0] -= size * (a[0] + 2.0 * a[1]);
                rate[1] -= size * (a[1] - 2.0 * a[0]);
            });
        x + rate * 0.05
    })
}

#[test]
fn noisy_gappy_block_means_are_weighed() -> Result<()> {
    let sensing = Sensing {
        operator: Operator::Block,
        noise: vec![0.1 * MODEL.scales()[0].deviation],
        gaps: vec![Gaps::Moving(0.3), Gaps::Frames(0.2)],
    };
    let recipe = Recipe {
        sensing,
        ..recipe(200)
    };
    let model = Training::new(recipe.clone()).from_model(&MODEL).run(
        TRAINING.view(),
        &Backend::cpu(),
        None,
        |_| ControlFlow::Continue(()),
    )?;
    assert_eq!(model.config().sensing, recipe.sensing);
    let error = relative_error(&model, unseen(0).insert_axis(Axis(1)))?;
    assert!(error < 0.75, "{error}");
    Ok(())
}

#[test]
fn a_cubic_flow_of_two_variables_in_other_units_gets_a_closure() -> Result<()> {
    let mut frames = evolve(2, 20, ginzburg_landau);
    frames
        .index_axis_mut(Axis(2), 1)
        .mapv_inplace(|x| 1e4 * x + 3e5);
    let model = fit(
        &frames,
        &Recipe {
            observed: [6, 8],
            forecaster_share: 0.2,
            ..recipe(1000)
        },
    )?;
    assert!(
        matches!(&model.config().networks, Networks::Bands(networks) if networks.closure.is_some())
    );
    let error = relative_error(&model, frames.index_axis(Axis(0), 0))?;
    assert!(error < 0.8, "{error}");
    Ok(())
}

#[test]
fn a_steady_forcing_is_found_and_a_random_one_is_not() -> Result<()> {
    // The observations do not resolve it.
    let forcing = Array2::from_shape_fn((24, 32), |(y, _)| {
        0.01 * (TAU * 5.0 * y as f32 / 24.0).cos()
    });
    let frames = evolve(1, 20, |x| drift(x) + &forcing);
    let model = fit(
        &frames,
        &Recipe {
            observed: [6, 8],
            ..recipe(300)
        },
    )?;
    assert!(model.is_forced() && !MODEL.is_forced());
    let error = relative_error(&model, frames.index_axis(Axis(0), 0))?;
    assert!(error < 0.8, "{error}");
    Ok(())
}

#[test]
fn a_flow_between_two_coasts_trains() -> Result<()> {
    let mut frames = evolve(2, 20, |x| {
        let mut next = ginzburg_landau(x);
        next.slice_mut(s![.., .., 28..]).fill(0.0);
        next
    });
    frames.slice_mut(s![.., .., .., .., 28..]).fill(f32::NAN);
    let sensing = Sensing {
        operator: Operator::Block,
        ..Sensing::default()
    };
    let model = fit(
        &frames,
        &Recipe {
            observed: [6, 8],
            sensing,
            forecaster_share: 0.2,
            ..recipe(700)
        },
    )?;
    assert_eq!(
        model
            .domain()
            .land()
            .unwrap()
            .iter()
            .filter(|&&land| land)
            .count(),
        24 * 4
    );
    let folder = tempfile::tempdir().unwrap();
    model.save(folder.path().join("model"))?;
    assert_eq!(Model::load(folder.path().join("model"))?, model);
    let error = relative_error(&model, frames.index_axis(Axis(0), 0))?;
    assert!(error < 0.8, "{error}");
    Ok(())
}
