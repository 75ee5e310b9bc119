//! One variable, ready to give any of its fields in one read.

use crate::dtype::Dtype;
use crate::formats::hdf5::Chunks;
use crate::formats::{Array, Catalogue, Storage, Strided, bytes};
use crate::packing::Packing;
use crate::scratch::{Backing, Scratch};
use crate::spool::{Placement, Six, spool};
use crate::{Axis, Cause, FrameIndex, Layout};

/// Deflate shrinks data 1032 times at most, so an array that claims more is forged or unwritten.
const MAX_EXPANSION: u64 = 1 << 11;

#[derive(Debug)]
pub(crate) struct Source {
    file: Backing,
    placement: Placement,
    packing: Packing,
    points: usize,
}

impl Source {
    /// Opens an array whose axes have these `roles`. Unless each field is one run of the file's
    /// bytes, the array is copied to a temporary file in which it is.
    pub(crate) fn open(
        catalogue: &Catalogue,
        array: &Array,
        roles: &[Option<Axis>],
    ) -> Result<Self, Cause> {
        let dtype = array.dtype.clone().map_err(Cause::Dtype)?;
        let (packing, layout) = (
            Packing::new(array, dtype)?,
            Layout::from_roles(&array.shape, roles)?,
        );
        let (found, size) = (catalogue.length, bytes(&array.shape, dtype.size));
        let shape = layout.counts();
        let scratch = &*catalogue.scratch;
        let (file, placement) = match &array.storage {
            Storage::Plain(strided) => {
                let expected = strided.end(&array.shape, dtype.size);
                if found < expected {
                    return Err(Cause::Truncated { expected, found });
                }
                gather(
                    scratch,
                    catalogue.backing.clone(),
                    strided,
                    roles,
                    shape,
                    dtype,
                )?
            }
            _ if size / MAX_EXPANSION > found => return Err(Cause::Expansion { size, found }),
            Storage::Deflated(entry, strided) => {
                let (expected, found) = (strided.end(&array.shape, dtype.size), entry.size);
                if found < expected {
                    return Err(Cause::Truncated { expected, found });
                }
                let region = entry.inflate(&catalogue.file, scratch)?;
                let strided = Strided {
                    offset: region.offset + strided.offset,
                    strides: strided.strides.clone(),
                };
                gather(
                    scratch,
                    Backing::Open(region.file),
                    &strided,
                    roles,
                    shape,
                    dtype,
                )?
            }
            Storage::Hdf5(chunks) => unchunk(scratch, chunks, roles, shape, dtype)?,
        };
        Ok(Self {
            file,
            placement,
            packing,
            points: layout.frame_points(),
        })
    }

    /// The physical values of a field, in double precision. `index` must lie in the array.
    pub(crate) fn read_wide(&self, index: FrameIndex) -> Result<Vec<f64>, Cause> {
        let mut bytes = vec![0; self.points * self.packing.dtype.size];
        self.file
            .open()?
            .read_at(self.placement.locate(index.first_point()), &mut bytes)?;
        Ok(self.packing.unpack(&bytes))
    }

    /// The same in single precision, which for stored `f32`s is a copy.
    pub(crate) fn read(&self, index: FrameIndex, values: &mut [f32]) -> Result<(), Cause> {
        if self.packing.is_plain() {
            let offset = self.placement.locate(index.first_point());
            self.file
                .open()?
                .read_at(offset, bytemuck::cast_slice_mut(values))?;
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
    spool(scratch, shape, size, stored.order(), [1; 6], |block| {
        let mut bytes = vec![0; block.count.iter().product::<usize>() * size];
        stored.runs(block, size, |offset, run| {
            file.read_at(offset, &mut bytes[run])
        })?;
        Ok(bytes)
    })
}

fn unchunk(
    scratch: &Scratch,
    chunks: &Chunks,
    roles: &[Option<Axis>],
    shape: Six,
    Dtype { size, .. }: Dtype,
) -> Result<(Backing, Placement), Cause> {
    let (stored_at, mut order) = (by_role(roles, None, Some), [0, 1, 2, 3, 4, 5]);
    order.sort_by_key(|&axis| stored_at[axis]);
    spool(
        scratch,
        shape,
        size,
        order,
        by_role(roles, 1, |axis| chunks.side(axis)),
        |block| {
            let range = |axis: Axis| (block.start[axis as usize], block.count[axis as usize]);
            chunks.read(roles.iter().map(|role| role.map_or((0, 1), range)), size)
        },
    )
}
