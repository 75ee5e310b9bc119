use whorls_nn::candle::{DType, Result, Tensor, Var, bail};
use whorls_nn::ops::{Fourier, conv, silu};
use whorls_nn::{Precision, Replay, scalar, values};
use whorls_spectral::Grid;

use crate::compare::{Gpu, host};
use crate::support::assert_close;

/// The kernels are the same either way, so the results are too, to the last bit.
#[test]
fn replays_equal_direct_calls_for_every_shape() -> Result<()> {
    let gpu = Gpu::new(Precision::Tf32);
    let (weight, bias) = (gpu.random(&[3, 3, 1, 1], 0), gpu.random(&[1], 1));
    let fourier = Fourier::new(Grid::new(6, 10).unwrap());
    let function = move |x: &[Tensor]| {
        let image = silu(&conv(&x[0].unsqueeze(3)?, &weight, &bias, Precision::Tf32)?)?;
        let sums = x[0].broadcast_mul(&bias)?.sum(1)?;
        Ok(vec![
            fourier.forward(&image.squeeze(3)?)?,
            sums,
            x[0].clone(),
            x[0].t()?.narrow(1, 2, 3)?,
        ])
    };
    let mut replay = Replay::new(&gpu.backend, function.clone());
    // More shapes than are kept, and the first ones again after that.
    let batches = [1, 1, 2, 1, 2, 2, 3, 4, 5, 6, 6, 1, 1, 1];
    let mut results = Vec::new();
    for (seed, batch) in (2..).zip(batches) {
        let view = gpu
            .random(&[batch + 1, 10, 6], seed)
            .narrow(0, 1, batch)?
            .t()?;
        results.push((
            replay.run(std::slice::from_ref(&view))?,
            function(&[view.contiguous()?])?,
        ));
    }
    for (found, expected) in results
        .iter()
        .flat_map(|(found, expected)| found.iter().zip(expected))
    {
        assert_close(&host(found), &host(expected), 0.0);
    }
    Ok(())
}

#[test]
fn a_variable_is_updated_once_a_call_from_any_thread() -> Result<()> {
    let gpu = Gpu::new(Precision::F32);
    let total = Var::zeros(1, DType::F32, gpu.backend.device())?;
    let sum = total.clone();
    let mut replay = Replay::new(&gpu.backend, move |x| {
        sum.set(&(sum.detach() + &x[0])?).map(|()| Vec::new())
    });
    let mut add = |steps: std::ops::Range<u8>| -> Result<()> {
        for step in steps {
            let input = Tensor::new(&[f32::from(step)], gpu.backend.device())?;
            replay.run(&[input])?;
        }
        Ok(())
    };
    std::thread::scope(|scope| scope.spawn(|| add(1..5)).join().unwrap())?;
    add(5..9)?;
    assert_eq!(scalar(&total)?, 36.0);
    Ok(())
}

#[test]
fn an_error_in_recording_leaves_the_device_usable() -> Result<()> {
    let gpu = Gpu::new(Precision::F32);
    let inputs = [gpu.random(&[8], 0)];
    let reads_back = |x: &[Tensor]| match values::<f32>(&silu(&x[0])?)?.len() {
        8 => Ok(x.to_vec()),
        _ => bail!("wrong length"),
    };
    let mut replay = Replay::new(&gpu.backend, reads_back);
    replay.run(&inputs)?;
    assert!(replay.run(&inputs).is_err());
    assert_close(&host(&silu(&inputs[0])?), &silu(&host(&inputs[0]))?, 1e-5);
    Ok(())
}

#[test]
fn replayed_sums_and_gradients_equal_direct_ones() -> Result<()> {
    let gpu = Gpu::new(Precision::F32);
    let weight = Var::from_tensor(&gpu.random(&[6, 700], 0))?;
    let function = move |x: &[Tensor]| {
        let (flat, zeros) = (x[0].flatten_all()?, x[0].zeros_like()?);
        let kept = (&zeros + &x[0])?;
        let sum = (silu(&(weight.as_tensor() + &x[0])?)? + weight.as_tensor())?;
        let mut gradients = sum.sqr()?.sum_all()?.backward()?;
        let shifted = (flat.narrow(0, 1, 400)? + flat.narrow(0, 4, 400)?)?;
        let strided = (x[0].t()? + kept.t()?.contiguous()?)?;
        let outputs = [shifted, strided, zeros.cos()?];
        Ok(gradients
            .remove(&weight)
            .into_iter()
            .chain(outputs)
            .collect())
    };
    let mut replay = Replay::new(&gpu.backend, function.clone());
    for seed in 1..5 {
        let inputs = [gpu.random(&[6, 700], seed)];
        for (found, expected) in replay.run(&inputs)?.iter().zip(function(&inputs)?) {
            assert_close(&host(found), &host(&expected), 0.0);
        }
    }
    Ok(())
}
