//! How much of the innovation each observed mode takes.

use whorls_nn::candle::{self, Module, Tensor};
use whorls_nn::ops::silu;
use whorls_nn::{Builder, Linear};
use whorls_spectral::Grid;

/// The values of the gain along `|k|`, between which it is interpolated.
const KNOTS: usize = 6;

/// A learned gain from 0 to 1.2, by wavenumber. It follows the sizes of the inputs, so it falls
/// as a filter settles and its forecast gets better than the observations.
pub(super) struct Gain {
    layers: [Linear; 2],
    /// `[knot, mode]`.
    hats: Tensor,
}

impl Gain {
    /// A gain for `channels` spectra on `grid`, of which `coarse` resolves the observed modes.
    /// `widths` are those of the summary and of the hidden layer.
    pub fn new(
        builder: &mut Builder,
        [grid, coarse]: [Grid; 2],
        channels: usize,
        widths: [usize; 2],
    ) -> whorls_nn::Result<Self> {
        let reach = coarse.modes().map(|mode| mode.norm()).fold(1.0, f64::max);
        let hats = (0..KNOTS).flat_map(|knot| {
            grid.modes().map(move |mode| {
                let place = mode.norm().min(reach) / reach * (KNOTS - 1) as f64;
                (1.0 - (place - knot as f64).abs()).max(0.0) as f32
            })
        });
        Ok(Self {
            hats: Tensor::from_iter(hats, builder.backend().device())?.reshape((KNOTS, ()))?,
            layers: [
                Linear::new(builder, "gain.0", widths, 2.0)?,
                Linear::new(builder, "gain.1", [widths[1], channels * KNOTS], 0.1)?,
            ],
        })
    }

    /// `increment`, `[batch, channel, ky, kx, 2]`, times the gain for `summary`.
    pub fn apply(&self, increment: &Tensor, summary: &Tensor) -> candle::Result<Tensor> {
        let (batch, channels, ky, kx, _) = increment.dims5()?;
        let knots = self.layers[1].forward(&silu(&self.layers[0].forward(summary)?)?)?;
        let knots = (knots + 0.6)?.tanh()?.affine(0.6, 0.6)?;
        let gain = knots.reshape(((), KNOTS))?.matmul(&self.hats)?;
        increment.broadcast_mul(&gain.reshape((batch, channels, ky, kx, 1))?)
    }
}
