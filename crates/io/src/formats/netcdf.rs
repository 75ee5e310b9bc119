//! Classic NetCDF, in its three versions: CDF-1, CDF-2 (64-bit offsets) and CDF-5 (64-bit sizes).
//!
//! A file is a header of big-endian integers and padded strings, which lists the dimensions, the
//! attributes and the variables, and then each variable's values at the offset that it states.
//! Nothing is allocated before the bytes for it have been read.

use std::fs::File;
use std::io::{BufReader, Read, Seek, Take};
use std::sync::Arc;

use crate::dtype::{Dtype, Kind};
use crate::formats::{
    Array, MAX_AXES, MAX_OBJECTS, Storage, StoredAttribute, Strided, TEXT, at_most, by_name, bytes,
    decode_text,
};
use crate::{Attributes, Cause};

const MAX_HEADER_BYTES: usize = 1 << 24;

/// The tags of the header's lists.
const DIMENSIONS: u64 = 10;
const VARIABLES: u64 = 11;
const ATTRIBUTES: u64 = 12;

/// The code of the type of text.
const CHAR: u64 = 2;

/// The bytes in a count or a length.
fn count_width(version: u8) -> usize {
    if version == 5 { 8 } else { 4 }
}

pub(super) fn list(mut file: &File, length: u64) -> Result<(Vec<Array>, Attributes), Cause> {
    file.rewind()?;
    let source = BufReader::new(file).take(MAX_HEADER_BYTES as u64);
    let mut header = Header { source, version: 1 };
    header.version = header.bytes(4)?[3];
    let records = header.count()?;
    let dimensions = header.list(DIMENSIONS, |header| {
        Ok((Arc::from(header.name()?), header.count()?))
    })?;
    let attributes = by_name(header.attributes()?);
    let variables = header.list(VARIABLES, |header| header.variable(&dimensions))?;

    // Variables on the unlimited dimension take turns, one record each, padded unless alone.
    let in_records = || variables.iter().filter(|variable| variable.has_records);
    let padding = if in_records().count() == 1 { 1 } else { 4 };
    let record = in_records()
        .map(|variable| {
            bytes(&variable.shape[1..], variable.size())
                .div_ceil(padding)
                .saturating_mul(padding)
        })
        .fold(0, u64::saturating_add);
    // A file that was written as a stream does not count its records.
    let is_streamed = records == u64::MAX >> (64 - 8 * count_width(header.version));
    let records = match in_records().next() {
        Some(first) if is_streamed => length.saturating_sub(first.offset) / record.max(1),
        _ => records,
    };

    let array = |mut variable: Variable| {
        let mut strided = Strided::packed(variable.offset, &variable.shape, variable.size());
        if variable.has_records {
            variable.shape[0] = usize::try_from(records).unwrap_or(usize::MAX);
            strided.strides[0] = record;
        }
        let dtype = variable.dtype.ok_or_else(|| TEXT.to_owned());
        let array = Array::new(
            variable.name,
            variable.shape,
            dtype,
            Storage::Plain(strided),
        );
        Array {
            dimensions: variable.dimensions,
            ..array.with_attributes(variable.attributes)
        }
    };
    Ok((variables.into_iter().map(array).collect(), attributes))
}

struct Variable {
    name: String,
    dimensions: Vec<Option<Arc<str>>>,
    shape: Vec<usize>,
    has_records: bool,
    attributes: Vec<StoredAttribute>,
    /// `None` for characters.
    dtype: Option<Dtype>,
    offset: u64,
}

impl Variable {
    fn size(&self) -> usize {
        self.dtype.map_or(1, |dtype| dtype.size)
    }
}

/// The part of the header that is still to be read.
struct Header<'a> {
    source: Take<BufReader<&'a File>>,
    version: u8,
}

fn damaged(reason: &str) -> Cause {
    Cause::Damaged(format!("its NetCDF header {reason}"))
}

impl Header<'_> {
    fn variable(&mut self, known: &[(Arc<str>, u64)]) -> Result<Variable, Cause> {
        let name = self.name()?;
        let (mut dimensions, mut shape) = (Vec::new(), Vec::new());
        for _ in 0..at_most(self.count()?, MAX_AXES, "axes in an array")? {
            let found = usize::try_from(self.count()?)
                .ok()
                .and_then(|id| known.get(id));
            let (name, length) = found.ok_or_else(|| damaged("names an unknown dimension"))?;
            dimensions.push(Some(name.clone()));
            shape.push(usize::try_from(*length).unwrap_or(usize::MAX));
        }
        let (attributes, dtype) = (self.attributes()?, self.dtype()?);
        // The stated size overflows for large variables, and follows from the shape.
        self.count()?;
        let offset = self.integer(if self.version == 1 { 4 } else { 8 })?;
        let has_records = shape.first() == Some(&0);
        Ok(Variable {
            name,
            dimensions,
            shape,
            has_records,
            attributes,
            dtype,
            offset,
        })
    }

    fn attributes(&mut self) -> Result<Vec<StoredAttribute>, Cause> {
        self.list(ATTRIBUTES, |header| {
            let (name, dtype, count) = (header.name()?, header.dtype()?, header.count()?);
            let size = dtype.map_or(1, |dtype| dtype.size as u64);
            let bytes = header.bytes(count.saturating_mul(size))?;
            Ok(match dtype {
                Some(dtype) => StoredAttribute::numbers(name, dtype, &bytes),
                None => StoredAttribute::text(name, decode_text(&bytes)),
            })
        })
    }

    fn list<T>(
        &mut self,
        tag: u64,
        mut item: impl FnMut(&mut Self) -> Result<T, Cause>,
    ) -> Result<Vec<T>, Cause> {
        let (found, count) = (self.integer(4)?, self.count()?);
        if found != tag && (found, count) != (0, 0) {
            return Err(damaged("lacks a list"));
        }
        let count = at_most(count, MAX_OBJECTS, "variables, dimensions or attributes")?;
        (0..count).map(|_| item(self)).collect()
    }

    fn dtype(&mut self) -> Result<Option<Dtype>, Cause> {
        let (kind, size) = match self.integer(4)? {
            CHAR => return Ok(None),
            1 => (Kind::Signed, 1),
            3 => (Kind::Signed, 2),
            4 => (Kind::Signed, 4),
            5 => (Kind::Float, 4),
            6 => (Kind::Float, 8),
            7 => (Kind::Unsigned, 1),
            8 => (Kind::Unsigned, 2),
            9 => (Kind::Unsigned, 4),
            10 => (Kind::Signed, 8),
            11 => (Kind::Unsigned, 8),
            _ => return Err(damaged("names an unknown type")),
        };
        Ok(Dtype::new(kind, size, true))
    }

    fn name(&mut self) -> Result<String, Cause> {
        let length = self.count()?;
        Ok(decode_text(&self.bytes(length)?))
    }

    fn count(&mut self) -> Result<u64, Cause> {
        self.integer(count_width(self.version))
    }

    fn integer(&mut self, width: usize) -> Result<u64, Cause> {
        let bytes = self.bytes(width as u64)?;
        Ok(bytes
            .iter()
            .fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// Reads `count` bytes, and skips those that pad them to a multiple of 4.
    fn bytes(&mut self, count: u64) -> Result<Vec<u8>, Cause> {
        if count > self.source.limit() {
            return Err(Cause::TooMany {
                things: "bytes of header",
                limit: MAX_HEADER_BYTES,
            });
        }
        let (mut bytes, padded) = (Vec::new(), count.next_multiple_of(4));
        if (&mut self.source).take(padded).read_to_end(&mut bytes)? < padded as usize {
            return Err(damaged("is truncated"));
        }
        bytes.truncate(count as usize);
        Ok(bytes)
    }
}
