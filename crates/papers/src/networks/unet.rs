//! The corrector: a U-Net that predicts the noise in a field.

use serde::{Deserialize, Serialize};
use whorls_nn::candle::{Module, Tensor, bail};

use super::blocks::{Attention, Block, Embedding, Norm};
use super::{Dimensions, GAIN};
use whorls_nn::ops::{Sampling, channels_last, concat};
use whorls_nn::{Builder, Conv, NnError, Result};

/// The size of a [`PaperUnet`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PaperUnetConfig {
    /// Whether fields have one row or several.
    pub dimensions: Dimensions,
    /// The fields that accompany the noisy one.
    pub conditions: usize,
    /// The channels of each stage. Every stage ends by halving the resolution.
    pub widths: Vec<usize>,
    /// The groups of each normalisation. They must divide every width.
    pub groups: usize,
    /// The frequencies at which the step and the level are encoded, by a sine and a cosine each.
    pub frequencies: usize,
    /// The width of the hidden layer that embeds them.
    pub hidden: usize,
    /// The length of the vector that modulates every block.
    pub embedding: usize,
    /// Whether the network is told the level of the cascade.
    pub level_embedding: bool,
    /// Whether pixels attend to one another at the lowest resolution.
    pub attention: bool,
}

impl PaperUnetConfig {
    /// The authors' 2D corrector, of 4,171,537 parameters.
    pub fn kraichnan() -> Self {
        Self {
            dimensions: Dimensions::Two,
            conditions: 2,
            widths: vec![48, 96, 192],
            groups: 8,
            frequencies: 64,
            hidden: 512,
            embedding: 128,
            level_embedding: true,
            attention: true,
        }
    }

    /// The authors' 1D widths in the layout of their 2D corrector, which makes 2,757,953 parameters.
    /// They report about 2.4 million, so their 1D layout differs in some way.
    pub fn burgers() -> Self {
        Self {
            dimensions: Dimensions::One,
            widths: vec![64, 128, 256],
            attention: false,
            ..Self::kraichnan()
        }
    }

    /// The authors' 2D one-shot diffusion baseline, of 6,970,689 parameters.
    pub fn one_shot() -> Self {
        Self {
            widths: vec![64, 128, 256],
            level_embedding: false,
            ..Self::kraichnan()
        }
    }

    /// Refuses sizes beyond the limits.
    pub fn check(&self) -> Result<()> {
        NnError::check("the number of conditioning fields", self.conditions, 0..=64)?;
        NnError::check("the number of U-Net stages", self.widths.len(), 1..=6)?;
        NnError::check("the number of groups", self.groups, 1..=1024)?;
        NnError::check("the number of frequencies", self.frequencies, 1..=1024)?;
        NnError::check("the embedding's hidden width", self.hidden, 1..=4096)?;
        NnError::check("the embedding length", self.embedding, 1..=1024)?;
        for &width in &self.widths {
            NnError::check("a U-Net width", width, 1..=1024)?;
            NnError::check_multiple("a U-Net width", width, self.groups)?;
        }
        Ok(())
    }
}

/// One resolution, on the way down and on the way up.
struct Stage {
    before: Block,
    down: Conv,
    up: Conv,
    after: Block,
}

impl Stage {
    fn new(builder: &mut Builder, config: &PaperUnetConfig, depth: usize) -> Result<Self> {
        let (outer, width) = (config.widths[depth.saturating_sub(1)], config.widths[depth]);
        let down = |layer| format!("down_blocks.{depth}.{layer}");
        let up = |layer| format!("up_blocks.{}.{layer}", config.widths.len() - 1 - depth);
        let (window, square) = (config.dimensions.block(3), [width, width]);
        Ok(Self {
            before: Block::new(builder, &down("blocks.0"), [outer, width], config)?,
            down: Conv::new(builder, &down("downsample"), window, square, GAIN)?
                .resampling(Sampling::Down),
            up: Conv::new(builder, &up("upsample.1"), window, square, GAIN)?
                .resampling(Sampling::Up),
            after: Block::new(builder, &up("blocks.0"), [2 * width, outer], config)?,
        })
    }
}

/// The U-Net `ε(x_τ, conditions, τ, r)`, whose blocks are modulated by the step `τ` and level `r`.
pub struct PaperUnet {
    config: PaperUnetConfig,
    step: Embedding,
    level: Option<Embedding>,
    input: Conv,
    stages: Vec<Stage>,
    middle: [Block; 2],
    attention: Option<Attention>,
    norm: Norm,
    output: Conv,
}

impl PaperUnet {
    /// A network for every grid whose sides can be halved once for each stage.
    pub fn new(builder: &mut Builder, config: &PaperUnetConfig) -> Result<Self> {
        config.check()?;
        let depths = 0..config.widths.len();
        let (base, top) = (config.widths[0], config.widths[depths.end - 1]);
        let (window, fields) = (config.dimensions.block(3), 1 + config.conditions);
        Ok(Self {
            config: config.clone(),
            step: Embedding::new(builder, "time_emb", config)?,
            level: config
                .level_embedding
                .then(|| Embedding::new(builder, "res_emb", config))
                .transpose()?,
            input: Conv::new(builder, "input_conv", window, [fields, base], GAIN)?,
            stages: depths
                .map(|depth| Stage::new(builder, config, depth))
                .collect::<Result<_>>()?,
            middle: [
                Block::new(builder, "mid_block1", [top, top], config)?,
                Block::new(builder, "mid_block2", [top, top], config)?,
            ],
            attention: config
                .attention
                .then(|| Attention::new(builder, "mid_attn", top, config.groups))
                .transpose()?,
            norm: Norm::new(builder, "head.0", base, config.groups)?,
            output: Conv::new(builder, "head.2", [1, 1], [base, 1], GAIN)?,
        })
    }

    /// The predicted noise, `[batch, 1, y, x]`.
    ///
    /// `fields` is `[batch, 1 + conditions, y, x]`; the authors' order is the noisy field, the
    /// forecast, and the lifted coarser field. `step` and `level` are `[batch]`, in `f32`. `level`
    /// is given exactly when the network has a level embedding.
    pub fn forward(
        &self,
        fields: &Tensor,
        step: &Tensor,
        level: Option<&Tensor>,
    ) -> whorls_nn::candle::Result<Tensor> {
        let dimensions = self.config.dimensions;
        let (batch, [ny, nx]) = dimensions.measure(fields, 1 + self.config.conditions)?;
        let [fy, fx] = dimensions.block(1 << self.stages.len());
        if ny % fy != 0 || nx % fx != 0 {
            bail!("the U-Net needs a grid that is a multiple of {fy}×{fx}, not {ny}×{nx}");
        }
        if let Some(index) = level
            .into_iter()
            .chain([step])
            .find(|index| index.dims() != [batch])
        {
            bail!(
                "{batch} samples need {batch} steps and levels, not {:?}",
                index.dims()
            );
        }
        let embedding = match (&self.level, level) {
            (Some(embed), Some(level)) => (self.step.forward(step)? + embed.forward(level)?)?,
            (None, None) => self.step.forward(step)?,
            _ => bail!("give the U-Net a level exactly when it has a level embedding"),
        };
        let x = self.descend(
            &self.stages,
            &channels_last(fields)?.apply(&self.input)?,
            &embedding,
        )?;
        self.norm
            .activate(&x, None)?
            .apply(&self.output)?
            .reshape((batch, 1, ny, nx))
    }

    /// Goes down through `stages` and comes back up.
    fn descend(
        &self,
        stages: &[Stage],
        x: &Tensor,
        embedding: &Tensor,
    ) -> whorls_nn::candle::Result<Tensor> {
        let [stage, lower @ ..] = stages else {
            let x = self.middle[0]
                .forward(x, embedding)?
                .apply(&self.attention.as_ref())?;
            return self.middle[1].forward(&x, embedding);
        };
        let skip = stage.before.forward(x, embedding)?;
        let x = self.descend(lower, &skip.apply(&stage.down)?, embedding)?;
        let x = concat(&x.apply(&stage.up)?, &skip)?;
        stage.after.forward(&x, embedding)
    }
}
