//! The forecaster: one Fourier neural operator for every level.

use serde::{Deserialize, Serialize};
use whorls_nn::candle::Tensor;

use super::{Dimensions, GAIN};
use whorls_nn::ops::{Fourier, channels_first, channels_last, gelu, mix_modes, sum};
use whorls_nn::{Builder, Conv, Init, NnError, Result};

/// The size of an [`Fno`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FnoConfig {
    /// Whether fields have one row or several.
    pub dimensions: Dimensions,
    /// The channels of every layer.
    pub width: usize,
    /// The number of Fourier layers.
    pub layers: usize,
    /// The modes that have weights: this many values of `kx`, and in 2D of `ky` of either sign.
    pub modes: usize,
    /// If set, an axis of `n` points uses at most `n / points_per_mode` modes. Otherwise a grid uses
    /// as many as it has.
    #[serde(default)]
    pub points_per_mode: Option<usize>,
    /// The hidden channels of the final projection.
    pub projection: usize,
}

impl FnoConfig {
    /// The authors' 2D forecaster, of 67,113,697 parameters.
    pub fn kraichnan() -> Self {
        Self {
            dimensions: Dimensions::Two,
            width: 32,
            layers: 4,
            modes: 64,
            points_per_mode: None,
            projection: 16,
        }
    }

    /// The authors' 1D forecaster, of 790,753 parameters.
    pub fn burgers() -> Self {
        Self {
            dimensions: Dimensions::One,
            width: 32,
            layers: 3,
            modes: 128,
            points_per_mode: Some(4),
            projection: 32,
        }
    }

    /// Refuses sizes beyond the limits.
    pub fn check(&self) -> Result<()> {
        NnError::check("the FNO's width", self.width, 1..=512)?;
        NnError::check("the number of FNO layers", self.layers, 1..=32)?;
        NnError::check("the number of FNO modes", self.modes, 1..=4096)?;
        NnError::check(
            "the number of points per mode",
            self.points_per_mode.unwrap_or(2),
            2..=4096,
        )?;
        NnError::check("the FNO's projection width", self.projection, 1..=1024)?;
        let count = self.layers * self.spectral_shape().iter().product::<usize>();
        NnError::check("the number of spectral weights", count, 1..=1 << 30)
    }

    fn spectral_shape(&self) -> [usize; 6] {
        let ([sides, _], [rows, columns]) =
            (self.dimensions.block(2), self.dimensions.block(self.modes));
        [sides, rows, columns, self.width, self.width, 2]
    }

    /// The `[rows, columns]` of weights that a grid of `[ny, nx]` points uses.
    fn slice(&self, [ny, nx]: [usize; 2]) -> [usize; 2] {
        let available = match self.points_per_mode {
            Some(points) => [ny / points, nx / points],
            None => [ny / 2, nx / 2 + 1],
        };
        available.map(|modes| modes.clamp(1, self.modes))
    }
}

/// `gelu(F⁻¹ W F x + bypass(x))`.
struct Layer {
    spectral: Tensor,
    bypass: Conv,
}

/// A Fourier neural operator whose coarser grids use the leading part of its weights.
pub struct Fno {
    config: FnoConfig,
    lift: Conv,
    layers: Vec<Layer>,
    project: [Conv; 2],
}

impl Fno {
    /// A network for every grid.
    pub fn new(builder: &mut Builder, config: &FnoConfig) -> Result<Self> {
        config.check()?;
        let (width, init) = (config.width, Init::Normal(GAIN / config.width as f64));
        let pointwise = |builder: &mut Builder, name: &str, channels| {
            Conv::new(builder, name, [1, 1], channels, GAIN)
        };
        let lift = pointwise(builder, "lift", [1, width])?;
        let layer = |index| {
            let name = |part| format!("blocks.{index}.{part}");
            Ok(Layer {
                spectral: builder.tensor(
                    &name("spectral.weight"),
                    &config.spectral_shape(),
                    init,
                )?,
                bypass: pointwise(builder, &name("bypass"), [width, width])?,
            })
        };
        Ok(Self {
            config: config.clone(),
            lift,
            layers: (0..config.layers).map(layer).collect::<Result<_>>()?,
            project: [
                pointwise(builder, "proj.0", [width, config.projection])?,
                pointwise(builder, "proj.2", [config.projection, 1])?,
            ],
        })
    }

    /// The next frame of `fields`, `[batch, 1, y, x]`, which lie on the grid of `fourier`.
    pub fn forward(&self, fields: &Tensor, fourier: &Fourier) -> whorls_nn::candle::Result<Tensor> {
        let (batch, [ny, nx]) = self.config.dimensions.measure(fields, 1)?;
        let kept = self.config.slice([ny, nx]);
        let mut x = fields.reshape((batch, ny, nx, 1))?.apply(&self.lift)?;
        for layer in &self.layers {
            let spectra = fourier.forward(&channels_first(&x)?)?;
            let mixed = fourier.inverse(&mix_modes(&spectra, &layer.spectral, kept)?)?;
            x = gelu(&sum(&channels_last(&mixed)?, &x.apply(&layer.bypass)?)?)?;
        }
        gelu(&x.apply(&self.project[0])?)?
            .apply(&self.project[1])?
            .reshape(fields.shape())
    }
}
