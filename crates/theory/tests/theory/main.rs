//! The identities of the theory, on seeded random problems, against formulas with explicit inverses.

mod flow;
mod input;
mod posterior;
mod scores;
mod stationary;

use whorls_spectral::{Draw, Seed, Stream};
use whorls_theory::nalgebra::{Dim, RawStorage};
use whorls_theory::{Covariance, Gaussian, Matrix, Measurement, Noising, Problem, Vector};

const TOLERANCE: f64 = 1e-9;

struct Random(Stream);

impl Random {
    fn new(seed: u64) -> Self {
        Self(Seed::new(seed).stream(Draw::Test))
    }

    fn matrix(&mut self, rows: usize, columns: usize) -> Matrix {
        Matrix::from_fn(rows, columns, |_, _| self.0.normal())
    }

    fn vector(&mut self, size: usize) -> Vector {
        Vector::from_fn(size, |_, _| self.0.normal())
    }

    fn covariance(&mut self, size: usize, rank: usize) -> Covariance {
        let root = self.matrix(size, rank);
        Covariance::new("Σ", &root * root.transpose() / rank as f64).unwrap()
    }

    fn level(&mut self) -> Noising {
        Noising::new((0.5 * self.0.normal()).exp(), (0.5 * self.0.normal()).exp()).unwrap()
    }
}

/// A problem, with its matrices at hand.
struct Case {
    problem: Problem,
    sigma: Matrix,
    h: Matrix,
    r: Matrix,
    y: Vector,
    near: usize,
    far: usize,
    is_singular: bool,
    random: Random,
}

/// 210 centred problems of every small shape. A third of the priors are singular.
fn cases() -> impl Iterator<Item = Case> {
    (0..210).map(|seed| {
        let mut random = Random::new(seed as u64);
        let (near, far, m) = (1 + seed % 5, 1 + seed % 7, 1 + seed / 2 % 4);
        let (size, is_singular) = (near + far, seed % 3 == 0);
        let covariance = random.covariance(size, if is_singular { size / 2 } else { size + 3 });
        let noise = random.covariance(m, m + 3);
        let measurement = Measurement::new(random.matrix(m, near), far, noise).unwrap();
        Case {
            sigma: covariance.matrix().clone(),
            h: measurement.operator().clone(),
            r: measurement.noise().matrix().clone(),
            problem: Problem::new(Gaussian::centred(covariance), measurement).unwrap(),
            y: random.vector(m),
            near,
            far,
            is_singular,
            random,
        }
    })
}

fn inverse(matrix: Matrix) -> Matrix {
    matrix.try_inverse().unwrap()
}

/// `α²Σ + σ²I`.
fn noised(sigma: &Matrix, level: Noising) -> Matrix {
    sigma * level.alpha().powi(2)
        + Matrix::identity(sigma.nrows(), sigma.nrows()) * level.sigma().powi(2)
}

type Any<R, C, S> = whorls_theory::nalgebra::Matrix<f64, R, C, S>;

/// Every entry agrees to `TOLERANCE`, relative to the largest entry or to 1.
#[track_caller]
fn assert_close<R: Dim, C: Dim, K: Dim, L: Dim>(
    found: &Any<R, C, impl RawStorage<f64, R, C>>,
    expected: &Any<K, L, impl RawStorage<f64, K, L>>,
) {
    assert_eq!(found.shape(), expected.shape());
    let bound = TOLERANCE * expected.iter().fold(1.0, |most, x| x.abs().max(most));
    for (a, b) in found.iter().zip(expected.iter()) {
        assert!((a - b).abs() <= bound, "{a} is not {b}");
    }
}

/// The derivative of `f` at 0, by a sixth-order central difference.
fn derivative(f: impl Fn(f64) -> Matrix) -> Matrix {
    let step = 2e-3;
    let across = |k: f64| f(k * step) - f(-k * step);
    (across(1.0) * 45.0 - across(2.0) * 9.0 + across(3.0)) / (60.0 * step)
}

fn column(vector: Vector) -> Matrix {
    Matrix::from_columns(&[vector])
}
