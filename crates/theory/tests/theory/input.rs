use whorls_theory::nalgebra::{dmatrix, dvector};
use whorls_theory::{
    Covariance, Gaussian, GuidedFlow, Matrix, Measurement, Noising, Problem, Result,
};

use crate::{Case, assert_close, cases};

fn message<T>(result: Result<T>) -> String {
    result.err().expect("the input is refused").to_string()
}

#[test]
fn a_matrix_that_is_no_covariance_is_named() {
    for (matrix, reason) in [
        (dmatrix![1.0, 2.0; 2.0, 1.0], "eigenvalue -1"),
        (dmatrix![1.0, 0.5; 0.4, 1.0], "differ"),
        (dmatrix![1.0, 0.0], "1×2"),
        (dmatrix![f64::NAN], "not finite"),
        (Matrix::zeros(0, 0), "0×0"),
    ] {
        let message = message(Covariance::new("R", matrix));
        assert!(
            message.starts_with("R is not a covariance") && message.contains(reason),
            "{message}"
        );
    }
}

#[test]
fn exact_observations_are_allowed_unless_they_are_redundant() {
    let prior = Gaussian::centred(Covariance::new("Σ", dmatrix![1.0, 0.8; 0.8, 1.0]).unwrap());
    let exact = |a: Matrix| {
        let noise = Covariance::new("R", Matrix::zeros(a.nrows(), a.nrows())).unwrap();
        Problem::new(prior.clone(), Measurement::new(a, 1, noise).unwrap())
    };
    assert!(message(exact(dmatrix![1.0; 0.3])).contains("singular"));

    let problem = exact(dmatrix![1.0]).unwrap();
    let posterior = problem.posterior(&dvector![1.0]).unwrap();
    assert_close(posterior.mean(), &dvector![1.0, 0.8]);
    assert_eq!(posterior.covariance().rank(), 1);
    assert!(message(posterior.score(&dvector![0.0, 0.0], Noising::CLEAN)).contains("singular"));
    let flow = GuidedFlow::new(&prior, problem.measurement(), dvector![1.0], |_| 1.0);
    assert!(message(flow).starts_with("R is singular"));
}

#[test]
fn wrong_sizes_and_levels_are_refused() {
    let Case { problem, y, .. } = cases().next().unwrap();
    let (prior, long) = (problem.prior(), dvector![0.0, 0.0, 0.0]);
    assert!(message(problem.posterior(&long)).contains("size 3"));
    assert!(message(problem.posterior(&(y * f64::NAN))).contains("not finite"));
    assert!(prior.denoise(&long, Noising::CLEAN).is_err());
    assert!(prior.marginal(1..3).is_err() && prior.marginal(1..1).is_err());
    assert!(Noising::new(0.0, 0.0).is_err() && Noising::new(1.0, -0.1).is_err());
    let level = Noising::new(1.0, 1.0).unwrap();
    assert!(
        prior
            .reverse(prior.mean(), level, Noising::PURE_NOISE)
            .is_err()
    );
}
