//! The networks of *Iterative Refinement Diffusion for Super-Resolved Data Assimilation of
//! Multiscale Physical Systems*: the corrector [`PaperUnet`], the forecaster [`Fno`] and the
//! baseline [`Edsr`].
//!
//! Each maps fields `[batch, channel, y, x]` to `[batch, 1, y, x]`, takes grids of any size with one
//! set of weights, and may run under a [`Replay`](whorls_nn::Replay). Fresh weights have the variance
//! that PyTorch gives them, and fresh biases are zero.

mod blocks;
mod edsr;
mod fno;
mod unet;

use serde::{Deserialize, Serialize};
use whorls_nn::candle::{Tensor, bail};

pub use edsr::{Edsr, EdsrConfig};
pub use fno::{Fno, FnoConfig};
pub use unet::{PaperUnet, PaperUnetConfig};

/// The gain of PyTorch's default initialisation, which is uniform within `±1 / √fan_in`: `1 / √3`.
const GAIN: f64 = 0.577_350_269_189_625_8;

/// The number of axes that a network works along.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dimensions {
    /// Fields have one row.
    One,
    /// Fields have several rows.
    Two,
}

impl Dimensions {
    /// Those of a grid of `[y, x]` points.
    pub fn of([ny, _]: [usize; 2]) -> Self {
        if ny == 1 { Self::One } else { Self::Two }
    }

    /// `[y, x]`: `size` along the axes in use, and 1 along the other.
    fn block(self, size: usize) -> [usize; 2] {
        match self {
            Self::One => [1, size],
            Self::Two => [size, size],
        }
    }

    /// The batch size and `[y, x]` of `fields`, which must have these dimensions and `channels`.
    fn measure(
        self,
        fields: &Tensor,
        channels: usize,
    ) -> whorls_nn::candle::Result<(usize, [usize; 2])> {
        match *fields.dims() {
            [batch, c, ny, nx] if c == channels && Self::of([ny, nx]) == self => {
                Ok((batch, [ny, nx]))
            }
            ref found => {
                let rows = if self == Self::One { "1" } else { "y > 1" };
                bail!("the network takes fields [batch, {channels}, {rows}, x], not {found:?}")
            }
        }
    }
}
