//! The QG operator, the symmetries, training, sampling, and the shipped model.

mod operator;
mod sampling;
mod shipped;
mod symmetries;
mod training;

use std::ops::ControlFlow;

use ndarray::{Array, Array2, Array4, ArrayView, Dimension, ShapeBuilder};
use whorls_guidance::{Case, PriorModel, PriorRecipe, Result, Symmetries, train};
use whorls_nn::{Backend, Budget, UnetConfig};
use whorls_spectral::{Draw, Filter, Grid, Seed};

/// The `[y, x]` size of the toy fields.
const SHAPE: [usize; 2] = [8, 12];

fn white<D: Dimension>(shape: impl ShapeBuilder<Dim = D>, seed: u64) -> Array<f32, D> {
    let mut rng = Seed::new(seed).stream(Draw::Test);
    Array::from_shape_simple_fn(shape, || rng.normal() as f32)
}

fn rms<D: Dimension>(values: ArrayView<f32, D>) -> f32 {
    let present = values.iter().filter(|x| !x.is_nan());
    (present.clone().map(|x| x * x).sum::<f32>() / present.count() as f32).sqrt()
}

/// Frames of a smooth Gaussian field, passed through `f`.
fn toy_frames(f: fn(f32) -> f32) -> Array4<f32> {
    let grid = Grid::new(SHAPE[0], SHAPE[1]).unwrap();
    let mut smooth = Filter::new(grid, |mode| 8.0 / (2.0 + mode.norm().powi(2)));
    let mut frames = white((8, 40, SHAPE[0], SHAPE[1]), 1);
    for mut trajectory in frames.outer_iter_mut() {
        for mut frame in trajectory.outer_iter_mut() {
            let field: Array2<f32> = smooth.apply(frame.view()).unwrap();
            frame.assign(&field.mapv(f));
        }
    }
    frames
}

fn toy_recipe(steps: u64) -> PriorRecipe {
    let network = UnetConfig {
        widths: vec![16, 16],
        blocks: 1,
        embedding: 8,
    };
    PriorRecipe {
        scale: 2,
        network,
        batch: 8,
        ..PriorRecipe::new(Budget::Steps(steps))
    }
}

fn toy_case<'a>(name: &str, frames: &'a Array4<f32>) -> Case<'a> {
    Case {
        name: name.into(),
        frames: frames.view(),
        symmetries: Symmetries::Shifts,
    }
}

fn fit(cases: &[Case], recipe: &PriorRecipe) -> Result<PriorModel> {
    train(cases, recipe, &Backend::cpu(), None, |_| {
        ControlFlow::Continue(())
    })
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, cause: &str) {
    let message = result.err().expect(cause).to_string();
    assert!(
        message.contains(cause) && !message.contains('\n'),
        "{message}"
    );
}
