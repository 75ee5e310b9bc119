//! Fields as the networks see them: of unit size, zero on land, and on a periodic grid.

use ndarray::{Array2, Array3, Array4, ArrayView3, ArrayViewMut3, Axis, Ix4, Zip, s};
use whorls_core::Domain;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::{Backend, download};
use whorls_spectral::Grid;

use crate::Scales;

/// Takes frames `[channel, y, x]` from a domain to the networks' grid, and back. A bounded axis is
/// followed there by a margin, which the networks take for land.
#[derive(Clone)]
pub(crate) struct Embedding {
    pub grid: Grid,
    sea: Array2<f32>,
    /// The mean and the standard deviation of each channel.
    means: Vec<f32>,
    deviations: Vec<f32>,
}

impl Embedding {
    pub fn new(domain: &Domain, grid: Grid, scales: &[Scales]) -> Self {
        Self {
            grid,
            sea: domain.sea(),
            means: scales.iter().map(|scales| scales.mean as f32).collect(),
            deviations: scales
                .iter()
                .map(|scales| scales.deviation as f32)
                .collect(),
        }
    }

    /// The `[channel, y, x]` of a frame on the domain.
    pub fn shape(&self) -> [usize; 3] {
        [self.means.len(), self.sea.nrows(), self.sea.ncols()]
    }

    /// The frame that has each channel's mean everywhere.
    pub fn level(&self) -> Array3<f32> {
        Array3::from_shape_fn(self.shape(), |(channel, ..)| self.means[channel])
    }

    /// Divides each channel of `frame` by its deviation.
    pub fn in_deviations(&self, mut frame: Array3<f32>) -> Array3<f32> {
        for (mut field, deviation) in frame.outer_iter_mut().zip(&self.deviations) {
            field *= deviation.recip();
        }
        frame
    }

    /// `(frame − origin) / deviation` at sea, on the networks' grid.
    pub fn embed(&self, frame: ArrayView3<f32>, origin: ArrayView3<f32>) -> Array3<f32> {
        let [channels, ny, nx] = self.shape();
        let mut out = Array3::zeros((channels, self.grid.ny(), self.grid.nx()));
        for (channel, deviation) in self.deviations.iter().enumerate() {
            let (at, scale) = (s![channel, ..ny, ..nx], deviation.recip());
            Zip::from(out.slice_mut(at))
                .and(frame.slice(at))
                .and(origin.slice(at))
                .and(&self.sea)
                .for_each(|out, x, origin, &sea| {
                    *out = if sea > 0.0 { (x - origin) * scale } else { 0.0 }
                });
        }
        out
    }

    /// Adds to `frame` the departure that `embedded` stands for.
    pub fn add_to(&self, mut frame: ArrayViewMut3<f32>, embedded: ArrayView3<f32>) {
        let [_, ny, nx] = self.shape();
        for (channel, deviation) in self.deviations.iter().enumerate() {
            let at = s![channel, ..ny, ..nx];
            Zip::from(frame.slice_mut(at))
                .and(embedded.slice(at))
                .and(&self.sea)
                .for_each(|out, x, sea| *out += x * (deviation * sea));
        }
    }

    /// The inverse of [`Self::embed`] for each of `fields`, `[sample, channel, y, x]`.
    pub fn restore(&self, fields: &Tensor, origin: ArrayView3<f32>) -> candle::Result<Array4<f32>> {
        let (fields, [channels, ny, nx]) = (download4(fields)?, self.shape());
        let mut frames = Array4::zeros((fields.dim().0, channels, ny, nx));
        for (mut frame, embedded) in frames.outer_iter_mut().zip(fields.outer_iter()) {
            frame.assign(&origin);
            self.add_to(frame, embedded);
        }
        Ok(frames)
    }

    /// `[1, y, x]` on the networks' grid: one at sea, and zero on land and in the margin.
    pub fn mask(&self) -> Array3<f32> {
        let mut mask = Array3::zeros((1, self.grid.ny(), self.grid.nx()));
        mask.slice_mut(s![0, ..self.sea.nrows(), ..self.sea.ncols()])
            .assign(&self.sea);
        mask
    }
}

/// A tensor of four axes, on the host.
pub(crate) fn download4(tensor: &Tensor) -> candle::Result<Array4<f32>> {
    (download(tensor)?.into_dimensionality::<Ix4>()).map_err(candle::Error::wrap)
}

/// `frames` as one tensor, `[sample, channel, y, x]`.
pub(crate) fn upload_all<'a>(
    frames: impl IntoIterator<Item = &'a Array3<f32>>,
    backend: &Backend,
) -> candle::Result<Tensor> {
    let views: Vec<_> = frames.into_iter().map(|frame| frame.view()).collect();
    match views[..] {
        [only] => backend.upload(only.insert_axis(Axis(0))),
        _ => backend.upload(
            ndarray::stack(Axis(0), &views)
                .map_err(candle::Error::wrap)?
                .view(),
        ),
    }
}
