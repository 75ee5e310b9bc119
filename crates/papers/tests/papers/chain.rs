//! The published filter and its losses, under the rules of a recording.

use whorls_diffusion::CosineSchedule;
use whorls_nn::candle::Tensor;
use whorls_nn::ops::Fourier;
use whorls_nn::{Arrays, Backend, Builder, Origin, Parameters, Replay};
use whorls_papers::{
    Dimensions, Edsr, EdsrConfig, Fno, FnoConfig, PaperNetworks, PaperUnet, PaperUnetConfig,
    Refinement, RefinementChain, Result, Upscaler, Weights, losses,
};
use whorls_spectral::{Draw, Grid, Seed, Stream};

use crate::support::{assert_close, random};

const FRESH: Origin = Origin::Random(Seed::new(1));

fn grids() -> [Grid; 3] {
    [1, 2, 4].map(|factor| Grid::new(4 * factor, 6 * factor).unwrap())
}

fn forecaster() -> FnoConfig {
    FnoConfig {
        width: 4,
        modes: 3,
        ..FnoConfig::kraichnan()
    }
}

fn edsr() -> EdsrConfig {
    EdsrConfig {
        features: 4,
        blocks: 1,
        stages: 2,
        ..EdsrConfig::kraichnan()
    }
}

fn networks() -> PaperNetworks {
    PaperNetworks {
        forecaster: Some(forecaster()),
        corrector: PaperUnetConfig {
            widths: vec![8, 16],
            ..PaperUnetConfig::kraichnan()
        },
        per_level: false,
        preconditioning: Some(0.1),
        timesteps: 20,
        refinement: Refinement {
            steps: 3,
            ..Refinement::published(Dimensions::Two, 1.0)
        },
    }
}

fn fresh<N>(build: impl FnOnce(&mut Builder) -> whorls_nn::Result<N>) -> Result<Arrays> {
    let (_, parameters) = Parameters::build(FRESH, &Backend::cpu(), build)?;
    Ok(parameters.name(&parameters.flatten()?)?)
}

fn streams(seed: u64) -> [Stream; 2] {
    [0, 1].map(|chain| Seed::new(2 * seed + chain).stream(Draw::Test))
}

/// Asserts that `run` passes the strict backend, with the results of the plain one.
fn check(run: impl Fn(&Backend) -> Result<Vec<Tensor>>) -> Result<()> {
    let (strict, plain) = (run(&Backend::strict())?, run(&Backend::cpu())?);
    assert!(!plain.is_empty() && strict.len() == plain.len());
    // Only the number of threads differs, and with it the order of some sums.
    (strict.iter().zip(&plain)).for_each(|(found, expected)| assert_close(found, expected, 1e-4));
    Ok(())
}

#[test]
fn the_chain_can_be_recorded() -> Result<()> {
    let networks = networks();
    let weights = Weights::from([
        (
            "forecaster".into(),
            fresh(|builder| Fno::new(builder, &forecaster()))?,
        ),
        (
            "corrector".into(),
            fresh(|builder| PaperUnet::new(builder, &networks.corrector))?,
        ),
    ]);
    check(|backend| {
        let mut chain = RefinementChain::new(&networks, &weights, &grids(), backend)?;
        let mut fields = Vec::new();
        for frame in 0..3 {
            let observed = random(&[2, 1, 4, 6], frame);
            fields = chain.advance(&fields, Some(observed), &mut streams(frame))?;
        }
        assert_eq!(fields[1].dims(), [2, 1, 16, 24]);
        Ok(fields)
    })
}

#[test]
fn the_upscaler_can_be_recorded() -> Result<()> {
    check(|backend| {
        let (network, _) = Parameters::build(FRESH, backend, |b| Edsr::new(b, &edsr()))?;
        let mut upscaler = Upscaler::new(network, grids()[0], backend);
        (0..2)
            .map(|frame| Ok(upscaler.apply(&random(&[2, 1, 4, 6], frame))?))
            .collect()
    })
}

#[test]
fn the_losses_and_their_gradients_can_be_recorded() -> Result<()> {
    fn denoising<'a>(
        networks: &'a PaperNetworks,
        schedule: &'a CosineSchedule,
        grids: &'a [Fourier],
    ) -> losses::Denoising<'a> {
        losses::Denoising {
            networks,
            forecaster: None,
            schedule,
            input_noise: &[[0.1, 0.2]],
            grids,
        }
    }
    check(|backend| {
        let (networks, schedule) = (networks(), CosineSchedule::new(20)?);
        let levels = grids().map(Fourier::new);
        let batch = |step| -> Result<_> {
            let frames = [0, 1].map(|time| random(&[2, 1, 16, 24], 2 * step + time));
            let loss = denoising(&networks, &schedule, &levels);
            Ok([
                frames.to_vec(),
                loss.draw(grids()[1], &mut streams(step), backend)?,
            ]
            .concat())
        };
        let batches = [batch(0)?, batch(1)?];
        let ((fno, unet, edsr), parameters) = Parameters::build(FRESH, backend, |builder| {
            let fno = Fno::new(builder, &forecaster())?;
            let unet = PaperUnet::new(builder, &networks.corrector)?;
            Ok((fno, unet, Edsr::new(builder, &edsr())?))
        })?;
        let mut replay = Replay::new(backend, move |inputs| {
            let (frames, drawn) = inputs.split_at(2);
            let [before, now] = [&frames[0], &frames[1]];
            let sum = losses::forecasting(&fno, &levels, before, now)?
                + losses::super_resolution(&edsr, &levels, now)?
                + denoising(&networks, &schedule, &levels).loss(&unet, before, now, drawn)?;
            Ok(vec![parameters.gradient(&sum?)?])
        });
        replay.run(&batches[0])?;
        Ok(replay.run(&batches[1])?)
    })
}
