//! The convolutional part of the forecaster, for what the quadratic operator leaves out.

use whorls_nn::candle::{self, DType, Module, Tensor};
use whorls_nn::ops::{Fourier, channels_first, filter, fold, silu, unfold};
use whorls_nn::{Builder, Conv, Extent, Unet, window};
use whorls_spectral::Grid;

use crate::corrector::per_channel;
use crate::{ClosureConfig, Scales};

/// The power, over the largest, below which a mode is no longer whitened.
const WHITENED_RANGE: f64 = 1e-4;

/// A U-Net that adds `unit · G(x, F(x) − x, sea)` to a first forecast `F(x)`.
///
/// It assumes nothing of the equation but that it acts locally.
pub(crate) struct Closure {
    fourier: Fourier,
    block: [usize; 2],
    /// Filters that give `x`, its whitened copy and `F(x) − x` an RMS of about one.
    input: Tensor,
    /// The unit of each channel, as a filter.
    output: Tensor,
    /// Drops the modes on which the forecast's error, once that is known, is larger than the flow.
    skilful: Tensor,
    stem: Conv,
    unet: Unet,
    embedding: usize,
    head: Conv,
}

impl Closure {
    pub fn new(
        builder: &mut Builder,
        config: &ClosureConfig,
        grid: Grid,
        scales: &[Scales],
    ) -> whorls_nn::Result<Self> {
        let (fourier, device) = (Fourier::new(grid), builder.backend().device().clone());
        let (block, channels, width) = (config.block, scales.len(), config.network.widths[0]);
        let (trunk, pixels) = (
            [0, 1].map(|i| grid.shape()[i] / block[i]),
            block[0] * block[1],
        );
        let change = |scales: &Scales| Scales::total(&scales.change, grid).sqrt().max(1e-6);
        let constant = |size: &dyn Fn(&Scales) -> f64| {
            per_channel(&fourier, scales, &device, |scales| {
                let size = size(scales);
                move |_| size.into()
            })
        };
        let whiten = per_channel(&fourier, scales, &device, |scales| {
            let floor = WHITENED_RANGE * scales.power.iter().fold(1e-30, |a: f64, &b| a.max(b));
            let shells = Scales::envelope(&scales.power);
            let gain = move |mode| (Scales::of(&shells, mode) + floor).powf(-0.5);
            let whitened = |mode| Scales::of(&scales.power, mode) * gain(mode).powi(2);
            let total: f64 = grid.modes().map(|m| m.multiplicity * whitened(m)).sum();
            move |mode| (gain(mode) / total.max(1e-12).sqrt()).into()
        })?;
        let input = [
            constant(&|_| 1.0)?,
            whiten,
            constant(&|scales| 1.0 / change(scales))?,
        ];
        let skilful = per_channel(&fourier, scales, &device, |scales| {
            move |mode| {
                let [error, power] =
                    [&scales.forecast_error, &scales.power].map(|shells| Scales::of(shells, mode));
                let is_mean = mode.norm() < 0.5;
                (1.0 / (1.0 + f64::from(!is_mean) * (error / power.max(1e-30)).powi(2))).into()
            }
        })?;
        let planes = [(3 * channels + 1) * pixels, width];
        Ok(Self {
            input: Tensor::cat(&input, 0)?,
            output: constant(&|scales| config.unit * change(scales))?,
            skilful,
            stem: Conv::new(builder, "stem", window(trunk), planes, 1.0)?,
            unet: Unet::new(builder, &config.network, trunk)?,
            embedding: config.network.embedding,
            head: Conv::new(
                builder,
                "head",
                window(trunk),
                [width, channels * pixels],
                0.01,
            )?,
            fourier,
            block,
        })
    }

    /// The forecast from the spectra `x`, given the `first` one. `sea` is `[1, 1, y, x]`.
    pub fn forecast(
        &self,
        x: &Tensor,
        first: &Tensor,
        sea: Option<&Tensor>,
    ) -> candle::Result<Tensor> {
        let planes = filter(&Tensor::cat(&[x, x, &(first - x)?], 1)?, &self.input)?;
        let planes = self.fourier.inverse(&planes)?;
        let (batch, _, ny, nx) = planes.dims4()?;
        let land = match sea {
            Some(sea) => (1.0 - sea)?.repeat(batch)?,
            None => Tensor::zeros((batch, 1, ny, nx), DType::F32, x.device())?,
        };
        let planes = fold(&Tensor::cat(&[planes, land], 1)?.unsqueeze(4)?, self.block)?;
        let embedding = Tensor::ones((batch, self.embedding), DType::F32, x.device())?;
        let features = self
            .unet
            .forward(self.stem.forward(&planes)?, &embedding, Extent::WHOLE)?;
        let fields = channels_first(&unfold(&self.head.forward(&silu(&features)?)?, self.block)?)?;
        let added = filter(&self.fourier.forward(&fields)?, &self.output)?;
        filter(&(first + added)?, &self.skilful)
    }
}
