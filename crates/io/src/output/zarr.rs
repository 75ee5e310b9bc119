//! A Zarr 3 store, laid out as xarray does it.
//!
//! `zarrs` names and encodes the chunks. Its store would wait for the disk after each one, and fail
//! on a file system that cannot sync, so the files are written here.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use zarrs::array::{Array, ArrayBytes, ArrayToBytesCodecTraits, CodecOptions, IntoArrayBytes};

use super::Sink;
use super::schema::{Coordinates, NamedAxis, Schema};
use crate::atomic::sync_folder;
use crate::error::about;
use crate::partial::Partial;
use crate::{Attribute, Attributes, Cause, FrameIndex, Result};

#[derive(Debug)]
pub(super) struct Zarr {
    folder: Partial,
    schema: Schema,
    variables: Vec<Array<()>>,
}

fn failure(error: impl ToString) -> Cause {
    Cause::Unwritable(error.to_string())
}

impl Zarr {
    pub(super) fn create(path: &Path, schema: Schema) -> Result<Self> {
        let folder = Partial::folder(path)?;
        let variables = about(path, || {
            folder
                .with_path(|path| lay_out(path, &schema, &[]))
                .map_err(failure)
        })?;
        Ok(Self {
            folder,
            schema,
            variables,
        })
    }
}

impl Sink for Zarr {
    fn store(&self, index: FrameIndex, bytes: &[u8]) -> Result<(), Cause> {
        let chunk = self.schema.chunk(index);
        let array = &self.variables[chunk.variable];
        let store = |folder: &Path| store(folder, array, &chunk.position, ArrayBytes::from(bytes));
        self.folder.with_path(store).map_err(failure)
    }

    fn commit(self: Box<Self>, unfit: &[i8]) -> Result<()> {
        about(&self.folder.path, || {
            if !unfit.is_empty() {
                let again = |path: &Path| lay_out(path, &self.schema, unfit);
                self.folder.with_path(again).map_err(failure)?;
            }
            Ok(self.folder.with_path(sync_folder)?)
        })?;
        self.folder.commit()
    }
}

/// Writes the metadata, the coordinates and any flags, and returns the variables.
fn lay_out(folder: &Path, schema: &Schema, unfit: &[i8]) -> Result<Vec<Array<()>>, Box<dyn Error>> {
    // The root repeats each array's metadata, so that a reader needs one request.
    let mut consolidated = Map::new();
    let mut create = |name: &str, metadata: Value| -> Result<_, Box<dyn Error>> {
        let text = metadata.to_string();
        write(&folder.join(name).join("zarr.json"), text.as_bytes())?;
        consolidated.insert(name.to_owned(), metadata);
        Ok(Array::new_with_metadata(
            Arc::new(()),
            &format!("/{name}"),
            serde_json::from_str(&text)?,
        )?)
    };
    for axis in &schema.axes {
        let mut line = |data_type| {
            create(
                &axis.name,
                metadata(data_type, &[axis], &[axis.length], &axis.attributes),
            )
        };
        match &axis.coordinates {
            Some(Coordinates::Reals(values)) => store(folder, &line("float64")?, &[0], values)?,
            Some(Coordinates::Integers(values)) => store(folder, &line("int64")?, &[0], values)?,
            Some(Coordinates::Labels(values)) => store(folder, &line("string")?, &[0], values)?,
            None => {}
        }
    }
    if !unfit.is_empty() {
        let (flag, axes) = schema.flag();
        let axes: Vec<_> = axes.into_iter().map(|axis| &schema.axes[axis]).collect();
        let shape: Vec<_> = axes.iter().map(|axis| axis.length).collect();
        let array = create(
            &flag.name,
            metadata("int8", &axes, &shape, &flag.attributes),
        )?;
        store(folder, &array, &vec![0; axes.len()], unfit)?;
    }
    let data_type = format!("float{}", 8 * schema.precision.size());
    let axes: Vec<_> = schema.axes.iter().collect();
    let variables = schema.variables.iter().map(|variable| {
        create(
            &variable.name,
            metadata(
                &data_type,
                &axes,
                &schema.chunk_shape(),
                &variable.attributes,
            ),
        )
    });
    let variables = variables.collect::<Result<_, _>>()?;
    let root = json!({
        "zarr_format": 3,
        "node_type": "group",
        "attributes": as_json(&schema.attributes),
        "consolidated_metadata": {"kind": "inline", "must_understand": false, "metadata": consolidated},
    });
    write(&folder.join("zarr.json"), root.to_string().as_bytes())?;
    Ok(variables)
}

fn store<'a>(
    folder: &Path,
    array: &Array<()>,
    position: &[u64],
    values: impl IntoArrayBytes<'a>,
) -> Result<(), Box<dyn Error>> {
    let bytes = array.codecs().encode(
        values.into_array_bytes(array.data_type())?,
        &array.chunk_shape(position)?,
        array.data_type(),
        array.fill_value(),
        &CodecOptions::default(),
    )?;
    Ok(write(
        &folder.join(array.chunk_key(position).as_str()),
        &bytes,
    )?)
}

fn write(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(path, bytes)
}

fn metadata(data_type: &str, axes: &[&NamedAxis], chunk: &[u64], attributes: &Attributes) -> Value {
    let bytes = json!({"name": "bytes", "configuration": {"endian": "little"}});
    let (fill_value, serializer) = match data_type {
        "string" => (json!(""), json!({"name": "vlen-utf8", "configuration": {}})),
        "int8" | "int64" => (json!(0), bytes),
        _ => (json!("NaN"), bytes),
    };
    json!({
        "zarr_format": 3,
        "node_type": "array",
        "data_type": data_type,
        "shape": axes.iter().map(|axis| axis.length).collect::<Vec<_>>(),
        "dimension_names": axes.iter().map(|axis| &axis.name).collect::<Vec<_>>(),
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": fill_value,
        "codecs": [serializer, {"name": "gzip", "configuration": {"level": 2}}],
        "attributes": as_json(attributes),
    })
}

fn as_json(attributes: &Attributes) -> Map<String, Value> {
    let convert = |value: &Attribute| match value {
        Attribute::Numbers(numbers) if numbers.len() == 1 => json!(numbers[0]),
        other => json!(other),
    };
    attributes
        .iter()
        .map(|(name, value)| (name.clone(), convert(value)))
        .collect()
}
