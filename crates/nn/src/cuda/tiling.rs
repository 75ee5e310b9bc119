//! How a convolution is shared among blocks. The choice follows from the sizes and not from
//! timings, so a GPU gives the same result in every run.

use whorls_cuda::{CudaError, Result};

use super::{Gpu, launch::Threads};
use crate::Precision;
use crate::ops::conv::Geometry;

/// The most tiles of 16 output channels that a block of `correlate` takes.
pub(super) const MAX_TILES: usize = 4;

/// A window's walk over feature maps. The arrays of two are `[y, x]`.
#[derive(Clone, Copy)]
pub(super) struct Walk {
    batch: usize,
    inputs: usize,
    outputs: usize,
    /// The grid that the window moves over, on which a stored pixel takes `spread` places.
    places: [usize; 2],
    spread: [usize; 2],
    /// Whether a pixel fills only its first place, and zeros the rest.
    sparse: bool,
    window: [usize; 2],
    stride: [usize; 2],
    pub precision: Precision,
}

impl Walk {
    /// The walk of the convolution `g`. A window of one pixel sees the batch as one long row.
    pub fn forward(g: Geometry) -> Self {
        let (window, repeat) = ([g.height, g.width], g.repeat());
        let (batch, places) = match window {
            [1, 1] => (1, [1, g.batch * g.ny * g.nx]),
            _ => (g.batch, [g.ny * repeat[0], g.nx * repeat[1]]),
        };
        Self {
            batch,
            inputs: g.inputs,
            outputs: g.outputs,
            places,
            spread: repeat,
            sparse: false,
            window,
            stride: g.stride(),
            precision: g.precision,
        }
    }

    /// The walk of its adjoint, up to a sum over the repeated pixels.
    pub fn adjoint(g: Geometry) -> Self {
        Self {
            inputs: g.outputs,
            outputs: g.inputs,
            spread: g.stride(),
            sparse: true,
            stride: [1, 1],
            ..Self::forward(g)
        }
    }

    fn output_shape(self) -> [usize; 2] {
        [0, 1].map(|axis| self.places[axis].div_ceil(self.stride[axis]))
    }
}

/// The output of a walk, cut into patches.
#[derive(Clone, Copy)]
pub(super) struct Patches {
    g: Walk,
    shape: [usize; 2],
}

impl Patches {
    /// Patches of `pixels`, a power of two from 8 to 256, as near to square as the image allows.
    fn new(g: Walk, pixels: usize) -> Self {
        let [ny, nx] = g.output_shape();
        let columns = if pixels > 64 && nx > 8 { 16 } else { 8 };
        let rows = (pixels / columns).min(ny.next_power_of_two());
        Self {
            g,
            shape: [rows, pixels / rows],
        }
    }

    /// The kernels' `Geometry`.
    pub fn sizes(&self) -> [usize; 14] {
        let g = self.g;
        let mut sizes = [0; 14];
        let (common, axes) = sizes.split_at_mut(4);
        common.copy_from_slice(&[g.batch, g.inputs, g.outputs, g.sparse.into()]);
        for (i, axis) in axes.chunks_mut(5).enumerate() {
            axis.copy_from_slice(
                &[g.places, g.spread, g.window, g.stride, self.shape].map(|sizes| sizes[i]),
            );
        }
        sizes
    }

    fn count(&self) -> usize {
        let [ny, nx] = self.g.output_shape();
        self.g.batch * ny.div_ceil(self.shape[0]) * nx.div_ceil(self.shape[1])
    }

    fn pixels(&self) -> usize {
        self.shape[0] * self.shape[1]
    }

    /// The places that a patch reads.
    fn halo(&self) -> usize {
        let side = |axis: usize| (self.shape[axis] - 1) * self.g.stride[axis] + self.g.window[axis];
        side(0) * side(1)
    }

    fn taps(&self) -> usize {
        self.g.window[0] * self.g.window[1]
    }

    /// The values in a 32-bit word of shared memory.
    fn terms(&self) -> usize {
        if self.g.precision == Precision::Bf16 {
            2
        } else {
            1
        }
    }
}

/// The refusal of a window that does not fit in shared memory. Every one up to 11×11 does.
fn too_wide(g: Walk) -> CudaError {
    let what = "the side of a convolution's window";
    CudaError::Size {
        what,
        found: g.window[0].max(g.window[1]),
        max: 11,
    }
}

/// The launch of `correlate`.
pub(super) struct ForwardTiling {
    pub patches: Patches,
    pub tiles: usize,
    /// The slices of input channels that are staged at once.
    pub slices: usize,
}

impl ForwardTiling {
    /// Large blocks reuse more of what they load, and small ones keep more multiprocessors busy.
    pub fn new(g: Walk, multiprocessors: usize) -> Result<Self> {
        let candidates = [256, 128, 64, 32].into_iter().flat_map(|pixels| {
            (1..=MAX_TILES).filter_map(move |tiles| Self::fitted(Patches::new(g, pixels), tiles))
        });
        candidates
            .min_by_key(|tiling| tiling.cycles(multiprocessors))
            .ok_or_else(|| too_wide(g))
    }

    /// With as few rounds of staging as shared memory allows, of even size.
    fn fitted(patches: Patches, tiles: usize) -> Option<Self> {
        let one = Self {
            patches,
            tiles,
            slices: 1,
        };
        let most = Gpu::SHARED.saturating_sub(4 * patches.halo()) / one.slice_bytes();
        let all = one.all_slices();
        (most > 0).then(|| Self {
            slices: all.div_ceil(all.div_ceil(most)),
            ..one
        })
    }

    pub fn threads(&self) -> Threads {
        let staged = self.slices * self.slice_bytes() + 4 * self.patches.halo();
        Threads {
            shared: staged.max(gathered_bytes(8, self.tiles)),
            ..Threads::new([self.blocks(), 1, 1], [256, 1])
        }
    }

    fn blocks(&self) -> usize {
        self.patches.count() * self.patches.g.outputs.div_ceil(16 * self.tiles)
    }

    fn all_slices(&self) -> usize {
        self.patches.g.inputs.div_ceil(8 * self.patches.terms())
    }

    /// The image, the weights and the offsets of one slice.
    fn slice_bytes(&self) -> usize {
        4 * (8 * self.patches.halo() + self.patches.taps() * (8 * (16 * self.tiles + 4) + 1))
    }

    /// A rough count of the cycles on the busiest multiprocessor, which runs two blocks at once.
    fn cycles(&self, multiprocessors: usize) -> usize {
        let (patches, slices) = (&self.patches, self.all_slices());
        let loads = slices * self.slice_bytes() * patches.terms() / 40;
        let products = slices * patches.taps() * patches.pixels() / 32 * (8 + 4 * self.tiles);
        let waits = 1500 * (1 + slices.div_ceil(self.slices));
        let blocks = self.blocks().div_ceil(multiprocessors);
        blocks * (loads + products) + blocks.div_ceil(2) * waits
    }
}

/// The launch of `weight_gradient`.
pub(super) struct GradientTiling {
    pub patches: Patches,
    /// The blocks that share the patches.
    pub parts: usize,
}

impl GradientTiling {
    /// With the largest patches that fit, and about one block for each multiprocessor.
    pub fn new(g: Walk, multiprocessors: usize) -> Result<Self> {
        let candidates = [128, 64, 32, 16].map(|pixels| Self {
            patches: Patches::new(g, pixels),
            parts: 1,
        });
        let fits = |tiling: &Self| tiling.threads().shared <= Gpu::SHARED;
        let whole = candidates
            .into_iter()
            .find(fits)
            .ok_or_else(|| too_wide(g))?;
        let rounds = whole.patches.count().div_ceil(whole.patches.terms());
        let most = (multiprocessors / whole.threads().grid.iter().product::<usize>()).max(1);
        Ok(Self {
            parts: rounds.div_ceil(rounds.div_ceil(most)),
            ..whole
        })
    }

    pub fn threads(&self) -> Threads {
        let (patches, g) = (&self.patches, self.patches.g);
        let staged = 4 * (patches.halo() + patches.pixels()) * (48 + 4 + patches.terms());
        let channels = g.inputs.div_ceil(48) * g.outputs.div_ceil(48);
        Threads {
            shared: staged.max(gathered_bytes(9, 3)),
            ..Threads::new(
                [self.parts, channels, patches.taps().div_ceil(9)],
                [9 * 32, 1],
            )
        }
    }
}

/// The shared memory through which `warps` add up a row of `tiles`.
fn gathered_bytes(warps: usize, tiles: usize) -> usize {
    4 * warps * tiles * 16 * 16
}
