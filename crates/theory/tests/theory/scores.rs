use whorls_theory::{Gain, Gaussian, LinearGaussian, Matrix, Noising, Vector};

use crate::{Case, assert_close, cases, column, derivative, inverse, noised};

#[test]
fn the_denoiser_and_gamma_match_their_definitions() {
    for Case {
        problem,
        sigma,
        h,
        r,
        mut random,
        ..
    } in cases()
    {
        let (level, u, prior) = (random.level(), random.vector(h.ncols()), problem.prior());
        let precision = inverse(noised(&sigma, level));
        let b = &sigma * &precision * level.alpha();
        let p = &sigma - &b * &sigma * level.alpha();
        assert_close(&prior.score(&u, level).unwrap(), &(-precision * &u));
        assert_close(&prior.denoiser_gain(level), &b);
        assert_close(&prior.denoise(&u, level).unwrap(), &(b * u));
        assert_close(prior.uncertainty(level).matrix(), &p);
        assert_close(
            &problem.gamma(level).unwrap(),
            &(&h * p * h.transpose() + r),
        );
    }
}

#[test]
fn guidance_turns_the_prior_score_into_the_posterior_score() {
    for Case {
        problem,
        h,
        y,
        mut random,
        ..
    } in cases()
    {
        let (level, u) = (random.level(), random.vector(h.ncols()));
        let (prior, posterior) = (problem.prior(), problem.posterior(&y).unwrap());
        let score = posterior.score(&u, level).unwrap();
        let precision = inverse(noised(posterior.covariance().matrix(), level));
        assert_close(
            &score,
            &(-precision * (&u - posterior.mean() * level.alpha())),
        );
        let guidance = problem.guidance(&u, &y, level).unwrap();
        assert_close(&(prior.score(&u, level).unwrap() + guidance), &score);

        // The same identity for the denoisers.
        let estimate = prior.denoise(&u, level).unwrap();
        let update = Gain::new(&problem, level)
            .unwrap()
            .update(&column(y - h * &estimate));
        assert_close(
            &(column(estimate) + update.unwrap()),
            &posterior.denoise(&u, level).unwrap(),
        );
    }
}

#[test]
fn the_far_score_is_the_full_score_only_at_the_expected_near_state() {
    let mut differing = 0;
    for Case {
        problem,
        y,
        near,
        far,
        mut random,
        ..
    } in cases()
    {
        let (level, u) = (random.level(), random.vector(near + far));
        let (posterior, d): (_, Vector) =
            (problem.posterior(&y).unwrap(), u.rows(near, far).into());
        let marginal = problem.far_posterior(&y).unwrap().score(&d, level).unwrap();
        let full = posterior.score(&u, level).unwrap();
        differing += usize::from((full.rows(near, far) - &marginal).norm() > 1e-3);

        // E[Uₜ | Dₜ = d] = αμ − Q[:, D] s(d|y).
        let noisy = posterior.noised(level);
        let expected = noisy.mean() - noisy.covariance().matrix().columns(near, far) * &marginal;
        assert_close(&expected.rows(near, far), &d);
        assert_close(
            &posterior.score(&expected, level).unwrap().rows(near, far),
            &marginal,
        );
    }
    assert!(differing > 190, "{differing}");
}

/// The matrix of the affine map `f`.
fn linear_part(size: usize, f: impl Fn(&Vector) -> Vector) -> Matrix {
    let origin = f(&Vector::zeros(size));
    let images = Matrix::identity(size, size);
    let images: Vec<_> = images
        .column_iter()
        .map(|axis| f(&axis.into()) - &origin)
        .collect();
    Matrix::from_columns(&images)
}

#[test]
fn both_reverse_processes_end_in_the_posterior() {
    for Case {
        problem,
        h,
        y,
        mut random,
        ..
    } in cases()
    {
        let (posterior, from) = (problem.posterior(&y).unwrap(), random.level());
        let start = posterior.noised(from);
        let pushed = |map: Matrix| &map * start.covariance().matrix() * map.transpose();
        let lighter = Noising::new(1.5 * from.alpha(), 0.5 * from.sigma()).unwrap();
        for to in [lighter, Noising::CLEAN] {
            let end = posterior.noised(to);
            let flow = |u: &Vector| posterior.transport(u, from, to).unwrap();
            assert_close(&flow(start.mean()), end.mean());
            assert_close(
                &pushed(linear_part(h.ncols(), flow)),
                end.covariance().matrix(),
            );

            let step = |u: &Vector| -> Gaussian { posterior.reverse(u, from, to).unwrap() };
            let spread = pushed(linear_part(h.ncols(), |u| step(u).mean().clone()));
            let kernel = step(start.mean());
            assert_close(kernel.mean(), end.mean());
            assert_close(
                &(spread + kernel.covariance().matrix()),
                end.covariance().matrix(),
            );
        }
    }
}

#[test]
fn the_transport_moves_along_the_guided_score() {
    for Case {
        problem,
        h,
        y,
        mut random,
        ..
    } in cases()
    {
        // With α = 1 the probability flow is du/dσ = −σ s(u|y), and here σ = 1.
        let at = |offset: f64| Noising::new(1.0, 1.0 + offset).unwrap();
        let (posterior, u) = (problem.posterior(&y).unwrap(), random.vector(h.ncols()));
        let velocity =
            derivative(|offset| column(posterior.transport(&u, at(0.0), at(offset)).unwrap()));
        let score = problem.prior().score(&u, at(0.0)).unwrap()
            + problem.guidance(&u, &y, at(0.0)).unwrap();
        assert_close(&velocity, &-score);
    }
}
