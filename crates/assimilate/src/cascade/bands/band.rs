//! The band of modes that one level adds, and the filters that shape it.

use whorls_nn::candle::{Device, Result, Tensor};
use whorls_nn::ops::{Fourier, mean_square};
use whorls_spectral::{Grid, Mode};

use crate::Scales;

/// A variance that counts as nothing, in units of the data's.
pub(super) const NEGLIGIBLE: f64 = 1e-10;

/// The filter that keeps the modes that `fine` resolves and `coarse` does not.
pub(crate) fn mask(
    fourier: &Fourier,
    [coarse, fine]: [Grid; 2],
    device: &Device,
) -> Result<Tensor> {
    fourier.symbol(device, |mode| {
        f64::from(fine.resolves(mode) && !coarse.resolves(mode)).into()
    })
}

/// The variance of each field in spectra `[batch, channel, ky, kx, 2]`, as `[batch, channel]`.
/// It counts the column `kx = 0` twice, like every other.
pub(crate) fn variance(spectra: &Tensor) -> Result<Tensor> {
    let (_, _, ky, kx, parts) = spectra.dims5()?;
    mean_square(spectra, 2)? * (2 * ky * kx * parts) as f64
}

/// The modes that a level resolves and the one before it does not.
///
/// An error in a forecast is mostly a displacement, as is the change between frames. So
/// corrections and noise take their spectrum from that change.
pub(super) struct Band {
    /// One on the band, and zero elsewhere.
    pub mask: Tensor,
    /// Turns white noise of unit variance into noise of unit variance on the band.
    pub color: Tensor,
    /// The inverse of `color`, rolled off where the data has almost nothing.
    pub whiten: Tensor,
    /// The RMS of the data on the band.
    pub rms: f64,
}

impl Band {
    /// The `finest` band also has its grid's Nyquist modes, which no later one would add.
    pub fn new(
        fourier: &Fourier,
        coarser: Grid,
        finest: bool,
        scales: &Scales,
        device: &Device,
    ) -> Result<Self> {
        let grid = fourier.grid();
        let inside = |mode| f64::from((finest || grid.resolves(mode)) && !coarser.resolves(mode));
        let on_band = |shells: &[f64], mode: Mode| {
            inside(mode) * (Scales::of(shells, mode) + NEGLIGIBLE / grid.points() as f64)
        };
        let total = |shells| {
            grid.modes()
                .map(|m| m.multiplicity * on_band(shells, m))
                .sum::<f64>()
        };
        let gain = grid.points() as f64 / total(&scales.change);
        let color = |mode| (gain * on_band(&scales.change, mode)).sqrt();
        let floor = 0.03 * grid.modes().map(color).fold(0.0, f64::max);
        Ok(Self {
            mask: fourier.symbol(device, |mode| inside(mode).into())?,
            color: fourier.symbol(device, |mode| color(mode).into())?,
            whiten: fourier.symbol(device, |m| {
                (color(m) / (color(m).powi(2) + floor * floor)).into()
            })?,
            rms: total(&scales.power).sqrt(),
        })
    }
}
