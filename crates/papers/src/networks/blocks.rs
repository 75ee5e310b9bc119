//! The parts of the corrector.

use whorls_nn::candle::{Module, Tensor};

use super::{GAIN, PaperUnetConfig};
use whorls_nn::ops::{attention, group_norm, group_norm_silu, silu, sum};
use whorls_nn::{Builder, Conv, Init, Linear, Result};

/// Group normalisation with a learned scale and shift for each channel.
pub(super) struct Norm {
    affine: Tensor,
    groups: usize,
}

impl Norm {
    pub fn new(builder: &mut Builder, name: &str, channels: usize, groups: usize) -> Result<Self> {
        let identity = [vec![1.0; channels], vec![0.0; channels]].concat();
        let affine = builder.tensor(
            &format!("{name}.affine"),
            &[2, channels],
            Init::Values(&identity),
        )?;
        Ok(Self { affine, groups })
    }

    /// `silu(norm(film(x)))`.
    pub fn activate(&self, x: &Tensor, film: Option<&Tensor>) -> whorls_nn::candle::Result<Tensor> {
        group_norm_silu(x, film, &self.affine, self.groups)
    }
}

/// Sines and cosines of an index at frequencies from 1 down to 1e-4, then two dense layers.
pub(super) struct Embedding {
    frequencies: Tensor,
    first: Linear,
    second: Linear,
}

impl Embedding {
    pub fn new(builder: &mut Builder, name: &str, config: &PaperUnetConfig) -> Result<Self> {
        let count = config.frequencies;
        let frequencies = (0..count).map(|k| 1e4f32.powf(-(k as f32) / count as f32));
        Ok(Self {
            frequencies: Tensor::from_iter(frequencies, builder.backend().device())?,
            first: Linear::new(
                builder,
                &format!("{name}.mlp.0"),
                [2 * count, config.hidden],
                GAIN,
            )?,
            second: Linear::new(
                builder,
                &format!("{name}.mlp.2"),
                [config.hidden, config.embedding],
                GAIN,
            )?,
        })
    }
}

impl Module for Embedding {
    fn forward(&self, index: &Tensor) -> whorls_nn::candle::Result<Tensor> {
        let angles = index.unsqueeze(1)?.broadcast_mul(&self.frequencies)?;
        let waves = Tensor::cat(&[angles.sin()?, angles.cos()?], 1)?;
        self.second.forward(&silu(&self.first.forward(&waves)?)?)
    }
}

/// `skip(x) + conv(silu(norm(film(conv(silu(norm(x)))))))`.
pub(super) struct Block {
    norm1: Norm,
    conv1: Conv,
    film: Linear,
    norm2: Norm,
    conv2: Conv,
    /// Present where the number of channels changes.
    skip: Option<Conv>,
}

impl Block {
    pub fn new(
        builder: &mut Builder,
        name: &str,
        [from, to]: [usize; 2],
        config: &PaperUnetConfig,
    ) -> Result<Self> {
        let (name, window) = (
            |layer| format!("{name}.{layer}"),
            config.dimensions.block(3),
        );
        Ok(Self {
            norm1: Norm::new(builder, &name("norm1"), from, config.groups)?,
            conv1: Conv::new(builder, &name("conv1"), window, [from, to], GAIN)?,
            film: Linear::new(
                builder,
                &name("film.proj"),
                [config.embedding, 2 * to],
                GAIN,
            )?,
            norm2: Norm::new(builder, &name("norm2"), to, config.groups)?,
            conv2: Conv::new(builder, &name("conv2"), window, [to, to], GAIN)?,
            skip: (from != to)
                .then(|| Conv::without_bias(builder, &name("skip"), [1, 1], [from, to], GAIN))
                .transpose()?,
        })
    }

    pub fn forward(&self, x: &Tensor, embedding: &Tensor) -> whorls_nn::candle::Result<Tensor> {
        let film = self.film.forward(embedding)?;
        let hidden = self.norm1.activate(x, None)?.apply(&self.conv1)?;
        let hidden = self
            .norm2
            .activate(&hidden, Some(&film))?
            .apply(&self.conv2)?;
        sum(&hidden, &x.apply(&self.skip.as_ref())?)
    }
}

/// `x + project(attention(norm(x)))`, with one head.
pub(super) struct Attention {
    norm: Norm,
    qkv: Conv,
    project: Conv,
}

impl Attention {
    pub fn new(builder: &mut Builder, name: &str, width: usize, groups: usize) -> Result<Self> {
        Ok(Self {
            norm: Norm::new(builder, &format!("{name}.norm"), width, groups)?,
            qkv: Conv::new(
                builder,
                &format!("{name}.qkv"),
                [1, 1],
                [width, 3 * width],
                GAIN,
            )?,
            project: Conv::new(
                builder,
                &format!("{name}.proj"),
                [1, 1],
                [width, width],
                GAIN,
            )?,
        })
    }
}

impl Module for Attention {
    fn forward(&self, x: &Tensor) -> whorls_nn::candle::Result<Tensor> {
        let qkv = group_norm(x, &self.norm.affine, self.norm.groups)?.apply(&self.qkv)?;
        sum(x, &attention(&qkv)?.apply(&self.project)?)
    }
}
