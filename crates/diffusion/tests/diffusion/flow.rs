use candle_core::{Device, Tensor};
use whorls_diffusion::ProbabilityFlow;

use crate::Gaussian;

fn error(data: &Gaussian, steps: usize) -> f64 {
    let noise = Tensor::new(&[1.3f64], &Device::Cpu).unwrap();
    let sample = ProbabilityFlow::new(steps)
        .unwrap()
        .sample(data, &noise)
        .unwrap();
    (crate::values(&sample)[0] - (data.mean + data.deviation * 1.3)).abs()
}

#[test]
fn the_flow_converges_at_second_order() {
    let data = Gaussian {
        mean: 1.0,
        deviation: 0.5f64.sqrt(),
    };
    let order = (error(&data, 64) / error(&data, 128)).log2();
    assert!((order - 2.0).abs() < 0.15, "order {order}");
}

#[test]
fn one_step_is_exact_for_data_like_the_noise() {
    assert!(
        error(
            &Gaussian {
                mean: 0.0,
                deviation: 1.0
            },
            1
        ) < 1e-14
    );
}

#[test]
fn step_counts_beyond_the_limits_are_refused() {
    assert!(ProbabilityFlow::new(0).is_err());
    assert!(ProbabilityFlow::new(ProbabilityFlow::MAX_STEPS + 1).is_err());
}
