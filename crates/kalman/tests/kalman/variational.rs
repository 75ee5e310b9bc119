//! 4D-Var, against the Rauch-Tung-Striebel smoother of a linear Gaussian model.

use nalgebra::{DMatrix, DVector};
use ndarray::{Array3, ArrayView3, Axis, s};
use whorls_core::{
    Differentiable, Domain, Forecaster, Instrument, Lag, Nonlinearity, Observations, Points,
    Result, Smoother, States, Time,
};
use whorls_kalman::variational::{FourDVar, VariationalConfig};
use whorls_kalman::{FlowStatistics, SpectralErrors};
use whorls_spectral::{Grid, Mode};

use crate::{Outcome, assert_refused, noise};

/// A bounded domain, whose errors are stationary on a larger torus.
const SHAPE: [usize; 3] = [2, 3, 5];
const TORUS: [usize; 2] = [4, 7];
const SIZE: usize = 30;
const FRAMES: usize = 7;
const NOISE: f32 = 0.3;
const PLACES: [[f64; 2]; 3] = [[0.0, 1.0], [1.5, 2.25], [2.0, 4.0]];

/// `F x`, for a matrix that mixes all points and channels.
struct Linear(DMatrix<f64>);

impl Linear {
    fn new() -> Self {
        let entries = noise((SIZE, SIZE), 1);
        Self(DMatrix::from_fn(SIZE, SIZE, |i, j| {
            0.6 * f64::from(i == j) + 0.08 * f64::from(entries[[i, j]])
        }))
    }
}

fn vector(state: ArrayView3<f32>) -> DVector<f64> {
    DVector::from_iterator(SIZE, state.iter().map(|&x| x.into()))
}

fn state(vector: DVector<f64>) -> Array3<f32> {
    Array3::from_shape_vec(SHAPE, vector.iter().map(|&x| x as f32).collect()).unwrap()
}

impl Forecaster for Linear {
    fn advance(&mut self, states: &mut States, span: std::ops::Range<Time>) -> Result<()> {
        for mut member in states.outer_iter_mut() {
            let next = self.0.pow(span.clone().count() as u32) * vector(member.view());
            member.assign(&state(next));
        }
        Ok(())
    }
}

impl Differentiable for Linear {
    fn adjoint(&mut self, _: ArrayView3<f32>, _: Time, g: ArrayView3<f32>) -> Result<Array3<f32>> {
        Ok(state(self.0.tr_mul(&vector(g))))
    }
}

fn anomalies(channel: usize, mode: Mode) -> f64 {
    (1 + channel) as f64 * 0.2 / (1.0 + mode.norm().powi(2))
}

fn model_errors(_: usize, mode: Mode) -> f64 {
    0.01 / (1.0 + mode.norm())
}

/// The covariance of errors with this `power`, as a sum of cosines.
fn covariance(power: fn(usize, Mode) -> f64) -> Outcome<DMatrix<f64>> {
    let grid = Grid::new(TORUS[0], TORUS[1])?;
    let points: Vec<_> = ndarray::indices(SHAPE).into_iter().collect();
    Ok(DMatrix::from_fn(SIZE, SIZE, |i, j| {
        let ((channel, y, x), (other, v, u)) = (points[i], points[j]);
        let term = |mode: Mode| {
            let turns = mode.my as f64 * (y as f64 - v as f64) / TORUS[0] as f64
                + mode.mx as f64 * (x as f64 - u as f64) / TORUS[1] as f64;
            mode.multiplicity * power(channel, mode) * (std::f64::consts::TAU * turns).cos()
        };
        f64::from(channel == other) * grid.modes().map(term).sum::<f64>()
    }))
}

fn domain() -> Result<Domain> {
    Domain::bounded([SHAPE[1], SHAPE[2]])
}

fn statistics() -> Outcome<FlowStatistics> {
    let grid = Grid::new(TORUS[0], TORUS[1])?;
    Ok(FlowStatistics {
        mean: noise(SHAPE, 2),
        anomalies: SpectralErrors::new(&domain()?, grid, 2, anomalies)?,
        model_errors: SpectralErrors::new(&domain()?, grid, 2, model_errors)?,
    })
}

/// The channels are observed in turn. Frame 3 has no observations, and frame 1 a gap.
fn record() -> Outcome<Vec<Vec<Observations>>> {
    let gauges = Instrument::new(Points::new(&domain()?, &PLACES)?, NOISE);
    let mut values = noise((FRAMES, 1, PLACES.len()), 3);
    values[[1, 0, 1]] = f32::NAN;
    let frame = |t: usize| {
        let reading =
            (gauges.clone().on_channel(t % 2)).reading(values.slice(s![t, .., ..]).to_owned());
        Vec::from_iter((t != 3).then_some(reading))
    };
    Ok((0..FRAMES).map(frame).collect())
}

/// The posterior mean of each frame of `record`.
fn kalman_smoother(record: &[Vec<Observations>]) -> Outcome<Vec<DVector<f64>>> {
    let (f, q) = (Linear::new().0, covariance(model_errors)?);
    let (mut x, mut p) = (vector(statistics()?.mean.view()), covariance(anomalies)?);
    let mut analyses = Vec::new();
    for frame in record {
        for each in frame {
            for (index, &y) in each.values.indexed_iter().filter(|(_, y)| !y.is_nan()) {
                let h = DVector::from_fn(SIZE, |i, _| {
                    let unit = state(DVector::from_fn(SIZE, |j, _| f64::from(i == j)));
                    f64::from(each.instrument.predict(unit.view()).unwrap()[index])
                });
                let gain = &p * &h / (h.dot(&(&p * &h)) + f64::from(NOISE).powi(2));
                x += &gain * (f64::from(y) - h.dot(&x));
                p -= gain * h.transpose() * &p;
            }
        }
        analyses.push((x.clone(), p.clone()));
        (x, p) = (&f * x, &f * p * f.transpose() + &q);
    }
    let mut smoothed = Vec::new();
    for (mean, p) in analyses.into_iter().rev() {
        let inverse = (&f * &p * f.transpose() + &q)
            .try_inverse()
            .ok_or("singular")?;
        x = &mean + p * f.transpose() * inverse * (x - &f * &mean);
        smoothed.insert(0, x.clone());
    }
    Ok(smoothed)
}

fn smoother(window: usize, shift: usize, lag: Lag) -> Outcome<FourDVar<Linear>> {
    let config = VariationalConfig {
        window,
        shift,
        iterations: 200,
        tolerance: 1e-12,
        spin_up: 0,
        ..VariationalConfig::default()
    };
    Ok(FourDVar::new(Linear::new(), statistics()?, config, lag)?)
}

fn run(mut smoother: FourDVar<Linear>, record: &[Vec<Observations>]) -> Outcome<Vec<DVector<f64>>> {
    let mut estimates = Vec::new();
    for (time, frame) in (5..).zip(record) {
        estimates.extend(smoother.push(time, frame.clone())?);
    }
    while let Some(estimate) = smoother.pop()? {
        estimates.push(estimate);
    }
    assert_eq!(estimates.len(), record.len());
    Ok(estimates
        .iter()
        .map(|each| vector(each.mean.view()))
        .collect())
}

#[test]
fn a_window_over_the_record_is_the_kalman_smoother_of_its_lag() -> Outcome {
    let record = record()?;
    for (lag, shift) in [(Lag::All, 4), (Lag::Frames(2), 1), (Lag::Frames(0), 4)] {
        for (time, found) in run(smoother(8, shift, lag)?, &record)?.iter().enumerate() {
            let used = FRAMES.min(time + 1 + lag.within(FRAMES));
            let error = (found - &kalman_smoother(&record[..used])?[time]).amax();
            // The cost has single-precision rounding, and its minimum is found to the root of that.
            assert!(error < 2e-3, "lag {lag}, frame {time}: {error}");
        }
    }
    Ok(())
}

#[test]
fn sliding_windows_beat_the_filter_and_see_no_further_than_the_lag() -> Outcome {
    let record = record()?;
    let exact = kalman_smoother(&record)?;
    let distance = |estimates: &[DVector<f64>]| -> f64 {
        (estimates
            .iter()
            .zip(&exact)
            .map(|(a, b)| (a - b).norm_squared()))
        .sum()
    };
    let sliding = run(smoother(4, 2, Lag::All)?, &record)?;
    let filtered = run(smoother(8, 1, Lag::Frames(0))?, &record)?;
    assert!(distance(&sliding) < distance(&filtered));

    let mut changed = record.clone();
    changed[5][0].values += 1.0;
    let other = run(smoother(4, 2, Lag::All)?, &changed)?;
    assert_eq!(other[..2], sliding[..2]);
    assert_ne!(other[2], sliding[2]);
    Ok(())
}

#[test]
fn precise_nonlinear_observations_are_fitted() -> Outcome {
    let gauges = Instrument::new(Points::new(&domain()?, &PLACES)?, 1e-3);
    let truth = noise(SHAPE, 4);
    let saturating = gauges.clone().through(Nonlinearity::Arctan);
    let record = [vec![saturating.reading(saturating.predict(truth.view())?)]];
    let found = state(run(smoother(2, 1, Lag::All)?, &record)?.remove(0));
    let error = gauges.predict((found - truth).view())?;
    // Ten times their error.
    assert!(error.iter().all(|error| error.abs() < 1e-2), "{error}");
    Ok(())
}

#[test]
fn drawn_errors_have_their_covariance_and_keep_off_the_land() -> Outcome {
    let sampling = whorls_core::Sampling::new(1024, whorls_spectral::Seed::new(1));
    let members = statistics()?.members(sampling)?;
    let variances = vector(members.var_axis(Axis(0), 1.0).view());
    let ratios = variances.component_div(&covariance(anomalies)?.diagonal());
    // Four standard errors of a variance from 1,024 draws.
    assert!(ratios.add_scalar(-1.0).amax() < 0.18, "{ratios}");

    let coast = domain()?.with_land(ndarray::Array2::from_shape_fn((3, 5), |(_, x)| x == 0))?;
    let errors = SpectralErrors::new(&coast, Grid::new(4, 7)?, 2, anomalies)?;
    let (v, x) = (noise(errors.control_shape(), 5), noise(SHAPE, 6));
    let drawn = errors.root(v.view())?;
    assert!(drawn.slice(s![.., .., 0]).iter().all(|&x| x == 0.0));
    // Both sides sum the same products.
    assert!(((drawn * &x).sum() - (errors.root_adjoint(x.view())? * v).sum()).abs() < 1e-4);
    Ok(())
}

#[test]
fn bad_windows_and_times_are_refused() -> Outcome {
    assert_refused(smoother(1, 1, Lag::All), "the window is 1");
    assert_refused(smoother(4, 4, Lag::All), "shift is 4");
    let mut smoother = smoother(4, 2, Lag::All)?;
    assert!(smoother.pop()?.is_none());
    smoother.push(3, Vec::new())?;
    assert_refused(smoother.push(5, Vec::new()), "the next, 4");
    Ok(())
}
