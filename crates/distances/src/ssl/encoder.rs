//! The hierarchical shifted-window transformer.

use whorls_nn::candle::{self, Module, Tensor};
use whorls_nn::{Builder, Conv, Result, ops};

use super::EncoderConfig;
use super::attention::{Block, Mlp, Norm, dense};
use super::windows::WINDOW;

/// The side of a token of each stage, in grid points.
pub(super) const STRIDES: [usize; 3] = [4, 8, 16];
/// The sides of a field are multiples of this: one window of the last stage.
pub(super) const TILE: usize = WINDOW * STRIDES[2];
/// What is added to a variance before its root is taken, or it divides.
pub(super) const EPSILON: f64 = 1e-4;

/// What the encoder makes of a batch.
pub(super) struct Encoded {
    /// `[batch, y, x, feature]` for each stage.
    pub maps: Vec<Tensor>,
    /// `[batch, 1, 1, embedding]`.
    pub global: Tensor,
}

pub(super) struct Encoder {
    stages: Vec<Stage>,
    global: Mlp,
}

struct Stage {
    /// The side of the blocks of pixels that `merge` makes into tokens.
    patch: usize,
    merge: Conv,
    blocks: Vec<Block>,
    norm: Norm,
    project: Conv,
}

impl Encoder {
    /// An encoder of fields of `shape`. The weights do not depend on it.
    pub fn new(builder: &mut Builder, config: &EncoderConfig, shape: [usize; 2]) -> Result<Self> {
        config.check()?;
        let (mut stages, mut channels, mut previous) = (Vec::new(), 2, 1);
        for (index, stride) in STRIDES.into_iter().enumerate() {
            let (width, patch) = (config.widths[index], stride / previous);
            let name = |part: &str| format!("stage{index}.{part}");
            let merge = dense(
                builder,
                &name("merge"),
                [patch * patch * channels, width],
                1.0,
            )?;
            let blocks = (0..config.blocks[index]).map(|block| {
                let (map, sizes) = (
                    shape.map(|n| n / stride),
                    [width, width / config.head_width],
                );
                Block::new(
                    builder,
                    &name(&format!("block{block}")),
                    map,
                    sizes,
                    block % 2 == 1,
                )
            });
            stages.push(Stage {
                patch,
                merge,
                blocks: blocks.collect::<Result<_>>()?,
                norm: Norm::new(builder, &name("norm"), width)?,
                project: dense(builder, &name("project"), [width, config.features], 1.0)?,
            });
            (channels, previous) = (width, stride);
        }
        let pooled = 2 * config.widths.iter().sum::<usize>();
        let sizes = [pooled, config.embedding.max(channels), config.embedding];
        Ok(Self {
            stages,
            global: Mlp::new(builder, "global", sizes, 4.0)?,
        })
    }

    /// Encodes standardised `fields` where `visible` is 1 and not 0. Both are `[batch, y, x]`.
    pub fn forward(&self, fields: &Tensor, visible: &Tensor) -> candle::Result<Encoded> {
        let mut planes = Tensor::stack(&[&(fields * visible)?, visible], 1)?.unsqueeze(4)?;
        let (mut maps, mut pooled) = (Vec::new(), Vec::new());
        for stage in &self.stages {
            let mut x = stage
                .merge
                .forward(&ops::fold(&planes, [stage.patch; 2])?)?;
            for block in &stage.blocks {
                x = block.forward(&x)?;
            }
            maps.push(stage.project.forward(&x)?);
            let tokens = stage.norm.forward(&x)?.flatten(1, 2)?;
            let mean = tokens.mean_keepdim(1)?;
            let variance = tokens.broadcast_sub(&mean)?.sqr()?.mean_keepdim(1)?;
            pooled.extend([mean, (variance + EPSILON)?.sqrt()?]);
            planes = x.unsqueeze(1)?;
        }
        Ok(Encoded {
            maps,
            global: self
                .global
                .forward(&Tensor::cat(&pooled, 2)?.unsqueeze(1)?)?,
        })
    }
}
