//! What xarray keeps in the attributes of a Zarr array.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};
use zarrs::array::{Array, ArrayMetadata};
use zarrs::filesystem::FilesystemStore;

use crate::Attribute;
use crate::dtype::Dtype;
use crate::formats::StoredAttribute;

const FILL: &str = "_FillValue";

/// Where version 2 has the names of the axes.
const DIMENSIONS: &str = "_ARRAY_DIMENSIONS";

/// The attributes that are numbers or text.
pub(super) fn convert(attributes: &Map<String, Value>) -> Vec<StoredAttribute> {
    let convert = |(name, value): (&String, &Value)| {
        let numbers = match value {
            Value::String(text) => return Some(text_or_fill(name, text)),
            Value::Array(values) => &values[..],
            single => std::slice::from_ref(single),
        };
        Some(StoredAttribute {
            name: name.clone(),
            value: Attribute::Numbers(numbers.iter().map(Value::as_f64).collect::<Option<_>>()?),
            is_float: numbers.iter().any(Value::is_f64),
        })
    };
    attributes.iter().filter_map(convert).collect()
}

/// In version 3, the fill value of floats is the text of a double's bytes in Base64.
fn text_or_fill(name: &str, text: &str) -> StoredAttribute {
    let bytes = (name == FILL).then(|| BASE64_STANDARD.decode(text).ok()?.try_into().ok());
    match bytes.flatten() {
        Some(bytes) => StoredAttribute {
            name: name.to_owned(),
            value: Attribute::Numbers(vec![f64::from_le_bytes(bytes)]),
            is_float: true,
        },
        None => StoredAttribute::text(name.to_owned(), text.to_owned()),
    }
}

pub(super) fn dimension_names(array: &Array<FilesystemStore>) -> Vec<Option<String>> {
    let listed = || serde_json::from_value(array.attributes().get(DIMENSIONS)?.clone()).ok();
    array
        .dimension_names()
        .clone()
        .or_else(listed)
        .unwrap_or_default()
}

/// In version 2, the value of chunks that were never written also marks gaps. Zero does not: it is
/// what Zarr takes where no value was chosen.
pub(super) fn add_fill_value(
    attributes: &mut Vec<StoredAttribute>,
    array: &Array<FilesystemStore>,
    dtype: Dtype,
) {
    let bytes = array.fill_value().as_ne_bytes();
    if let ArrayMetadata::V2(_) = array.metadata()
        && array.attributes().contains_key(DIMENSIONS)
        && bytes.iter().any(|&byte| byte != 0)
    {
        attributes.push(StoredAttribute::numbers(FILL.into(), dtype, bytes));
    }
}
