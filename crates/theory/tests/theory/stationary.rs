use whorls_spectral::{Complex, Draw, Grid, Mode, Seed};
use whorls_theory::{
    Covariance, Gaussian, LinearGaussian, Matrix, Measurement, Moments, Noising, Problem, Sensor,
    Stationary, StationaryProblem,
};

use crate::{Random, TOLERANCE, assert_close, column};

const DEVIATION: f64 = 0.3;

/// An anisotropic prior, seen through a filter that also shifts the field.
fn problem(grid: Grid, points: Vec<[usize; 2]>) -> StationaryProblem {
    let power = |m: Mode| 20.0 / (1.0 + (m.kx + 0.5 * m.ky).powi(2) + m.ky.powi(2));
    let prior = Stationary::new(grid, &grid.modes().map(power).collect::<Vec<_>>()).unwrap();
    let response =
        |m: Mode| Complex::from_polar(1.0 / (1.0 + 0.1 * m.norm()), 0.3 * m.kx - 0.1 * m.ky);
    let sensor = Sensor::new(grid, response).unwrap().at(points).unwrap();
    StationaryProblem::new(prior, sensor, DEVIATION).unwrap()
}

fn dense(problem: &StationaryProblem) -> Problem {
    let (size, m) = (
        problem.prior().grid().points(),
        problem.sensor().points().len(),
    );
    let identity = Matrix::identity(size, size);
    let sigma = Covariance::new("Σ", problem.prior().apply(|p| p, &identity).unwrap()).unwrap();
    let noise = Covariance::new("R", Matrix::identity(m, m) * DEVIATION.powi(2)).unwrap();
    let measurement = Measurement::new(problem.apply(&identity).unwrap(), 0, noise).unwrap();
    Problem::new(Gaussian::centred(sigma), measurement).unwrap()
}

fn scattered() -> Vec<[usize; 2]> {
    vec![[0, 0], [1, 3], [4, 2], [4, 2], [3, 5], [2, 1]]
}

#[test]
fn the_stationary_form_agrees_with_the_dense_one() {
    for (ny, nx) in [(6, 8), (5, 7)] {
        let (fast, mut random) = (
            problem(Grid::new(ny, nx).unwrap(), scattered()),
            Random::new(1),
        );
        let (dense, level) = (dense(&fast), random.level());
        let (x, y) = (random.matrix(ny * nx, 3), random.vector(6));
        assert_close(
            &fast.adjoint(&column(y.clone())).unwrap(),
            &dense.measurement().operator().tr_mul(&y),
        );
        assert_close(&fast.gamma(level).unwrap(), &dense.gamma(level).unwrap());
        assert_close(
            &fast.uncertainty(level, &x).unwrap(),
            &dense.uncertainty(level, &x).unwrap(),
        );
        let denoised = fast.prior().apply(|p| level.gain(p), &x).unwrap();
        assert_close(&denoised, &(dense.prior().denoiser_gain(level) * x));

        let (prior, posterior) = (
            dense.prior().covariance().matrix(),
            dense.posterior(&y).unwrap(),
        );
        assert_close(&fast.posterior_mean(&column(y)).unwrap(), posterior.mean());
        let after = posterior.covariance().matrix();
        assert_close(
            &fast.variance_reduction().unwrap(),
            &(prior - after).diagonal(),
        );
        assert!((fast.prior().mean_of(|p| p) - prior[0]).abs() < TOLERANCE);
        let information = 0.5 * (prior.determinant() / after.determinant()).ln();
        assert!((fast.information().unwrap() - information).abs() < TOLERANCE);
    }
}

#[test]
fn draws_have_the_moments_of_the_posterior() {
    let (fast, members) = (problem(Grid::new(5, 6).unwrap(), scattered()), 20_000);
    let y = Random::new(2).vector(6);
    let mut streams: Vec<_> = (0..members)
        .map(|seed| Seed::new(seed).stream(Draw::Test))
        .collect();
    let draws = fast.posterior_draws(&(&y * Matrix::repeat(1, streams.len(), 1.0)), &mut streams);
    let (found, exact) = (
        Moments::of(&draws.unwrap()).unwrap(),
        dense(&fast).posterior(&y).unwrap(),
    );
    // Five standard errors of the most uncertain entry.
    let (variance, error) = (
        exact.covariance().matrix().max(),
        5.0 / (members as f64).sqrt(),
    );
    assert!((found.mean - exact.mean()).amax() < error * variance.sqrt());
    assert!(
        (found.covariance - exact.covariance().matrix()).amax() < error * variance * 2f64.sqrt()
    );
}

#[test]
fn a_field_of_256_squared_needs_no_dense_covariance() {
    // Its covariance would take 34 GB. The sensor covers the left half.
    let points = (0..128).map(|i| [i / 8 * 16, i % 8 * 16]).collect();
    let fast = problem(Grid::new(256, 256).unwrap(), points);
    let (reduction, variance) = (
        fast.variance_reduction().unwrap(),
        fast.prior().mean_of(|p| p),
    );
    assert!(reduction.min() >= 0.0 && reduction.max() < variance);
    assert!(reduction[64] > 2.0 * reduction[184]);
}

#[test]
fn no_observation_leaves_the_prior() {
    let fast = problem(Grid::new(4, 6).unwrap(), Vec::new());
    assert_eq!(
        fast.posterior_mean(&Matrix::zeros(0, 2)).unwrap(),
        Matrix::zeros(24, 2)
    );
    assert_eq!(fast.variance_reduction().unwrap().amax(), 0.0);
    assert_eq!(fast.information().unwrap(), 0.0);
    assert_eq!(fast.gamma(Noising::CLEAN).unwrap().len(), 0);
}

#[test]
fn bad_spectra_and_points_are_refused() {
    let grid = Grid::new(2, 2).unwrap();
    let error = Stationary::new(grid, &[1.0, -1.0, 1.0, 1.0]).err().unwrap();
    assert!(
        error
            .to_string()
            .starts_with("the spectrum is not a covariance")
    );
    assert!(Stationary::new(grid, &[1.0]).is_err());
    assert!(
        Sensor::new(grid, |_| 1.0)
            .unwrap()
            .at(vec![[0, 2]])
            .is_err()
    );
}
