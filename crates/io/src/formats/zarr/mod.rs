//! Zarr stores of versions 2 and 3 in a folder, through the `zarrs` crate.

mod attributes;
mod codecs;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zarrs::array::{ArrayBytes, ArrayMetadata, ArraySubset, BytesRepresentation, CodecOptions};
use zarrs::filesystem::FilesystemStore;
use zarrs::group::GroupMetadata;
use zarrs::node::{Node, NodeMetadata};

use super::{
    Array, Blocks, MAX_AXES, MAX_OBJECTS, Storage, TEXT, at_most, by_name, decode_text, guarded,
    npy,
};
use crate::dtype::{Dtype, Kind};
use crate::{Attributes, Cause};

/// The most chunks in a shard, whose index is read as a whole.
const MAX_SHARD_CHUNKS: usize = 1 << 22;

fn refusal(error: impl ToString) -> Cause {
    Cause::Zarr(format!("{:.300}", error.to_string()))
}

pub(super) fn list(folder: &Path) -> Result<(Vec<Array>, Attributes), Cause> {
    codecs::register();
    guarded(|| {
        let store = Arc::new(FilesystemStore::new(folder).map_err(refusal)?);
        let root = Node::open(&store, "/").map_err(refusal)?;
        let mut arrays = Vec::new();
        let mut pending = vec![&root];
        while let Some(node) = pending.pop() {
            at_most(arrays.len() as u64, MAX_OBJECTS, "arrays")?;
            pending.extend(node.children());
            if let NodeMetadata::Array(metadata) = node.metadata() {
                let path = node.path().as_str();
                let name = path.trim_start_matches('/').to_owned();
                arrays.push(
                    match zarrs::array::Array::new_with_metadata(
                        store.clone(),
                        path,
                        metadata.clone(),
                    ) {
                        Ok(array) => Values {
                            folder: folder.join(&name),
                            array,
                        }
                        .list(name)?,
                        Err(error) => {
                            Array::unreadable(name, format!("{:.300}", error.to_string()))
                        }
                    },
                );
            }
        }
        arrays.sort_by(|a, b| a.name.cmp(&b.name));
        let attributes = match root.metadata() {
            NodeMetadata::Group(GroupMetadata::V2(group)) => attributes::convert(&group.attributes),
            NodeMetadata::Group(GroupMetadata::V3(group)) => attributes::convert(&group.attributes),
            NodeMetadata::Array(_) => Vec::new(),
        };
        Ok((arrays, by_name(attributes)))
    })
}

#[derive(Debug)]
struct Values {
    /// Where the chunks are.
    folder: PathBuf,
    array: zarrs::array::Array<FilesystemStore>,
}

impl Values {
    fn list(self, name: String) -> Result<Array, Cause> {
        let length = |&n| usize::try_from(n).unwrap_or(usize::MAX);
        let shape: Vec<_> = self.array.shape().iter().map(length).collect();
        at_most(shape.len() as u64, MAX_AXES, "axes in an array")?;
        let dtype = self.dtype().map(Dtype::native);
        let group = name
            .strip_suffix(crate::select::short(&name))
            .unwrap_or_default();
        let names = attributes::dimension_names(&self.array);
        let dimension = |axis| {
            Some(Arc::from(format!(
                "{group}{}",
                names.get(axis).and_then(Option::as_ref)?
            )))
        };
        let dimensions = (0..shape.len()).map(dimension).collect();
        let mut stored = attributes::convert(self.array.attributes());
        if let Ok(dtype) = dtype {
            attributes::add_fill_value(&mut stored, &self.array, dtype);
        }
        let array = Array::new(name, shape, dtype, Storage::Blocks(Arc::new(self)));
        Ok(Array {
            dimensions,
            ..array.with_attributes(stored)
        })
    }

    fn dtype(&self) -> Result<Dtype, String> {
        let name = match self.array.metadata() {
            ArrayMetadata::V2(metadata) => match serde_json::to_value(&metadata.dtype) {
                Ok(serde_json::Value::String(code)) if code == "|O" => return Err(TEXT.into()),
                Ok(serde_json::Value::String(code)) => return npy::dtype(&code),
                _ => "records",
            },
            ArrayMetadata::V3(metadata) => metadata.data_type.name(),
        };
        let kind = match name.trim_end_matches(|c: char| c.is_ascii_digit()) {
            "float" => Some(Kind::Float),
            "int" => Some(Kind::Signed),
            "uint" => Some(Kind::Unsigned),
            "bool" => Some(Kind::Boolean),
            "string" => return Err(TEXT.into()),
            _ => None,
        };
        kind.and_then(|kind| Dtype::new(kind, self.array.data_type().fixed_size()?, false))
            .ok_or_else(|| format!("values of the type {name:.40}"))
    }
}

impl Blocks for Values {
    /// Of a sharded array, the chunks within a shard.
    fn chunk(&self) -> Option<Vec<u64>> {
        use zarrs::array::ArrayShardedExt;
        let origin = vec![0; self.array.dimensionality()];
        let chunk = self
            .array
            .effective_subchunk_shape()
            .or_else(|| self.array.chunk_shape(&origin).ok())?;
        Some(chunk.iter().map(|side| side.get()).collect())
    }

    fn stored_bytes(&self) -> Result<u64, Cause> {
        let shard = self
            .array
            .chunk_shape(&vec![0; self.array.dimensionality()])
            .map_err(refusal)?;
        let along = shard
            .iter()
            .zip(self.chunk().unwrap_or_default())
            .map(|(shard, chunk)| shard.get() / chunk);
        at_most(
            along.fold(1, u64::saturating_mul),
            MAX_SHARD_CHUNKS,
            "chunks in a shard",
        )?;
        let mut bytes = 0_u64;
        let mut pending = vec![self.folder.clone()];
        while let Some(folder) = pending.pop() {
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                match entry.file_type()?.is_dir() {
                    true => pending.push(entry.path()),
                    false => bytes = bytes.saturating_add(entry.path().metadata()?.len()),
                }
            }
        }
        Ok(bytes)
    }

    fn read(&self, start: &[u64], count: &[u64]) -> Result<Vec<u8>, Cause> {
        guarded(|| {
            let subset = ArraySubset::new_with_start_shape(start.to_vec(), count.to_vec());
            let values = self
                .array
                .retrieve_array_subset::<ArrayBytes>(&subset.map_err(refusal)?);
            Ok(values
                .map_err(refusal)?
                .into_fixed()
                .map_err(refusal)?
                .into_owned())
        })
    }

    /// A chunk is a count, and then each string after its length. `zarrs` panics on a wrong length.
    fn strings(&self) -> Result<Vec<String>, Cause> {
        let count = self.array.shape().iter().product::<u64>() as usize;
        let side = self
            .chunk()
            .unwrap_or_default()
            .into_iter()
            .fold(1, u64::saturating_mul);
        let side = at_most(side, MAX_OBJECTS, "labels in a chunk")?;
        let mut strings = Vec::new();
        for index in 0..count.div_ceil(side) {
            let chunk = self
                .array
                .retrieve_encoded_chunk(&[index as u64])
                .map_err(refusal)?;
            if let Some(mut bytes) = chunk {
                for codec in self.array.codecs().bytes_to_bytes_codecs().iter().rev() {
                    let decoded = codec.decode(
                        bytes.into(),
                        &BytesRepresentation::UnboundedSize,
                        &CodecOptions::default(),
                    );
                    bytes = decoded.map_err(refusal)?.into_owned();
                }
                strings.extend(
                    split_strings(&bytes, side)
                        .ok_or_else(|| refusal("its labels are cut short"))?,
                );
            }
            strings.resize(count.min((index + 1) * side), String::new());
        }
        Ok(strings)
    }
}

fn split_strings(chunk: &[u8], count: usize) -> Option<Vec<String>> {
    let mut rest = chunk.get(4..)?;
    let next = |_| {
        let length = u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?);
        Some(decode_text(rest.split_off(..length as usize)?))
    };
    (0..count).map(next).collect()
}
