//! A strict backend refuses what a CUDA recording could not repeat.

use std::sync::atomic::{AtomicU32, Ordering};

use ndarray::Array1;
use whorls_nn::candle::{Result, Tensor};
use whorls_nn::ops::{gelu, silu};
use whorls_nn::{Backend, Init, Origin, Parameters, Replay, download, scalar};
use whorls_spectral::Seed;

use crate::support::{random, values};

/// Asserts that `function` runs on the plain CPU, and fails on the strict one with this `cause`.
#[track_caller]
fn refused(
    cause: &str,
    function: impl Fn(&Tensor) -> Result<Tensor> + Clone + Send + Sync + 'static,
) {
    let run = |backend| {
        let function = function.clone();
        let mut replay = Replay::new(&backend, move |x| Ok(vec![function(&x[0])?]));
        let mut signs = [1.0, -1.0].into_iter();
        signs.try_for_each(|sign| replay.run(&[(random(&[6], 0).abs()? * sign)?]).map(drop))
    };
    run(Backend::cpu()).unwrap();
    let message = run(Backend::strict()).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn copies_between_host_and_device_are_refused() {
    refused("from the host", |x| {
        x + Backend::cpu().upload(Array1::ones(6).view())?
    });
    refused("to the host", |x| download(x).map(|_| x.clone()));
    refused("to the host", |x| x / scalar(&x.sum_all()?)?);
}

#[test]
fn work_on_other_threads_is_refused() {
    refused("another thread", |x| {
        let copies: Result<Vec<_>> = rayon::broadcast(|_| silu(x)).into_iter().collect();
        Tensor::stack(&copies?, 0)
    });
}

#[test]
fn a_result_that_depends_on_the_host_is_refused() {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    refused("depends on more", |x| {
        let step = CALLS.fetch_add(1, Ordering::Relaxed) as f32;
        x.broadcast_mul(&Tensor::new(&[step], x.device())?)
    });
}

#[test]
#[allow(
    clippy::disallowed_methods,
    reason = "the read must be one that is not watched"
)]
fn a_branch_on_values_is_refused() {
    refused("branches", |x| {
        if x.to_vec1::<f32>()?[0] > 0.0 {
            silu(x)
        } else {
            gelu(x)
        }
    });
}

#[test]
fn a_variable_is_updated_once_a_call_whatever_the_shapes() -> whorls_nn::Result<()> {
    let backend = Backend::strict();
    let (total, parameters) =
        Parameters::build(Origin::Random(Seed::new(0)), &backend, |builder| {
            builder.tensor("total", &[1], Init::ZERO)
        })?;
    let mut replay = Replay::new(&backend, move |x| {
        let sum = parameters.flatten()?.broadcast_add(&x[0].sum_all()?)?;
        parameters.assign(&sum).map(|()| vec![sum])
    });
    for length in [1, 2, 1, 1, 2] {
        let sum = replay.run(&[backend.upload(Array1::ones(length).view())?])?;
        assert_eq!(values(&sum[0]), values(&total));
    }
    assert_eq!(values(&total), [7.0]);
    Ok(())
}
