//! Layers with weights.

use candle_core::{DType, Module, Tensor};

use crate::ops::{Sampling, resampling_conv};
use crate::{Builder, Init, Result};

/// A periodic convolution of feature maps `[batch, y, x, channel]`.
pub struct Conv {
    weight: Tensor,
    bias: Tensor,
    sampling: Sampling,
    precision: crate::Precision,
}

impl Conv {
    /// A layer with a `window` of `[height, width]` from `channels[0]` to `channels[1]`. Fresh
    /// weights multiply the size of independent inputs by `gain`.
    pub fn new(
        builder: &mut Builder,
        name: &str,
        window: [usize; 2],
        channels: [usize; 2],
        gain: f64,
    ) -> Result<Self> {
        let layer = Self::without_bias(builder, name, window, channels, gain)?;
        let bias = builder.tensor(&format!("{name}.bias"), &channels[1..], Init::ZERO)?;
        Ok(Self { bias, ..layer })
    }

    /// As [`Self::new`], with no bias.
    pub fn without_bias(
        builder: &mut Builder,
        name: &str,
        window: [usize; 2],
        channels: [usize; 2],
        gain: f64,
    ) -> Result<Self> {
        let shape = [window[0], window[1], channels[0], channels[1]];
        let init = Init::Normal(gain / ((window[0] * window[1] * channels[0]) as f64).sqrt());
        Ok(Self {
            weight: builder.tensor(&format!("{name}.weight"), &shape, init)?,
            bias: Tensor::zeros(channels[1], DType::F32, builder.backend().device())?,
            sampling: Sampling::Same,
            precision: builder.backend().precision(),
        })
    }

    /// The same layer, halving or doubling the resolution.
    pub fn resampling(self, sampling: Sampling) -> Self {
        Self { sampling, ..self }
    }
}

impl Module for Conv {
    fn forward(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        resampling_conv(x, &self.weight, &self.bias, self.sampling, self.precision)
    }
}

/// A dense layer on vectors `[batch, channel]`.
pub struct Linear(Conv);

impl Linear {
    /// A layer from `channels[0]` to `channels[1]`, with `gain` as in [`Conv::new`].
    pub fn new(builder: &mut Builder, name: &str, channels: [usize; 2], gain: f64) -> Result<Self> {
        Conv::new(builder, name, [1, 1], channels, gain).map(Self)
    }
}

impl Module for Linear {
    fn forward(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        let (batch, channels) = x.dims2()?;
        self.0
            .forward(&x.reshape((1, 1, batch, channels))?)?
            .reshape((batch, ()))
    }
}
