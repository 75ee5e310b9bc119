//! MATLAB's files of versions 5 to 7. Version 7.3 is HDF5.
//!
//! After 128 bytes of header, each variable is an element: a type, a length and that many bytes,
//! which may be compressed. An array's element holds elements in turn: its class, its shape, its
//! name, and its values with the first axis fastest.
//!
//! Only these headers are read here. The `matfile` crate loads every variable at once, and prints
//! where a file is damaged.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

use flate2::read::ZlibDecoder;

use super::entry::{Encoding, Entry};
use super::{Array, Blocks, MAX_AXES, MAX_OBJECTS, Storage, Strided, at_most, bytes, decode_text};
use crate::Cause;
use crate::dtype::{Dtype, Kind};

const HEADER_BYTES: u64 = 128;

/// The most bytes of an array that come before its values.
const MAX_PREFIX_BYTES: u64 = 1 << 10;

/// The types of elements.
const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;

/// The bits of an array's flags.
const COMPLEX: u32 = 1 << 11;
const LOGICAL: u32 = 1 << 9;

/// Whether the header ends in the version and the mark of the byte order.
pub(super) fn is_signed(start: &[u8]) -> bool {
    start.starts_with(b"MATLAB") && matches!(start.get(124..128), Some(b"\0\x01IM" | b"\x01\0MI"))
}

fn damaged(reason: &str) -> Cause {
    Cause::Damaged(format!("a MATLAB variable {reason}"))
}

pub(super) fn list(mut file: &File, start: &[u8], length: u64) -> Result<Vec<Array>, Cause> {
    let big_endian = start[126] == b'M';
    let mut arrays = Vec::new();
    let mut offset = HEADER_BYTES;
    while offset < length {
        at_most(arrays.len() as u64, MAX_OBJECTS, "arrays")?;
        file.seek(SeekFrom::Start(offset))?;
        let mut prefix = take_prefix(file)?;
        let tag = Elements::new(&prefix, big_endian).tag()?;
        let end = offset + 8 + tag.length;
        if end > length {
            return Err(Cause::Truncated {
                expected: end,
                found: length,
            });
        }
        let array = match tag.kind {
            COMPRESSED => {
                file.seek(SeekFrom::Start(offset + 8))?;
                prefix = take_prefix(ZlibDecoder::new(BufReader::new(file).take(tag.length)))?;
                let entry = Entry {
                    start: offset + 8,
                    stored: tag.length,
                    size: 8 + Elements::new(&prefix, big_endian).tag()?.length,
                    encoding: Encoding::Zlib,
                };
                array(Elements::new(&prefix, big_endian), |strided| {
                    Storage::Entry(entry, strided)
                })
            }
            _ => array(Elements::new(&prefix, big_endian), |strided| {
                Storage::Plain(Strided {
                    offset: offset + strided.offset,
                    ..strided
                })
            }),
        };
        arrays.push(array?);
        offset = end;
    }
    // What objects need is stored last, as an array without a name.
    arrays.retain(|array| !array.name.is_empty());
    Ok(arrays)
}

fn take_prefix(source: impl Read) -> Result<Vec<u8>, Cause> {
    let mut prefix = Vec::new();
    let outcome = source.take(MAX_PREFIX_BYTES).read_to_end(&mut prefix);
    outcome.map_err(|error| Cause::Damaged(error.to_string()))?;
    Ok(prefix)
}

/// The array that the `elements` start with. `store` says where it is, given its place in them.
fn array(mut elements: Elements, store: impl FnOnce(Strided) -> Storage) -> Result<Array, Cause> {
    if elements.tag()?.kind != MATRIX {
        return Err(damaged("is not an array"));
    }
    let flags = *elements
        .words()?
        .first()
        .ok_or_else(|| damaged("has no class"))?;
    let class = flags & 0xff;
    // An object of a class of its own has its name where others have their shape.
    let shape = if class == 17 {
        Vec::new()
    } else {
        elements.words()?
    };
    at_most(shape.len() as u64, MAX_AXES, "axes in an array")?;
    let shape: Vec<_> = shape.into_iter().map(|length| length as usize).collect();
    let name = decode_text(elements.content()?);
    let refusal = match class {
        6..=15 if flags & COMPLEX != 0 => Some("complex numbers"),
        6..=15 => None,
        4 => Some("MATLAB's text"),
        5 => Some("a sparse matrix"),
        _ => Some("a cell array, a structure or an object"),
    };
    if let Some(content) = refusal {
        let nowhere = store(Strided::packed(0, &[], 1));
        return Ok(Array::new(name, Vec::new(), Err(content.into()), nowhere));
    }

    // Whole numbers are stored in the smallest type that holds them, whatever the class.
    let values = elements.tag()?;
    let (kind, size) = match values.kind {
        2 if flags & LOGICAL != 0 => (Kind::Boolean, 1),
        kind @ (1 | 3 | 5) => (Kind::Signed, 1 << (kind / 2)),
        kind @ (2 | 4 | 6) => (Kind::Unsigned, 1 << (kind / 2 - 1)),
        7 => (Kind::Float, 4),
        9 => (Kind::Float, 8),
        12 => (Kind::Signed, 8),
        13 => (Kind::Unsigned, 8),
        _ => return Err(damaged("has values of an unknown type")),
    };
    if values.length != bytes(&shape, size) {
        return Err(damaged("has another size than its shape"));
    }
    let dtype = Dtype {
        kind,
        size,
        big_endian: elements.big_endian,
    };
    let storage = store(Strided::first_fastest(elements.at as u64, &shape, size));
    Ok(as_vector(Array {
        // MATLAB's users put time last, and SciPy's put it first.
        has_usual_order: shape.len() < 3,
        ..Array::new(name, shape, Ok(dtype), storage)
    }))
}

/// Gives a row or a column one axis. MATLAB has no arrays of fewer than two.
pub(super) fn as_vector(array: Array) -> Array {
    let along = match array.shape[..] {
        [1, _] => 1,
        [_, 1] => 0,
        _ => return array,
    };
    let keep = |strided: Strided| Strided {
        strides: vec![strided.strides[along]],
        ..strided
    };
    Array {
        shape: vec![array.shape[along]],
        dimensions: vec![None],
        storage: match array.storage {
            Storage::Plain(strided) => Storage::Plain(keep(strided)),
            Storage::Entry(entry, strided) => Storage::Entry(entry, keep(strided)),
            Storage::Memory(bytes, strided) => Storage::Memory(bytes, keep(strided)),
            Storage::Blocks(matrix) => Storage::Blocks(Arc::new(Vector { matrix, along })),
            Storage::Unreadable(reason) => Storage::Unreadable(reason),
        },
        ..array
    }
}

/// A matrix of one row or column, seen `along` its other axis.
#[derive(Debug)]
struct Vector {
    matrix: Arc<dyn Blocks>,
    along: usize,
}

impl Blocks for Vector {
    fn chunk(&self) -> Option<Vec<u64>> {
        Some(vec![
            self.matrix
                .chunk()?
                .into_iter()
                .fold(1, u64::saturating_mul),
        ])
    }

    fn stored_bytes(&self) -> Result<u64, Cause> {
        self.matrix.stored_bytes()
    }

    fn read(&self, start: &[u64], count: &[u64]) -> Result<Vec<u8>, Cause> {
        let mut corner = [0; 2];
        let mut sides = [1; 2];
        corner[self.along] = start[0];
        sides[self.along] = count[0];
        self.matrix.read(&corner, &sides)
    }

    fn strings(&self) -> Result<Vec<String>, Cause> {
        self.matrix.strings()
    }
}

struct Tag {
    kind: u32,
    length: u64,
}

/// Elements, read from the byte `at` on.
struct Elements<'a> {
    bytes: &'a [u8],
    at: usize,
    big_endian: bool,
}

impl<'a> Elements<'a> {
    fn new(bytes: &'a [u8], big_endian: bool) -> Self {
        Self {
            bytes,
            at: 0,
            big_endian,
        }
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8], Cause> {
        let rest = self.bytes.get(self.at..).unwrap_or_default();
        let taken = rest.get(..count).ok_or_else(|| damaged("is cut short"))?;
        self.at += count;
        Ok(taken)
    }

    fn decode(&self, bytes: &[u8]) -> Vec<u32> {
        let decode = if self.big_endian {
            u32::from_be_bytes
        } else {
            u32::from_le_bytes
        };
        bytes.as_chunks().0.iter().copied().map(decode).collect()
    }

    fn word(&mut self) -> Result<u32, Cause> {
        let bytes = self.take(4)?;
        Ok(self.decode(bytes)[0])
    }

    /// Elements start at multiples of 8 bytes. One of at most 4 has its length beside its type.
    fn tag(&mut self) -> Result<Tag, Cause> {
        self.at = self.at.next_multiple_of(8);
        let first = self.word()?;
        let length = match first >> 16 {
            0 => self.word()?,
            short => short,
        };
        Ok(Tag {
            kind: first & 0xffff,
            length: length.into(),
        })
    }

    fn content(&mut self) -> Result<&'a [u8], Cause> {
        let length = self.tag()?.length;
        self.take(length as usize)
    }

    fn words(&mut self) -> Result<Vec<u32>, Cause> {
        let bytes = self.content()?;
        Ok(self.decode(bytes))
    }
}
