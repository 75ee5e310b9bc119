//! The ensemble filters against Kalman's equations, published scores and the plain baselines.

mod baselines;
mod flows;
mod interpolation;
mod kalman;
mod lorenz96;
mod matern;
mod networks;
mod smoother;
mod variational;

use ndarray::{Array, Array2, ArrayView2, ShapeBuilder};
use whorls_core::{Estimate, Forecaster, ObservationOperator, Result};
use whorls_spectral::{Draw, Seed};

type Outcome<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Leaves a field as it is, both as a model and as an observation.
struct Identity;

impl Forecaster for Identity {
    fn forecast(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        Ok(field.to_owned())
    }
}

impl ObservationOperator for Identity {
    fn apply(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        Ok(field.to_owned())
    }
}

fn noise<S: ShapeBuilder>(shape: S, seed: u64) -> Array<f32, S::Dim> {
    let mut stream = Seed::new(seed).stream(Draw::Test);
    Array::from_shape_simple_fn(shape, || stream.normal() as f32)
}

fn rmse(a: ArrayView2<f32>, b: ArrayView2<f32>) -> f32 {
    ((&a - &b).pow2().sum() / a.len() as f32).sqrt()
}

/// The root of the members' mean sample variance.
fn spread(estimate: &Estimate) -> f32 {
    let squares = estimate
        .members
        .iter()
        .map(|member| rmse(member.view(), estimate.mean.view()).powi(2));
    (squares.sum::<f32>() / (estimate.members.len() - 1) as f32).sqrt()
}

#[track_caller]
fn assert_refused<T, E: ToString>(result: std::result::Result<T, E>, cause: &str) {
    let message = result.err().expect(cause).to_string();
    assert!(message.contains(cause), "`{message}` lacks `{cause}`");
}
