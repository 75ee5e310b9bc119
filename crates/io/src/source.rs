//! One variable, ready to give any of its fields in one read.

use crate::dtype::Dtype;
use crate::formats::{Array, Blocks, Catalogue, MAX_CHUNK_BYTES, Storage, Strided, at_most, bytes};
use crate::memory::Lease;
use crate::packing::Packing;
use crate::scratch::{Backing, Scratch};
use crate::sentinels::Sentinels;
use crate::spool::{BLOCK, Placement, Six, spool};
use crate::{Axis, Cause, FrameIndex, Layout};

/// Deflate shrinks data 1032 times at most, so a large array that claims more is forged or unwritten.
const MAX_EXPANSION: u64 = 1 << 11;

/// Up to this size an array may expand further, as a constant one does under Zstandard.
const SMALL_BYTES: u64 = 1 << 24;

#[derive(Debug)]
pub(crate) struct Source {
    file: Backing,
    placement: Placement,
    packing: Packing,
    points: usize,
    lease: Lease,
}

impl Source {
    /// Opens an array whose axes have these `roles`. Unless each field is one run of the file's
    /// bytes, the array is copied to a temporary file in which it is.
    pub(crate) fn open(
        catalogue: &Catalogue,
        array: &Array,
        roles: &[Option<Axis>],
    ) -> Result<Self, Cause> {
        let dtype = array.numbers()?;
        let packing = Packing::new(array, dtype)?;
        let layout = Layout::from_roles(&array.shape, roles)?;
        let shape = layout.counts();
        let scratch = &*catalogue.scratch;
        let require_end = |strided: &Strided, found| match strided.end(&array.shape, dtype.size) {
            expected if found < expected => Err(Cause::Truncated { expected, found }),
            _ => Ok(()),
        };
        let require_room =
            |size: u64, found| match size > SMALL_BYTES && size / MAX_EXPANSION > found {
                true => Err(Cause::Expansion { size, found }),
                false => Ok(()),
            };
        let (file, placement) = match &array.storage {
            Storage::Plain(strided) => {
                require_end(strided, catalogue.length)?;
                gather(
                    scratch,
                    catalogue.backing.clone(),
                    strided,
                    roles,
                    shape,
                    dtype,
                )?
            }
            Storage::Memory(bytes, strided) => {
                gather(scratch, bytes.clone(), strided, roles, shape, dtype)?
            }
            Storage::Entry(entry, strided) => {
                require_end(strided, entry.size)?;
                require_room(entry.size, catalogue.length)?;
                let (file, start) = entry.open(catalogue)?;
                let strided = Strided {
                    offset: start + strided.offset,
                    ..strided.clone()
                };
                gather(scratch, file, &strided, roles, shape, dtype)?
            }
            Storage::Blocks(blocks) => {
                let found = blocks.stored_bytes()?;
                let chunk = blocks.chunk().unwrap_or_default().into_iter();
                let chunk = chunk.fold(dtype.size as u64, u64::saturating_mul);
                at_most(chunk, MAX_CHUNK_BYTES, "bytes in a chunk")?;
                require_room(bytes(&array.shape, dtype.size).max(chunk), found)?;
                unchunk(scratch, &**blocks, roles, shape, dtype)?
            }
            Storage::Unreadable(reason) => return Err(Cause::Damaged(reason.clone())),
        };
        Ok(Self {
            file,
            placement,
            packing,
            points: layout.frame_points(),
            lease: catalogue.lease.clone(),
        })
    }

    /// The physical values of a field, in double precision. `index` must lie in the array.
    pub(crate) fn read_wide(&self, index: FrameIndex) -> Result<Vec<f64>, Cause> {
        Ok(self.packing.unpack(&self.stored(index)?))
    }

    fn stored(&self, index: FrameIndex) -> Result<Vec<u8>, Cause> {
        let mut bytes = vec![0; self.points * self.packing.dtype.size];
        self.read_bytes(index, &mut bytes)?;
        Ok(bytes)
    }

    fn read_bytes(&self, index: FrameIndex, bytes: &mut [u8]) -> Result<(), Cause> {
        self.lease.check()?;
        let offset = self.placement.locate(index.first_point());
        Ok(self.file.open()?.read_at(offset, bytes)?)
    }

    /// Ignores the valid range from now on, and says so, if it does not fit these fields.
    pub(crate) fn drop_stale_range(&mut self, probes: &[FrameIndex]) -> Result<bool, Cause> {
        if !self.packing.has_range() {
            return Ok(false);
        }
        let fields = probes.iter().map(|&index| self.stored(index));
        let fields = fields.collect::<Result<Vec<_>, _>>()?;
        Ok(self.packing.drop_stale_range(&fields))
    }

    pub(crate) fn sentinels(&self) -> Sentinels {
        Sentinels::new(|stored| self.packing.scaled(stored))
    }

    /// The same in single precision, which for stored `f32`s is a copy.
    pub(crate) fn read(&self, index: FrameIndex, values: &mut [f32]) -> Result<(), Cause> {
        if self.packing.is_plain() {
            self.read_bytes(index, bytemuck::cast_slice_mut(values))?;
            self.packing.unpack_in_place(values);
        } else {
            for (value, wide) in values.iter_mut().zip(self.read_wide(index)?) {
                *value = wide as f32;
            }
        }
        Ok(())
    }
}

/// The value of `each` stored axis under its role, and `absent` under the other roles.
fn by_role<T: Copy>(roles: &[Option<Axis>], absent: T, each: impl Fn(usize) -> T) -> Six<T> {
    Axis::ALL.map(|axis| {
        roles
            .iter()
            .position(|&role| role == Some(axis))
            .map_or(absent, &each)
    })
}

/// A file in which each field of a strided array is one run: the same one, if possible.
fn gather(
    scratch: &Scratch,
    file: Backing,
    strided: &Strided,
    roles: &[Option<Axis>],
    shape: Six,
    Dtype { size, .. }: Dtype,
) -> Result<(Backing, Placement), Cause> {
    let strides = by_role(roles, 0, |axis| strided.strides[axis]);
    let stored = Placement {
        offset: strided.offset,
        strides,
    };
    let packed = Placement::packed(0, shape, size);
    let is_in_place = |axis: Axis| {
        shape[axis as usize] == 1 || strides[axis as usize] == packed.strides[axis as usize]
    };
    if is_in_place(Axis::Y) && is_in_place(Axis::X) {
        return Ok((file, stored));
    }
    let file = file.open()?;
    spool(
        scratch,
        shape,
        size,
        stored.order(),
        ([1; 6], BLOCK),
        |block| {
            let mut bytes = vec![0; block.count.iter().product::<usize>() * size];
            stored.runs(block, size, |offset, run| {
                file.read_at(offset, &mut bytes[run])
            })?;
            Ok(bytes)
        },
    )
}

fn unchunk(
    scratch: &Scratch,
    blocks: &dyn Blocks,
    roles: &[Option<Axis>],
    shape: Six,
    Dtype { size, .. }: Dtype,
) -> Result<(Backing, Placement), Cause> {
    let chunk = blocks.chunk().unwrap_or_default();
    let sides = by_role(roles, 1, |axis| {
        chunk.get(axis).map_or(1, |&side| side as usize)
    });
    let stored_at = by_role(roles, None, Some);
    let mut order = [0, 1, 2, 3, 4, 5];
    order.sort_by_key(|&axis| stored_at[axis]);
    spool(
        scratch,
        shape,
        size,
        order,
        (sides, blocks.block()),
        |block| {
            let stored = |each: Six, dropped: u64| -> Vec<_> {
                let along = |axis: Axis| each[axis as usize] as u64;
                roles
                    .iter()
                    .map(|role| role.map_or(dropped, along))
                    .collect()
            };
            blocks.read(&stored(block.start, 0), &stored(block.count, 1))
        },
    )
}
