use whorls_theory::nalgebra::{dmatrix, dvector};
use whorls_theory::{Covariance, Gaussian, Matrix, Measurement, Noising, Problem};

use crate::{Case, TOLERANCE, assert_close, cases, inverse, noised};

fn problem(sigma: Matrix, a: Matrix, r: Matrix) -> Problem {
    let far = sigma.nrows() - a.ncols();
    let measurement = Measurement::new(a, far, Covariance::new("R", r).unwrap()).unwrap();
    Problem::new(
        Gaussian::centred(Covariance::new("Σ", sigma).unwrap()),
        measurement,
    )
    .unwrap()
}

#[test]
fn the_worked_example() {
    let problem = problem(dmatrix![1.0, 0.8; 0.8, 1.0], dmatrix![1.0], dmatrix![0.25]);
    let y = dvector![1.0];
    assert_close(problem.posterior(&y).unwrap().mean(), &dvector![0.8, 0.64]);
    assert_close(
        problem.far_posterior(&y).unwrap().covariance().matrix(),
        &dmatrix![0.488],
    );
    assert!((problem.information(Noising::CLEAN).unwrap() - 0.35872).abs() < 5e-6);
}

#[test]
fn the_posterior_scales_with_the_data_and_the_noise() {
    for scale in [1.0, 10.0, 1e-12, 1e12] {
        let variance = dmatrix![scale * scale];
        let problem = problem(variance.clone(), dmatrix![1.0], variance);
        let posterior = problem.posterior(&dvector![2.0 * scale]).unwrap();
        assert_close(&(posterior.mean() / scale), &dvector![1.0]);
        assert_close(
            &(posterior.covariance().variances() / scale.powi(2)),
            &dvector![0.5],
        );
    }
}

#[test]
fn the_posterior_matches_both_closed_forms() {
    for Case {
        problem,
        sigma,
        h,
        r,
        y,
        is_singular,
        ..
    } in cases()
    {
        let posterior = problem.posterior(&y).unwrap();
        let gain = &sigma * h.transpose() * inverse(&h * &sigma * h.transpose() + &r);
        assert_close(posterior.mean(), &(&gain * &y));
        assert_close(
            posterior.covariance().matrix(),
            &(&sigma - gain * &h * &sigma),
        );
        if !is_singular {
            let pull = h.transpose() * inverse(r);
            let covariance = inverse(inverse(sigma) + &pull * h);
            assert_close(posterior.covariance().matrix(), &covariance);
            assert_close(posterior.mean(), &(covariance * pull * y));
        }
    }
}

#[test]
fn a_prior_mean_shifts_the_posterior() {
    for Case {
        problem,
        h,
        y,
        mut random,
        ..
    } in cases()
    {
        let mean = random.vector(h.ncols());
        let prior = Gaussian::new(mean.clone(), problem.prior().covariance().clone()).unwrap();
        let shifted = Problem::new(prior, problem.measurement().clone()).unwrap();
        let expected = problem.posterior(&y).unwrap().mean() + &mean;
        assert_close(
            shifted.posterior(&(y + h * mean)).unwrap().mean(),
            &expected,
        );
    }
}

#[test]
fn the_far_state_learns_only_through_the_cross_covariance() {
    for Case {
        problem,
        sigma,
        h,
        r,
        y,
        near,
        far,
        ..
    } in cases()
    {
        let cross = sigma.rows(near, far) * h.transpose();
        let weight = inverse(&h * &sigma * h.transpose() + r);
        let (posterior, reduction) = (
            problem.far_posterior(&y).unwrap(),
            problem.reduction().unwrap(),
        );
        assert_close(posterior.mean(), &(&cross * &weight * &y));
        assert_close(reduction.matrix(), &(&cross * weight * cross.transpose()));
        let remaining = sigma.view_range(near.., near..) - reduction.matrix();
        assert_close(posterior.covariance().matrix(), &remaining);

        // The range of Δ holds that of Σ_DC Aᵀ and is no larger.
        let basis = reduction.range();
        assert_close(&(&basis * basis.transpose() * &cross), &cross);
        assert_eq!(reduction.rank(), cross.rank(1e-9));
        assert!(reduction.rank() <= y.len());
    }
}

#[test]
fn an_uncorrelated_far_state_learns_nothing() {
    // D is correlated with the second near component, which A does not see.
    let sigma = dmatrix![1.0, 0.0, 0.0; 0.0, 1.0, 0.7; 0.0, 0.7, 1.0];
    let problem = problem(sigma, dmatrix![2.0, 0.0], dmatrix![0.1]);
    assert_eq!(problem.reduction().unwrap().rank(), 0);
    assert_eq!(problem.information(Noising::CLEAN).unwrap(), 0.0);
}

#[test]
fn information_is_a_ratio_of_determinants() {
    for Case {
        problem,
        sigma,
        h,
        r,
        y,
        near,
        is_singular,
        mut random,
        ..
    } in cases()
    {
        let before: Matrix = sigma.view_range(near.., near..).into();
        let after = problem
            .far_posterior(&y)
            .unwrap()
            .covariance()
            .matrix()
            .clone();
        let clean = (!is_singular).then_some(Noising::CLEAN);
        for level in [random.level()].into_iter().chain(clean) {
            let ratio = noised(&before, level).determinant() / noised(&after, level).determinant();
            assert!((problem.information(level).unwrap() - 0.5 * ratio.ln()).abs() < TOLERANCE);
        }

        // From the side of Y, a singular prior needs no limit: I = ½ log(det S / det Cov[Y | D]).
        let (s, cross) = (
            &h * &sigma * h.transpose() + r,
            &h * sigma.columns_range(near..),
        );
        let given = &s - &cross * before.pseudo_inverse(1e-10).unwrap() * cross.transpose();
        let expected = 0.5 * (s.determinant() / given.determinant()).ln();
        assert!((problem.information(Noising::CLEAN).unwrap() - expected).abs() < TOLERANCE);
    }
}

#[test]
fn the_spectrum_holds_the_eigenvalues_of_the_relative_reduction() {
    for Case {
        problem,
        sigma,
        near,
        far,
        ..
    } in cases().filter(|case| !case.is_singular)
    {
        let relative = inverse(sigma.view_range(near.., near..).into())
            * problem.reduction().unwrap().matrix();
        let kappa = problem.information_spectrum(Noising::CLEAN).unwrap();
        // The first `far` power sums fix a set of `far` numbers.
        for power in 1..=far as u32 {
            let sum: f64 = kappa.iter().map(|k| k.powi(power as i32)).sum();
            assert!((sum - relative.pow(power).trace()).abs() < TOLERANCE);
        }
    }
}

#[test]
fn information_rises_with_the_signal_to_its_clean_value() {
    for Case { problem, .. } in cases() {
        let noisy = [1e3, 3.0, 1.0, 0.3, 1e-3].map(|sigma| Noising::new(1.0, sigma).unwrap());
        let levels = [Noising::PURE_NOISE]
            .into_iter()
            .chain(noisy)
            .chain([Noising::CLEAN]);
        let information: Vec<_> = levels
            .map(|level| problem.information(level).unwrap())
            .collect();
        assert_eq!(information[0], 0.0);
        assert!(
            information
                .windows(2)
                .all(|pair| pair[0] <= pair[1] + TOLERANCE)
        );
    }
}
