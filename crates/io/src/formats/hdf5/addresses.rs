//! Where things lie in an HDF5 file, which `rust-hdf5` does not tell and `hdf5-reader` does.
//!
//! A dimension scale is attached by its address, and an array in one piece is read in place.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::layout::DataLayout;
use hdf5_reader::{Hdf5File, group::Group};

use crate::Cause;

pub(super) struct Addresses {
    file: Hdf5File,
    root: Group,
    names: HashMap<u64, Arc<str>>,
    /// The address of each dataset's header.
    headers: HashMap<Arc<str>, u64>,
}

impl Addresses {
    /// Finds the datasets called `names`. Those that are virtual or in other files have no address.
    pub(super) fn open<'a>(
        path: &Path,
        names: impl Iterator<Item = &'a str>,
    ) -> Result<Self, Cause> {
        let refusal =
            |error: hdf5_reader::error::Error| Cause::Hdf5(format!("{:.300}", error.to_string()));
        let file = Hdf5File::open(path).map_err(refusal)?;
        let header = |name: &str| Some((Arc::from(name), file.dataset(name).ok()?.address()));
        let headers: HashMap<Arc<str>, _> = names.filter_map(header).collect();
        Ok(Self {
            root: file.root_group().map_err(refusal)?,
            names: headers
                .iter()
                .map(|(name, &address)| (address, name.clone()))
                .collect(),
            headers,
            file,
        })
    }

    /// The name of the first scale of an axis, given the bytes of the attribute `DIMENSION_LIST`.
    pub(super) fn scale(&self, list: &[u8], axis: usize) -> Option<Arc<str>> {
        let size = usize::from(self.root.offset_size());
        // An entry is a count, the address of a heap and an index into it.
        let entry = list.chunks(4 + size + 4).nth(axis)?;
        let scales = self.root.resolve_vlen_reference_bytes(entry, size).ok()?;
        let bytes = scales.get(..size)?.iter().rev();
        let address = bytes.fold(0, |address, &byte| address << 8 | u64::from(byte));
        self.names.get(&address).cloned()
    }

    /// Where a dataset's values start, if they lie in this file in one piece.
    pub(super) fn contiguous(&self, name: &str) -> Option<u64> {
        let mut offset = None;
        for message in &self
            .file
            .get_or_parse_header(*self.headers.get(name)?)
            .ok()?
            .messages
        {
            match message {
                HdfMessage::ExternalFiles(_) => return None,
                HdfMessage::DataLayout(message) => {
                    // An array that was never written has an address past any file.
                    if let DataLayout::Contiguous { address, .. } = message.layout
                        && address < self.file.storage().len()
                    {
                        offset = address.checked_add(self.file.superblock().base_address);
                    }
                }
                _ => {}
            }
        }
        offset
    }
}
