//! Distances against formulas, symmetries and reference implementations.

mod benchmarks;
mod classical;
mod published;
mod rollout;
mod scores;
mod ssl;
mod training;

use std::path::{Path, PathBuf};

use ndarray::{Array3, Array4};
use whorls_pde::{Qg, QgCase, Run, simulate_array};
use whorls_spectral::{Device, Draw, Grid, Seed};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../fixtures/distances")
        .join(name)
}

/// Standard normal `[field, y, x]`.
fn noise(shape: [usize; 3], seed: u64) -> Array3<f32> {
    let mut stream = Seed::new(seed).stream(Draw::Test);
    Array3::from_shape_simple_fn(shape, || stream.normal() as f32)
}

/// The viscous eddy case, solved on a grid that is cheap and just holds its 64² frames.
fn flow() -> Qg {
    QgCase::Eddy1e3.flow_on(Grid::new(96, 96).unwrap())
}

/// Eight unseen trajectories of [`flow`].
static QG: std::sync::LazyLock<Array4<f32>> = std::sync::LazyLock::new(|| {
    let run = Run {
        trajectories: 8,
        frames: 48,
        seed: Seed::new(11),
        device: Device::Cpu,
    };
    simulate_array(flow(), run).unwrap()
});

/// Asserts that `result` is an error of one line that contains `cause`.
#[track_caller]
fn refused<T>(result: whorls_distances::Result<T>, cause: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(
        message.contains(cause) && message.lines().count() == 1,
        "{message}"
    );
}
