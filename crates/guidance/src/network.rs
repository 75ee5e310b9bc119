//! The network that corrects the Gaussian denoiser.

use whorls_nn::candle::{self, Module, Tensor};
use whorls_nn::ops::{Fourier, filter, fold, silu, unfold};
use whorls_nn::{Builder, Conv, Extent, Linear, Unet, window};
use whorls_spectral::{Complex, Mode};
use whorls_theory::Noising;

use crate::PriorConfig;
use crate::reading::LEAST_ERROR;

/// The range of `σ/α` that the network tells apart, and is trained on.
pub(crate) const NOISE_RANGE: [f64; 2] = [0.004, 1000.0];
/// The planes of [`Inputs::context`].
pub(crate) const CONTEXT: usize = 3;
/// The features before the one-hot case.
const LEVEL_FEATURES: usize = 9;

/// What the network sees of the Gaussian estimate: the field, its stream function and velocity,
/// which would take many layers to work out, and its fine scales.
const VIEWS: [fn(Mode) -> Complex<f64>; 5] = [
    |_| Complex::ONE,
    |mode| inverse_square(mode).into(),
    |mode| Complex::I * mode.ky * inverse_square(mode),
    |mode| Complex::I * mode.kx * inverse_square(mode),
    |mode| (mode.norm() / 6.0).into(),
];

fn inverse_square(mode: Mode) -> f64 {
    mode.norm().max(1.0).powi(-2)
}

/// The inputs of one evaluation.
pub(crate) struct Inputs<'a> {
    /// The Gaussian `E[x₀ | xₜ, y]` plus the mean's pattern, `[batch, 1, y, x]`.
    pub estimate: &'a Tensor,
    /// The whitened `xₜ`, the mean's pattern and the mask, `[batch, 3, y, x]`.
    pub context: &'a Tensor,
    /// From [`features`], `[batch, feature]`.
    pub features: &'a Tensor,
}

/// Describes the noise level, the relative `error` of the observation if there is one, and which
/// of `cases` cases this is.
pub(crate) fn features(level: Noising, error: Option<f64>, case: usize, cases: usize) -> Vec<f32> {
    let log = (level.sigma() / level.alpha())
        .clamp(NOISE_RANGE[0], NOISE_RANGE[1])
        .ln();
    let waves = [0.5, 1.0, 2.0]
        .into_iter()
        .flat_map(|f| [(f * log).sin(), (f * log).cos()]);
    let observed = error.map_or([0.0; 2], |error| {
        [1.0, (error.min(1.0) / LEAST_ERROR).ln() / 4.0]
    });
    let one_hot = (0..cases).map(|index| f64::from(index == case));
    let all = [log / 3.0]
        .into_iter()
        .chain(waves)
        .chain(observed)
        .chain(one_hot);
    all.map(|feature| feature as f32).collect()
}

/// A U-Net on 2×2 patches. One set of weights serves every case, with an observation and without.
pub(crate) struct Network {
    fourier: Fourier,
    views: Tensor,
    patch: [usize; 2],
    embed: [Linear; 2],
    first: Conv,
    unet: Unet,
    last: Conv,
}

impl Network {
    pub fn new(builder: &mut Builder, config: &PriorConfig) -> whorls_nn::Result<Self> {
        let (shape, fourier) = (config.grid.shape(), Fourier::new(config.grid));
        let views = VIEWS.map(|view| fourier.symbol(builder.backend().device(), view));
        let views = Tensor::cat(&views.into_iter().collect::<candle::Result<Vec<_>>>()?, 0)?;
        let patch = shape.map(|n| 2 - n % 2);
        let (patches, pixels) = (
            [shape[0] / patch[0], shape[1] / patch[1]],
            patch[0] * patch[1],
        );
        let unet = Unet::new(builder, &config.network, patches)?;
        let (width, embedding) = (config.network.widths[0], config.network.embedding);
        let (features, planes) = (LEVEL_FEATURES + config.cases.len(), VIEWS.len() + CONTEXT);
        Ok(Self {
            embed: [
                Linear::new(builder, "embed.0", [features, embedding], 2.0)?,
                Linear::new(builder, "embed.1", [embedding, embedding], 1.5)?,
            ],
            first: Conv::new(
                builder,
                "first",
                window(patches),
                [planes * pixels, width],
                1.0,
            )?,
            last: Conv::new(builder, "last", window(patches), [width, pixels], 0.02)?,
            fourier,
            views,
            patch,
            unet,
        })
    }

    pub fn fourier(&self) -> &Fourier {
        &self.fourier
    }

    /// The correction, `[batch, 1, y, x]`, in the climate's units for this noise level.
    pub fn forward(&self, inputs: Inputs) -> candle::Result<Tensor> {
        let mut layers = self.embed.iter();
        let embedding = layers.try_fold(inputs.features.clone(), |x, layer| {
            silu(&layer.forward(&x)?)
        })?;
        let views = filter(&self.fourier.forward(inputs.estimate)?, &self.views)?;
        let planes = Tensor::cat(&[&self.fourier.inverse(&views)?, inputs.context], 1)?;
        let x = self
            .first
            .forward(&fold(&planes.unsqueeze(4)?, self.patch)?)?;
        let whole = Extent {
            stages: usize::MAX,
            blocks: usize::MAX,
        };
        let x = self.unet.forward(x, &embedding, whole)?;
        unfold(&self.last.forward(&silu(&x)?)?, self.patch)?.reshape(inputs.estimate.shape())
    }
}
