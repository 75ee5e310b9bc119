//! Single analyses, against Kalman's equations.

use nalgebra::{DMatrix, DVector};
use ndarray::{Array2, Array3, ArrayView2, array, s};
use whorls_core::{Assimilator, Estimate, Forecaster, Result};
use whorls_kalman::ensemble::{Analysis, EnsembleFilter, FilterConfig, Observer, gaspari_cohn};
use whorls_spectral::Seed;

use crate::{Identity, Outcome, assert_refused, noise, rmse, spread};

/// A local analysis that is not local, with interpolation between unevenly placed nodes.
const WIDE: Analysis = Analysis::Local {
    half_width: 1e9,
    stride: 2,
};
const ANALYSES: [Analysis; 3] = [Analysis::Perturbed, Analysis::Transform, WIDE];

fn config(analysis: Analysis) -> FilterConfig {
    FilterConfig {
        analysis,
        inflation: 1.0,
        rotate: false,
        seed: Seed::new(1),
    }
}

/// A filter of a steady field that is observed everywhere, with noise of variance 1.
fn filter(prior: &Array3<f32>, config: FilterConfig) -> Outcome<EnsembleFilter<Vec<Identity>>> {
    let shape = [prior.dim().1, prior.dim().2];
    let observer = Observer::even(Identity, shape, shape, 1.0);
    Ok(EnsembleFilter::new(
        vec![Identity, Identity, Identity],
        observer,
        prior.clone(),
        config,
    )?)
}

/// The sample mean and covariance.
fn moments<'a>(members: impl Iterator<Item = ArrayView2<'a, f32>>) -> (DVector<f64>, DMatrix<f64>) {
    let column = |x: ArrayView2<f32>| DVector::from_iterator(x.len(), x.iter().map(|&x| x.into()));
    let mut columns: DMatrix<f64> = DMatrix::from_columns(&members.map(column).collect::<Vec<_>>());
    let mean = columns.column_mean();
    columns.column_iter_mut().for_each(|mut x| x -= &mean);
    (
        mean,
        &columns * columns.transpose() / (columns.ncols() - 1) as f64,
    )
}

fn moments_of(estimate: &Estimate) -> (DVector<f64>, DMatrix<f64>) {
    moments(estimate.members.iter().map(|member| member.view()))
}

#[test]
fn three_members_and_one_observation() -> Outcome {
    let prior = array![[[-1.0]], [[0.0]], [[1.0]]];
    let estimate = filter(&prior, config(Analysis::Transform))?.assimilate(array![[2.0]].view())?;
    // Single-precision rounding.
    assert!((estimate.mean[[0, 0]] - 1.0).abs() < 1e-6);
    assert!((spread(&estimate).powi(2) - 0.5).abs() < 1e-6);
    Ok(())
}

#[test]
fn the_taper_has_its_known_values() {
    let known = [1.0, 263.0 / 384.0, 5.0 / 24.0, 19.0 / 1152.0, 0.0, 0.0];
    for (step, expected) in known.into_iter().enumerate() {
        assert!((gaspari_cohn(0.5 * step as f64) - expected).abs() < 1e-15);
    }
}

#[test]
fn every_analysis_has_kalmans_mean_and_covariance() -> Outcome {
    let (observation, deviations) = (noise((3, 5), 2), noise((3, 5), 3).abs() + 0.5);
    // Perturbed observations give the covariance only up to sampling error, about 1/√N.
    for (analysis, members, tolerance) in [
        (Analysis::Perturbed, 200, 0.25),
        (Analysis::Transform, 8, 1e-5),
        (WIDE, 8, 1e-5),
    ] {
        let prior = noise((members, 3, 5), 1);
        let (mean, covariance) = moments(prior.outer_iter());
        let vector = |x: &Array2<f32>| DVector::from_iterator(15, x.iter().map(|&x| f64::from(x)));
        let total = &covariance + DMatrix::from_diagonal(&vector(&deviations.pow2()));
        let gain = &covariance * total.try_inverse().ok_or("a singular matrix")?;

        let observer = Observer {
            noise: deviations.clone(),
            ..Observer::even(Identity, [3, 5], [3, 5], 1.0)
        };
        let config = FilterConfig {
            inflation: 1.1,
            rotate: true,
            ..config(analysis)
        };
        let mut filter = EnsembleFilter::new(vec![Identity], observer, prior, config)?;
        let found = moments_of(&filter.assimilate(observation.view())?);
        assert!((found.0 - &mean - &gain * (vector(&observation) - &mean)).amax() < 1e-5);
        assert!((found.1 - (&covariance - gain * &covariance) * 1.21).amax() < tolerance);
    }
    Ok(())
}

#[test]
fn a_missing_value_is_as_if_it_were_not_observed() -> Outcome {
    // The second variable is twice the first, so it follows it.
    let prior = array![[[-1.0, -2.0]], [[0.0, 0.0]], [[1.0, 2.0]]];
    for analysis in ANALYSES {
        let estimate =
            filter(&prior, config(analysis))?.assimilate(array![[2.0, f32::NAN]].view())?;
        assert!(rmse(estimate.mean.view(), array![[1.0, 2.0]].view()) < 1e-6);
    }
    Ok(())
}

#[test]
fn without_observations_the_forecast_is_returned_and_never_inflated() -> Outcome {
    let (prior, nothing) = (noise((5, 2, 3), 1), Array2::from_elem((2, 3), f32::NAN));
    for analysis in ANALYSES {
        let mut filter = filter(
            &prior,
            FilterConfig {
                inflation: 1.5,
                rotate: true,
                ..config(analysis)
            },
        )?;
        for _ in 0..100 {
            assert!(
                prior
                    .outer_iter()
                    .eq(filter.assimilate(nothing.view())?.members)
            );
        }
    }
    Ok(())
}

#[test]
fn an_observation_acts_only_within_its_periodic_reach() -> Outcome {
    let prior = noise((6, 8, 12), 1);
    let mut observation = Array2::from_elem((8, 12), f32::NAN);
    observation[[0, 1]] = 3.0;
    let local = Analysis::Local {
        half_width: 1.5,
        stride: 1,
    };
    let estimate = filter(&prior, config(local))?.assimilate(observation.view())?;
    let (mean, covariance) = moments(prior.outer_iter());
    // Two columns to the left and one row up, across both edges.
    let (point, taper) = (7 * 12 + 11, gaspari_cohn(5f64.sqrt() / 1.5));
    let gain = covariance[(point, 1)] / (covariance[(1, 1)] + 1.0 / taper);
    assert!(
        (f64::from(estimate.mean[[7, 11]]) - mean[point] - gain * (3.0 - mean[1])).abs() < 1e-6
    );

    // Beyond that reach, inflation would have grown the members 3,000 times.
    let mut filter = filter(
        &prior,
        FilterConfig {
            inflation: 1.5,
            ..config(local)
        },
    )?;
    for _ in 0..20 {
        let first = &filter.assimilate(observation.view())?.members[0];
        assert!(rmse(first.slice(s![.., 4..11]), prior.slice(s![0, .., 4..11])) < 1e-5);
    }
    Ok(())
}

#[test]
fn weights_are_interpolated_between_nodes() -> Outcome {
    // Every member is uniform, so the analysis is linear in the weights.
    let prior = noise((4, 1, 1), 1) + Array3::<f32>::zeros((4, 8, 12));
    let [fine, coarse] = [1, 4].map(|stride| -> Outcome<_> {
        let local = Analysis::Local {
            half_width: 2.0,
            stride,
        };
        Ok(filter(&prior, config(local))?
            .assimilate(noise((8, 12), 2).view())?
            .mean)
    });
    let (fine, coarse) = (fine?, coarse?);
    let along = |y| 0.75 * fine[[y, 8]] + 0.25 * fine[[y, 0]];
    assert!((coarse[[7, 9]] - 0.25 * along(4) - 0.75 * along(0)).abs() < 1e-6);
    Ok(())
}

struct Broken(fn(ArrayView2<f32>) -> Array2<f32>);

impl Forecaster for Broken {
    fn forecast(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        Ok(self.0(field))
    }
}

#[test]
fn a_broken_model_is_reported() -> Outcome {
    let zeros = Array2::zeros((2, 3));
    for analysis in ANALYSES {
        for (models, cause) in [
            (
                vec![Broken(|x| &x * f32::INFINITY)],
                "diverged on trajectory 0 at frame 1",
            ),
            (
                vec![Broken(|x| x.t().to_owned())],
                "the forecast has the shape [3, 2]",
            ),
            (vec![], "number of forecasters"),
        ] {
            let observer = Observer::even(Identity, [2, 3], [2, 3], 1.0);
            let mut filter =
                EnsembleFilter::new(models, observer, noise((4, 2, 3), 1), config(analysis))?;
            filter.assimilate(zeros.view())?;
            assert_refused(filter.assimilate(zeros.view()), cause);
        }
    }
    Ok(())
}

#[test]
fn bad_settings_and_observations_are_refused() -> Outcome {
    let (prior, good) = (noise((4, 2, 3), 1), config(Analysis::Transform));
    assert_refused(filter(&noise((1, 2, 3), 1), good), "number of members is 1");
    assert_refused(filter(&(&prior * f32::NAN), good), "prior is NaN");
    assert_refused(
        filter(
            &prior,
            FilterConfig {
                inflation: 0.0,
                ..good
            },
        ),
        "inflation",
    );
    assert_refused(
        filter(
            &prior,
            config(Analysis::Local {
                half_width: 1.0,
                stride: 0,
            }),
        ),
        "stride",
    );
    for (observed, deviation, cause) in [
        ([2, 3], 0.0, "noise is 0"),
        ([1, 3], 1.0, "operator's output"),
    ] {
        let observer = Observer::even(Identity, [2, 3], observed, deviation);
        assert_refused(
            EnsembleFilter::new(vec![Identity], observer, prior.clone(), good),
            cause,
        );
    }
    let mut filter = filter(&prior, good)?;
    assert_refused(filter.assimilate(Array2::zeros((3, 2)).view()), "3×2");
    assert_refused(
        filter.assimilate(Array2::from_elem((2, 3), f32::INFINITY).view()),
        "not finite",
    );
    Ok(())
}
