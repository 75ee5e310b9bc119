//! The paper's networks at their published size, against the same in PyTorch.

use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::Value;
use whorls::ndarray::{Array2, Array4, ArrayView4};
use whorls::nn::candle::{self, Tensor};
use whorls::nn::ops::{Fourier, mean_square};
use whorls::nn::paper::{Fno, FnoConfig, PaperUnet, PaperUnetConfig};
use whorls::nn::{Builder, Origin, Parameters, Precision, Replay};
use whorls::spectral::Draw;
use whorls::{Assimilator, Backend, Budget, Cascade, Device, Grid, Recipe, Seed};

use crate::{median_ms, row};

/// Forward passes, and a forward and backward pass. On a GPU they use bf16, as PyTorch's training does.
pub fn networks(device: Device, torch: &Value) -> Result<()> {
    let backend = Backend::new(device, Precision::Bf16)?;
    let unet = |builder: &mut Builder| PaperUnet::new(builder, &PaperUnetConfig::kraichnan());
    let fno = |builder: &mut Builder| Fno::new(builder, &FnoConfig::kraichnan());
    let inputs = |batch, channels, n| -> Result<[Tensor; 2]> {
        let mut stream = Seed::new(0).stream(Draw::Test);
        let fields =
            Array4::from_shape_simple_fn((batch, channels, n, n), || stream.normal() as f32);
        Ok([
            backend.upload(fields.view())?,
            Tensor::zeros(batch, candle::DType::F32, backend.device())?,
        ])
    };

    let (corrector, forecaster) = (frozen(&backend, unet)?, frozen(&backend, fno)?);
    for n in [64, 256] {
        let ours = time(&backend, &inputs(1, 3, n)?, |x| {
            corrector.forward(&x[0], &x[1], Some(&x[1]))
        })?;
        row(
            &format!("Paper U-Net, {n}²"),
            ours,
            torch["unet"][n.to_string()].as_f64(),
        )?;
        let fourier = Fourier::new(Grid::new(n, n)?);
        let ours = time(&backend, &inputs(1, 1, n)?, |x| {
            forecaster.forward(&x[0], &fourier)
        })?;
        row(
            &format!("Paper FNO, {n}²"),
            ours,
            torch["fno"][n.to_string()].as_f64(),
        )?;
    }

    let (network, parameters) = Parameters::build(Origin::Random(Seed::new(0)), &backend, unet)?;
    let n = if device == Device::Cpu { 64 } else { 256 };
    let ours = time(&backend, &inputs(4, 3, n)?, |x| {
        parameters
            .gradient(&mean_square(&network.forward(&x[0], &x[1], Some(&x[1]))?, 1)?.mean_all()?)
    })?;
    row(
        &format!("Paper U-Net, training step, 4 × {n}²"),
        ours,
        torch["train"][format!("4x{n}")].as_f64(),
    )
}

/// A whole cycle of the paper preset, of 100 steps a level, with barely trained weights.
pub fn cycle(device: Device, frames: ArrayView4<f32>, torch: &Value) -> Result<()> {
    let backend = Backend::new(device, Precision::Bf16)?;
    let recipe = Recipe {
        batch: 4,
        ..Recipe::paper([32, 32], Budget::Steps(2))
    };
    let model = whorls::train(frames, &recipe, &backend, None, |_| {
        ControlFlow::Continue(())
    })?;
    let (mut filter, observation) = (Cascade::on(&model, &backend)?, Array2::zeros((32, 32)));
    let ours = median_ms(6, |_| {
        Ok(filter.assimilate(observation.view()).map(drop)?)
    })?;
    row("Paper cycle", ours, torch["cycle"].as_f64())
}

/// A network with random weights that records no gradients.
fn frozen<N>(
    backend: &Backend,
    build: impl Fn(&mut Builder) -> whorls::nn::Result<N>,
) -> Result<N> {
    let (_, parameters) = Parameters::build(Origin::Random(Seed::new(0)), &Backend::cpu(), &build)?;
    let weights = parameters.name(&parameters.flatten()?)?;
    Ok(Parameters::build(Origin::Stored(&weights), backend, build)?.0)
}

fn time(
    backend: &Backend,
    inputs: &[Tensor],
    work: impl Fn(&[Tensor]) -> candle::Result<Tensor> + Sync,
) -> Result<f64> {
    let mut replay = Replay::new(backend);
    median_ms(12, |_| {
        replay.run(inputs, |inputs| Ok(vec![work(inputs)?]))?;
        Ok(backend.device().synchronize()?)
    })
}
