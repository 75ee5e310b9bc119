//! A compressed NetCDF-4 output: HDF5 with a dimension scale for each axis.
//!
//! The threads that store fields compress them, into an unnamed file beside the output. They are
//! put in order at the end, so equal fields give equal bytes whatever the number of threads.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use rust_hdf5::format::messages::filter::apply_filters;
use rust_hdf5::{
    DatatypeMessage, FilterPipeline, H5Dataset, H5File, H5Type, Hdf5Error, LibverBound,
};

use super::schema::{Coordinates, NamedAxis, Schema};
use super::{Precision, Sink};
use crate::error::about;
use crate::file::Shared;
use crate::formats::hdf5::NO_COORDINATES;
use crate::{AtomicFile, Attribute, Attributes, Cause, FrameIndex, Result};

/// Higher levels take twice as long, and save little of the noise in the last digits.
const DEFLATE_LEVEL: u32 = 2;

#[derive(Debug)]
pub(super) struct Netcdf {
    file: AtomicFile,
    schema: Schema,
    pending: Shared<File>,
    /// Where each field lies among the `pending`, by its position in the layout.
    places: Mutex<BTreeMap<usize, Place>>,
}

#[derive(Debug)]
struct Place {
    offset: u64,
    length: usize,
}

/// The library's errors say that a file cannot be read, and hide those of the system.
fn failure(error: Hdf5Error) -> Cause {
    match error {
        Hdf5Error::Io(error) => Cause::System(error),
        other => Cause::Unwritable(other.to_string()),
    }
}

impl Netcdf {
    pub(super) fn create(path: &Path, schema: Schema) -> Result<Self> {
        let file = AtomicFile::create(path)?;
        Ok(Self {
            pending: Shared::new(about(path, || Ok(tempfile::tempfile_in(file.folder())?))?),
            file,
            schema,
            places: Mutex::default(),
        })
    }

    fn assemble(&self, unfit: &[i8]) -> rust_hdf5::Result<()> {
        let options = H5File::options().no_locking().libver(LibverBound::V18);
        let options = options.track_order(true).track_times(false);
        let file = self.file.with_path(|path| options.create(path))?;
        for (name, value) in &self.schema.attributes {
            match value {
                Attribute::Text(text) => {
                    let (datatype, bytes) = characters(text);
                    file.set_attr_typed(name, datatype, bytes)?;
                }
                Attribute::Numbers(numbers) => file.set_attr_array_numeric(name, numbers)?,
            }
        }
        let scales = self.schema.axes.iter().map(|axis| scale(&file, axis));
        let scales = scales.collect::<rust_hdf5::Result<Vec<_>>>()?;
        let mut variables = Vec::new();
        for variable in &self.schema.variables {
            let dataset = match self.schema.precision {
                Precision::Single => self.variable(&file, &variable.name, f32::NAN),
                Precision::Double => self.variable(&file, &variable.name, f64::NAN),
            }?;
            describe(&dataset, &variable.attributes)?;
            for (axis, scale) in scales.iter().enumerate() {
                dataset.attach_scale(axis, scale)?;
            }
            variables.push(dataset);
        }
        if !unfit.is_empty() {
            let (flag, axes) = self.schema.flag();
            let shape = axes.iter().map(|&axis| self.schema.axes[axis].length);
            let dataset = file.new_dataset::<i8>().shape(shape.collect::<Vec<_>>());
            let dataset = dataset.create(&flag.name)?;
            dataset.write_raw(unfit)?;
            describe(&dataset, &flag.attributes)?;
            for (own, &axis) in axes.iter().enumerate() {
                dataset.attach_scale(own, &scales[axis])?;
            }
        }
        let places = self.places.lock().unwrap_or_else(PoisonError::into_inner);
        for (&position, place) in places.iter() {
            let chunk = self.schema.chunk(self.schema.layout.index(position));
            let mut bytes = vec![0; place.length];
            self.pending.read_at(place.offset, &mut bytes)?;
            variables[chunk.variable].write_chunk_raw_at(&chunk.position, &bytes, 0)?;
        }
        file.close_no_sync()
    }

    fn variable<T: H5Type>(
        &self,
        file: &H5File,
        name: &str,
        nan: T,
    ) -> rust_hdf5::Result<H5Dataset> {
        let builder = file.new_dataset::<T>().shape(self.schema.shape());
        let builder = builder
            .chunk(&self.schema.chunk_shape())
            .shuffle_deflate(DEFLATE_LEVEL);
        let dataset = builder.fill_value(nan).create(name)?;
        dataset
            .new_attr::<T>()
            .shape([1])
            .create("_FillValue")?
            .write_array(&[nan])?;
        Ok(dataset)
    }
}

impl Sink for Netcdf {
    fn store(&self, index: FrameIndex, bytes: &[u8]) -> Result<(), Cause> {
        let mut pipeline = FilterPipeline::shuffle_deflate(DEFLATE_LEVEL);
        // The shuffle's parameter is the size of a value.
        pipeline.filters[0].cd_values = vec![self.schema.precision.size() as u32];
        let bytes = apply_filters(&pipeline, bytes).map_err(|error| failure(error.into()))?;
        let mut pending = self.pending.lock();
        let place = Place {
            offset: pending.seek(SeekFrom::End(0))?,
            length: bytes.len(),
        };
        pending.write_all(&bytes)?;
        let mut places = self.places.lock().unwrap_or_else(PoisonError::into_inner);
        places.insert(self.schema.layout.position(index)?, place);
        Ok(())
    }

    fn commit(self: Box<Self>, unfit: &[i8]) -> Result<()> {
        about(self.file.path(), || self.assemble(unfit).map_err(failure))?;
        self.file.commit()
    }
}

/// The dataset that stands for an axis, and holds its coordinates if it has any.
fn scale(file: &H5File, axis: &NamedAxis) -> rust_hdf5::Result<H5Dataset> {
    fn numbers<T: H5Type>(file: &H5File, name: &str, values: &[T]) -> rust_hdf5::Result<H5Dataset> {
        let dataset = file
            .new_dataset::<T>()
            .shape([values.len() as u64])
            .create(name)?;
        dataset.write_raw(values).map(|()| dataset)
    }
    let dataset = match &axis.coordinates {
        Some(Coordinates::Reals(values)) => numbers(file, &axis.name, values)?,
        Some(Coordinates::Integers(values)) => numbers(file, &axis.name, values)?,
        Some(Coordinates::Labels(labels)) => file.write_vlen_strings(
            &axis.name,
            &labels.iter().map(String::as_str).collect::<Vec<_>>(),
        )?,
        None => {
            let dataset = file
                .new_dataset::<f32>()
                .shape([axis.length])
                .create(&axis.name)?;
            dataset.set_scale(Some(&format!("{NO_COORDINATES}.{:10}", axis.length)))?;
            return Ok(dataset);
        }
    };
    dataset.set_scale(Some(&axis.name))?;
    describe(&dataset, &axis.attributes).map(|()| dataset)
}

fn describe(dataset: &H5Dataset, attributes: &Attributes) -> rust_hdf5::Result<()> {
    attributes.iter().try_for_each(|(name, value)| match value {
        Attribute::Text(text) => {
            let (datatype, bytes) = characters(text);
            dataset.set_attr_typed(name, datatype, bytes)
        }
        Attribute::Numbers(numbers) => {
            let attribute = dataset
                .new_attr::<f64>()
                .shape([numbers.len() as u64])
                .create(name)?;
            attribute.write_array(numbers)
        }
    })
}

/// Text as NetCDF's `char`, which every reader takes. HDF5 has no string of no bytes.
fn characters(text: &str) -> (DatatypeMessage, Vec<u8>) {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(bytes.len().max(1), 0);
    (
        DatatypeMessage::fixed_string_utf8(bytes.len() as u32),
        bytes,
    )
}
