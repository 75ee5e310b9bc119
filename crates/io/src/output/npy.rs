//! A `.npy` output, in which each field has its place from the start.

use std::path::Path;

use super::{Precision, Sink};
use crate::error::about;
use crate::file::Shared;
use crate::formats::npy::header;
use crate::spool::Placement;
use crate::{AtomicFile, Cause, FrameIndex, Layout, Result};

#[derive(Debug)]
pub(super) struct Npy {
    file: Shared<AtomicFile>,
    placement: Placement,
}

impl Npy {
    pub(super) fn create(path: &Path, layout: Layout, precision: Precision) -> Result<Self> {
        let header = header(&layout.shape(), precision.size());
        let file = Shared::new(AtomicFile::create(path)?);
        about(path, || Ok(file.write_at(0, &header)?))?;
        let placement = Placement::packed(header.len() as u64, layout.counts(), precision.size());
        Ok(Self { file, placement })
    }
}

impl Sink for Npy {
    fn store(&self, index: FrameIndex, bytes: &[u8]) -> Result<(), Cause> {
        Ok(self
            .file
            .write_at(self.placement.locate(index.first_point()), bytes)?)
    }

    fn commit(self: Box<Self>, _unfit: &[i8]) -> Result<()> {
        self.file.into_inner().commit()
    }
}
