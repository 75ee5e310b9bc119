//! HDF5's types and attributes.

use rust_hdf5::{ByteOrder, DatatypeMessage, H5Attribute};

use crate::Cause;
use crate::dtype::{Dtype, Kind};
use crate::formats::{StoredAttribute, TEXT};

/// The type of a number, or what the values are instead.
pub(super) fn dtype(datatype: &DatatypeMessage) -> Result<Dtype, String> {
    let kind = match *datatype {
        // The size alone does not tell: `bfloat16` has that of `float16`.
        DatatypeMessage::FloatingPoint { .. } if datatype.ieee_format().is_none() => {
            return Err("floats that are not IEEE 754's".into());
        }
        DatatypeMessage::FloatingPoint { .. } => Kind::Float,
        DatatypeMessage::FixedPoint {
            size,
            bit_precision,
            ..
        } if u64::from(bit_precision) != 8 * u64::from(size) => {
            return Err(format!("integers of {bit_precision} bits"));
        }
        DatatypeMessage::FixedPoint { signed: true, .. } => Kind::Signed,
        DatatypeMessage::FixedPoint { signed: false, .. } => Kind::Unsigned,
        // This is how h5py stores booleans.
        DatatypeMessage::Enum {
            ref base,
            ref members,
        } if members.len() == 2 => {
            return dtype(base).map(|base| Dtype {
                kind: Kind::Boolean,
                ..base
            });
        }
        DatatypeMessage::FixedString { .. } | DatatypeMessage::VarLenString { .. } => {
            return Err(TEXT.into());
        }
        DatatypeMessage::Compound { .. } => return Err("records or complex numbers".into()),
        _ => return Err("values of an unsupported type".into()),
    };
    let size = datatype.element_size();
    let big_endian = datatype.scalar_byte_order() == Some(ByteOrder::BigEndian);
    Dtype::new(kind, size as usize, big_endian).ok_or_else(|| format!("numbers of {size} bytes"))
}

/// Of the attributes called `names`, those that are numbers or text.
pub(super) fn attributes(
    names: Vec<String>,
    open: impl Fn(&str) -> rust_hdf5::Result<H5Attribute>,
) -> Result<Vec<StoredAttribute>, Cause> {
    let mut attributes = Vec::new();
    for name in names {
        let attribute = match open(&name) {
            Err(rust_hdf5::Hdf5Error::Unsupported(_)) => continue,
            opened => opened?,
        };
        match dtype(&attribute.datatype()?) {
            Ok(dtype) => attributes.push(StoredAttribute::numbers(
                name,
                dtype,
                &attribute.read_raw()?,
            )),
            Err(kind) if kind == TEXT => {
                let lines = match attribute.is_null()? {
                    true => Vec::new(),
                    false => attribute.read_strings_lossy()?,
                };
                attributes.push(StoredAttribute::text(name, lines.join("\n")));
            }
            Err(_) => {}
        }
    }
    Ok(attributes)
}
