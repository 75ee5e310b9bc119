//! The continuous samplers on independent Gaussian values.

use candle_core::{DType, Device, Tensor};
use whorls_diffusion::{FlowMatching, PredictorCorrector, ReverseSde, VpSchedule};

use crate::{Gaussian, noise, values};

const DATA: Gaussian = Gaussian {
    mean: 1.0,
    deviation: 0.5,
};

fn moments(samples: &Tensor) -> (f64, f64) {
    let x = values(samples);
    let mean = x.iter().sum::<f64>() / x.len() as f64;
    (
        mean,
        x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / x.len() as f64,
    )
}

#[test]
fn the_schedules_run_from_data_to_noise() {
    for schedule in [VpSchedule::Cosine, VpSchedule::Linear] {
        let (first, last) = (schedule.level(0.0), schedule.level(1.0));
        assert!(first.signal == 1.0 && (first.noise - 0.01).abs() < 1e-12);
        assert!((last.signal - 1e-3).abs() < 1e-12);
    }
    assert_eq!(VpSchedule::Linear.level(0.25).signal, 0.75);
}

#[test]
fn corrections_inflate_the_variance_as_unadjusted_langevin_does() {
    for tau in [0.05, 0.3] {
        let sampler = PredictorCorrector::new(VpSchedule::Cosine, 128)
            .unwrap()
            .with_corrections(2, tau);
        let (mean, variance) = moments(
            &sampler
                .unwrap()
                .sample(&DATA, &mut noise(0..4, &[5000]))
                .unwrap(),
        );
        // The chain's fixed point, with δ = τ / mean(s²), is 1 + τ/2. The bounds are four standard errors.
        assert!((mean - 1.0).abs() < 0.016, "{mean}");
        assert!(
            (variance / 0.25 / (1.0 + tau / 2.0) - 1.0).abs() < 0.04,
            "τ {tau}: {variance}"
        );
    }
}

#[test]
fn sdedit_keeps_a_known_part_of_its_guess() {
    let sampler = PredictorCorrector::new(VpSchedule::Cosine, 1000).unwrap();
    let guess = Tensor::full(3.0, (2, 4), &Device::Cpu).unwrap();
    let edited = sampler
        .edit(&DATA, &guess, 250, &mut noise(0..2, &[4]))
        .unwrap();
    // The probability flow scales the distance from the mean by the ratio of the deviations.
    let level = VpSchedule::Cosine.level(0.25);
    let shrink = 0.5 / (0.5 * level.signal).hypot(level.noise);
    for (x, z) in values(&edited)
        .into_iter()
        .zip(values(&noise(0..2, &[4]).draw().unwrap()))
    {
        let expected = 1.0 + shrink * (2.0 * level.signal + level.noise * z);
        assert!((x - expected).abs() < 0.01, "{x} {expected}");
    }
    assert!(
        sampler
            .edit(&DATA, &guess, 1001, &mut noise(0..2, &[4]))
            .is_err()
    );
}

#[test]
fn flow_matching_converges_at_second_order() {
    let start = Tensor::ones(1, DType::F64, &Device::Cpu).unwrap();
    let end = |steps| {
        values(
            &FlowMatching::new(steps)
                .unwrap()
                .sample(&DATA, &start)
                .unwrap(),
        )[0]
    };
    let order = ((end(200) - end(400)) / (end(400) - end(800))).log2();
    assert!((order - 2.0).abs() < 0.15, "order {order}");
    // It starts a thousandth of the way along the path.
    assert!((end(800) - 1.5).abs() < 1e-3);
}

#[test]
fn the_reverse_sde_keeps_the_variance_in_few_steps() {
    let sampler = ReverseSde::new(32, [0.01, 100.0]).unwrap();
    let (mean, variance) = moments(&sampler.sample(&DATA, &mut noise(0..4, &[25_000])).unwrap());
    // Without the extrapolation, a quarter of the variance is lost.
    assert!(
        (mean - 1.0).abs() < 0.007 && (variance / 0.25 - 1.0).abs() < 0.08,
        "{mean} {variance}"
    );
    assert!(ReverseSde::new(32, [1.0, 0.5]).is_err());
}
