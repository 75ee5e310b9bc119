//! The paper's networks at their published size, against the same in PyTorch.
//!
//! On a GPU they use bf16, as PyTorch's training does.

use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use whorls::ndarray::{Array2, Axis};
use whorls::nn::candle::{self, DType, Tensor};
use whorls::nn::ops::{Fourier, mean_square};
use whorls::nn::{Builder, Origin, Parameters, Precision, Replay};
use whorls::papers::{Fno, FnoConfig, PaperUnet, PaperUnetConfig};
use whorls::{Assimilator, Backend, Budget, Cascade, Device, Grid, Recipe, Seed};

use crate::cascade::{SHIPPED, paper_cycle};
use crate::clock::measure;
use crate::data::{Data, Shape, label, noise};
use crate::table::{Row, Table};

const SHAPES: [Shape; 5] = [[48, 80], [64, 64], [256, 256], [384, 384], [1024, 1024]];

pub fn rows(table: &mut Table) {
    let device = table.args.device;
    let open = || Backend::new(device, Precision::Bf16);
    for shape in SHAPES {
        table.row(&format!("Paper U-Net, {}", label(shape)), |_, _| {
            let backend = open()?;
            let (network, weights) = frozen(&backend, unet)?;
            time(&backend, ("unet", [1, 3], shape), weights, move |x| {
                network.forward(&x[0], &x[1], Some(&x[1]))
            })
        });
    }
    let batches: &[(usize, Shape)] = match device {
        Device::Cpu => &[(4, [48, 80]), (4, [64, 64]), (16, [64, 64])],
        Device::Cuda => &[(4, [256, 256])],
    };
    for &(batch, shape) in batches {
        let name = format!("Paper U-Net, training, {batch} × {}", label(shape));
        table.row(&name, |_, _| training(batch, shape, &open()?));
    }
    let mut built = None;
    for shape @ [ny, nx] in SHAPES {
        table.row(&format!("Paper FNO, {}", label(shape)), |_, _| {
            let (backend, (network, weights)) = match &mut built {
                Some(built) => built,
                empty => {
                    let backend = open()?;
                    let (network, weights) = frozen(&backend, |builder| {
                        Fno::new(builder, &FnoConfig::kraichnan())
                    })?;
                    empty.insert((backend, (Arc::new(network), weights)))
                }
            };
            // A small grid reads only the weights of its own modes.
            let read = *weights / (64 * 64) * (ny / 2).min(64) * (nx / 2 + 1).min(64);
            let fourier = Fourier::new(Grid::new(ny, nx)?);
            let network = network.clone();
            time(backend, ("fno", [1, 1], shape), read, move |x| {
                network.forward(&x[0], &fourier)
            })
        });
    }
    // On a CPU this would take minutes, and the networks' own rows tell as much.
    if device == Device::Cuda {
        table.row("Paper cycle, 256²", |data, _| cycle(data, &open()?));
    }
}

fn unet(builder: &mut Builder) -> whorls::nn::Result<PaperUnet> {
    PaperUnet::new(builder, &PaperUnetConfig::kraichnan())
}

/// A forward and a backward pass, in parallel shards of four as the paper preset takes them.
fn training(batch: usize, shape: Shape, backend: &Backend) -> Result<Row> {
    let (network, parameters) = Parameters::build(Origin::Random(Seed::new(0)), backend, unet)?;
    time(
        backend,
        ("train", [batch, 3], shape),
        2 * parameters.count(),
        move |x| {
            let gradient = |shard: usize| {
                let (fields, zeros) = (x[0].narrow(0, 4 * shard, 4)?, x[1].narrow(0, 0, 4)?);
                let output = network.forward(&fields, &zeros, Some(&zeros))?;
                parameters.gradient(&mean_square(&output, 1)?.mean_all()?)
            };
            let gradients = (0..batch / 4).into_par_iter().map(gradient);
            let mut gradients = gradients.collect::<candle::Result<Vec<_>>>()?;
            let first = gradients.remove(0);
            gradients
                .into_iter()
                .try_fold(first, |sum, other| sum + other)
        },
    )
}

/// A whole cycle of the paper preset, of 100 steps a level, with barely trained weights.
fn cycle(data: &mut Data, backend: &Backend) -> Result<Row> {
    let mut recipe = Recipe::paper([32, 32], Budget::Steps(2));
    recipe.batch = 4;
    let frames = data.frames(SHIPPED)?.insert_axis(Axis(0));
    let model = whorls::train(frames.view(), &recipe, backend, None, |_| {
        ControlFlow::Continue(())
    })?;
    let (mut filter, observation) = (Cascade::on(&model, backend)?, Array2::zeros((32, 32)));
    let mut cycle = || Ok(filter.assimilate(observation.view())?);
    cycle()?;
    Ok(Row {
        peer: paper_cycle(SHIPPED, 1),
        ..Row::new(measure(cycle)?, SHIPPED[0] * SHIPPED[1])
    })
}

/// A network with random weights that records no gradients, and the number of its weights.
fn frozen<N>(
    backend: &Backend,
    build: impl Fn(&mut Builder) -> whorls::nn::Result<N>,
) -> Result<(N, usize)> {
    let (_, parameters) = Parameters::build(Origin::Random(Seed::new(0)), &Backend::cpu(), &build)?;
    let weights = parameters.name(&parameters.flatten()?)?;
    let (network, _) = Parameters::build(Origin::Stored(&weights), backend, build)?;
    Ok((network, parameters.count()))
}

/// The row of `work` on fields `[batch, channels, y, x]` and a zero for each sample, beside the
/// peer's `task`.
fn time(
    backend: &Backend,
    (task, [batch, channels], shape @ [ny, nx]): (&'static str, [usize; 2], Shape),
    weights: usize,
    work: impl Fn(&[Tensor]) -> candle::Result<Tensor> + Send + Sync + 'static,
) -> Result<Row> {
    let fields = backend.upload(noise(batch * channels, shape).view())?;
    let inputs = [
        fields.reshape((batch, channels, ny, nx))?,
        Tensor::zeros(batch, DType::F32, backend.device())?,
    ];
    let mut replay = Replay::new(backend, move |inputs| Ok(vec![work(inputs)?]));
    let mut run = || {
        replay.run(&inputs)?;
        Ok(backend.device().synchronize()?)
    };
    // A GPU compiles its kernels and records them in the first runs.
    if backend.kind() == Device::Cuda {
        (0..3).try_for_each(|_| run())?;
    }
    Ok(Row {
        peer: vec![(1, (task, [batch, ny, nx]))],
        ..Row::new(measure(run)?, weights + batch * (channels + 1) * ny * nx)
    })
}
