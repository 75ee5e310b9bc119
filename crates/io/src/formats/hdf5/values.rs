//! The values of a dataset that is not one run of bytes.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use rust_hdf5::{H5Dataset, H5File, H5Type, StorageLayout};

use crate::Cause;
use crate::formats::{Blocks, guarded};

pub(super) struct Values {
    /// The file that was opened.
    path: PathBuf,
    dataset: H5Dataset,
}

impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Values").field(&self.dataset.name()).finish()
    }
}

impl Values {
    pub(super) fn new(path: &Path, dataset: H5Dataset) -> Self {
        Self {
            path: path.to_owned(),
            dataset,
        }
    }

    fn bytes<T: H5Type + bytemuck::Pod>(
        &self,
        start: &[u64],
        count: &[u64],
    ) -> Result<Vec<u8>, Cause> {
        let values: Vec<T> = self.dataset.read_slice(start, count)?;
        Ok(bytemuck::cast_slice(&values).to_vec())
    }

    /// The bytes in the files that a virtual dataset draws on.
    ///
    /// HDF5 gives the fill value, zero as a rule, for a source that it cannot find. So each one is
    /// looked for here first, where HDF5 looks: as it is named, and beside the virtual dataset.
    fn source_bytes(&self) -> Result<u64, Cause> {
        let folder = self.path.parent().unwrap_or(Path::new(""));
        let mappings = self.dataset.virtual_mappings()?.into_iter();
        let sources: BTreeSet<_> = mappings
            .map(|mapping| (mapping.source_file_name, mapping.source_dset_name))
            .collect();
        let mut bytes = 0_u64;
        for (file, dataset) in sources {
            // A pattern stands for as many sources as there are, from 0 on.
            let [file, dataset] =
                [file, dataset].map(|name| name.replace("%b", "0").replace("%%", "%"));
            let named = Path::new(&file);
            let places = match &*file {
                "." => vec![self.path.clone()],
                _ => vec![
                    folder.join(named),
                    named.into(),
                    folder.join(named.file_name().unwrap_or_default()),
                ],
            };
            let holds_it = |place: &PathBuf| {
                let open = || {
                    H5File::options()
                        .no_locking()
                        .open(place)?
                        .dataset(&dataset)
                };
                place.is_file() && open().is_ok()
            };
            let place = places.into_iter().find(holds_it);
            let place = place.ok_or(Cause::MissingSource { file, dataset })?;
            bytes = bytes.saturating_add(place.metadata()?.len());
        }
        Ok(bytes)
    }
}

impl Blocks for Values {
    fn chunk(&self) -> Option<Vec<u64>> {
        self.dataset.chunk_dims()
    }

    fn stored_bytes(&self) -> Result<u64, Cause> {
        guarded(|| match self.dataset.storage_layout()? {
            StorageLayout::Virtual => self.source_bytes(),
            _ => Ok(self.path.metadata()?.len()),
        })
    }

    fn read(&self, start: &[u64], count: &[u64]) -> Result<Vec<u8>, Cause> {
        guarded(|| match self.dataset.element_size() {
            1 => self.bytes::<u8>(start, count),
            2 => self.bytes::<u16>(start, count),
            4 => self.bytes::<u32>(start, count),
            _ => self.bytes::<u64>(start, count),
        })
    }

    fn strings(&self) -> Result<Vec<String>, Cause> {
        guarded(|| Ok(self.dataset.read_strings_lossy()?))
    }
}
