//! The losses of the paper's three networks. `grids` run from the observations' to the finest.

use whorls_nn::Builder;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::ops::Fourier;
use whorls_papers::losses::{self, restrict};
use whorls_papers::{Edsr, EdsrConfig, Fno, FnoConfig, PaperUnet};
use whorls_spectral::Stream;

use super::supervised::Task;
use crate::train::data::{Pick, TrainingData};

/// `|F(x at t) − x at t + 1|²`, at every level.
pub(super) struct Forecasting<'a> {
    pub config: &'a FnoConfig,
    pub grids: &'a [Fourier],
}

impl Task for Forecasting<'_> {
    type Network = Fno;

    fn network(&self, builder: &mut Builder) -> whorls_nn::Result<Fno> {
        Fno::new(builder, self.config)
    }

    fn turns(&self) -> usize {
        self.grids.len() - 1
    }

    fn inputs(
        &self,
        data: &TrainingData,
        picks: &[Pick],
        turn: usize,
        _: &mut [Stream],
    ) -> candle::Result<Vec<Tensor>> {
        data.pairs(picks)?
            .iter()
            .map(|fields| restrict(self.grids, fields, turn + 1))
            .collect()
    }

    fn loss(&self, network: &Fno, inputs: &[Tensor]) -> candle::Result<Tensor> {
        losses::forecasting(network, self.grids, &inputs[0], &inputs[1])
    }
}

/// [`losses::Denoising`].
pub(super) struct Denoising<'a> {
    pub loss: losses::Denoising<'a>,
    /// The levels that this network corrects. Level 0 is the one above the observations.
    pub levels: &'a [usize],
}

impl Task for Denoising<'_> {
    type Network = PaperUnet;

    fn network(&self, builder: &mut Builder) -> whorls_nn::Result<PaperUnet> {
        PaperUnet::new(builder, &self.loss.networks.corrector)
    }

    fn turns(&self) -> usize {
        self.levels.len()
    }

    fn inputs(
        &self,
        data: &TrainingData,
        picks: &[Pick],
        turn: usize,
        streams: &mut [Stream],
    ) -> candle::Result<Vec<Tensor>> {
        let grid = self.loss.grids[self.levels[turn] + 1].grid();
        Ok([
            data.pairs(picks)?,
            self.loss.draw(grid, streams, data.backend)?,
        ]
        .concat())
    }

    fn loss(&self, network: &PaperUnet, inputs: &[Tensor]) -> candle::Result<Tensor> {
        self.loss
            .loss(network, &inputs[0], &inputs[1], &inputs[2..])
    }
}

/// `|EDSR(y) − x|`, the mean absolute error.
pub(super) struct SuperResolution<'a> {
    pub config: &'a EdsrConfig,
    pub grids: &'a [Fourier],
}

impl Task for SuperResolution<'_> {
    type Network = Edsr;

    fn network(&self, builder: &mut Builder) -> whorls_nn::Result<Edsr> {
        Edsr::new(builder, self.config)
    }

    fn turns(&self) -> usize {
        1
    }

    fn inputs(
        &self,
        data: &TrainingData,
        picks: &[Pick],
        _: usize,
        _: &mut [Stream],
    ) -> candle::Result<Vec<Tensor>> {
        Ok(vec![data.gather(picks)?])
    }

    fn loss(&self, network: &Edsr, inputs: &[Tensor]) -> candle::Result<Tensor> {
        losses::super_resolution(network, self.grids, &inputs[0])
    }
}
