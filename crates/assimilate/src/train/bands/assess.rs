//! Running the finished filter over the data, to learn its errors and its innovations.

use nalgebra::Vector3;
use ndarray::{Array3, Axis, Zip};
use whorls_nn::candle;
use whorls_spectral::Draw;

use crate::cascade::bands::{Bands, Spread};
use crate::cascade::download4;
use crate::cascade::scheme::{Cycle, Draws, Observed, Scheme};
use crate::diagnosis::{Trial, Watch, Watcher};
use crate::observation::Lift;
use crate::train::Run;
use crate::{Assessment, BandNetworks, Calibration, Result, Sampling, Scales, Sensor};
use whorls_nn::Stretch;

/// The most runs from a cold start, and the most frames in each. A short training gets fewer, so
/// that this takes a small part of its time.
const RUNS: usize = 8;
const FRAMES: usize = 100;
const STEPS_A_FRAME: u64 = 2;
/// Members are drawn in every frame, but on a grid of over this many points in every third.
const CHEAP_POINTS: usize = 64 * 64;

/// The assessment of the run's model, whose corrector took `steps`.
pub(super) fn assess(run: &Run, networks: &BandNetworks, steps: u64) -> Result<Assessment> {
    let (data, model) = (run.data, &run.model);
    let (config, channels) = (&model.config, model.channels());
    let (grids, mut bands) = (
        [config.grid, config.observation_grid()?],
        Bands::new(model, networks, data.backend)?,
    );
    let mut sensor = Sensor::new(&config.sensing, channels, config.grid, config.observed)?;
    let (mut watcher, mut lift) = (
        Watcher::new(grids[1])?,
        Lift::new(config.sensing.operator, grids)?,
    );
    let allowance = (steps / STEPS_A_FRAME).clamp(2, (RUNS * FRAMES) as u64) as usize;
    let runs = (allowance / 20).clamp(1, RUNS / 2).max(allowance / FRAMES);
    let stretches = data
        .split
        .validation
        .iter()
        .chain(&data.split.training)
        .take(runs);

    let (mut found, mut errors) = (Assessment::empty(channels), [0.0; 2]);
    let mut trials: Vec<Vec<Trial>> = (0..channels).map(|_| Vec::new()).collect();
    for (index, Stretch { trajectory, times }) in stretches.enumerate() {
        let (mut state, mut watch) = (Vec::new(), Watch::new(channels, grids[1]));
        for (age, time) in times.clone().take(allowance / runs).enumerate() {
            let (first_trajectory, frame) = (index as u64, age as u64);
            let mut truth = data.frame(*trajectory, time)?.into_owned();
            let mut stream = run.recipe.seed.stream(Draw::Observation {
                trajectory: first_trajectory,
                frame,
            });
            let mut values = config.sensing.gather(
                sensor.observe(truth.view(), frame, &mut stream)?.view(),
                grids,
            )?;
            for fields in [&mut truth, &mut values] {
                Scales::convert(&model.scales, fields, Scales::standardize);
            }
            let members = if config.grid.points() <= CHEAP_POINTS || (age + index) % 3 == 0 {
                2
            } else {
                0
            };
            let draws = Draws {
                sampling: Sampling {
                    members,
                    seed: run.recipe.seed,
                    first_trajectory,
                },
                ages: &[age],
                frame,
                backend: data.backend,
            };
            let observed = Observed::new(values.view().insert_axis(Axis(0)), data.backend)?;
            let cycle = bands.cycle(&state, &observed, &draws)?;
            if let Some(innovation) = &cycle.innovation {
                watcher.update(
                    &mut watch,
                    values.view(),
                    download4(innovation)?.index_axis(Axis(0), 0),
                )?;
            }
            found.widen(&watch.signs);

            let mean = download4(&cycle.mean.values)?.remove_axis(Axis(0));
            let mut lifted = Array3::zeros(truth.dim());
            lift.apply_channels(watch.latest.view(), lifted.view_mut())?;
            let [own, upsampled] = [mean, lifted].map(|estimate| squared_errors(&estimate, &truth));
            for (sum, squares) in errors.iter_mut().zip([&own, &upsampled]) {
                *sum += squares.iter().sum::<f64>().sqrt();
            }
            let found = trial(&bands, (&cycle, age), &own, &truth)?;
            trials
                .iter_mut()
                .zip(found)
                .for_each(|(trials, trial)| trials.push(trial));
            state = cycle.state;
        }
    }
    found.relative_error = (errors[0] / errors[1]).min(1e6);
    found.calibration = trials
        .iter()
        .map(|trials| Calibration::fit(trials))
        .collect();
    Ok(found)
}

/// The mean square error of each channel, at sea.
fn squared_errors(estimate: &Array3<f32>, truth: &Array3<f32>) -> Vec<f64> {
    let channel = |(estimate, truth)| {
        let [sum, count] =
            Zip::from(estimate)
                .and(truth)
                .fold([0.0; 2], |[sum, count], a: &f32, b: &f32| {
                    match b.is_nan() {
                        true => [sum, count],
                        false => [sum + f64::from(a - b).powi(2), count + 1.0],
                    }
                });
        sum / count
    };
    estimate
        .outer_iter()
        .zip(truth.outer_iter())
        .map(channel)
        .collect()
}

/// The trial of each channel, if `cycle` has members. Its mean has the mean square `errors`.
fn trial(
    bands: &Bands,
    (cycle, age): (&Cycle, usize),
    errors: &[f64],
    truth: &Array3<f32>,
) -> candle::Result<Vec<Trial>> {
    let Some(members) = &cycle.members else {
        return Ok(Vec::new());
    };
    let prior = &bands.prior;
    let departures = members.values.broadcast_sub(&cycle.mean.values)?;
    let correction = prior.part(&cycle.state[0], 1)?;
    let first = prior.dynamics.fine.forward(&departures.narrow(0, 0, 1)?)?;
    let predictors = Spread::predictors(prior, &first, &correction)?
        .squeeze(0)?
        .to_vec2::<f32>()?;
    let departures = download4(&departures)?;
    let [a, b] = [0, 1].map(|member| departures.index_axis(Axis(0), member));
    let at_sea = |departure: Array3<f32>| squared_errors(&(departure + truth), truth);
    let (apart, together) = (at_sea(&a - &b), at_sea(&a + &b));
    let trials = (0..errors.len()).map(|c| Trial {
        age,
        predictors: Vector3::from_iterator(predictors[c].iter().map(|&x| f64::from(x))),
        error: errors[c],
        spread: apart[c] / 2.0,
        bias: (together[c] - apart[c]) / 4.0,
    });
    Ok(trials.collect())
}
