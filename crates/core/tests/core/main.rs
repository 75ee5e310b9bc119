//! The operators, the domain and the cycle.

mod domains;
mod filter;
mod operators;
mod sensor;

use ndarray::{Array, Array2, ShapeBuilder};
use whorls_core::{Axis, Domain, Result};
use whorls_spectral::{Draw, Grid, Seed};

const COARSE: [usize; 2] = [8, 12];

fn fine() -> Grid {
    Grid::new(24, 48).unwrap()
}

/// A domain of square cells.
fn domain(shape: [usize; 2], periodic: [bool; 2]) -> Result<Domain> {
    Domain::new([0, 1].map(|i| Axis {
        points: shape[i],
        spacing: 1.0,
        periodic: periodic[i],
    }))
}

fn noise<S: ShapeBuilder>(shape: S, seed: u64) -> Array<f32, S::Dim> {
    let mut stream = Seed::new(seed).stream(Draw::Test);
    Array::from_shape_simple_fn(shape, || stream.normal() as f32)
}

/// Values near one that differ only by single-precision rounding, and are missing alike.
#[track_caller]
fn assert_close(found: &Array2<f32>, expected: &Array2<f32>) {
    assert_eq!(found.dim(), expected.dim());
    let close = |(a, b): (&f32, &f32)| (a - b).abs() < 2e-6 || (a.is_nan() && b.is_nan());
    assert!(
        found.iter().zip(expected).all(close),
        "{found} against {expected}"
    );
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, cause: &str) {
    let message = result.err().expect(cause).to_string();
    assert!(message.contains(cause), "`{message}` lacks `{cause}`");
    assert!(message.len() < 250, "{message}");
}
