//! The transformer block, on feature maps `[batch, y, x, channel]`.

use whorls_nn::candle::{self, Module, Tensor};
use whorls_nn::{Builder, Conv, Init, Result, ops};

use super::windows::{OFFSETS, TOKENS, WINDOW, Windows};

/// The same dense layer at every position.
pub(super) fn dense(
    builder: &mut Builder,
    name: &str,
    channels: [usize; 2],
    gain: f64,
) -> Result<Conv> {
    Conv::new(builder, name, [1, 1], channels, gain)
}

/// Layer normalisation over a whole map, which keeps the contrast between its positions.
pub(super) struct Norm(Tensor);

impl Norm {
    pub fn new(builder: &mut Builder, name: &str, channels: usize) -> Result<Self> {
        let affine = [vec![1.0; channels], vec![0.0; channels]].concat();
        builder
            .tensor(name, &[2, channels], Init::Values(&affine))
            .map(Self)
    }
}

impl Module for Norm {
    fn forward(&self, x: &Tensor) -> candle::Result<Tensor> {
        ops::group_norm(x, &self.0, 1)
    }
}

/// Two dense layers with a GELU between them.
pub(super) struct Mlp([Conv; 2]);

impl Mlp {
    pub fn new(
        builder: &mut Builder,
        name: &str,
        [from, hidden, to]: [usize; 3],
        gain: f64,
    ) -> Result<Self> {
        let first = dense(builder, &format!("{name}.0"), [from, hidden], 1.0)?;
        Ok(Self([
            first,
            dense(builder, &format!("{name}.1"), [hidden, to], gain)?,
        ]))
    }
}

impl Module for Mlp {
    fn forward(&self, x: &Tensor) -> candle::Result<Tensor> {
        self.0[1].forward(&ops::gelu(&self.0[0].forward(x)?)?)
    }
}

/// Attention within windows, then an MLP, each normalised before and added to its input.
pub(super) struct Block {
    norms: [Norm; 2],
    /// The queries, keys and values.
    inputs: [Conv; 3],
    /// `[head, offset]`: what is added to the score of a key at that offset from its query.
    bias: Tensor,
    output: Conv,
    mlp: Mlp,
    windows: Windows,
}

impl Block {
    /// Fresh branches are this much smaller than their input.
    const GAIN: f64 = 0.5;

    /// A block for maps of `[ny, nx]`. The windows of a `shifted` one straddle those of the others.
    pub fn new(
        builder: &mut Builder,
        name: &str,
        map: [usize; 2],
        [c, heads]: [usize; 2],
        shifted: bool,
    ) -> Result<Self> {
        let name = |part| format!("{name}.{part}");
        // Each head starts out looking half as far as the one before.
        let bias: Vec<_> = ndarray::indices((heads, OFFSETS, OFFSETS))
            .into_iter()
            .map(|(head, y, x)| {
                let [y, x] = [y, x].map(|index| index.abs_diff(WINDOW - 1) as f32);
                -y.hypot(x) * 0.5 * (1 << (head % 3)) as f32
            })
            .collect();
        Ok(Self {
            norms: [
                Norm::new(builder, &name("norm0"), c)?,
                Norm::new(builder, &name("norm1"), c)?,
            ],
            inputs: [
                dense(builder, &name("query"), [c, c], Self::GAIN)?,
                // The softmax would cancel a bias of the keys.
                Conv::without_bias(builder, &name("key"), [1, 1], [c, c], Self::GAIN)?,
                dense(builder, &name("value"), [c, c], 1.0)?,
            ],
            bias: builder.tensor(
                &name("offsets"),
                &[heads, OFFSETS * OFFSETS],
                Init::Values(&bias),
            )?,
            output: dense(builder, &name("output"), [c, c], Self::GAIN)?,
            mlp: Mlp::new(builder, &name("mlp"), [c, 4 * c, c], Self::GAIN)?,
            windows: Windows::new(
                map,
                heads,
                if shifted { WINDOW / 2 } else { 0 },
                builder.backend(),
            )?,
        })
    }

    /// `softmax(q kᵀ / √d + bias) v` in each window and head.
    fn attend(&self, x: &Tensor) -> candle::Result<Tensor> {
        let [q, k, v] = self
            .inputs
            .each_ref()
            .map(|layer| self.windows.split(&layer.forward(x)?));
        let (q, k, v) = (q?, k?, v?);
        let root = (q.dim(2)? as f64).sqrt();
        let bias = (self.bias.matmul(&self.windows.offsets)? * root)?.flatten_all()?;
        let scores = q
            .matmul(&k.t()?)?
            .reshape(((), bias.elem_count()))?
            .broadcast_add(&bias)?;
        let weights = ops::softmax(&scores.reshape(((), TOKENS, TOKENS))?, root.recip() as f32)?;
        self.output
            .forward(&self.windows.join(&weights.matmul(&v)?, x.shape())?)
    }
}

impl Module for Block {
    fn forward(&self, x: &Tensor) -> candle::Result<Tensor> {
        let x = (x + self.attend(&self.norms[0].forward(x)?)?)?;
        &x + self.mlp.forward(&self.norms[1].forward(&x)?)?
    }
}
