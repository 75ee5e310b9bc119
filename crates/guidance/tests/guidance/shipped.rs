//! The shipped model, on frames from trajectories that it never saw.

use ndarray::{Array2, Axis};
use whorls_core::ObservationOperator;
use whorls_guidance::{Method, PriorModel, QgOperator, Sampling, swaths};
use whorls_io::{FrameIndex, read_fields};
use whorls_nn::Backend;

use crate::rms;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The mean relative error of one member for each of 12 frames. Each must match its observation.
fn member_error(method: Method, gappy: bool) -> f32 {
    let prior = PriorModel::shipped()
        .unwrap()
        .prior("eddy-1e4", &Backend::cpu())
        .unwrap();
    let frames = read_fields(format!("{ROOT}/../../fixtures/qg/eddy-1e4.npy")).unwrap();
    let truths: Vec<_> = frames
        .index_axis(Axis(1), 0)
        .into_outer_iter()
        .step_by(2)
        .collect();
    let mask = swaths([64, 64]).mapv(|seen| seen || !gappy);
    let mut operator = QgOperator::new(prior.grid(), 4)
        .unwrap()
        .with_mask(mask.view())
        .unwrap();
    let observations: Vec<Array2<f32>> = truths
        .iter()
        .map(|&truth| operator.apply(truth).unwrap())
        .collect();
    let frames: Vec<_> = (0..)
        .map(|i| FrameIndex::new(i, 0))
        .zip(observations.iter().map(|o| o.view()))
        .collect();

    let mut sum = 0.0;
    let samples = prior
        .sample_frames(&frames, &Sampling::new(method, 1))
        .unwrap();
    for ((members, truth), observation) in samples.iter().zip(truths).zip(&observations) {
        let member = members.index_axis(Axis(0), 0);
        // Three times the error that exact observations are allowed.
        assert!(rms((operator.apply(member).unwrap() - observation).view()) < 3e-3);
        sum += rms((&member - &truth).view()) / rms(truth);
    }
    sum / 12.0
}

#[test]
fn both_default_methods_beat_the_gaussian_posterior() {
    for (gappy, bound) in [(false, 0.23), (true, 0.48)] {
        let gaussian = member_error(Method::Gaussian, gappy);
        for method in [Method::Conditional, Method::MATRIX] {
            let error = member_error(method, gappy);
            assert!(
                error < bound && error < 0.8 * gaussian,
                "{method:?}: {error} against {gaussian}"
            );
        }
    }
}

#[test]
fn four_cases_fit_in_four_megabytes() {
    let model = PriorModel::shipped().unwrap();
    assert_eq!(
        model.config().cases,
        ["eddy-1e4", "eddy-1e3", "jet-1e4", "jet-1e3"]
    );
    let file = std::fs::metadata(format!("{ROOT}/models/qg.safetensors")).unwrap();
    assert!(file.len() <= 4_000_000);
}
