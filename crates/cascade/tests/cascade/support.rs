use std::ops::ControlFlow;
use std::sync::LazyLock;

use ndarray::{Array2, Array4, ArrayView2, ArrayView3, Axis, Ix3};
use whorls_cascade::{Cascade, Model, Preset, Recipe, Result, train};
use whorls_core::{
    Assimilator, Estimate, Lag, ObservationOperator, Observations, Smoother, Truncation,
};
use whorls_nn::{Backend, Budget, UnetConfig};
use whorls_pde::{Kraichnan, Run, simulate_array};
use whorls_spectral::{Device, Grid, Seed};

pub const OBSERVED: [usize; 2] = [12, 16];

/// Forced at large scales on a domain with square cells, and viscous enough for its small grid.
pub fn flow() -> Kraichnan {
    let tau = std::f64::consts::TAU;
    let mut flow = Kraichnan {
        grid: Grid::new(48, 64)
            .unwrap()
            .with_lengths(0.75 * tau, tau)
            .unwrap(),
        viscosity: 4e-3,
        dt: 0.02,
        steps_per_frame: 5,
        spin_up_steps: 600,
        ..Kraichnan::default()
    };
    (flow.forcing.min_wavenumber, flow.forcing.max_wavenumber) = (1.5, 3.1);
    flow
}

fn simulate(trajectories: usize, frames: usize, seed: u64) -> Array4<f32> {
    simulate_array(
        flow(),
        Run {
            trajectories,
            frames,
            seed: Seed::new(seed),
            device: Device::Cpu,
        },
    )
    .unwrap()
}

pub static TRAINING: LazyLock<Array4<f32>> = LazyLock::new(|| simulate(8, 40, 1));
pub static UNSEEN: LazyLock<Array4<f32>> = LazyLock::new(|| simulate(2, 30, 2));
pub static MODEL: LazyLock<Model> = LazyLock::new(|| fit(&TRAINING, &recipe(800)).unwrap());

pub fn recipe(steps: u64) -> Recipe {
    Recipe {
        preset: Preset::Bands {
            pairs: 4,
            corrector: UnetConfig {
                widths: vec![16, 16],
                blocks: 1,
                embedding: 16,
            },
            sampler_steps: 4,
        },
        forecaster_share: 0.5,
        ..Recipe::new(OBSERVED, Budget::Steps(steps))
    }
}

pub fn fit(frames: &Array4<f32>, recipe: &Recipe) -> Result<Model> {
    train(frames.view(), recipe, &Backend::cpu(), None, |_| {
        ControlFlow::Continue(())
    })
}

pub fn unseen(trajectory: usize) -> ArrayView3<'static, f32> {
    UNSEEN.index_axis(Axis(0), trajectory)
}

pub fn observe(truth: ArrayView3<f32>) -> Vec<Array2<f32>> {
    let mut operator = Truncation::new(flow().grid, OBSERVED).unwrap();
    truth
        .outer_iter()
        .map(|frame| operator.apply(frame).unwrap())
        .collect()
}

pub fn rmse(a: ArrayView2<f32>, b: ArrayView2<f32>) -> f32 {
    (&a - &b).pow2().mean().unwrap().sqrt()
}

/// The mean RMSE of `filter` over `truth`, from a cold start.
pub fn score(mut filter: impl Assimilator, truth: ArrayView3<f32>) -> f32 {
    let frames = observe(truth).into_iter().zip(truth.outer_iter());
    let errors = frames.map(|(y, x)| rmse(filter.assimilate(y.view()).unwrap().mean.view(), x));
    errors.sum::<f32>() / truth.len_of(Axis(0)) as f32
}

/// The estimates of consecutive `frames` with this `lag`.
pub fn smooth(
    filter: Cascade,
    lag: Lag,
    frames: Vec<Vec<Observations>>,
) -> Result<Vec<Estimate<Ix3>>> {
    let (mut smoother, mut estimates) = (filter.lagged(lag)?, Vec::new());
    for (time, frame) in (0..).zip(frames) {
        estimates.extend(smoother.push(time, frame)?);
    }
    while let Some(estimate) = smoother.pop()? {
        estimates.push(estimate);
    }
    Ok(estimates)
}
