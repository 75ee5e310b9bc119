//! DAPPER's scores for Lorenz-96, after Sakov and Oke (2008).

use ndarray::{Array2, Array4, ArrayView2, Axis};
use whorls_core::{
    Assimilator, Domain, EnsembleSmoother, Filter, Forecaster, Instrument, Lag, Points, Result,
    Smoother,
};
use whorls_kalman::ensemble::{
    Adaptation, AdaptiveAnalysis, Analysis, EnsembleFilter, FilterConfig, Observer,
};
use whorls_spectral::{Draw, Grid, Seed};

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

/// The mean RMSE of cycles 200 to 599 from a climatological start, with every other variable observed.
fn cold_score(analysis: AdaptiveAnalysis, lag: Lag) -> Outcome<f32> {
    let mut run = vec![noise((1, 40), 1)];
    for _ in 0..1700 {
        run.push(Lorenz96.forecast(run[run.len() - 1].view())?);
    }
    let prior = Array4::from_shape_fn((20, 1, 1, 40), |(i, _, _, x)| run[100 + 50 * i][[0, x]]);
    let places: Vec<_> = (0..20).map(|i| [0.0, 2.0 * f64::from(i)]).collect();
    let gauges = Instrument::new(Points::new(&ring()?, &places)?, 1.0);
    let mut smoother = EnsembleSmoother::new(Filter::new(Lorenz96, analysis, prior), lag);
    let (truth, mut stream) = (&run[1100..], Seed::new(2).stream(Draw::Test));
    let mut errors = Vec::new();
    for (time, state) in (0..).zip(truth) {
        let observed = gauges.measure(state.view().insert_axis(Axis(0)), &mut stream)?;
        if let Some(estimate) = smoother.push(time, vec![observed])? {
            let mean = estimate.into_only_channel()?.mean;
            errors.push(rmse(mean.view(), truth[errors.len()].view()));
        }
    }
    Ok(errors[200..].iter().sum::<f32>() / errors[200..].len() as f32)
}

fn ring() -> Outcome<Domain> {
    Ok(Grid::new(1, 40)?.into())
}

#[test]
fn the_adaptive_filters_need_no_tuning_from_cold_and_gain_from_a_lag() -> Outcome {
    let (ring, free) = (ring()?, Adaptation::default());
    let causal = Lag::Frames(0);
    let adapted = cold_score(AdaptiveAnalysis::letkf(&ring, free)?, causal)?;
    let mut tuned = f32::INFINITY;
    for (radius, relaxation) in [(8.0, 0.2), (8.0, 0.5), (20.0, 0.2), (20.0, 0.5)] {
        let fixed = Adaptation {
            radius: Some(radius),
            relaxation: Some(relaxation),
            inflation: None,
        };
        tuned = tuned.min(cold_score(AdaptiveAnalysis::letkf(&ring, fixed)?, causal)?);
    }
    assert!(adapted < 1.25 * tuned, "{adapted} against {tuned}");
    let lagged = cold_score(AdaptiveAnalysis::letkf(&ring, free)?, Lag::Frames(6))?;
    assert!(lagged < 0.9 * adapted, "{lagged} against {adapted}");

    let enkf = || AdaptiveAnalysis::enkf(&ring, free, Seed::new(1));
    let perturbed = cold_score(enkf()?, causal)?;
    // Better than the observations, although half of the variables have none.
    assert!(perturbed < 1.0, "{perturbed}");
    assert!(cold_score(enkf()?, Lag::Frames(6))? < perturbed);
    Ok(())
}
