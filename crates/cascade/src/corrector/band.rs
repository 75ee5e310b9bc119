//! The band of modes that one level adds, and the filters that shape it.

use whorls_nn::candle::{Device, Result, Tensor};
use whorls_nn::ops::{Fourier, mean_square};
use whorls_spectral::{Complex, Grid, Mode};

use crate::Scales;

/// A variance that counts as nothing, in units of the data's.
pub(super) const NEGLIGIBLE: f64 = 1e-10;

/// The grid that resolves all but the finest octave of `grid`.
pub(crate) fn half(grid: Grid) -> crate::Result<Grid> {
    Ok(grid.resized(grid.ny().div_ceil(2), grid.nx().div_ceil(2))?)
}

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

/// The filters `[channel, ky, kx, 2]` with the `response` that belongs to each of `channels`.
pub(crate) fn per_channel<C, R: Fn(Mode) -> Complex<f64>>(
    fourier: &Fourier,
    channels: impl IntoIterator<Item = C>,
    device: &Device,
    response: impl Fn(C) -> R,
) -> Result<Tensor> {
    let filters = channels
        .into_iter()
        .map(|channel| fourier.symbol(device, response(channel)));
    Tensor::cat(&filters.collect::<Result<Vec<_>>>()?, 0)
}

/// The variance of each field in spectra `[batch, channel, ky, kx, 2]`, as `[batch, channel]`.
/// It counts the column `kx = 0` twice, like every other.
pub(crate) fn variance(spectra: &Tensor) -> Result<Tensor> {
    let (_, _, ky, kx, parts) = spectra.dims5()?;
    mean_square(spectra, 2)? * (2 * ky * kx * parts) as f64
}

/// The log of the RMS of each field in `spectra`.
pub(crate) fn log_rms(spectra: &Tensor) -> Result<Tensor> {
    (variance(spectra)? + NEGLIGIBLE)?.log()? * 0.5
}

/// The modes that one level corrects.
///
/// An error in a forecast is mostly a displacement, as is the change between frames. So
/// corrections and noise take their spectrum from that change.
pub(super) struct Band {
    /// One on the band, and zero elsewhere.
    pub mask: Tensor,
    /// For each channel, turns white noise of unit variance into noise of unit variance on the band.
    pub color: Tensor,
    /// The inverse of `color`, rolled off where the data has almost nothing.
    pub whiten: Tensor,
    /// `[1, channel]`: the log of the RMS of the data on the band.
    pub log_rms: Tensor,
}

impl Band {
    /// The modes of `fourier` that are `inside`.
    pub fn new(
        fourier: &Fourier,
        inside: impl Fn(Mode) -> bool,
        scales: &[Scales],
        device: &Device,
    ) -> Result<Self> {
        let grid = fourier.grid();
        let on_band = |shells: &[f64], mode: Mode| {
            f64::from(inside(mode)) * (Scales::of(shells, mode) + NEGLIGIBLE / grid.points() as f64)
        };
        let total = |shells: &[f64]| {
            grid.modes()
                .map(|m| m.multiplicity * on_band(shells, m))
                .sum::<f64>()
        };
        let color = |scales: &Scales| {
            // The largest scales change slowly, but gaps leave errors in them.
            let shells = match inside(grid.mode(0, 0)) {
                true => Scales::envelope(&scales.change),
                false => scales.change.clone(),
            };
            let gain = grid.points() as f64 / total(&shells);
            move |mode| (gain * on_band(&shells, mode)).sqrt()
        };
        let log_rms = scales
            .iter()
            .map(|scales| (total(&scales.power).ln() / 2.0) as f32);
        Ok(Self {
            mask: fourier.symbol(device, |mode| f64::from(inside(mode)).into())?,
            color: per_channel(fourier, scales, device, |scales| {
                let color = color(scales);
                move |mode| color(mode).into()
            })?,
            whiten: per_channel(fourier, scales, device, |scales| {
                let color = color(scales);
                let floor = 0.03 * grid.modes().map(&color).fold(0.0, f64::max);
                move |m| (color(m) / (color(m).powi(2) + floor * floor)).into()
            })?,
            log_rms: Tensor::from_iter(log_rms, device)?.unsqueeze(0)?,
        })
    }
}
