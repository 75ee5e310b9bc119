//! Gathering frames that are scattered or compressed.
//!
//! One pass over such an array, block by block, copies it to an unnamed temporary file in the
//! order of a [`Layout`](crate::Layout). Any frame is then one read, in whatever order they are
//! asked for.

use std::array;
use std::cmp::Reverse;
use std::io;
use std::ops::Range;

use ndarray::{ArrayView6, ArrayViewMut6, Axis};

use crate::Cause;
use crate::scratch::{Backing, Scratch};

/// The values that one read or write should move, at least.
const RUN: usize = 1 << 10;

/// The most values in a block, unless one chunk holds more.
pub(crate) const BLOCK: usize = 1 << 21;

/// One number for each of `[member, trajectory, time, channel, y, x]`.
pub(crate) type Six<T = usize> = [T; 6];

/// A box within an array.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Block {
    pub(crate) start: Six,
    pub(crate) count: Six,
}

/// Where the values of an uncompressed array lie in a file, in bytes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Placement {
    pub(crate) offset: u64,
    pub(crate) strides: Six<u64>,
}

impl Placement {
    /// An array of `size`-byte values without gaps, with `x` fastest.
    pub(crate) fn packed(offset: u64, shape: Six, size: usize) -> Self {
        let stride = |axis| {
            shape[axis + 1..]
                .iter()
                .fold(size as u64, |n, &m| n * m as u64)
        };
        Self {
            offset,
            strides: array::from_fn(stride),
        }
    }

    /// The offset of one value.
    pub(crate) fn locate(&self, position: Six) -> u64 {
        let steps = position.iter().zip(self.strides);
        self.offset + steps.map(|(&i, stride)| i as u64 * stride).sum::<u64>()
    }

    /// The axes, slowest first.
    pub(crate) fn order(&self) -> Six {
        let mut order = array::from_fn(|axis| axis);
        order.sort_by_key(|&axis| Reverse(self.strides[axis]));
        order
    }

    /// Visits each unbroken run of a block: its offset, and its place among the block's bytes.
    pub(crate) fn runs(
        &self,
        Block { start, mut count }: Block,
        size: usize,
        mut visit: impl FnMut(u64, Range<usize>) -> io::Result<()>,
    ) -> io::Result<()> {
        let (order, mut length) = (self.order(), size);
        for &axis in order.iter().rev() {
            if count[axis] > 1 && self.strides[axis] != length as u64 {
                break;
            }
            length *= std::mem::replace(&mut count[axis], 1);
        }
        (0..count.iter().product()).try_for_each(|run| {
            let steps = unravel(run, count, order);
            let offset = self.locate(array::from_fn(|axis| start[axis] + steps[axis]));
            visit(offset, run * length..(run + 1) * length)
        })
    }
}

/// The position of item `flat` in an array whose axes are stored in `order`.
fn unravel(mut flat: usize, shape: Six, order: Six) -> Six {
    let mut position = [0; 6];
    for &axis in order.iter().rev() {
        (position[axis], flat) = (flat % shape[axis], flat / shape[axis]);
    }
    position
}

/// Copies an array of `size`-byte values into the `scratch`, [packed](Placement::packed).
///
/// `read` gives the bytes of a block with its axes in `order`. Blocks consist of whole `chunk`s,
/// so that none is decompressed twice, and have at `most` so many values unless one chunk has more.
pub(crate) fn spool(
    scratch: &Scratch,
    shape: Six,
    size: usize,
    order: Six,
    (chunk, most): (Six, usize),
    mut read: impl FnMut(Block) -> Result<Vec<u8>, Cause>,
) -> Result<(Backing, Placement), Cause> {
    let region = scratch.reserve(crate::formats::bytes(&shape, size))?;
    let target = Placement::packed(region.offset, shape, size);
    let mut side: Six = array::from_fn(|axis| chunk[axis].clamp(1, shape[axis]));
    for (order, run) in [(target.order(), RUN), (order, RUN), (target.order(), most)] {
        lengthen(&mut side, shape, order, run, most);
    }
    let blocks: Six = array::from_fn(|axis| shape[axis].div_ceil(side[axis]));
    let mut turned = Vec::new();
    for flat in 0..blocks.iter().product() {
        let position = unravel(flat, blocks, order);
        let start: Six = array::from_fn(|axis| position[axis] * side[axis]);
        let count = array::from_fn(|axis| side[axis].min(shape[axis] - start[axis]));
        let block = Block { start, count };
        let bytes = read(block)?;
        turned.resize(bytes.len(), 0);
        match size {
            1 => turn::<1>(&bytes, count, order, &mut turned),
            2 => turn::<2>(&bytes, count, order, &mut turned),
            4 => turn::<4>(&bytes, count, order, &mut turned),
            _ => turn::<8>(&bytes, count, order, &mut turned),
        }?;
        target
            .runs(block, size, |offset, run| {
                region.file.write_at(offset, &turned[run])
            })
            .map_err(Cause::Spool)?;
    }
    Ok((Backing::Open(region.file), target))
}

/// Multiplies the sides of a block until its runs in `order` have `run` values, or it is full.
fn lengthen(side: &mut Six, shape: Six, order: Six, mut run: usize, most: usize) {
    for &axis in order.iter().rev() {
        let room = most / side.iter().product::<usize>();
        let factor = run.div_ceil(side[axis]).min(room).max(1);
        side[axis] = shape[axis].min(side[axis] * factor);
        if side[axis] < shape[axis] {
            return;
        }
        run = run.div_ceil(side[axis]);
    }
}

/// Puts the axes of a block in their usual order.
fn turn<const SIZE: usize>(
    bytes: &[u8],
    count: Six,
    order: Six,
    turned: &mut [u8],
) -> Result<(), Cause> {
    let mismatch = |_| Cause::Damaged("a block has the wrong length".into());
    let stored = order.map(|axis| count[axis]);
    let source = ArrayView6::from_shape(stored, bytes.as_chunks::<SIZE>().0).map_err(mismatch)?;
    let mut target =
        ArrayViewMut6::from_shape(count, turned.as_chunks_mut().0).map_err(mismatch)?;
    let mut inverse: Six = array::from_fn(|axis| axis);
    inverse.sort_by_key(|&axis| order[axis]);
    let source = source.permuted_axes(inverse);
    // Strips of columns keep the rows that they come from in the cache.
    let (x, width) = (
        Axis(5),
        if source.is_standard_layout() {
            count[5]
        } else {
            64
        },
    );
    for (mut target, source) in target
        .axis_chunks_iter_mut(x, width)
        .zip(source.axis_chunks_iter(x, width))
    {
        target.assign(&source);
    }
    Ok(())
}
