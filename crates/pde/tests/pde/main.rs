//! The solvers against exact solutions, budgets and a plain implementation.

mod benchmarks;
mod burgers;
#[cfg(feature = "cuda")]
mod cuda;
mod equation;
mod own;
mod qg;
mod safety;
mod simulation;

use ndarray::{Array, Array2, Array3, Dimension};
use whorls_pde::{Band, BandTransform, Kraichnan, Run};
use whorls_spectral::{Device, Draw, Grid, Real, Seed};

fn grid(ny: usize, nx: usize) -> Grid {
    Grid::new(ny, nx).unwrap()
}

/// The benchmark flow on another grid, with a short spin-up.
fn flow(ny: usize, nx: usize) -> Kraichnan {
    Kraichnan {
        grid: grid(ny, nx),
        spin_up_steps: 50,
        ..Kraichnan::default()
    }
}

fn run(trajectories: usize, frames: usize) -> Run {
    Run {
        trajectories,
        frames,
        seed: Seed::new(1),
        device: Device::Cpu,
    }
}

/// `f(y, x)` at the points of `grid`.
fn sample(grid: Grid, f: impl Fn(f64, f64) -> f64) -> Array2<f64> {
    let [ly, lx] = grid.lengths();
    Array2::from_shape_fn(grid.shape(), |(j, i)| {
        f(
            j as f64 * ly / grid.ny() as f64,
            i as f64 * lx / grid.nx() as f64,
        )
    })
}

/// White noise on the dealiased modes, one field for each standard deviation before dealiasing.
fn noise(grid: Grid, deviations: &[f64]) -> Array3<f64> {
    let mut stream = Seed::new(2).stream(Draw::Test);
    let mut transform = BandTransform::new(Band::new(grid));
    let mut fields = Array3::zeros((deviations.len(), grid.ny(), grid.nx()));
    for (mut field, deviation) in fields.outer_iter_mut().zip(deviations) {
        field.map_inplace(|x| *x = deviation * stream.normal());
        let state = transform.state(field.view()).unwrap();
        field.assign(&transform.field(&state).unwrap());
    }
    fields
}

/// `‖found − expected‖ / ‖expected‖`.
fn relative_error<T: Real, U: Real, D: Dimension>(
    found: &Array<T, D>,
    expected: &Array<U, D>,
) -> f64 {
    let (found, expected) = (found.mapv(T::as_f64), expected.mapv(U::as_f64));
    ((found - &expected).pow2().sum() / expected.pow2().sum()).sqrt()
}
