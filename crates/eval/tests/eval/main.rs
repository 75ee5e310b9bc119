//! Scores against their definitions and scikit-image.

mod aligned;
mod any_data;
mod diagnostics;
mod ensemble;

mod files;
mod resolution;
mod scores;
mod spectra;
mod ssim;
mod time;

use ndarray::{Array, ShapeBuilder};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn noise<S: ShapeBuilder>(shape: S, seed: u64) -> Array<f32, S::Dim> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    Array::from_shape_simple_fn(shape, || rng.sample(StandardNormal))
}

#[track_caller]
fn assert_refused<T>(result: whorls_eval::Result<T>, cause: &str) {
    let message = result.err().expect(cause).to_string();
    assert!(
        message.contains(cause) && !message.contains('\n'),
        "`{message}` lacks `{cause}`"
    );
}
