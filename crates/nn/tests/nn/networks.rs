use ndarray::{Array2, array};
use whorls_nn::candle::Tensor;
use whorls_nn::ops::Fourier;
use whorls_nn::{
    Arrays, Backend, Builder, Extent, GatedConfig, GatedOperator, NnError, Origin, Parameters,
    Result, Semilinear, Unet, UnetConfig,
};
use whorls_spectral::{Grid, Seed};

use crate::support::{assert_close, check_parameters, dot, random};

const WHOLE: Extent = Extent {
    stages: 3,
    blocks: 2,
};

fn unet(builder: &mut Builder) -> Result<Unet> {
    Unet::new(
        builder,
        &UnetConfig {
            widths: vec![4, 6, 8],
            blocks: 2,
            embedding: 3,
        },
        [6, 8],
    )
}

fn gated(substeps: usize) -> GatedConfig {
    GatedConfig {
        grid: Grid::new(12, 16).unwrap(),
        cutoff: 5.5,
        reference: 1.0,
        pairs: 2,
        substeps,
    }
}

#[test]
fn every_unet_parameter_gets_its_gradient() -> Result<()> {
    let (net, parameters) = Parameters::build(Origin::Random(Seed::new(1)), &Backend::cpu(), unet)?;
    let (x, embedding) = (random(&[2, 6, 8, 4], 1), random(&[2, 3], 2));
    check_parameters(&parameters, || {
        Ok(net
            .forward(x.clone(), &embedding, WHOLE)?
            .sqr()?
            .mean_all()?)
    })
}

#[test]
fn every_gated_parameter_gets_its_gradient() -> Result<()> {
    let build = |builder: &mut Builder| GatedOperator::new(builder, &gated(2), 1);
    let (operator, parameters) =
        Parameters::build(Origin::Random(Seed::new(1)), &Backend::cpu(), build)?;
    let fourier = Fourier::new(gated(2).grid);
    let [x, target] = [1, 2].map(|seed| fourier.forward(&random(&[2, 1, 12, 16], seed)).unwrap());
    check_parameters(&parameters, || {
        Ok((operator.dynamics()?.forecast(&x)? - &target)?
            .sqr()?
            .sum_all()?)
    })
}

#[test]
fn stored_weights_give_the_same_network_and_must_fit_exactly() -> Result<()> {
    let backend = Backend::cpu();
    let (net, parameters) = Parameters::build(Origin::Random(Seed::new(1)), &backend, unet)?;
    let weights = parameters.name(&parameters.flatten()?)?;
    let load = |weights: &Arrays| {
        Parameters::build(Origin::Stored(weights), &backend, unet).map(|built| built.0)
    };
    let (x, embedding) = (random(&[2, 6, 8, 4], 1), random(&[2, 3], 2));
    let loaded = load(&weights)?.forward(x.clone(), &embedding, WHOLE)?;
    assert_close(&loaded, &net.forward(x, &embedding, WHOLE)?, 0.0);
    assert!(!loaded.track_op());

    let mut changed = weights.clone();
    changed.insert("stray".into(), array![1.0].into_dyn());
    assert!(matches!(load(&changed), Err(NnError::ExtraTensor(name)) if name == "stray"));
    changed.insert("unet.0.up.bias".into(), array![1.0].into_dyn());
    assert!(matches!(load(&changed), Err(NnError::WrongShape { .. })));
    changed.remove("unet.0.up.bias");
    assert!(
        matches!(load(&changed), Err(NnError::MissingTensor(name)) if name == "unet.0.up.bias")
    );
    Ok(())
}

/// The weights of `∂ω/∂t = −u·∇ω − 0.1 ω + 0.01 ∇²ω − βv`, with `β = 2`.
fn vorticity_equation(substeps: usize) -> Result<Semilinear> {
    let mut radial = Array2::zeros((8, 10));
    let laws = [
        (1.0, -1.0),
        (1.0, 1.0),
        (1.0, -1.0),
        (1.0, 1.0),
        (1.0, 0.0),
        (0.1, 0.0),
        (0.01, 2.0),
        (2.0, -1.0),
    ];
    for (row, (size, power)) in laws.into_iter().enumerate() {
        (radial[[row, 0]], radial[[row, 1]]) = (f32::ln(size), power);
    }
    let angular = array![
        [0.0, 0.0, -1.0],
        [0.0, 1.0, 0.0],
        [0.0, 1.0, 0.0],
        [0.0, 0.0, 1.0]
    ];
    let weights = [
        ("radial", radial),
        ("angular", angular),
        ("drift", array![[1.0, 0.0]]),
    ];
    let weights = weights
        .map(|(name, array)| (name.to_owned(), array.into_dyn()))
        .into();
    let build = |builder: &mut Builder| GatedOperator::new(builder, &gated(substeps), 1);
    Ok(
        Parameters::build(Origin::Stored(&weights), &Backend::cpu(), build)?
            .0
            .dynamics()?,
    )
}

fn field(value: impl Fn(f32, f32) -> f32) -> Result<Tensor> {
    let angle = |i: usize, n: usize| std::f32::consts::TAU * i as f32 / n as f32;
    let array = ndarray::Array4::from_shape_fn((1, 1, 12, 16), |(_, _, y, x)| {
        value(angle(y, 12), angle(x, 16))
    });
    Ok(Fourier::new(gated(1).grid).forward(&Backend::cpu().upload(array.view())?)?)
}

#[test]
fn the_gated_operator_can_be_the_vorticity_equation() -> Result<()> {
    let dynamics = vorticity_equation(1)?;
    // ψ = −cos x − cos(2y)/4 gives u·∇ω = −(3/2) sin x sin 2y.
    let advection = dynamics.nonlinear(&field(|y, x| x.cos() + (2.0 * y).cos())?)?;
    assert_close(
        &advection,
        &field(|y, x| 1.5 * x.sin() * (2.0 * y).sin())?,
        1e-5,
    );
    // A Rossby wave does not advect itself.
    let wave = dynamics.forecast(&field(|y, x| (3.0 * x).cos() * (2.0 * y).cos())?)?;
    let decay = (-0.1f32 - 0.13).exp();
    assert_close(
        &wave,
        &field(|y, x| decay * (3.0 * x + 6.0 / 13.0).cos() * (2.0 * y).cos())?,
        1e-5,
    );
    Ok(())
}

#[test]
fn the_gated_forecast_is_of_fourth_order() -> Result<()> {
    let x = field(|y, x| x.cos() + (2.0 * y).cos() + (x + y).sin())?;
    let exact = vorticity_equation(64)?.forecast(&x)?;
    let error = |substeps| -> Result<f64> {
        let error = (vorticity_equation(substeps)?.forecast(&x)? - &exact)?;
        Ok(dot(&error, &error).sqrt())
    };
    let order = (error(4)? / error(8)?).log2();
    assert!((order - 4.0).abs() < 0.3, "order {order}");
    Ok(())
}
