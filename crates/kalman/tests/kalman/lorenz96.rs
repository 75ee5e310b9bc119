//! DAPPER's scores for Lorenz-96, after Sakov and Oke (2008).

use ndarray::{Array2, ArrayView2};
use whorls_core::{Assimilator, Forecaster, Result};
use whorls_kalman::ensemble::{Analysis, EnsembleFilter, FilterConfig, Observer};
use whorls_spectral::Seed;

use crate::{Identity, Outcome, noise, rmse};

struct Lorenz96;

impl Forecaster for Lorenz96 {
    fn forecast(&mut self, x: ArrayView2<f32>) -> Result<Array2<f32>> {
        let step = |x: Array2<f32>| {
            let at = |i: usize| x[[0, i % 40]];
            Array2::from_shape_fn((1, 40), |(_, i)| {
                0.05 * ((at(i + 1) - at(i + 38)) * at(i + 39) - at(i) + 8.0)
            })
        };
        let a = step(x.to_owned());
        let b = step(&x + &a / 2.0);
        let c = step(&x + &b / 2.0);
        let d = step(&x + &c);
        Ok(&x + (a + (b + c) * 2.0 + d) / 6.0)
    }
}

fn assert_score(analysis: Analysis, members: usize, inflation: f64, published: f32) -> Outcome {
    let rotate = analysis != Analysis::Perturbed;
    let config = FilterConfig {
        analysis,
        inflation,
        rotate,
        seed: Seed::new(1),
    };
    let mut truth = noise((1, 40), 1);
    let prior = noise((members, 1, 40), 2) * 0.03 + &truth;
    let observer = Observer::even(Identity, [1, 40], [1, 40], 1.0);
    let mut filter = EnsembleFilter::new(vec![Lorenz96], observer, prior, config)?;
    let mut errors = Vec::new();
    for noise in noise((2400, 1, 40), 3).outer_iter() {
        let estimate = filter.assimilate((&truth + &noise).view())?;
        errors.push(rmse(estimate.mean.view(), truth.view()));
        truth = Lorenz96.forecast(truth.view())?;
    }
    let score = errors[400..].iter().sum::<f32>() / 2000.0;
    // The published scores have two decimals, and 2,000 cycles leave a sampling error near 0.005.
    assert!((score - published).abs() < 0.02, "{score}");
    Ok(())
}

#[test]
fn the_perturbed_filter_has_its_published_score() -> Outcome {
    assert_score(Analysis::Perturbed, 40, 1.06, 0.22)
}

#[test]
fn the_transform_filter_has_its_published_score() -> Outcome {
    assert_score(Analysis::Transform, 24, 1.013, 0.18)
}

#[test]
fn the_local_filter_has_its_published_score() -> Outcome {
    assert_score(
        Analysis::Local {
            half_width: 7.28,
            stride: 1,
        },
        7,
        1.04,
        0.22,
    )
}
