//! Collecting the [`Description`] of a file's variables.

use std::collections::BTreeMap;

use crate::description::text;
use crate::dtype::Kind;
use crate::formats::{Array, Catalogue, Storage, Strided, TEXT, decode_text};
use crate::scratch::Backing;
use crate::select::{dimension, short};
use crate::source::Source;
use crate::{Attributes, Axis, Cause, Description, Dimension, FrameIndex, Variable};

/// The most coordinates along an axis that are kept.
const MAX_COORDINATES: usize = 1 << 22;

/// The most labels along an axis that are kept, and the most bytes in one.
const MAX_LABELS: usize = 1 << 12;

/// Attributes that would be false of an output: they say how the input was stored, or name
/// variables that are not copied. So do those that start with `_` or `whorls_`.
const NOT_KEPT: &str = "scale_factor add_offset missing_value valid_range valid_min valid_max \
    actual_range coordinates bounds grid_mapping cell_measures ancillary_variables \
    CLASS NAME DIMENSION_LABELS DIMENSION_LIST REFERENCE_LIST";

/// Describes `arrays`, with the dimensions of the first, whose axes have these `roles`.
pub(crate) fn describe(
    catalogue: &Catalogue,
    arrays: &[&Array],
    roles: &[Option<Axis>],
) -> Result<Description, Cause> {
    let named = arrays.iter().filter(|array| !array.name.is_empty());
    let variables = named.map(|array| Variable {
        name: short(&array.name).to_owned(),
        attributes: kept(&array.attributes),
    });
    let axes = roles
        .iter()
        .enumerate()
        .filter_map(|(i, role)| Some((i, (*role)?)));
    let dimensions =
        axes.map(|(i, axis)| Ok((axis, describe_axis(catalogue, arrays[0], i, axis)?)));
    let mut dimensions: BTreeMap<_, _> = dimensions.collect::<Result<_, Cause>>()?;
    if !dimensions.contains_key(&Axis::Time) {
        dimensions.extend(scalar_time(catalogue, arrays[0]).map(|time| (Axis::Time, time)));
    }
    Ok(Description {
        variables: variables.collect(),
        dimensions,
        attributes: kept(&catalogue.attributes),
        offsets: Vec::new(),
    })
}

pub(crate) fn kept(attributes: &Attributes) -> Attributes {
    let mut kept = attributes.clone();
    kept.retain(|name, _| {
        !(name.starts_with('_')
            || name.starts_with("whorls_")
            || NOT_KEPT.split(' ').any(|word| word == name))
    });
    kept
}

fn describe_axis(
    catalogue: &Catalogue,
    array: &Array,
    stored: usize,
    axis: Axis,
) -> Result<Dimension, Cause> {
    let (length, name) = (array.shape[stored], dimension(array, stored));
    let group = |array: &Array| {
        array
            .name
            .strip_suffix(short(&array.name))
            .map(str::to_owned)
    };
    let coordinates = match name {
        Some(name) => catalogue.find(name),
        // An array such as `t`, beside an unnamed axis of its length, holds that axis's coordinates.
        None => catalogue.arrays.iter().find(|other| {
            other.shape == [length]
                && Axis::from_word(short(&other.name)) == Some(axis)
                && [Some(String::new()), group(array)].contains(&group(other))
        }),
    };
    let name = name
        .or(coordinates.map(|array| &*array.name))
        .map_or(axis.name(), short);
    let mut dimension = Dimension {
        name: name.to_owned(),
        ..Dimension::default()
    };
    let Some(coordinates) = coordinates.filter(|array| array.shape.first() == Some(&length)) else {
        return Ok(dimension);
    };
    dimension.attributes = kept(&coordinates.attributes);
    match (&coordinates.dtype, &coordinates.shape[..]) {
        (Ok(_), [..=MAX_COORDINATES]) => {
            dimension.coordinates = Some(read_numbers(catalogue, coordinates)?);
            keep_exact(&mut dimension, catalogue, coordinates)?;
        }
        (Err(kind), [..=MAX_LABELS, ..]) if kind == TEXT => {
            dimension.labels = labels(catalogue, coordinates)?
        }
        _ => {}
    }
    Ok(dimension)
}

/// All the values of an array of up to three axes, in C order.
pub(crate) fn read_numbers(catalogue: &Catalogue, array: &Array) -> Result<Vec<f64>, Cause> {
    let roles = [Axis::Time, Axis::Y, Axis::X].map(Some);
    let source = Source::open(catalogue, array, &roles[3 - array.shape.len()..])?;
    let mut values = source.read_wide(FrameIndex::default())?;
    if let [frames, _, _] = array.shape[..] {
        for time in 1..frames {
            values.extend(source.read_wide(FrameIndex::new(0, time))?);
        }
    }
    Ok(values)
}

/// Reads times again as 64-bit integers, if they are stored so and double precision rounded them.
fn keep_exact(time: &mut Dimension, catalogue: &Catalogue, array: &Array) -> Result<(), Cause> {
    /// Double precision holds every integer up to this.
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let rounded = time.coordinates.as_deref().unwrap_or_default();
    let dtype = array
        .dtype
        .as_ref()
        .ok()
        .filter(|dtype| dtype.kind != Kind::Float && dtype.size == 8);
    let Some(dtype) = dtype.filter(|_| rounded.iter().any(|time| time.abs() > EXACT)) else {
        return Ok(());
    };
    let bytes = match &array.storage {
        Storage::Plain(strided) => {
            rows(&catalogue.backing, strided, rounded.len(), dtype.size)?.concat()
        }
        Storage::Memory(bytes, strided) => {
            rows(bytes, strided, rounded.len(), dtype.size)?.concat()
        }
        Storage::Blocks(blocks) => {
            let count: Vec<_> = array.shape.iter().map(|&n| n as u64).collect();
            blocks.read(&vec![0; count.len()], &count)?
        }
        _ => return Ok(()),
    };
    let decode = if dtype.big_endian {
        i64::from_be_bytes
    } else {
        i64::from_le_bytes
    };
    let exact: Vec<_> = bytes.as_chunks().0.iter().copied().map(decode).collect();
    // They differ where values are packed or missing.
    if exact
        .iter()
        .map(|&time| time as f64)
        .eq(rounded.iter().copied())
    {
        time.set_exact_times(&exact);
    }
    Ok(())
}

/// The first `width` bytes at each of `count` positions along the first axis.
fn rows(
    backing: &Backing,
    strided: &Strided,
    count: usize,
    width: usize,
) -> Result<Vec<Vec<u8>>, Cause> {
    let stride = strided.strides.first().copied().unwrap_or(0);
    let file = backing.open()?;
    let row = |i: usize| {
        let mut row = vec![0; width];
        file.read_at(strided.offset + i as u64 * stride, &mut row)?;
        Ok(row)
    };
    (0..count).map(row).collect()
}

/// The time of an array that has no such axis, where a scalar coordinate gives it.
fn scalar_time(catalogue: &Catalogue, array: &Array) -> Option<Dimension> {
    let listed = text(&array.attributes, "coordinates").unwrap_or_default();
    // A forecast has both, and is valid at the former.
    let preferred = ["valid_time", "time"].into_iter();
    preferred.chain(listed.split_whitespace()).find_map(|name| {
        let scalar = catalogue
            .find(name)
            .filter(|scalar| scalar.shape.is_empty())?;
        let mut time = Dimension {
            name: short(name).to_owned(),
            coordinates: Some(read_numbers(catalogue, scalar).ok()?),
            labels: None,
            attributes: kept(&scalar.attributes),
        };
        keep_exact(&mut time, catalogue, scalar).ok()?;
        (name == "time" || time.dating().is_some()).then_some(time)
    })
}

/// The strings of an HDF5 array, or the rows of a classic NetCDF array of characters.
fn labels(catalogue: &Catalogue, array: &Array) -> Result<Option<Vec<String>>, Cause> {
    Ok(match (&array.storage, &array.shape[..]) {
        (Storage::Blocks(blocks), [_]) => Some(blocks.strings()?),
        (Storage::Plain(strided), &[count, width @ 1..=MAX_LABELS])
            if strided.end(&array.shape, 1) <= catalogue.length =>
        {
            let rows = rows(&catalogue.backing, strided, count, width)?;
            Some(rows.iter().map(|row| decode_text(row)).collect())
        }
        _ => None,
    })
}
