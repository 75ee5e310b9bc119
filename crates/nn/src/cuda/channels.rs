//! Modulation and group normalisation.

use whorls_cuda::Result;

use super::launch::{Argument, CudaKernel, Input, Output, Threads};
use super::pointwise::pack;
use super::{Gpu, program::Program};
use crate::ops::norm::{Groups, Normalize, NormalizeGradient, Statistics};
use crate::ops::silu::{ModulatedSilu, ModulatedSiluGradient};

/// The launches over one feature map `[batch, pixels, channels]`.
struct Passes<'a> {
    gpu: &'a Gpu,
    batch: usize,
    pixels: usize,
    channels: usize,
    /// The threads of a block, `[channel, pixel]`.
    block: [usize; 2],
    /// The blocks that share the pixels of a sample.
    parts: usize,
}

impl<'a> Passes<'a> {
    fn new(gpu: &'a Gpu, x: &Input, batch: usize, channels: usize) -> Self {
        let (pixels, packs) = (x.len() / batch / channels, channels / pack(channels));
        let block = [packs.min(256), (256 / packs).max(1)];
        let parts = pixels.div_ceil(4 * block[1]).min(256);
        Self {
            gpu,
            batch,
            pixels,
            channels,
            block,
            parts,
        }
    }

    /// Runs a kernel whose first parameter is a `Share`.
    fn over_pixels(&self, name: &str, arguments: &[&dyn Argument]) -> Result<()> {
        let width = pack(self.channels);
        let packs = self.channels / width;
        self.gpu.launch(
            (Program::Channels(width), name),
            Threads::new(
                [self.batch, self.parts, packs.div_ceil(self.block[0])],
                self.block,
            ),
            &[&[&[self.pixels, packs] as &dyn Argument], arguments].concat(),
        )
    }

    /// Runs a kernel whose first parameter is a `Group`.
    fn over_groups(&self, name: &str, groups: usize, arguments: &[&dyn Argument]) -> Result<()> {
        self.gpu.launch(
            (Program::Channels(pack(self.channels)), name),
            Threads::new(
                [self.batch, groups, 1],
                [32 * (self.channels / groups).min(24), 1],
            ),
            &[
                &[&[self.pixels, self.channels, self.parts] as &dyn Argument],
                arguments,
            ]
            .concat(),
        )
    }

    /// The values that `Share::store` writes.
    fn sums(&self) -> usize {
        self.batch * self.parts * 2 * self.channels
    }
}

impl CudaKernel<2> for ModulatedSilu {
    fn cuda(&self, gpu: &Gpu, [x, film]: [&Input; 2], out: &mut Output) -> Result<()> {
        Passes::new(gpu, x, self.0.batch, self.0.channels)
            .over_pixels("modulated_silu", &[x, film, out])
    }
}

impl CudaKernel<3> for ModulatedSiluGradient {
    fn cuda(&self, gpu: &Gpu, [x, film, grad]: [&Input; 3], out: &mut Output) -> Result<()> {
        let passes = Passes::new(gpu, x, self.0.batch, self.0.channels);
        let (by_x, mut by_film) = out.split_at_mut(x.len());
        gpu.sum_parts(
            [passes.parts, 2 * passes.channels],
            &mut by_film,
            |by_film| {
                passes.over_pixels("modulated_silu_gradient", &[x, film, grad, &by_x, by_film])
            },
        )
    }
}

impl CudaKernel<3> for Statistics {
    fn cuda(&self, gpu: &Gpu, [x, film, affine]: [&Input; 3], out: &mut Output) -> Result<()> {
        let passes = Passes::new(gpu, x, self.0.batch, self.0.channels);
        let (sums, film) = (
            gpu.allocate(passes.sums())?,
            self.0.modulated.then_some(film),
        );
        passes.over_pixels("moments", &[x, &sums])?;
        passes.over_groups(
            "statistics",
            self.0.groups,
            &[x, &film, affine, &sums, out, &Groups::EPSILON],
        )
    }
}

impl CudaKernel<2> for Normalize {
    fn cuda(&self, gpu: &Gpu, [x, table]: [&Input; 2], out: &mut Output) -> Result<()> {
        let passes = Passes::new(gpu, x, self.0.batch, self.0.channels);
        passes.over_pixels("normalize", &[x, table, out, &usize::from(self.0.silu)])
    }
}

impl CudaKernel<3> for NormalizeGradient {
    fn cuda(&self, gpu: &Gpu, [x, table, grad]: [&Input; 3], out: &mut Output) -> Result<()> {
        let passes = Passes::new(gpu, x, self.0.batch, self.0.channels);
        let (sums, silu) = (gpu.allocate(passes.sums())?, usize::from(self.0.silu));
        let (by_x, by_table) = out.split_at_mut(x.len());
        passes.over_pixels("normalize_sums", &[x, table, grad, &sums, &silu])?;
        passes.over_groups("table_gradient", self.0.groups, &[table, &sums, &by_table])?;
        passes.over_pixels(
            "normalize_gradient",
            &[x, table, grad, &by_table, &by_x, &silu],
        )
    }
}
