//! The production samplers, given the exact denoiser, against the true posterior.

use candle_core::Tensor;
use whorls_diffusion::{
    CosineSchedule, Ddim, Denoiser, DiffusionError, Evidence, FlowMatching, GaussianDenoiser,
    MatrixGuidance, PredictorCorrector, ReverseSde, ScalarGuidance, VpSchedule, Weight, to_columns,
};
use whorls_theory::nalgebra::{self, dmatrix};
use whorls_theory::{Covariance, Gaussian, Matrix, Measurement, Moments, Problem};

use crate::{chain, noise, observation, values};

const MEMBERS: u64 = 2000;
/// No more than 20 entries are compared at a time, so exact samples pass 999 times in 1,000.
const STANDARD_ERRORS: f64 = 4.1;

type Sampler = fn(&dyn Denoiser, std::ops::Range<u64>) -> Result<Tensor, DiffusionError>;

const SDE: Sampler =
    |d, members| ReverseSde::new(64, [0.005, 30.0])?.sample(&d, &mut noise(members, &[5]));
const SAMPLERS: [(&str, Sampler); 6] = [
    ("reverse SDE", SDE),
    ("reverse SDE, mixing fast", |d, members| {
        let sampler = ReverseSde::new(64, [0.01, 100.0])?.with_mixing(6.0)?;
        sampler.sample(&d, &mut noise(members, &[5]))
    }),
    ("flow matching", |d, members| {
        FlowMatching::new(64)?.sample(&d, &noise(members, &[5]).draw()?)
    }),
    ("cosine VP", |d, members| {
        PredictorCorrector::new(VpSchedule::Cosine, 256)?.sample(&d, &mut noise(members, &[5]))
    }),
    ("linear VP", |d, members| {
        PredictorCorrector::new(VpSchedule::Linear, 1000)?.sample(&d, &mut noise(members, &[5]))
    }),
    ("DDIM", |d, members| {
        let sampler = Ddim::new(&CosineSchedule::new(1000)?, 250, 0.5, f64::INFINITY)?;
        Ok(sampler.sample(&d, &mut noise(members, &[5]))?)
    }),
];

/// The largest error of a sample mean or covariance, in its Monte Carlo standard errors. Samples
/// are whitened by `exact` first, so that well-observed directions count as much as the others.
fn worst_error(samples: &Tensor, exact: &Gaussian) -> f64 {
    let (samples, whiten) = (
        to_columns(samples).unwrap(),
        exact.covariance().map(|v| v.sqrt().recip()),
    );
    let ((size, members), found) = (samples.shape(), Moments::of(&(&whiten * &samples)).unwrap());
    let mut errors = found.covariance - Matrix::identity(size, size);
    errors.set_diagonal(&(errors.diagonal() / 2f64.sqrt()));
    (found.mean - whiten * exact.mean())
        .amax()
        .max(errors.amax())
        * (members as f64).sqrt()
}

#[test]
fn every_sampler_reaches_the_posterior_with_the_matrix_weight() {
    let (problem, y) = (chain(0.8), observation());
    let (prior, evidence) = (
        GaussianDenoiser(problem.prior().clone()),
        Evidence {
            problem: &problem,
            values: &y,
        },
    );
    let guided = MatrixGuidance::new(&prior, evidence, Weight::Stationary).unwrap();
    let exact = problem.posterior(&y.column(0).into()).unwrap();
    for (name, sampler) in SAMPLERS {
        let error = worst_error(&sampler(&guided, 0..MEMBERS).unwrap(), &exact);
        assert!(error < STANDARD_ERRORS, "{name}: {error}");
    }
}

#[test]
fn scalar_dps_misses_the_posterior_whatever_its_strength() {
    let (problem, y) = (chain(0.8), observation());
    let (prior, evidence) = (
        GaussianDenoiser(problem.prior().clone()),
        Evidence {
            problem: &problem,
            values: &y,
        },
    );
    let exact = problem.posterior(&y.column(0).into()).unwrap();
    for floor in [0.01, 0.05, 0.2] {
        for c in [0.1, 0.3, 1.0, 3.0] {
            let guided = ScalarGuidance::new(&prior, evidence, floor, c).unwrap();
            let error = SDE(&guided, 0..MEMBERS).map_or(f64::INFINITY, |x| worst_error(&x, &exact));
            assert!(
                error > 3.0 * STANDARD_ERRORS,
                "floor {floor}, C {c}: {error}"
            );
        }
    }
}

#[test]
fn scalar_dps_with_too_small_a_c_says_that_it_diverged() {
    let (problem, y) = (chain(0.8), observation());
    let evidence = Evidence {
        problem: &problem,
        values: &y,
    };
    let guided = ScalarGuidance::new(
        GaussianDenoiser(problem.prior().clone()),
        evidence,
        1e-4,
        1e-6,
    )
    .unwrap();
    for (name, sampler) in &SAMPLERS[..5] {
        let message = sampler(&guided, 0..3).unwrap_err().to_string();
        assert!(
            message.contains("diverged") && message.contains("raise C"),
            "{name}: {message}"
        );
    }
}

#[test]
fn the_posterior_scales_with_the_data_and_the_noise() {
    for scale in [1.0, 10.0] {
        let variance =
            |factor: f64| Covariance::new("Σ", dmatrix![factor * scale * scale]).unwrap();
        let measurement = Measurement::new(dmatrix![1.0], 0, variance(1.0)).unwrap();
        let problem = Problem::new(Gaussian::centred(variance(1.0)), measurement).unwrap();
        let evidence = Evidence {
            problem: &problem,
            values: &dmatrix![2.0 * scale],
        };
        let guided = MatrixGuidance::new(
            GaussianDenoiser(problem.prior().clone()),
            evidence,
            Weight::Stationary,
        );
        let sampler = ReverseSde::new(64, [0.01, 300.0]).unwrap();
        let samples = sampler
            .sample(&guided.unwrap(), &mut noise(0..MEMBERS, &[1]))
            .unwrap();
        let exact = Gaussian::new(vec![scale].into(), variance(0.5)).unwrap();
        assert!(worst_error(&samples, &exact) < STANDARD_ERRORS);
    }
}

#[test]
fn a_guided_member_is_the_same_alone_and_among_sixteen() {
    let (problem, y) = (chain(0.3), observation());
    let (prior, evidence) = (
        GaussianDenoiser(chain(0.8).prior().clone()),
        Evidence {
            problem: &problem,
            values: &y,
        },
    );
    let corrected: Sampler = |d, members| {
        let sampler = PredictorCorrector::new(VpSchedule::Cosine, 16)?.with_corrections(2, 0.3)?;
        sampler.sample(&d, &mut noise(members, &[5]))
    };
    for weight in [
        Weight::Krylov { iterations: 2 },
        Weight::LowRank { rank: 1 },
    ] {
        let guided = MatrixGuidance::new(&prior, evidence, weight).unwrap();
        for sampler in [SDE, corrected] {
            let (alone, among) = (
                sampler(&guided, 5..6).unwrap(),
                sampler(&guided, 0..16).unwrap(),
            );
            // Matrix products round differently for different numbers of columns.
            let pairs = values(&alone)
                .into_iter()
                .zip(values(&among.get(5).unwrap()));
            assert!(pairs.into_iter().all(|(a, b)| (a - b).abs() < 1e-9));
        }
    }
}
