//! The format of `torch.save` before PyTorch 1.6: five pickles, then the storages.
//!
//! The pickles are parsed as data. Nothing in them is run.

use std::collections::BTreeMap;

use whorls_nn::candle::pickle::{Object, Stack};
use whorls_nn::candle::{Device, Tensor};

use crate::error::Reason;

/// The first pickle, which holds a magic number.
const MAGIC: &[u8] = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.";
const TRUNCATED: &str = "it is truncated, or holds values other than f32";

/// A saved object, and the little-endian `f32` storages that its tensors name.
pub(super) struct Saved<'a> {
    pub root: Object,
    storages: BTreeMap<String, &'a [u8]>,
}

impl<'a> Saved<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Reason> {
        let mut rest = bytes
            .strip_prefix(MAGIC)
            .ok_or("it is not in the legacy format of torch.save")?;
        let mut pickle = || {
            let mut stack = Stack::empty();
            stack.read_loop(&mut rest).and_then(|()| stack.finalize())
        };
        let (_version, _system, root) = (pickle()?, pickle()?, pickle()?);
        let Object::List(keys) = pickle()? else {
            return Err("it has no list of storages".into());
        };
        let mut storages = BTreeMap::new();
        for key in keys {
            let (count, values) = rest.split_first_chunk().ok_or(TRUNCATED)?;
            let length =
                usize::try_from(u64::from_le_bytes(*count))?.saturating_mul(size_of::<f32>());
            let (storage, after) = values.split_at_checked(length).ok_or(TRUNCATED)?;
            storages.insert(key.unicode().map_err(|_| "a storage has no name")?, storage);
            rest = after;
        }
        Ok(Self { root, storages })
    }

    /// The values of a pickled tensor, which must be contiguous.
    pub fn tensor(&self, object: &Object, device: &Device) -> Result<Tensor, Reason> {
        let (key, offset, shape) =
            describe(object).ok_or("an entry is not a contiguous f32 tensor")?;
        let count = shape
            .iter()
            .fold(1, |count: usize, &n| count.saturating_mul(n));
        let values = self
            .storages
            .get(key)
            .and_then(|bytes| bytes.as_chunks().0.get(offset..)?.get(..count));
        let values: Vec<_> = values
            .ok_or(TRUNCATED)?
            .iter()
            .map(|&bytes| f32::from_le_bytes(bytes))
            .collect();
        if !values.iter().all(|value| value.is_finite()) {
            return Err("it holds weights that are not finite".into());
        }
        Ok(Tensor::from_vec(values, shape, device)?)
    }
}

/// The value under `key` in a pickled dictionary.
pub(super) fn entry<'a>(object: &'a Object, key: &str) -> Result<&'a Object, Reason> {
    let entries = match object {
        Object::Dict(entries) => &entries[..],
        _ => &[],
    };
    let found = entries
        .iter()
        .find(|(name, _)| matches!(name, Object::Unicode(name) if name == key));
    Ok(&found.ok_or_else(|| format!("it has no entry `{key}`"))?.1)
}

/// The items of a pickled list or tuple. Anything else has none.
pub(super) fn items(object: &Object) -> &[Object] {
    match object {
        Object::List(items) | Object::Tuple(items) => items,
        _ => &[],
    }
}

/// A pickled integer that is not negative.
pub(super) fn size(object: &Object) -> Option<usize> {
    object.clone().int_or_long().ok()?.try_into().ok()
}

/// The storage, offset and shape in `_rebuild_tensor_v2(storage, offset, shape, strides, ..)`.
fn describe(object: &Object) -> Option<(&str, usize, Vec<usize>)> {
    let Object::Reduce { args, .. } = object else {
        return None;
    };
    let [Object::PersistentLoad(storage), offset, shape, strides, ..] = items(args) else {
        return None;
    };
    let [
        _,
        Object::Class { class_name, .. },
        Object::Unicode(key),
        ..,
    ] = items(storage)
    else {
        return None;
    };
    let sizes = |list| items(list).iter().map(size).collect::<Option<Vec<_>>>();
    let (shape, mut expected) = (sizes(shape)?, 1_usize);
    for (&n, stride) in shape.iter().zip(sizes(strides)?).rev() {
        (n == 1 || stride == expected).then_some(())?;
        expected = expected.checked_mul(n)?;
    }
    (class_name == "FloatStorage").then_some((key, size(offset)?, shape))
}
