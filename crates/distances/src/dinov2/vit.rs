//! DINOv2's vision transformer, with the tensor names of the `transformers` library.

use serde::Deserialize;
use whorls_nn::candle::{self, Module, Tensor};
use whorls_nn::{Builder, Init, Linear, NnError, Result, ops};

use super::bicubic::bicubic;

/// The side of the images that the network sees.
pub(super) const SIDE: usize = 224;

/// The entries of `config.json` that shape the network.
#[derive(Debug, Clone, Copy, Deserialize)]
pub(super) struct Config {
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    mlp_ratio: usize,
    patch_size: usize,
    image_size: usize,
    layer_norm_eps: f64,
}

pub(super) struct Vit {
    config: Config,
    patches: Linear,
    /// `[1, 1, c]`.
    class_token: Tensor,
    /// `[1, token, c]`.
    positions: Tensor,
    layers: Vec<Layer>,
    norm: LayerNorm,
}

impl Vit {
    pub fn new(builder: &mut Builder, config: Config) -> Result<Self> {
        let (c, patch) = (config.hidden_size, config.patch_size);
        NnError::check("the hidden size", c, 1..=1 << 13)?;
        NnError::check("the MLP ratio", config.mlp_ratio, 1..=64)?;
        NnError::check("the number of heads", config.num_attention_heads, 1..=c)?;
        NnError::check("the patch size", patch, 1..=SIDE)?;
        NnError::check("the image size", config.image_size, patch..=1 << 13)?;
        let (stored, side) = (config.image_size / patch, SIDE / patch);
        let table = builder.tensor(
            "embeddings.position_embeddings",
            &[1, stored * stored + 1, c],
            Init::ZERO,
        )?;
        let resize = builder.backend().upload(bicubic(stored, side).view())?;
        let rows = resize.matmul(
            &table
                .narrow(1, 1, stored * stored)?
                .reshape((stored, stored * c))?,
        )?;
        let grid = resize.broadcast_matmul(&rows.reshape((side, stored, c))?)?;
        let layers = (0..config.num_hidden_layers)
            .map(|i| Layer::new(builder, &format!("encoder.layer.{i}"), config));
        Ok(Self {
            config,
            layers: layers.collect::<Result<_>>()?,
            patches: Linear::new(
                builder,
                "embeddings.patch_embeddings.projection",
                [3 * patch * patch, c],
                1.0,
            )?,
            class_token: builder.tensor("embeddings.cls_token", &[1, 1, c], Init::ZERO)?,
            positions: Tensor::cat(
                &[table.narrow(1, 0, 1)?, grid.reshape((1, side * side, c))?],
                1,
            )?,
            norm: LayerNorm::new(builder, "layernorm", config)?,
        })
    }

    /// The final class token, `[batch, c]`, of normalised images `[batch, 3, SIDE, SIDE]`.
    pub fn forward(&self, images: &Tensor) -> candle::Result<Tensor> {
        let (batch, c) = (images.dim(0)?, self.config.hidden_size);
        let patches = ops::fold(&images.unsqueeze(4)?, [self.config.patch_size; 2])?;
        let patches = self
            .patches
            .forward(&patches.flatten_to(2)?)?
            .reshape((batch, (), c))?;
        let tokens = Tensor::cat(&[self.class_token.broadcast_as((batch, 1, c))?, patches], 1)?;
        let mut x = tokens
            .contiguous()?
            .broadcast_add(&self.positions)?
            .flatten_to(1)?;
        for layer in &self.layers {
            x = layer.forward(&x, batch, self.config.num_attention_heads)?;
        }
        self.norm
            .forward(&x.reshape((batch, (), c))?.get_on_dim(1, 0)?.contiguous()?)
    }
}

struct Layer {
    norms: [LayerNorm; 2],
    /// The queries, keys and values.
    inputs: [Linear; 3],
    output: Linear,
    mlp: [Linear; 2],
    gains: [Tensor; 2],
}

impl Layer {
    fn new(builder: &mut Builder, name: &str, config: Config) -> Result<Self> {
        let (c, wide) = (config.hidden_size, config.hidden_size * config.mlp_ratio);
        let mut linear =
            |part: &str, channels| Linear::new(builder, &format!("{name}.{part}"), channels, 1.0);
        let [q, k, v] = ["query", "key", "value"]
            .map(|part| linear(&format!("attention.attention.{part}"), [c, c]));
        let (output, mlp) = (
            linear("attention.output.dense", [c, c])?,
            [linear("mlp.fc1", [c, wide])?, linear("mlp.fc2", [wide, c])?],
        );
        let [first, second] =
            [1, 2].map(|i| LayerNorm::new(builder, &format!("{name}.norm{i}"), config));
        let [a, b] = [1, 2]
            .map(|i| builder.tensor(&format!("{name}.layer_scale{i}.lambda1"), &[c], Init::ZERO));
        Ok(Self {
            norms: [first?, second?],
            inputs: [q?, k?, v?],
            output,
            mlp,
            gains: [a?, b?],
        })
    }

    /// `x` is `[batch · token, c]`.
    fn forward(&self, x: &Tensor, batch: usize, heads: usize) -> candle::Result<Tensor> {
        let (normal, width) = (self.norms[0].forward(x)?, x.dim(1)? / heads);
        let [q, k, v] = self.inputs.each_ref().map(|linear| {
            linear
                .forward(&normal)?
                .reshape((batch, (), heads, width))?
                .transpose(1, 2)?
                .contiguous()
        });
        let weights = ops::softmax(&q?.matmul(&k?.t()?)?, (width as f32).sqrt().recip())?;
        let mixed = weights.matmul(&v?)?.transpose(1, 2)?.reshape(x.shape())?;
        let x = (x + self.output.forward(&mixed)?.broadcast_mul(&self.gains[0])?)?;
        let hidden = ops::gelu(&self.mlp[0].forward(&self.norms[1].forward(&x)?)?)?;
        x + self.mlp[1]
            .forward(&hidden)?
            .broadcast_mul(&self.gains[1])?
    }
}

struct LayerNorm {
    weight: Tensor,
    bias: Tensor,
    epsilon: f64,
}

impl LayerNorm {
    fn new(builder: &mut Builder, name: &str, config: Config) -> Result<Self> {
        let mut tensor =
            |part| builder.tensor(&format!("{name}.{part}"), &[config.hidden_size], Init::ZERO);
        Ok(Self {
            weight: tensor("weight")?,
            bias: tensor("bias")?,
            epsilon: config.layer_norm_eps,
        })
    }

    /// `x` is `[token, c]`.
    fn forward(&self, x: &Tensor) -> candle::Result<Tensor> {
        let centred = x.broadcast_sub(&x.mean_keepdim(1)?)?;
        let factors = (ops::mean_square(&centred, 1)? + self.epsilon)?
            .sqrt()?
            .recip()?;
        ops::scale_rows(&centred, &factors)?
            .broadcast_mul(&self.weight)?
            .broadcast_add(&self.bias)
    }
}
