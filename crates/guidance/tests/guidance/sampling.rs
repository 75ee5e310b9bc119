//! Sampling with a network that has learned nothing, so that the Gaussian posterior is the answer.

use ndarray::{Array2, Axis, s};
use whorls_core::ObservationOperator;
use whorls_diffusion::Weight;
use whorls_guidance::{Method, Prior, PriorRecipe, QgOperator, Sampler, Sampling};
use whorls_io::FrameIndex;
use whorls_nn::Backend;
use whorls_spectral::Seed;

use crate::{SHAPE, assert_refused, fit, rms, toy_case, toy_frames, toy_recipe};

fn prior(observed_share: f64) -> Prior {
    let recipe = PriorRecipe {
        observed_share,
        ..toy_recipe(1)
    };
    let model = fit(&[toy_case("toy", &toy_frames(|x| 5.0 + 3.0 * x))], &recipe).unwrap();
    model.prior("toy", &Backend::cpu()).unwrap()
}

/// A frame whose right third is missing.
fn observation(prior: &Prior) -> Array2<f32> {
    let mask = Array2::from_shape_fn(SHAPE, |(_, x)| x < 8);
    let mut operator = QgOperator::new(prior.grid(), 2)
        .unwrap()
        .with_mask(mask.view())
        .unwrap();
    operator
        .apply(toy_frames(|x| 5.0 + 3.0 * x).slice(s![7, 0, .., ..]))
        .unwrap()
}

#[test]
fn conditional_and_matrix_sampling_give_the_gaussian_posterior() {
    let (prior, members) = (prior(0.5), 256);
    let (observation, deviation) = (observation(&prior), prior.climate().deviation() as f32);
    for (method, sampler, error) in [
        (Method::Gaussian, Sampler::ReverseSde, 1.0),
        (Method::Conditional, Sampler::ReverseSde, 1.0),
        (Method::Conditional, Sampler::FlowMatching, 0.0),
        (Method::MATRIX, Sampler::ReverseSde, 0.0),
        (Method::Matrix(Weight::Stationary), Sampler::ReverseSde, 0.0),
        (
            Method::Matrix(Weight::Krylov { iterations: 2 }),
            Sampler::FlowMatching,
            1.0,
        ),
    ] {
        let sampling = Sampling {
            sampler,
            error: Some(error),
            ..Sampling::new(method, members)
        };
        let samples = prior.sample(observation.view(), &sampling).unwrap();
        let reading = prior.read(observation.view(), &sampling).unwrap();
        let map =
            |values: &[f64]| Array2::from_shape_fn(SHAPE, |(y, x)| values[y * SHAPE[1] + x] as f32);
        let anomaly = map(reading
            .problem()
            .posterior_mean(reading.evidence().values)
            .unwrap()
            .as_slice());
        let variance = 1.0 - map(reading.problem().variance_reduction().unwrap().as_slice());

        let scores = (samples - prior.climate().mean() - anomaly * deviation)
            / (variance.sqrt() * deviation);
        // The mean of 256 standard scores has a standard error of 1/16.
        let (bias, spread) = (
            rms(scores.mean_axis(Axis(0)).unwrap().view()),
            rms(scores.view()),
        );
        assert!(
            bias < 1.6 / 16.0 && (spread - 1.0).abs() < 0.05,
            "{method:?}: {bias} {spread}"
        );
    }
}

#[test]
fn a_member_depends_only_on_its_own_frame_and_number() {
    let prior = prior(0.5);
    let (gappy, whole) = (observation(&prior), Array2::from_elem(SHAPE, 4.0));
    let frames = [(0, whole.view()), (1, gappy.view()), (2, gappy.view())]
        .map(|(time, frame)| (FrameIndex::new(0, time), frame));
    let dps = Method::Dps {
        c: 0.1,
        floor: 1e-2,
    };
    for method in [
        Method::Gaussian,
        Method::SDEDIT,
        dps,
        Method::MATRIX,
        Method::Conditional,
        Method::CLASSIFIER_FREE,
    ] {
        let sampling = |members| Sampling {
            steps: 16,
            ..Sampling::new(method, members)
        };
        let among = prior.sample_frames(&frames, &sampling(5)).unwrap();
        let alone = prior.sample_frames(&frames[2..], &sampling(1)).unwrap();
        let reseeded = prior
            .sample_frames(
                &frames[2..],
                &Sampling {
                    seed: Seed::new(1),
                    ..sampling(1)
                },
            )
            .unwrap();
        let distance =
            |other: &ndarray::Array3<f32>| rms((&alone[0] - &other.index_axis(Axis(0), 0)).view());
        assert!(distance(&among[2]) < 1e-3, "{method:?}");
        assert!(
            distance(&among[1]) > 0.1 && distance(&reseeded[0]) > 0.1,
            "{method:?}"
        );
    }
}

#[test]
fn one_value_a_block_reads_like_the_repeated_blocks() {
    let prior = prior(0.5);
    let (fine, sampling) = (observation(&prior), Sampling::new(Method::Conditional, 1));
    let coarse = fine.slice(s![..;2, ..;2]);
    assert_eq!(
        prior.sample(coarse, &sampling).unwrap(),
        prior.sample(fine.view(), &sampling).unwrap()
    );
}

#[test]
fn with_nothing_observed_every_guidance_draws_from_the_prior() {
    let (prior, nothing) = (prior(0.5), Array2::from_elem(SHAPE, f32::NAN));
    let draw = |method| {
        let sampling = Sampling {
            method,
            ..Sampling::new(Method::MATRIX, 8)
        };
        prior.sample(nothing.view(), &sampling).unwrap()
    };
    let samples = draw(Method::Conditional);
    let spread = f64::from(rms((&samples - &prior.climate().mean()).view()));
    assert!((spread / prior.climate().deviation() - 1.0).abs() < 0.3);
    for method in [
        Method::MATRIX,
        Method::Matrix(Weight::LowRank { rank: 2 }),
        Method::DPS,
        Method::CLASSIFIER_FREE,
    ] {
        assert!(rms((draw(method) - &samples).view()) < 1e-3, "{method:?}");
    }
}

#[test]
fn a_model_offers_only_what_it_learned() {
    let (unconditional, conditional) = (prior(0.0), prior(1.0));
    assert_eq!(unconditional.default_method(), Method::MATRIX);
    assert_eq!(conditional.default_method(), Method::Conditional);
    let usual = |method| Sampling::new(method, 1);
    assert_refused(
        unconditional.check(&usual(Method::Conditional)),
        "use matrix",
    );
    assert_refused(
        conditional.check(&usual(Method::CLASSIFIER_FREE)),
        "use conditional",
    );
    assert_refused(
        conditional.check(&Sampling {
            scale: Some(4),
            ..usual(Method::Conditional)
        }),
        "scale 4",
    );
}

#[test]
fn bad_observations_and_settings_are_refused() {
    let prior = prior(0.5);
    let (good, usual) = (observation(&prior), Sampling::new(Method::Conditional, 1));
    assert_refused(prior.sample(good.t(), &usual), "the observation is 12×8");
    assert_refused(
        prior.sample((&good * 1e4).view(), &usual),
        "check the units",
    );
    assert_refused(
        prior.sample((&good * f32::INFINITY).view(), &usual),
        "check the units",
    );
    for (sampling, cause) in [
        (
            Sampling {
                members: 0,
                ..usual
            },
            "members",
        ),
        (Sampling { steps: 0, ..usual }, "0 steps"),
        (
            Sampling {
                error: Some(-1.0),
                ..usual
            },
            "observation error",
        ),
        (Sampling::new(Method::SdEdit { start: 2.0 }, 1), "SDEdit"),
        (
            Sampling::new(
                Method::Dps {
                    c: 1e-9,
                    floor: 1e-9,
                },
                1,
            ),
            "diverged",
        ),
    ] {
        assert_refused(prior.sample(good.view(), &sampling), cause);
    }
}

#[test]
fn scalar_dps_is_sound_or_says_that_it_diverged() {
    let prior = prior(0.5);
    let (observation, mut diverged) = (observation(&prior), 0);
    for step in 0..40 {
        let method = Method::Dps {
            c: 1e-3 * 0.85f64.powi(step),
            floor: 0.0,
        };
        match prior.sample(observation.view(), &Sampling::new(method, 1)) {
            Ok(member) => {
                let size = f64::from(rms((member - prior.climate().mean()).view()));
                assert!(
                    size < 6.0 * prior.climate().deviation(),
                    "{method:?}: {size}"
                );
            }
            refused => {
                assert_refused(refused, "diverged");
                diverged += 1;
            }
        }
    }
    assert!((1..40).contains(&diverged), "{diverged}");
}
