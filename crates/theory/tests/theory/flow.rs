use whorls_theory::{
    Closure, FlowModel, GuidedFlow, Matrix, Moments, Noising, Result, TheoryError, Vector,
};

use crate::{Case, Random, assert_close, cases, column, derivative, inverse};

/// `F = sin(Wu)` and `v = t V F`, with every derivative in closed form.
struct Sine {
    w: Matrix,
    v: Matrix,
}

impl Sine {
    fn new(random: &mut Random, size: usize) -> Self {
        Self {
            w: random.matrix(size, size) * 0.4,
            v: random.matrix(size, size),
        }
    }
}

impl FlowModel for Sine {
    fn size(&self) -> usize {
        self.w.nrows()
    }

    fn velocity(&self, t: f64, u: &Vector) -> Result<(Vector, Matrix)> {
        let (clean, jacobian) = self.denoising_map(t, u)?;
        Ok((&self.v * clean * t, &self.v * jacobian * t))
    }

    fn denoising_map(&self, _: f64, u: &Vector) -> Result<(Vector, Matrix)> {
        let phase = &self.w * u;
        Ok((
            phase.map(f64::sin),
            Matrix::from_diagonal(&phase.map(f64::cos)) * &self.w,
        ))
    }

    fn curvature(&self, _: f64, u: &Vector, q: &Vector) -> Result<Matrix> {
        let weights = (&self.w * u).map(f64::sin).component_mul(q);
        Ok(-self.w.transpose() * Matrix::from_diagonal(&weights) * &self.w)
    }
}

const T: f64 = 0.6;

fn strength(t: f64) -> f64 {
    0.5 * t
}

#[test]
fn guidance_is_the_gradient_of_the_misfit_and_splits_into_near_and_far() {
    for Case {
        problem,
        h,
        r,
        y,
        near,
        far,
        mut random,
        ..
    } in cases()
    {
        let (model, u) = (
            Sine::new(&mut random, near + far),
            random.vector(near + far),
        );
        let flow = GuidedFlow::new(&model, problem.measurement(), y.clone(), strength).unwrap();
        let (guidance, weight) = (flow.guidance(T, &u).unwrap(), inverse(r));
        let residual = |u: &Vector| &y - &h * model.denoising_map(T, u).unwrap().0;
        let direction = random.vector(near + far);
        let slope = derivative(|step| {
            let r = column(residual(&(&u + &direction * step)));
            r.transpose() * &weight * r * (-0.5 * strength(T))
        });
        assert_close(&guidance.tr_mul(&direction), &slope);

        let pulled = h.columns(0, near).transpose() * &weight * residual(&u) * strength(T);
        let jacobian = model.denoising_map(T, &u).unwrap().1;
        assert_close(
            &guidance.rows(0, near),
            &jacobian.view_range(..near, ..near).tr_mul(&pulled),
        );
        assert_close(
            &guidance.rows(near, far),
            &flow.coupling(T, &u).unwrap().tr_mul(&pulled),
        );
    }
}

#[test]
fn the_hessian_term_completes_the_jacobian() {
    for Case {
        problem,
        h,
        r,
        y,
        mut random,
        ..
    } in cases()
    {
        let (model, u) = (Sine::new(&mut random, h.ncols()), random.vector(h.ncols()));
        let flow = GuidedFlow::new(&model, problem.measurement(), y, strength).unwrap();
        let direction = random.vector(h.ncols());
        let slope = derivative(|step| column(flow.velocity(T, &(&u + &direction * step)).unwrap()));
        assert_close(
            &(flow.jacobian(T, &u, Closure::WithHessian).unwrap() * direction),
            &slope,
        );

        let seen = h * model.denoising_map(T, &u).unwrap().1;
        let expected =
            model.velocity(T, &u).unwrap().1 - seen.transpose() * inverse(r) * seen * strength(T);
        assert_close(
            &flow.jacobian(T, &u, Closure::FirstOrder).unwrap(),
            &expected,
        );
    }
}

#[test]
fn the_exact_rates_are_the_derivatives_of_an_ensemble() {
    for Case {
        problem,
        h,
        y,
        mut random,
        ..
    } in cases().take(35)
    {
        let (model, ensemble) = (
            Sine::new(&mut random, h.ncols()),
            random.matrix(h.ncols(), 5),
        );
        let flow = GuidedFlow::new(&model, problem.measurement(), y, |t| 0.1 * t).unwrap();
        let later =
            |dt: f64| Moments::of(&flow.advance(&ensemble, [T, T + dt], 4).unwrap()).unwrap();
        let rates = flow.exact_rates(T, &ensemble).unwrap();
        assert_close(&rates.mean, &derivative(|dt| column(later(dt).mean)));
        assert_close(&rates.covariance, &derivative(|dt| later(dt).covariance));
    }
}

#[test]
fn the_closure_is_exact_for_a_gaussian() {
    for Case {
        problem,
        h,
        y,
        mut random,
        ..
    } in cases()
    {
        let flow = GuidedFlow::new(problem.prior(), problem.measurement(), y, strength).unwrap();
        let ensemble = random.matrix(h.ncols(), 6);
        let exact = flow.exact_rates(T, &ensemble).unwrap();
        for closure in [Closure::FirstOrder, Closure::WithHessian] {
            let closed = flow
                .closed_rates(T, &Moments::of(&ensemble).unwrap(), closure)
                .unwrap();
            assert_close(&closed.mean, &exact.mean);
            assert_close(&closed.covariance, &exact.covariance);
        }
    }
}

#[test]
fn only_the_hessian_closure_is_exact_for_a_tight_ensemble() {
    let Case {
        problem,
        h,
        y,
        mut random,
        ..
    } = cases().nth(17).unwrap();
    let (model, centre) = (
        Sine::new(&mut random, h.ncols()),
        random.matrix(h.ncols(), 1),
    );
    let flow = GuidedFlow::new(&model, problem.measurement(), y, strength).unwrap();
    let ensemble = centre * Matrix::repeat(1, 9, 1.0) + random.matrix(h.ncols(), 9) * 1e-5;
    let exact = flow.exact_rates(T, &ensemble).unwrap().covariance;
    let [first, full] = [Closure::FirstOrder, Closure::WithHessian].map(|closure| {
        let closed = flow
            .closed_rates(T, &Moments::of(&ensemble).unwrap(), closure)
            .unwrap();
        (closed.covariance - &exact).norm() / exact.norm()
    });
    // What the full Jacobian misses is of the order of the spread.
    assert!(full < 1e-4 && first > 1e-2, "{first} {full}");
}

#[test]
fn the_blocks_follow_their_equations() {
    for Case {
        problem,
        sigma,
        y,
        near,
        far,
        mut random,
        ..
    } in cases()
    {
        let (model, mean) = (
            Sine::new(&mut random, near + far),
            random.vector(near + far),
        );
        let flow = GuidedFlow::new(&model, problem.measurement(), y, strength).unwrap();
        let split = |m: &Matrix| -> [Matrix; 4] {
            let (c, d) = (0..near, near..near + far);
            [(&c, &c), (&c, &d), (&d, &c), (&d, &d)]
                .map(|(i, j)| m.view_range(i.clone(), j.clone()).into())
        };
        for closure in [Closure::FirstOrder, Closure::WithHessian] {
            let [jcc, jcd, jdc, jdd] = &split(&flow.jacobian(T, &mean, closure).unwrap());
            let [scc, scd, sdc, sdd] = &split(&sigma);
            let moments = Moments {
                mean: mean.clone(),
                covariance: sigma.clone(),
            };
            let blocks = flow.block_rates(T, &moments, closure).unwrap();
            let (near, far) = (jcc * scc + jcd * sdc, jdc * scd + jdd * sdd);
            assert_close(&blocks.near, &(&near + near.transpose()));
            assert_close(
                &blocks.cross,
                &(jcc * scd + jcd * sdd + scc * jdc.transpose() + scd * jdd.transpose()),
            );
            assert_close(&blocks.far, &(&far + far.transpose()));
        }
    }
}

#[test]
fn without_guidance_the_moments_follow_the_noised_prior() {
    for Case { problem, h, y, .. } in cases().take(10) {
        let flow = GuidedFlow::new(problem.prior(), problem.measurement(), y, |_| 0.0).unwrap();
        let start = Moments {
            mean: Vector::zeros(h.ncols()),
            covariance: Matrix::identity(h.ncols(), h.ncols()),
        };
        let end = flow
            .evolve(&start, [0.0, 0.8], 600, Closure::FirstOrder)
            .unwrap();
        let expected = problem.prior().noised(Noising::new(0.8, 0.2).unwrap());
        assert_close(&end.covariance, expected.covariance().matrix());
    }
}

#[test]
fn a_stiff_flow_says_that_it_diverged() {
    let Case {
        problem,
        h,
        y,
        mut random,
        ..
    } = cases().nth(4).unwrap();
    let flow = GuidedFlow::new(problem.prior(), problem.measurement(), y, |_| 1e9).unwrap();
    let result = flow.advance(&random.matrix(h.ncols(), 2), [0.0, 1.0], 50);
    assert!(matches!(result, Err(TheoryError::Diverged(_))));
}
