//! The corrector: one U-Net that gives each level's posterior mean, and diffuses around it.

mod band;
mod conditioning;
mod gain;
mod inputs;
mod level;

use whorls_diffusion::{Denoiser, NoiseLevel, ProbabilityFlow};
use whorls_nn::candle::{self, Module, Tensor};
use whorls_nn::ops::{Fourier, filter, scale_rows, silu};
use whorls_nn::{Builder, Conv, Linear, Unet, window};
use whorls_spectral::Grid;

pub(crate) use self::band::{half, log_rms, mask, per_channel, variance};
pub(crate) use self::conditioning::{Conditioning, LinearFields};
pub(crate) use self::inputs::{CorrectorInputs, InputLayout, TensorList};
use self::level::{Condition, Features, Level};
use crate::{BandNetworks, Model, ModelConfig};

/// The weight of the loss of a level's unit, beside that of its correction.
const UNIT_WEIGHT: f64 = 0.3;

/// The mean's loss is this power of each frame's RMS error, so that a settled filter, whose error
/// is a small part of a cold one's, still counts.
const POWER: f64 = 1.0 / 3.0;

/// The sampler trains on residuals of at most this many units. A far larger one, on a band whose
/// unit is not learned yet, would drown the gradient of the network that all bands share.
const LARGEST_RESIDUAL: f64 = 5.0;

/// The random part of a diffusion loss.
pub(crate) struct Noising<'a> {
    /// `[batch, 2]`: the `α` and `σ` of each sample.
    pub levels: &'a Tensor,
    /// White noise `[batch, channel, y, x]` on the grid of each level.
    pub noise: &'a [Tensor],
}

/// Level `r` takes the estimate of level `r − 1` and the background on its own band, and adds `unit · z`
/// on that band. For the mean, `z` is one output of the network. For a member, the background is the
/// mean, and `z` is sampled with the network as the velocity of a diffusion.
///
/// Exact observations are imposed. Others get a level of their own, before the first.
pub(crate) struct Corrector {
    channels: usize,
    coarse: Fourier,
    levels: Vec<Level>,
    context_stem: Conv,
    noise_embedding: Linear,
    embedding: Linear,
    unet: Unet,
}

impl Corrector {
    /// The corrector that suits `model`, whose weights it does not use.
    pub fn new(
        builder: &mut Builder,
        model: &Model,
        networks: &BandNetworks,
        grids: &[Grid],
    ) -> whorls_nn::Result<Self> {
        let (trunk, unet, layout) = (
            grids[2].shape(),
            &networks.corrector,
            InputLayout::of(model, networks),
        );
        let indices = layout
            .inexact
            .then_some(None)
            .into_iter()
            .chain((0..grids.len() - 2).map(Some));
        let levels =
            indices.map(|index| Level::new(builder, index, grids, unet, (layout, &model.scales)));
        Ok(Self {
            channels: layout.channels,
            coarse: Fourier::new(grids[1]),
            levels: levels.collect::<whorls_nn::Result<_>>()?,
            context_stem: Conv::new(
                builder,
                "context_stem",
                window(trunk),
                [layout.context_planes(), unet.widths[0]],
                0.7,
            )?,
            noise_embedding: Linear::new(builder, "noise_embedding", [2, unet.embedding], 2.0)?,
            embedding: Linear::new(builder, "embedding", [unet.embedding; 2], 1.5)?,
            unet: Unet::new(builder, unet, trunk)?,
        })
    }

    /// The grids of the levels, after one that is half as fine as the coarse grid.
    pub fn grids(config: &ModelConfig) -> crate::Result<Vec<Grid>> {
        let mut grids = config.levels()?;
        grids.insert(0, half(grids[0])?);
        Ok(grids)
    }

    /// The `[channel, y, x]` of the noise that each level needs.
    pub fn noise_shapes(&self) -> impl Iterator<Item = [usize; 3]> {
        let grids = self.levels.iter().map(|level| level.fourier.grid());
        grids.map(|grid| [self.channels, grid.ny(), grid.nx()])
    }

    /// The posterior mean.
    pub fn mean(&self, inputs: &CorrectorInputs) -> candle::Result<Tensor> {
        self.refine(inputs, false, |_, level, condition| {
            self.corrected(level, &condition)
        })
    }

    /// Draws from the posterior, given the inputs [after](Conditioning::after) the mean, and white
    /// `noise` for each level.
    pub fn sample(
        &self,
        inputs: &CorrectorInputs,
        sampler: ProbabilityFlow,
        noise: &[Tensor],
    ) -> candle::Result<Tensor> {
        self.refine(inputs, true, |index, level, condition| {
            let residual = Residual {
                corrector: self,
                level,
                condition: &condition,
            };
            let z = sampler.sample(&residual, &level.color(&noise[index])?)?;
            &condition.base + scale_rows(&z, &condition.log_unit.exp()?)?
        })
    }

    /// The posterior mean, and its loss against the spectra `truth`.
    pub fn mean_loss(
        &self,
        inputs: &CorrectorInputs,
        truth: &Tensor,
    ) -> candle::Result<(Tensor, Tensor)> {
        let mut losses = Vec::new();
        let mean = self.refine(inputs, false, |_, level, condition| {
            let truth = level.restrict(truth, self.fine())?;
            let estimate = self.corrected(level, &condition)?;
            let on_band = |x: &Tensor| filter(&(&truth - x)?, &level.band.mask);
            let relative = log_rms(&on_band(&estimate)?)?.broadcast_sub(&level.band.log_rms)?;
            let penalty = ((relative * POWER)?.exp()? * (2.0 / POWER))?;
            losses.push(self.loss(level, &condition, &on_band(&condition.base)?, penalty)?);
            Ok(estimate.detach())
        })?;
        Ok((mean, Tensor::stack(&losses, 0)?.sum_all()?))
    }

    /// The denoising loss of [`Self::sample`]. Each level is given the truth at the level before,
    /// as it will be given a draw from the posterior there.
    pub fn sample_loss(
        &self,
        inputs: &CorrectorInputs,
        truth: &Tensor,
        noising: Noising,
    ) -> candle::Result<Tensor> {
        let (signal, noise) = (
            noising.levels.narrow(1, 0, 1)?.squeeze(1)?,
            noising.levels.narrow(1, 1, 1)?.squeeze(1)?,
        );
        let mut losses = Vec::new();
        self.refine(inputs, true, |index, level, condition| {
            let truth = level.restrict(truth, self.fine())?;
            let residual = filter(&(&truth - condition.base.detach())?, &level.band.mask)?;
            let log_unit =
                (log_rms(&residual)? - LARGEST_RESIDUAL.ln())?.maximum(&condition.log_unit)?;
            let clean = scale_rows(&residual, &log_unit.neg()?.exp()?)?;
            let epsilon = level.color(&noising.noise[index])?;
            let noisy = (scale_rows(&clean, &signal)? + scale_rows(&epsilon, &noise)?)?;
            let target = (scale_rows(&epsilon, &signal)? - scale_rows(&clean, &noise)?)?;
            let error = (self.velocity(level, &condition, &noisy, noising.levels)? - target)?;
            losses.push(self.loss(level, &condition, &residual, log_rms(&error)?)?);
            Ok(truth)
        })?;
        Tensor::stack(&losses, 0)?.sum_all()
    }

    fn fine(&self) -> &Fourier {
        self.levels
            .last()
            .map_or(&self.coarse, |level| &level.fourier)
    }

    /// Passes an estimate up from the coarse grid. `analyze` gives that of each level.
    fn refine(
        &self,
        inputs: &CorrectorInputs,
        sampling: bool,
        mut analyze: impl FnMut(usize, &Level, Condition) -> candle::Result<Tensor>,
    ) -> candle::Result<Tensor> {
        let trunk = &self.levels[0].fourier;
        let shared = Features::new(trunk, &self.coarse.resize(&inputs.context, trunk)?, [1, 1])?;
        let flag = shared
            .sizes
            .narrow(1, 0, 1)?
            .affine(0.0, f64::from(sampling))?;
        let context = Features {
            patterns: self.context_stem.forward(&shared.patterns)?,
            sizes: Tensor::cat(&[&flag, &shared.sizes], 1)?,
        };
        let mut levels = self.levels.iter().enumerate();
        levels.try_fold(inputs.large_scales.clone(), |coarser, (index, level)| {
            let condition = level.condition(inputs, self.fine(), &coarser, &context)?;
            level.hand_on(analyze(index, level, condition)?)
        })
    }

    fn network(&self, level: &Level, input: Tensor, embedding: &Tensor) -> candle::Result<Tensor> {
        let embedding = silu(&self.embedding.forward(&silu(embedding)?)?)?;
        level.decode(&self.unet.forward(input, &embedding, level.extent)?)
    }

    fn corrected(&self, level: &Level, condition: &Condition) -> candle::Result<Tensor> {
        let z = self.network(level, condition.stem.clone(), &condition.embedding)?;
        &condition.base + scale_rows(&z, &condition.log_unit.exp()?)?
    }

    /// `v(z, θ)`, for `noise_levels` `[batch, 2]` that hold `α` and `σ`.
    fn velocity(
        &self,
        level: &Level,
        condition: &Condition,
        noisy: &Tensor,
        noise_levels: &Tensor,
    ) -> candle::Result<Tensor> {
        let embedding = (&condition.embedding + self.noise_embedding.forward(noise_levels)?)?;
        self.network(level, (&condition.stem + level.encode(noisy)?)?, &embedding)
    }

    /// Each sample's `penalty`, plus the misfit of its unit to the RMS of its `residual`. Weaker
    /// bands count less.
    fn loss(
        &self,
        level: &Level,
        condition: &Condition,
        residual: &Tensor,
        penalty: Tensor,
    ) -> candle::Result<Tensor> {
        let misfit = (&condition.log_unit - log_rms(&residual.detach())?)?.sqr()?;
        let weight = ((&level.band.log_rms - &self.levels[0].band.log_rms)? * 0.5)?.exp()?;
        (penalty + (misfit * UNIT_WEIGHT)?)?
            .broadcast_mul(&weight)?
            .mean_all()
    }
}

/// The distribution of one level's scaled residual.
struct Residual<'a> {
    corrector: &'a Corrector,
    level: &'a Level,
    condition: &'a Condition,
}

impl Denoiser for Residual<'_> {
    fn denoise(&self, noisy: &Tensor, level: NoiseLevel) -> candle::Result<Tensor> {
        let column = |value| self.condition.log_unit.narrow(1, 0, 1)?.affine(0.0, value);
        let levels = Tensor::cat(&[column(level.signal)?, column(level.noise)?], 1)?;
        level.clean(
            noisy,
            &self
                .corrector
                .velocity(self.level, self.condition, noisy, &levels)?,
        )
    }
}
