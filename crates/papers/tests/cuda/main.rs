//! The published networks on the GPU against the CPU. These tests need an NVIDIA GPU.

#[expect(dead_code, reason = "shared with the tests of whorls-nn")]
#[path = "../../../nn/tests/cuda/compare.rs"]
mod compare;
#[expect(dead_code, reason = "shared with the tests of whorls-nn")]
#[path = "../../../nn/tests/nn/support.rs"]
mod support;

use whorls_nn::ops::Fourier;
use whorls_nn::{Origin, Parameters, Result};
use whorls_papers::{Fno, FnoConfig, PaperUnet, PaperUnetConfig};
use whorls_spectral::{Grid, Seed};

use crate::compare::{compare_networks, input};

#[test]
fn the_papers_networks_match_the_cpu() -> Result<()> {
    let origin = Origin::Random(Seed::new(3));
    compare_networks(|backend| {
        let config = PaperUnetConfig {
            widths: vec![16, 24],
            ..PaperUnetConfig::kraichnan()
        };
        let (unet, parameters) =
            Parameters::build(origin, backend, |builder| PaperUnet::new(builder, &config))?;
        let (step, level) = (input(backend, &[2], 1)?, input(backend, &[2], 2)?);
        Ok((
            unet.forward(&input(backend, &[2, 3, 12, 20], 0)?, &step, Some(&level))?,
            parameters,
        ))
    })?;
    compare_networks(|backend| {
        let config = FnoConfig {
            width: 6,
            modes: 5,
            ..FnoConfig::kraichnan()
        };
        let (fno, parameters) =
            Parameters::build(origin, backend, |builder| Fno::new(builder, &config))?;
        let fourier = Fourier::new(Grid::new(8, 12).unwrap());
        Ok((
            fno.forward(&input(backend, &[2, 1, 8, 12], 0)?, &fourier)?,
            parameters,
        ))
    })
}
