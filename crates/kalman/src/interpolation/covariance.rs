//! `B`: the covariance of a background's errors, over space and time.

use ndarray::{Array1, Array2, Array4, ArrayView2, ArrayView4, ArrayViewMut4, s};
use serde::{Deserialize, Serialize};
use whorls_core::{Domain, Error, Result};
use whorls_spectral::Stream;

use super::Moments;
use super::modes::LocalModes;
use super::preconditioner::Kernel;
use super::stationary::Stationary;

/// How [`Moments`] are weighed into a [`Covariance`]. Lengths are in cells along x.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Weights {
    /// The earlier frames whose observations an analysis uses.
    pub window: usize,
    /// The factor on the stationary covariance.
    pub stationary: f64,
    /// The distance over which that is tapered.
    pub reach: f64,
    /// The power of the wavenumber that its spectrum is multiplied by.
    pub tilt: f64,
    /// The factor on its time scales.
    pub memory: f64,
    /// The factor on the covariance of the archive's leading modes.
    pub modes: f64,
    /// The distance between the windows that localise that.
    pub localisation: f64,
    /// The factor on the variance of the offset.
    pub offset: f64,
}

impl Default for Weights {
    /// An even mixture, from which [`tune`](super::tune) starts.
    fn default() -> Self {
        Self {
            window: 0,
            stationary: 0.5,
            reach: 16.0,
            tilt: 0.0,
            memory: 1.0,
            modes: 0.5,
            localisation: 32.0,
            offset: 1.0,
        }
    }
}

impl Weights {
    /// The most frames in a window.
    pub const MAX_WINDOW: usize = 24;

    /// Those that leave the stationary covariance as it is, and take no modes.
    pub fn untapered() -> Self {
        Self {
            stationary: 1.0,
            reach: 1e9,
            modes: 0.0,
            ..Self::default()
        }
    }

    fn check(&self) -> Result<()> {
        Error::check("the window", self.window, 0..=Self::MAX_WINDOW)?;
        Error::check(
            "the weight of the stationary covariance",
            self.stationary,
            1e-6..=1e6,
        )?;
        Error::check("the reach", self.reach, 0.1..=1e9)?;
        Error::check("the tilt", self.tilt, -4.0..=4.0)?;
        Error::check("the memory", self.memory, 0.01..=100.0)?;
        Error::check("the weight of the modes", self.modes, 0.0..=1e6)?;
        Error::check("the weight of the offset", self.offset, 0.0..=1e6)?;
        Error::check("the localisation", self.localisation, 2.0..=1e9)
    }
}

/// The sum of a stationary covariance, that of the archive's leading modes, and that of an unknown
/// offset in each channel. The offset stands for drifts that are longer than the archive. Half of
/// its variance is steady, and half changes as the largest scales do. The offsets of two channels
/// are correlated as those scales are.
pub struct Covariance {
    weights: Weights,
    stationary: Stationary,
    modes: LocalModes,
    /// `[channel]`: the RMS error, which is also the deviation of the offset.
    pub(super) sizes: Array1<f32>,
    /// `[channel, process]`: a root of the offsets' covariance.
    offsets: Array2<f32>,
    sea: Array2<f32>,
    /// An approximation of it between points, for each channel.
    pub(super) kernels: Vec<Kernel>,
}

impl Covariance {
    /// `moments`, which were measured on `domain`, with these `weights`.
    pub fn new(domain: &Domain, moments: &Moments, weights: Weights) -> Result<Self> {
        weights.check()?;
        Error::check_shape(
            "the deviations",
            &moments.deviations.shape()[1..],
            &domain.shape(),
        )?;
        let stationary = Stationary::new(domain, moments, &weights)?;
        let mut offsets = Array2::zeros((moments.sizes.len(), moments.sizes.len()));
        for ((mut out, row), size) in offsets
            .outer_iter_mut()
            .zip(&stationary.rows)
            .zip(&moments.sizes)
        {
            for (process, factor) in &row.factors {
                out[*process] = factor[0].re;
            }
            out /= out.dot(&out).sqrt().max(1e-20);
            out *= size * weights.offset.sqrt() as f32;
        }
        let kernel = |channel| Kernel::new(domain, &stationary, channel, &weights);
        Ok(Self {
            kernels: (0..moments.sizes.len()).map(kernel).collect(),
            modes: LocalModes::new(domain, &moments.modes, &weights),
            sizes: moments.sizes.clone(),
            offsets,
            sea: domain.sea(),
            stationary,
            weights,
        })
    }

    /// How it was weighed.
    pub fn weights(&self) -> Weights {
        self.weights
    }

    /// The `[channel, y, x]` of a frame.
    pub fn shape(&self) -> [usize; 3] {
        self.stationary.deviations.dim().into()
    }

    /// `B v`, for fields `[time, channel, y, x]` at consecutive times.
    pub fn apply(&self, v: ArrayView4<f32>) -> Result<Array4<f32>> {
        self.apply_where(v, Array2::from_elem((v.dim().0, v.dim().1), true).view())
    }

    /// So many consecutive random `frames` with this covariance less its offsets,
    /// `[time, channel, y, x]`.
    pub fn draw(&self, frames: usize, stream: &mut Stream) -> Result<Array4<f32>> {
        let mut fields = self.stationary.draw_sequence(frames, stream)?;
        let values: usize = self.shape().iter().product();
        let flat = fields.view_mut().into_shape_with_order((frames, values));
        self.modes.add_draw(flat.map_err(Error::other)?, stream);
        Ok(fields)
    }

    /// The last frames of `B v`, as many as `wanted` has rows. Only the `[time, channel]` that it marks
    /// are complete.
    pub(super) fn apply_where(
        &self,
        v: ArrayView4<f32>,
        wanted: ArrayView2<bool>,
    ) -> Result<Array4<f32>> {
        let [channels, ny, nx] = self.shape();
        Error::check_shape("a frame", &v.shape()[1..], &self.shape())?;
        Error::check("the number of frames", wanted.nrows(), 1..=v.dim().0)?;
        let mut out = Array2::zeros((wanted.nrows(), channels * ny * nx));
        let flat = v.to_shape((v.dim().0, out.ncols())).map_err(Error::other)?;
        self.modes.add(flat.view(), out.view_mut());
        let out = out.into_shape_with_order((wanted.nrows(), channels, ny, nx));
        let mut out = out.map_err(Error::other)?;
        self.stationary.add(v, out.view_mut(), wanted)?;
        self.add_offsets(v, out.view_mut());
        Ok(out)
    }

    /// Adds the offsets' part of `B v` to `out`, which holds the last frames of `v`.
    fn add_offsets(&self, v: ArrayView4<f32>, mut out: ArrayViewMut4<f32>) {
        let total = |(time, channel)| (&v.slice(s![time, channel, .., ..]) * &self.sea).sum();
        let sources = Array2::from_shape_fn((v.dim().0, v.dim().1), total).dot(&self.offsets);
        for (time, mut frame) in (v.dim().0 - out.dim().0..).zip(out.outer_iter_mut()) {
            let mut carried = Array1::<f32>::zeros(sources.ncols());
            for ((other, process), source) in sources.indexed_iter() {
                let memory = self.stationary.rows[process].memory[0];
                carried[process] += source * (1.0 + memory.at(time.abs_diff(other)));
            }
            for (mut field, offset) in frame.outer_iter_mut().zip(self.offsets.dot(&carried)) {
                field.scaled_add(offset, &self.sea);
            }
        }
    }
}
