//! What is particular to one level of the corrector: its band, its inputs and its output.

use whorls_nn::candle::{self, Module, Tensor};
use whorls_nn::ops::{Fourier, filter, fold, mean_square, scale_rows, silu, unfold};
use whorls_nn::{Builder, Conv, Extent, Linear, UnetConfig, window};
use whorls_spectral::Grid;

use super::band::{Band, NEGLIGIBLE};
use super::prior::CONTEXT_PLANES;
use super::{Evidence, mask};
use crate::Scales;

/// The fields that a level sees at its own resolution.
const PLANES: usize = 6;

/// Fields scaled to unit RMS and folded onto the U-Net's grid, with the sizes that they had.
///
/// Errors shrink a hundredfold as a filter settles. So the network sees each field's pattern, and
/// learns what its size means through the embedding.
pub(super) struct Features {
    /// `[batch, y, x, channel]`.
    pub patterns: Tensor,
    /// `[batch, plane]`: `1 + log(RMS) / 4`.
    pub sizes: Tensor,
}

impl Features {
    pub fn new(fourier: &Fourier, spectra: &Tensor, block: [usize; 2]) -> candle::Result<Self> {
        let fields = fourier.inverse(spectra)?;
        let log_variance = (mean_square(&fields, 2)? + NEGLIGIBLE)?.log()?;
        let patterns = scale_rows(&fields, &(&log_variance * -0.5)?.exp()?)?;
        Ok(Self {
            patterns: fold(&patterns.unsqueeze(4)?, block)?,
            sizes: log_variance.affine(0.125, 1.0)?,
        })
    }
}

/// A level's view of the evidence.
pub(super) struct Condition {
    /// The coarser estimate, with the guess on this level's band.
    pub base: Tensor,
    /// The U-Net's input.
    pub stem: Tensor,
    /// This level's part of the embedding.
    pub embedding: Tensor,
    /// `[batch, 1]`: the log of the RMS that the error of `base` is expected to have.
    pub log_unit: Tensor,
}

/// One level.
pub(super) struct Level {
    pub fourier: Fourier,
    pub band: Band,
    /// Finer levels have less to correct, so they run less of the U-Net, except in one dimension,
    /// where all of it is cheap.
    pub extent: Extent,
    coarser: Fourier,
    /// The pixels of this level in one pixel of the U-Net.
    block: [usize; 2],
    plane_filters: Tensor,
    stem: Conv,
    noisy_stem: Conv,
    head: Conv,
    embedding: Linear,
    unit: [Linear; 2],
}

impl Level {
    /// Level `index` of `grids`, which start with half the observation's grid and then that grid.
    pub fn new(
        builder: &mut Builder,
        index: usize,
        grids: &[Grid],
        config: &UnetConfig,
        scales: &Scales,
    ) -> whorls_nn::Result<Self> {
        let (trunk, [before, coarser, grid]) =
            (grids[2].shape(), [0, 1, 2].map(|i| grids[index + i]));
        let (fourier, device) = (Fourier::new(grid), builder.backend().device().clone());
        let band = Band::new(&fourier, coarser, index + 3 == grids.len(), scales, &device)?;
        let all = fourier.symbol(&device, |_| 1.0.into())?;
        let (coarser_band, whiten) = (mask(&fourier, [before, coarser], &device)?, &band.whiten);
        let plane_filters: [_; PLANES] = [&all, &coarser_band, whiten, whiten, whiten, whiten];

        let block = [0, 1].map(|axis| grid.shape()[axis] / trunk[axis]);
        let (pixels, width, hidden) = (block[0] * block[1], config.widths[0], config.embedding);
        let summary = CONTEXT_PLANES + PLANES + 1;
        let name = |layer| format!("level.{index}.{layer}");
        Ok(Self {
            plane_filters: Tensor::cat(&plane_filters, 0)?,
            extent: match index {
                _ if index == 0 || grid.ny() == 1 => Extent {
                    stages: usize::MAX,
                    blocks: usize::MAX,
                },
                1 => Extent {
                    stages: 2,
                    blocks: 1,
                },
                _ => Extent {
                    stages: 1,
                    blocks: 1,
                },
            },
            stem: Conv::new(
                builder,
                &name("stem"),
                [1, 1],
                [PLANES * pixels, width],
                0.7,
            )?,
            noisy_stem: Conv::new(builder, &name("noisy_stem"), [1, 1], [pixels, width], 0.7)?,
            head: Conv::new(builder, &name("head"), window(trunk), [width, pixels], 0.01)?,
            embedding: Linear::new(builder, &name("embedding"), [summary, hidden], 1.0)?,
            unit: [
                Linear::new(builder, &name("unit.0"), [summary, hidden], 2.0)?,
                Linear::new(builder, &name("unit.1"), [hidden, 1], 0.3)?,
            ],
            coarser: Fourier::new(coarser),
            fourier,
            band,
            block,
        })
    }

    /// Conditions on the `evidence`, which is on the grid `fine`, and on the `coarser` estimate.
    /// `context` holds what all levels share, its patterns already through their stem.
    pub fn condition(
        &self,
        evidence: &Evidence,
        fine: &Fourier,
        coarser: &Tensor,
        context: &Features,
    ) -> candle::Result<Condition> {
        let here = |x: &Tensor| self.restrict(x, fine);
        let guess = here(&evidence.guess)?;
        let base =
            (self.coarser.resize(coarser, &self.fourier)? + filter(&guess, &self.band.mask)?)?;
        let planes = [
            &base,
            &(&base - &guess)?,
            &guess,
            &here(&evidence.memory)?,
            &here(&evidence.responses)?,
        ];
        let planes = filter(&Tensor::cat(&planes, 1)?, &self.plane_filters)?;
        let own = Features::new(&self.fourier, &planes, self.block)?;
        let summary = Tensor::cat(&[&context.sizes, &own.sizes], 1)?;
        // The unit stays within e⁻⁹ and e¹ times the band's RMS, which bounds every correction.
        let ratio = self.unit[1]
            .forward(&silu(&self.unit[0].forward(&summary)?)?)?
            .tanh()?;
        Ok(Condition {
            base,
            stem: (self.stem.forward(&own.patterns)? + &context.patterns)?,
            embedding: self.embedding.forward(&summary)?,
            log_unit: ratio.affine(5.0, self.band.rms.ln() - 4.0)?,
        })
    }

    /// Spectra on the grid `fine`, on this level's. The finest level keeps its Nyquist modes.
    pub fn restrict(&self, spectra: &Tensor, fine: &Fourier) -> candle::Result<Tensor> {
        if fine.grid() == self.fourier.grid() {
            Ok(spectra.clone())
        } else {
            fine.resize(spectra, &self.fourier)
        }
    }

    /// What the spectra `noisy` add to the U-Net's input.
    pub fn encode(&self, noisy: &Tensor) -> candle::Result<Tensor> {
        let fields = self.fourier.inverse(&filter(noisy, &self.band.whiten)?)?;
        self.noisy_stem
            .forward(&fold(&fields.unsqueeze(4)?, self.block)?)
    }

    /// The spectra on this level's band that the U-Net's output stands for.
    pub fn decode(&self, features: &Tensor) -> candle::Result<Tensor> {
        let fields = unfold(&self.head.forward(&silu(features)?)?, self.block)?;
        self.color(&fields.squeeze(3)?.unsqueeze(1)?)
    }

    /// The spectra of white fields `[batch, 1, y, x]`, shaped to this level's band.
    pub fn color(&self, fields: &Tensor) -> candle::Result<Tensor> {
        filter(&self.fourier.forward(fields)?, &self.band.color)
    }
}
