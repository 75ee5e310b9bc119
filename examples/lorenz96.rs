//! Filters a model of one's own: Lorenz-96, in the setting of Sakov and Oke (2008).
//!
//! Run it with `cargo run --example lorenz96`.

use whorls::assimilate::ensemble::{Analysis, EnsembleFilter, FilterConfig, Observer};
use whorls::assimilate::{Forecaster, Result};
use whorls::ndarray::{Array2, Array3, ArrayView2};
use whorls::spectral::Draw;
use whorls::{Assimilator, ObservationOperator, Seed};

/// One row of 40 variables.
const SHAPE: [usize; 2] = [1, 40];
const CYCLES: usize = 5000;
/// The first cycles, which are not scored.
const BURN_IN: usize = 400;

/// `dxᵢ/dt = (xᵢ₊₁ − xᵢ₋₂) xᵢ₋₁ − xᵢ + 8`, by one RK4 step of 0.05.
struct Lorenz96;

fn tendency(x: ArrayView2<f32>) -> Array2<f32> {
    let n = x.ncols();
    let at = |i: usize| x[[0, i % n]];
    Array2::from_shape_fn(x.dim(), |(_, i)| {
        (at(i + 1) - at(i + n - 2)) * at(i + n - 1) - at(i) + 8.0
    })
}

impl Forecaster for Lorenz96 {
    fn forecast(&mut self, x: ArrayView2<f32>) -> Result<Array2<f32>> {
        let dt = 0.05;
        let a = tendency(x);
        let b = tendency((&x + &a * (dt / 2.0)).view());
        let c = tendency((&x + &b * (dt / 2.0)).view());
        let d = tendency((&x + &c * dt).view());
        Ok(&x + (a + (b + c) * 2.0 + d) * (dt / 6.0))
    }
}

/// Observes every variable.
struct Identity;

impl ObservationOperator for Identity {
    fn apply(&mut self, field: ArrayView2<f32>) -> whorls::core::Result<Array2<f32>> {
        Ok(field.to_owned())
    }

    fn adjoint(&mut self, observation: ArrayView2<f32>) -> whorls::core::Result<Array2<f32>> {
        Ok(observation.to_owned())
    }
}

/// The mean RMSE of a filter's analyses, under observation noise of variance 1.
fn score(members: usize, config: FilterConfig) -> Result<f32> {
    let mut stream = config.seed.stream(Draw::Test);
    let mut normal = || stream.normal() as f32;
    let mut truth = Array2::from_shape_simple_fn(SHAPE, &mut normal);
    let prior =
        Array3::from_shape_simple_fn((members, SHAPE[0], SHAPE[1]), || 0.03 * normal()) + &truth;

    let observer = Observer::even(Identity, SHAPE, SHAPE, 1.0);
    let mut filter = EnsembleFilter::new(vec![Lorenz96], observer, prior, config)?;
    let mut total = 0.0;
    for cycle in 0..CYCLES {
        let estimate = filter.assimilate(truth.mapv(|x| x + normal()).view())?;
        if cycle >= BURN_IN {
            total += ((estimate.mean - &truth).pow2().sum() / truth.len() as f32).sqrt();
        }
        truth = Lorenz96.forecast(truth.view())?;
    }
    Ok(total / (CYCLES - BURN_IN) as f32)
}

fn main() -> anyhow::Result<()> {
    let local = Analysis::Local {
        half_width: 7.28,
        stride: 1,
    };
    println!("Filter  Members  RMSE   Published");
    for (name, analysis, members, inflation, published) in [
        ("EnKF", Analysis::Perturbed, 40, 1.06, 0.22),
        ("ETKF", Analysis::Transform, 24, 1.013, 0.18),
        ("LETKF", local, 7, 1.04, 0.22),
    ] {
        let config = FilterConfig {
            analysis,
            inflation,
            rotate: analysis != Analysis::Perturbed,
            seed: Seed::new(1),
        };
        let rmse = score(members, config)?;
        println!("{name:<8}{members:<9}{rmse:<7.3}{published}");
    }
    Ok(())
}
