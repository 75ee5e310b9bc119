//! DINOv2's vision transformer, with the tensor names of the `transformers` library.

use serde::Deserialize;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::candle_nn::{LayerNorm, Linear, VarBuilder, layer_norm, linear};
use whorls_nn::{Backend, NnError, Result, ops};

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
    #[serde(default)]
    num_register_tokens: usize,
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
    pub fn new(weights: &VarBuilder, config: Config, backend: &Backend) -> Result<Self> {
        let Config {
            hidden_size: c,
            patch_size: patch,
            ..
        } = config;
        NnError::check("the hidden size", c, 1..=1 << 13)?;
        NnError::check("the MLP ratio", config.mlp_ratio, 1..=64)?;
        NnError::check("the number of heads", config.num_attention_heads, 1..=c)?;
        NnError::check("the patch size", patch, 1..=SIDE)?;
        NnError::check("the image size", config.image_size, patch..=1 << 13)?;
        NnError::check("the number of registers", config.num_register_tokens, 0..=0)?;
        // The positions were learned on a grid of `stored` patches a side, and are resized to ours.
        let stored = config.image_size / patch;
        let side = SIDE / patch;
        let embeddings = weights.pp("embeddings");
        let table = embeddings.get((1, stored * stored + 1, c), "position_embeddings")?;
        let resize = backend.upload(bicubic(stored, side).view())?;
        let rows = resize.matmul(
            &table
                .narrow(1, 1, stored * stored)?
                .reshape((stored, stored * c))?,
        )?;
        let grid = resize.broadcast_matmul(&rows.reshape((side, stored, c))?)?;
        let projection = embeddings.pp("patch_embeddings.projection");
        let filter = projection.get((c, 3, patch, patch), "weight")?;
        let layers = (0..config.num_hidden_layers)
            .map(|i| Layer::new(&weights.pp("encoder.layer").pp(i), config));
        Ok(Self {
            config,
            layers: layers.collect::<candle::Result<_>>()?,
            patches: Linear::new(filter.flatten_from(1)?, Some(projection.get(c, "bias")?)),
            class_token: embeddings.get((1, 1, c), "cls_token")?,
            positions: Tensor::cat(
                &[table.narrow(1, 0, 1)?, grid.reshape((1, side * side, c))?],
                1,
            )?,
            norm: layer_norm(c, config.layer_norm_eps, weights.pp("layernorm"))?,
        })
    }

    /// The final class token, `[batch, c]`, of normalised images `[batch, 3, SIDE, SIDE]`.
    pub fn forward(&self, images: &Tensor) -> candle::Result<Tensor> {
        let batch = images.dim(0)?;
        let c = self.config.hidden_size;
        let patches = ops::fold(&images.unsqueeze(4)?, [self.config.patch_size; 2])?;
        let patches = patches.flatten(1, 2)?.apply(&self.patches)?;
        let tokens = Tensor::cat(&[self.class_token.broadcast_as((batch, 1, c))?, patches], 1)?;
        let mut x = tokens.contiguous()?.broadcast_add(&self.positions)?;
        for layer in &self.layers {
            x = layer.forward(&x, self.config.num_attention_heads)?;
        }
        x.get_on_dim(1, 0)?.contiguous()?.apply(&self.norm)
    }
}

/// Attention and then an MLP, each on normalised tokens, and added to them with a learned gain.
struct Layer {
    attention_norm: LayerNorm,
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    attention_gain: Tensor,
    mlp_norm: LayerNorm,
    widen: Linear,
    narrow: Linear,
    mlp_gain: Tensor,
}

impl Layer {
    fn new(weights: &VarBuilder, config: Config) -> candle::Result<Self> {
        let c = config.hidden_size;
        let square = |name| linear(c, c, weights.pp("attention").pp(name));
        let norm = |name| layer_norm(c, config.layer_norm_eps, weights.pp(name));
        Ok(Self {
            attention_norm: norm("norm1")?,
            query: square("attention.query")?,
            key: square("attention.key")?,
            value: square("attention.value")?,
            output: square("output.dense")?,
            attention_gain: weights.get(c, "layer_scale1.lambda1")?,
            mlp_norm: norm("norm2")?,
            widen: linear(c, c * config.mlp_ratio, weights.pp("mlp.fc1"))?,
            narrow: linear(c * config.mlp_ratio, c, weights.pp("mlp.fc2"))?,
            mlp_gain: weights.get(c, "layer_scale2.lambda1")?,
        })
    }

    /// `x` is `[batch, token, c]`.
    fn forward(&self, x: &Tensor, heads: usize) -> candle::Result<Tensor> {
        let (batch, tokens, c) = x.dims3()?;
        let normal = x.apply(&self.attention_norm)?;
        let by_head = |projection| {
            let projected = normal
                .apply(projection)?
                .reshape((batch, tokens, heads, c / heads))?;
            projected.transpose(1, 2)?.contiguous()
        };
        let scores = by_head(&self.query)?.matmul(&by_head(&self.key)?.t()?)?;
        let weights = ops::softmax(&scores, ((c / heads) as f32).sqrt().recip())?;
        let mixed = weights
            .matmul(&by_head(&self.value)?)?
            .transpose(1, 2)?
            .reshape(x.shape())?;
        let x = (x + mixed
            .apply(&self.output)?
            .broadcast_mul(&self.attention_gain)?)?;
        let hidden = ops::gelu(&x.apply(&self.mlp_norm)?.apply(&self.widen)?)?;
        x + hidden.apply(&self.narrow)?.broadcast_mul(&self.mlp_gain)?
    }
}
