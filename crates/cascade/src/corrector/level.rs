//! What is particular to one level of the corrector: its band, its inputs and its output.

use whorls_nn::candle::{self, Module, Tensor};
use whorls_nn::ops::{
    Fourier, channels_first, filter, fold, mean_square, scale_rows, silu, unfold,
};
use whorls_nn::{Builder, Conv, Extent, Linear, UnetConfig, window};
use whorls_spectral::Grid;

use super::band::{Band, NEGLIGIBLE};
use super::gain::Gain;
use super::{CorrectorInputs, InputLayout, mask};
use crate::Scales;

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

/// What a level makes of the inputs.
pub(super) struct Condition {
    /// The coarser estimate, with the background on this level's band.
    pub base: Tensor,
    /// The U-Net's input.
    pub stem: Tensor,
    /// This level's part of the embedding.
    pub embedding: Tensor,
    /// `[batch, channel]`: the log of the RMS that the error of `base` is expected to have.
    pub log_unit: Tensor,
}

/// One level.
pub(super) struct Level {
    pub fourier: Fourier,
    pub band: Band,
    /// Finer levels have less to correct, so they run less of the U-Net, except in one dimension,
    /// where all of it is cheap.
    pub extent: Extent,
    /// The transforms on the grid of the estimate that this level starts from.
    coarser: Fourier,
    /// The filter of the modes that it takes from the background.
    added: Tensor,
    /// Set on the level of the coarse modes, if their increment is that of a diagonal gain.
    gain: Option<Gain>,
    /// The pixels of this level in one pixel of the U-Net.
    block: [usize; 2],
    /// The filter of the modes that the level before has corrected.
    corrected: Tensor,
    /// Whether it is the level of the coarse grid's own modes.
    is_first: bool,
    stem: Conv,
    noisy_stem: Conv,
    head: Conv,
    embedding: Linear,
    unit: [Linear; 2],
}

impl Level {
    /// Level `index` of `grids`, which start with half the coarse grid and then that grid.
    ///
    /// Without an `index` it is the level of the coarse grid's modes, which works on the grid of the
    /// first.
    pub fn new(
        builder: &mut Builder,
        index: Option<usize>,
        grids: &[Grid],
        config: &UnetConfig,
        (layout, scales): (InputLayout, &[Scales]),
    ) -> whorls_nn::Result<Self> {
        let [before, coarser, grid] = [0, 1, 2].map(|i| grids[index.unwrap_or(0) + i]);
        let (fourier, device) = (Fourier::new(grid), builder.backend().device().clone());
        // The finest level also has its grid's Nyquist modes, which no later one would add.
        let finest = Some(&grid) == grids.last();
        let added = |mode| (finest || grid.resolves(mode)) && !coarser.resolves(mode);
        let inside = |mode| index.map_or(coarser.resolves(mode), |_| added(mode));
        let band = Band::new(&fourier, inside, scales, &device)?;

        let channels = layout.channels;
        let corrected = match index {
            Some(_) => mask(&fourier, [before, coarser], &device)?,
            None => band.mask.clone(),
        };
        let (trunk, planes) = (grids[2].shape(), layout.level_planes());
        let block = [0, 1].map(|axis| grid.shape()[axis] / trunk[axis]);
        let (pixels, width, hidden) = (block[0] * block[1], config.widths[0], config.embedding);
        let (summary, outputs) = (layout.context_planes() + planes + 1, channels * pixels);
        let label = index.map_or("observed".into(), |index| index.to_string());
        let name = |layer| format!("level.{label}.{layer}");
        let part = |stages| Extent { stages, blocks: 1 };
        Ok(Self {
            corrected,
            is_first: index.is_none(),
            extent: match index {
                Some(1) if grid.ny() > 1 => part(2),
                Some(2..) if grid.ny() > 1 => part(1),
                _ => Extent::WHOLE,
            },
            stem: Conv::new(
                builder,
                &name("stem"),
                [1, 1],
                [planes * pixels, width],
                0.7,
            )?,
            noisy_stem: Conv::new(builder, &name("noisy_stem"), [1, 1], [outputs, width], 0.7)?,
            head: Conv::new(
                builder,
                &name("head"),
                window(trunk),
                [width, outputs],
                0.01,
            )?,
            embedding: Linear::new(builder, &name("embedding"), [summary, hidden], 1.0)?,
            unit: [
                Linear::new(builder, &name("unit.0"), [summary, hidden], 2.0)?,
                Linear::new(builder, &name("unit.1"), [hidden, channels], 0.3)?,
            ],
            gain: (index.is_none() && !layout.interpolated)
                .then(|| Gain::new(builder, [grid, coarser], channels, [summary, hidden]))
                .transpose()?,
            added: fourier.symbol(&device, |mode| f64::from(added(mode)).into())?,
            coarser: Fourier::new(coarser),
            fourier,
            band,
            block,
        })
    }

    /// Conditions on the `inputs`, which is on the grid `fine`, and on the `coarser` estimate.
    /// `context` holds what all levels share, its patterns already through their stem.
    pub fn condition(
        &self,
        inputs: &CorrectorInputs,
        fine: &Fourier,
        coarser: &Tensor,
        context: &Features,
    ) -> candle::Result<Condition> {
        let background = self.restrict(&inputs.background, fine)?;
        let base =
            (self.coarser.resize(coarser, &self.fourier)? + filter(&background, &self.added)?)?;
        let increment = (&base - &background)?;
        let plain = |spectra: &Tensor| self.restrict(spectra, fine);
        let whitened = |spectra: &Tensor| filter(&plain(spectra)?, &self.band.whiten);
        let planes = [
            Ok(base.clone()),
            filter(&increment, &self.corrected),
            filter(&background, &self.band.whiten),
        ]
        .into_iter()
        .chain([whitened(&inputs.correction)])
        .chain(inputs.coverage.iter().map(plain))
        .chain(inputs.responses.iter().flatten().map(whitened))
        .chain(inputs.statics.iter().map(plain))
        .chain(
            inputs
                .increment
                .iter()
                .flat_map(|increment| [plain(increment), whitened(increment)]),
        );
        let planes = Tensor::cat(&planes.collect::<candle::Result<Vec<_>>>()?, 1)?;
        let own = Features::new(&self.fourier, &planes, self.block)?;
        let summary = Tensor::cat(&[&context.sizes, &own.sizes], 1)?;
        // The unit stays within e⁻⁹ and e¹ times the band's RMS, which bounds every correction.
        let ratio = self.unit[1]
            .forward(&silu(&self.unit[0].forward(&summary)?)?)?
            .tanh()?;
        Ok(Condition {
            base: match &self.gain {
                Some(gain) => (background + gain.apply(&increment, &summary)?)?,
                None => base,
            },
            stem: (self.stem.forward(&own.patterns)? + &context.patterns)?,
            embedding: self.embedding.forward(&summary)?,
            log_unit: ratio.affine(5.0, -4.0)?.broadcast_add(&self.band.log_rms)?,
        })
    }

    /// What the next level starts from, of this level's `estimate`.
    pub fn hand_on(&self, estimate: Tensor) -> candle::Result<Tensor> {
        match self.is_first {
            true => self.fourier.resize(&estimate, &self.coarser),
            false => Ok(estimate),
        }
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
        self.color(&channels_first(&fields)?)
    }

    /// The spectra of white fields `[batch, channel, y, x]`, shaped to this level's band.
    pub fn color(&self, fields: &Tensor) -> candle::Result<Tensor> {
        filter(&self.fourier.forward(fields)?, &self.band.color)
    }
}
