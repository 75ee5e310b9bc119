//! Draws against their covariance, and fits to observations against the covariance behind them.

use ndarray::{Array2, Array4, Axis, s};
use whorls_core::{Domain, Errors, Footprints, Instrument, Operator};
use whorls_kalman::interpolation::{
    Covariance, Likelihood, Matern, Moments, ObservedSequence, Sequence, Weights,
};
use whorls_spectral::{Draw, Seed, Stream};

use crate::Outcome;

const SHAPE: [usize; 2] = [16, 24];
const KNOWN: Matern = Matern {
    deviation: 2.0,
    lengths: [2.0, 3.0],
    peaks: [0.0, 0.0],
    exponent: 2.5,
    rate: 0.3,
    rate_exponent: 0.3,
    smoothness: 0.7,
};

fn stream(seed: u64) -> Stream {
    Seed::new(seed).stream(Draw::Test)
}

fn known() -> Outcome<(Domain, Covariance)> {
    covariance_of(KNOWN)
}

fn covariance_of(matern: Matern) -> Outcome<(Domain, Covariance)> {
    let domain = Domain::bounded(SHAPE)?;
    let weights = Weights {
        window: 4,
        offset: 0.0,
        ..Weights::untapered()
    };
    let covariance = Covariance::new(&domain, &Moments::of_matern(&domain, &[matern])?, weights)?;
    Ok((domain, covariance))
}

/// Each frame of `truth` by `instrument`, with these `errors` in place of its own.
fn observe(truth: &Array4<f32>, instrument: &Instrument, errors: f32) -> Outcome<ObservedSequence> {
    let (mut stream, mut frames) = (stream(9), Vec::new());
    let told = instrument.clone().with_errors(Errors::Equal(errors));
    for frame in truth.outer_iter() {
        frames.push(vec![
            told.reading(instrument.measure(frame, &mut stream)?.values),
        ]);
    }
    Ok(ObservedSequence { start: 0, frames })
}

fn rms(values: &Array4<f32>) -> f32 {
    (values.pow2().sum() / values.len() as f32).sqrt()
}

#[test]
fn draws_have_the_covariance_that_is_applied() -> Outcome {
    let (domain, stationary) = known()?;
    // A drift along x gives the memory a phase, and the measured moments have modes.
    let still = stationary.draw(200, &mut stream(1))?;
    let drifted = |(t, c, y, x): (usize, usize, usize, usize)| still[[t, c, y, (x + t) % SHAPE[1]]];
    let frames = Array4::from_shape_fn(still.dim(), drifted);
    let moments = Moments::measure(&domain, &[Sequence { start: 0, frames }])?;
    let weights = Weights {
        localisation: 8.0,
        offset: 0.0,
        ..Weights::default()
    };
    for covariance in [stationary, Covariance::new(&domain, &moments, weights)?] {
        let (count, lags) = (12_000, 4);
        let mut unit = Array4::zeros((lags, 1, SHAPE[0], SHAPE[1]));
        unit[[0, 0, 8, 12]] = 1.0;
        let expected = covariance.apply(unit.view())?;
        let draws = covariance.draw(count + lags, &mut stream(2))?;
        for (lag, expected) in expected.outer_iter().enumerate() {
            let mut found = Array2::<f32>::zeros(SHAPE);
            for time in 0..count {
                let later = draws.slice(s![time + lag, 0, .., ..]);
                found.scaled_add(draws[[time, 0, 8, 12]] / count as f32, &later);
            }
            let misses = found - expected.index_axis(Axis(0), 0);
            // About 3,000 draws are independent, so a variance of 4 has a standard error of 0.1.
            assert!(misses.iter().all(|miss| miss.abs() < 0.4), "lag {lag}");
        }
    }
    Ok(())
}

#[test]
fn drawn_errors_are_as_large_as_those_of_the_mean() -> Outcome {
    let (domain, covariance) = known()?;
    let truth = covariance.draw(300, &mut stream(3))?;
    let blocks = Instrument::at(Footprints::Grid(Operator::Block, [4, 6]), &domain, 0.3)?;
    let observations = observe(&truth, &blocks, 0.3)?;
    let error = rms(&(covariance.increments(&observations)?.fields - &truth));
    let drawn = rms(&covariance
        .draw_errors(&observations, &mut stream(4))?
        .fields);
    assert!(error < 0.5 * rms(&truth));
    // Each rests on thousands of independent values.
    assert!((drawn / error - 1.0).abs() < 0.05, "{drawn} for {error}");
    Ok(())
}

#[test]
fn the_likelihood_finds_the_covariance_and_the_noise() -> Outcome {
    let (domain, covariance) = known()?;
    let truth = covariance.draw(200, &mut stream(5))?;
    let fit = |shape: [usize; 2], noise| -> Outcome<_> {
        let instrument = Instrument::at(Footprints::Grid(Operator::Block, shape), &domain, noise)?;
        let observations = [observe(&truth, &instrument, f32::NAN)?];
        let spacing = (SHAPE[0] / shape[0]) as f64;
        Ok(Likelihood::new(&domain, &observations, 0, spacing, usize::MAX)?.maximise()?)
    };
    // The parameters trade against one another, so what they imply is compared: the deviation, and the
    // RMS step to the next frame, row and column. A quarter allows for scales that blocks hardly see.
    let sizes = |fields: &Array4<f32>| {
        let step = |axis| rms(&fields.diff(1, Axis(axis)));
        [rms(fields), step(0), step(2), step(3)]
    };
    let is_near = |found: f32, known: f32| (found / known - 1.0).abs() < 0.25;
    for shape in [SHAPE, [8, 12]] {
        let fitted = fit(shape, 0.3)?;
        let draws = covariance_of(fitted.covariance)?
            .1
            .draw(200, &mut stream(6))?;
        let mut pairs = sizes(&draws).into_iter().zip(sizes(&truth));
        assert!(
            pairs.all(|(found, known)| is_near(found, known)),
            "{fitted:?}"
        );
        assert!(is_near(fitted.noise as f32, 0.3), "{fitted:?}");
    }
    assert_eq!(fit(SHAPE, 0.0)?.noise, 0.0);
    Ok(())
}
