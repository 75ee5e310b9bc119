//! An output that another program takes, laid out as the values of a `.npy` file are.

use std::fs::File;
use std::io::{Cursor, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Value, json};

use super::Sink;
use super::schema::{Coordinates, NamedAxis, Schema};
use crate::spool::Placement;
use crate::{Cause, FrameIndex, Result};

/// A place for fields. Clones share it.
#[derive(Debug, Clone)]
pub struct Output {
    most_in_memory: u64,
    written: Arc<Mutex<Option<Written>>>,
}

/// A finished output.
#[derive(Debug)]
pub struct Written {
    /// `[member, trajectory, time, channel, y, x]` in C order.
    pub values: Stored,
    /// What a `.npy` file says of them, `dtype` and `shape`, and what a NetCDF file says:
    /// `attributes`, `axes`, `variables` and the flags `unfit`. The variables share the channels
    /// equally, and `counts` has the lengths of all six axes.
    pub header: Value,
}

/// Where the bytes of an output are.
#[derive(Debug)]
pub enum Stored {
    /// In memory.
    Memory(Vec<u8>),
    /// In an unnamed file of the system's temporary folder.
    File(File),
}

impl Output {
    /// One that keeps up to so many bytes in memory, and else all of them in a temporary file.
    pub fn new(most_in_memory: u64) -> Self {
        Self {
            most_in_memory,
            written: Arc::default(),
        }
    }

    pub(crate) fn take(&self) -> Option<Written> {
        let written = self.written.lock();
        written.unwrap_or_else(PoisonError::into_inner).take()
    }
}

#[derive(Debug)]
pub(super) struct Memory {
    output: Output,
    schema: Schema,
    values: Mutex<Stored>,
}

impl Memory {
    pub(super) fn create(output: &Output, schema: Schema) -> Result<Self, Cause> {
        let size = crate::formats::bytes(&schema.layout.counts(), schema.precision.size());
        let values = if size > output.most_in_memory {
            Stored::File(tempfile::tempfile().map_err(Cause::Spool)?)
        } else {
            let mut bytes = Vec::new();
            let reserved = bytes.try_reserve_exact(size.try_into().unwrap_or(usize::MAX));
            reserved.map_err(|_| Cause::OutOfMemory(schema.layout))?;
            Stored::Memory(bytes)
        };
        Ok(Self {
            output: output.clone(),
            schema,
            values: Mutex::new(values),
        })
    }
}

impl Sink for Memory {
    fn store(&self, index: FrameIndex, bytes: &[u8]) -> Result<(), Cause> {
        fn write_at(mut file: impl Write + Seek, offset: u64, bytes: &[u8]) -> std::io::Result<()> {
            file.seek(SeekFrom::Start(offset))?;
            file.write_all(bytes)
        }
        let (counts, size) = (self.schema.layout.counts(), self.schema.precision.size());
        let offset = Placement::packed(0, counts, size).locate(index.first_point());
        match &mut *self.values.lock().unwrap_or_else(PoisonError::into_inner) {
            Stored::Memory(values) => Ok(write_at(Cursor::new(values), offset, bytes)?),
            Stored::File(file) => write_at(file, offset, bytes).map_err(Cause::Spool),
        }
    }

    fn commit(self: Box<Self>, unfit: &[i8]) -> Result<()> {
        let written = Written {
            header: header(&self.schema, unfit),
            values: (self.values.into_inner()).unwrap_or_else(PoisonError::into_inner),
        };
        *(self.output.written.lock()).unwrap_or_else(PoisonError::into_inner) = Some(written);
        Ok(())
    }
}

fn header(schema: &Schema, unfit: &[i8]) -> Value {
    let describe = |axis: &NamedAxis| {
        let coordinates = axis.coordinates.as_ref().map(|values| match values {
            Coordinates::Reals(values) => json!(values),
            Coordinates::Integers(values) => json!(values),
            Coordinates::Labels(values) => json!(values),
        });
        json!({
            "name": axis.name,
            "role": axis.axis.name(),
            "length": axis.length,
            "coordinates": coordinates,
            "attributes": axis.attributes,
        })
    };
    let (flag, axes) = schema.flag();
    let flags = || json!({"variable": flag, "axes": axes, "values": unfit});
    json!({
        "dtype": format!("<f{}", schema.precision.size()),
        "shape": schema.layout.shape(),
        "counts": schema.layout.counts(),
        "attributes": schema.attributes,
        "axes": schema.axes.iter().map(describe).collect::<Vec<_>>(),
        "variables": schema.variables,
        "unfit": (!unfit.is_empty()).then(flags),
    })
}
