//! One evaluation of each guidance against its formula.

use candle_core::Tensor;
use whorls_diffusion::{
    ClassifierFree, Denoiser, Evidence, GaussianDenoiser, MatrixGuidance, NoiseLevel,
    ScalarGuidance, Weight, to_columns,
};
use whorls_theory::{Matrix, Problem};

use crate::{chain, noise, observation};

const LEVEL: NoiseLevel = NoiseLevel {
    signal: 0.6,
    noise: 0.9,
};

fn noisy() -> Tensor {
    noise(0..3, &[5]).draw().unwrap()
}

fn estimate(denoiser: &impl Denoiser) -> Matrix {
    to_columns(&denoiser.denoise(&noisy(), LEVEL).unwrap()).unwrap()
}

fn denoisers(problem: &Problem) -> [GaussianDenoiser; 2] {
    let posterior = problem.posterior(&observation().column(0).into()).unwrap();
    [problem.prior().clone(), posterior].map(GaussianDenoiser)
}

/// The error of matrix guidance whose Gaussian approximation has the correlation `rho`.
fn error(rho: f64, weight: Weight) -> f64 {
    let [prior, posterior] = denoisers(&chain(0.8));
    let evidence = Evidence {
        problem: &chain(rho),
        values: &observation(),
    };
    (estimate(&MatrixGuidance::new(prior, evidence, weight).unwrap()) - estimate(&posterior)).amax()
}

#[test]
fn every_matrix_weight_is_exact_for_a_gaussian() {
    for weight in [
        Weight::Stationary,
        Weight::Krylov { iterations: 5 },
        Weight::LowRank { rank: 2 },
    ] {
        assert!(error(0.8, weight) < 1e-9, "{weight:?}");
    }
}

#[test]
fn refinement_repairs_a_wrong_gaussian_approximation() {
    let krylov = [1, 2, 3].map(|iterations| error(0.1, Weight::Krylov { iterations }));
    let low_rank = [1, 2, 9].map(|rank| error(0.1, Weight::LowRank { rank }));
    assert!(error(0.1, Weight::Stationary) > 0.05);
    // Three directions span the three measurements.
    assert!(krylov[0] > krylov[1] && krylov[2] < 1e-9, "{krylov:?}");
    assert!(
        low_rank[0] < krylov[0] && low_rank[1] < 1e-9 && low_rank[2] < 1e-9,
        "{low_rank:?}"
    );
}

#[test]
fn scalar_guidance_adds_the_gradient_of_the_misfit_to_the_score() {
    let (problem, y) = (chain(0.8), observation());
    let [prior, _] = denoisers(&problem);
    let guided = ScalarGuidance::new(
        &prior,
        Evidence {
            problem: &problem,
            values: &y,
        },
        0.1,
        0.4,
    )
    .unwrap();
    let (h, b) = (
        problem.measurement().operator(),
        problem.prior().denoiser_gain(LEVEL.noising().unwrap()),
    );
    let residual = &y * Matrix::repeat(1, 3, 1.0) - h * estimate(&prior);
    let score = (h * b).transpose() * residual / (0.1 + 0.4 * 1.5 * 1.5);
    assert!((estimate(&guided) - estimate(&prior) - score * (0.81 / 0.6)).amax() < 1e-12);
}

#[test]
fn classifier_free_guidance_extrapolates_the_noise() {
    let [prior, posterior] = denoisers(&chain(0.8));
    let epsilon = |d: &dyn Denoiser| {
        (to_columns(&noisy()).unwrap() - estimate(&d) * LEVEL.signal) / LEVEL.noise
    };
    let expected = epsilon(&prior) + (epsilon(&posterior) - epsilon(&prior)) * 1.25;
    let mixed = ClassifierFree::new(&prior, &posterior, 1.25).unwrap();
    assert!((epsilon(&mixed) - expected).amax() < 1e-12);
}

#[test]
fn bad_settings_and_observations_are_refused() {
    let problem = chain(0.8);
    let [prior, _] = denoisers(&problem);
    let evidence = Evidence {
        problem: &problem,
        values: &Matrix::zeros(3, 2),
    };
    assert!(MatrixGuidance::new(&prior, evidence, Weight::Krylov { iterations: 0 }).is_err());
    assert!(ScalarGuidance::new(&prior, evidence, 0.1, f64::NAN).is_err());
    let guided = MatrixGuidance::new(&prior, evidence, Weight::Stationary).unwrap();
    assert!(
        guided
            .denoise(&noisy(), LEVEL)
            .unwrap_err()
            .to_string()
            .contains("3×2")
    );
}
