//! The paper's networks, against their published sizes and against PyTorch.

use std::path::PathBuf;

use whorls_nn::candle::{Device, Module, Tensor, Var, safetensors};
use whorls_nn::ops::Fourier;
use whorls_nn::{Arrays, Backend, Builder, Origin, Parameters, Result, download};
use whorls_papers::{
    Dimensions, Edsr, EdsrConfig, Fno, FnoConfig, PaperUnet, PaperUnetConfig, import_fno,
    import_unet,
};
use whorls_spectral::{Grid, Seed};

use crate::support::{assert_close, check_parameters, random};

pub fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../../fixtures/paper", name]
        .iter()
        .collect()
}

/// The tensors of the fixture `file` whose names start with `prefix`, without it.
pub fn load(file: &str, prefix: &str) -> Arrays {
    let tensors = safetensors::load(fixture(file), &Device::Cpu).unwrap();
    let named = tensors.iter().filter_map(|(name, tensor)| {
        Some((
            name.strip_prefix(prefix)?.to_owned(),
            download(tensor).unwrap(),
        ))
    });
    named.collect()
}

pub fn dump(prefix: &str) -> Arrays {
    load("dump.safetensors", prefix)
}

pub fn tensor(arrays: &Arrays, name: &str) -> Tensor {
    Backend::cpu().upload(arrays[name].view()).unwrap()
}

pub fn fourier(fields: &Tensor) -> Fourier {
    Fourier::new(Grid::new(fields.dims()[2], fields.dims()[3]).unwrap())
}

fn fresh<N>(build: impl FnOnce(&mut Builder) -> Result<N>) -> Result<(N, Parameters)> {
    Parameters::build(Origin::Random(Seed::new(1)), &Backend::cpu(), build)
}

fn assign(parameters: &Parameters, weights: &Arrays) -> Result<()> {
    Ok(parameters
        .iter()
        .try_for_each(|(name, var)| var.set(&tensor(weights, name)))?)
}

/// Asserts that each parameter's gradient of the mean square of `output` is within 1e-4 of PyTorch's.
fn check_against(expected: &Arrays, parameters: &Parameters, output: &Tensor) -> Result<()> {
    let found = parameters.name(&parameters.gradient(&output.sqr()?.mean_all()?)?)?;
    assert!(found.keys().eq(expected.keys()));
    for (name, expected) in expected {
        let [error, size] = [&(&found[name] - expected), expected].map(|a| a.pow2().sum().sqrt());
        // A norm with one channel a group all but cancels the bias and FiLM before it. What is left
        // of their gradients is small beside the rounding of the terms that cancel.
        let cancelled = ["film", "conv1.bias", "conv2.bias"]
            .iter()
            .any(|part| name.contains(part));
        assert!(
            error <= 1e-4 * size || cancelled && error < 2e-6,
            "{name}: {error:e} of {size:e}"
        );
    }
    Ok(())
}

#[test]
fn parameter_counts_are_the_published_ones() -> Result<()> {
    let fno = |config| Parameters::count_of(|builder| Fno::new(builder, &config));
    let unet = |config| Parameters::count_of(|builder| PaperUnet::new(builder, &config));
    assert_eq!(fno(FnoConfig::kraichnan())?, 67_113_697);
    assert_eq!(fno(FnoConfig::burgers())?, 790_753);
    assert_eq!(unet(PaperUnetConfig::kraichnan())?, 4_171_537);
    assert_eq!(unet(PaperUnetConfig::one_shot())?, 6_970_689);
    assert_eq!(
        Parameters::count_of(|builder| Edsr::new(builder, &EdsrConfig::kraichnan()))?,
        1_662_977
    );
    // Not published: PyTorch's count for the 2D layout with windows of three.
    assert_eq!(unet(PaperUnetConfig::burgers())?, 2_757_953);
    Ok(())
}

#[test]
fn the_unet_and_its_gradients_match_pytorch() -> Result<()> {
    let (all, (config, weights)) = (dump(""), import_unet(&dump("unet.")).unwrap());
    let (net, parameters) = fresh(|builder| PaperUnet::new(builder, &config))?;
    assign(&parameters, &weights)?;
    let noisy = Var::from_tensor(&tensor(&all, "noisy"))?.into_inner();
    let fields = Tensor::cat(
        &[
            noisy.clone(),
            tensor(&all, "forecast"),
            tensor(&all, "coarse"),
        ],
        1,
    )?;
    let output = net.forward(&fields, &tensor(&all, "step"), Some(&tensor(&all, "level")))?;
    assert_close(&output, &tensor(&all, "unet_output"), 1e-4);
    let gradients = output.sqr()?.mean_all()?.backward()?;
    assert_close(
        gradients.get(&noisy).unwrap(),
        &tensor(&all, "grad.noisy"),
        1e-4,
    );
    check_against(
        &import_unet(&dump("grad.unet.")).unwrap().1,
        &parameters,
        &output,
    )
}

#[test]
fn the_fno_and_its_gradients_match_pytorch() -> Result<()> {
    let (all, (config, weights)) = (dump(""), import_fno(&dump("fno.")).unwrap());
    let (net, parameters) = fresh(|builder| Fno::new(builder, &config))?;
    assign(&parameters, &weights)?;
    let field = tensor(&all, "forecast");
    let output = net.forward(&field, &fourier(&field))?;
    assert_close(&output, &tensor(&all, "fno_output"), 1e-4);
    check_against(
        &import_fno(&dump("grad.fno.")).unwrap().1,
        &parameters,
        &output,
    )
}

fn small_unet(dimensions: Dimensions, extras: bool) -> PaperUnetConfig {
    PaperUnetConfig {
        dimensions,
        conditions: 1,
        widths: vec![4, 6],
        groups: 2,
        frequencies: 3,
        hidden: 5,
        embedding: 4,
        level_embedding: extras,
        attention: extras,
    }
}

#[test]
fn every_parameter_gets_its_gradient_in_one_and_two_dimensions() -> Result<()> {
    for shape @ [ny, nx] in [[1, 16], [8, 12]] {
        let (dimensions, field) = (Dimensions::of(shape), random(&[2, 1, ny, nx], 1));
        let loss = |output: Tensor| Ok((&output - random(output.dims(), 2))?.sqr()?.mean_all()?);
        for extras in [false, true] {
            let (net, parameters) =
                fresh(|builder| PaperUnet::new(builder, &small_unet(dimensions, extras)))?;
            let (fields, index) = (random(&[2, 2, ny, nx], 3), random(&[2], 4));
            check_parameters(&parameters, || {
                loss(net.forward(&fields, &index, extras.then_some(&index))?)
            })?;
        }
        let config = FnoConfig {
            dimensions,
            width: 4,
            modes: 5,
            ..FnoConfig::burgers()
        };
        let (net, parameters) = fresh(|builder| Fno::new(builder, &config))?;
        check_parameters(&parameters, || loss(net.forward(&field, &fourier(&field))?))?;
        let config = EdsrConfig {
            dimensions,
            features: 4,
            blocks: 2,
            stages: 2,
        };
        let (net, parameters) = fresh(|builder| Edsr::new(builder, &config))?;
        assert_eq!(
            net.forward(&field)?.dims(),
            [2, 1, if ny == 1 { 1 } else { 4 * ny }, 4 * nx]
        );
        check_parameters(&parameters, || loss(net.forward(&field)?))?;
    }
    Ok(())
}

#[test]
fn the_1d_fno_uses_a_quarter_as_many_modes_as_points() -> Result<()> {
    let (net, parameters) = fresh(|builder| Fno::new(builder, &FnoConfig::burgers()))?;
    let field = random(&[2, 1, 1, 64], 1);
    let gradient =
        parameters.gradient(&net.forward(&field, &fourier(&field))?.sqr()?.sum_all()?)?;
    let spectral = &parameters.name(&gradient)?["blocks.0.spectral.weight"];
    for (mode, matrix) in spectral.axis_iter(ndarray::Axis(2)).enumerate() {
        assert_eq!(matrix.iter().any(|&g| g != 0.0), mode < 16);
    }
    Ok(())
}

#[test]
fn edsr_shifts_its_output_with_its_input() -> Result<()> {
    let config = EdsrConfig {
        features: 4,
        blocks: 1,
        ..EdsrConfig::kraichnan()
    };
    let (net, _) = fresh(|builder| Edsr::new(builder, &config))?;
    let x = random(&[2, 1, 3, 5], 1);
    assert_close(
        &net.forward(&x.roll(1, 2)?.roll(2, 3)?)?,
        &net.forward(&x)?.roll(8, 2)?.roll(16, 3)?,
        1e-6,
    );
    Ok(())
}

#[test]
fn bad_sizes_and_inputs_are_errors() -> Result<()> {
    let config = small_unet(Dimensions::Two, false);
    assert!(
        PaperUnetConfig {
            groups: 4,
            ..config.clone()
        }
        .check()
        .is_err()
    );
    assert!(
        PaperUnetConfig {
            widths: vec![],
            ..config.clone()
        }
        .check()
        .is_err()
    );
    assert!(
        FnoConfig {
            modes: 4096,
            ..FnoConfig::kraichnan()
        }
        .check()
        .is_err()
    );
    assert!(
        EdsrConfig {
            stages: 40,
            ..EdsrConfig::kraichnan()
        }
        .check()
        .is_err()
    );
    let (net, _) = fresh(|builder| PaperUnet::new(builder, &config))?;
    let step = random(&[2], 0);
    for shape in [[2, 2, 8, 6], [2, 3, 8, 8], [2, 2, 1, 8], [1, 2, 8, 8]] {
        assert!(net.forward(&random(&shape, 0), &step, None).is_err());
    }
    assert!(
        net.forward(&random(&[2, 2, 8, 8], 0), &step, Some(&step))
            .is_err()
    );
    Ok(())
}
