//! NumPy's `.npz`: a zip file of `.npy` files, stored or deflated.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use super::{Array, MAX_OBJECTS, Storage, at_most, npy};
use crate::Cause;
use crate::file::Shared;
use crate::scratch::{Region, Scratch};

/// A deflated entry.
#[derive(Debug)]
pub(crate) struct Entry {
    start: u64,
    compressed: u64,
    /// The bytes that it inflates to.
    pub(crate) size: u64,
    checksum: u32,
}

fn damaged(error: impl ToString) -> Cause {
    Cause::Damaged(error.to_string())
}

pub(super) fn list(file: &File) -> Result<Vec<Array>, Cause> {
    let mut zip = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    let mut arrays = Vec::new();
    for i in 0..at_most(zip.len() as u64, MAX_OBJECTS, "arrays")? {
        let raw = zip.by_index_raw(i).map_err(damaged)?;
        let Some(name) = raw.name().strip_suffix(".npy").map(str::to_owned) else {
            continue;
        };
        let entry = Entry {
            start: raw
                .data_start()
                .ok_or_else(|| damaged("an entry has no data"))?,
            compressed: raw.compressed_size(),
            size: raw.size(),
            checksum: raw.crc32(),
        };
        let is_stored = raw.compression() == CompressionMethod::STORE;
        let source: Box<dyn Read> = match raw.compression() {
            _ if raw.encrypted() => return Err(Cause::Format("an encrypted zip file")),
            CompressionMethod::STORE => Box::new(raw),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(raw)),
            _ => {
                return Err(Cause::Format(
                    "a zip file with a compression other than deflate",
                ));
            }
        };
        let mut start = Vec::new();
        source
            .take(npy::MAX_BYTES as u64)
            .read_to_end(&mut start)
            .map_err(damaged)?;
        arrays.push(npy::array(name, &start, entry.size, |mut strided| {
            if is_stored {
                strided.offset += entry.start;
                Storage::Plain(strided)
            } else {
                Storage::Deflated(entry, strided)
            }
        })?);
    }
    match arrays.is_empty() {
        true => Err(Cause::Format("a zip archive without .npy arrays")),
        false => Ok(arrays),
    }
}

impl Entry {
    /// Inflates the entry into the `scratch`, and stops at its stated size.
    pub(crate) fn inflate(&self, file: &Shared<File>, scratch: &Scratch) -> Result<Region, Cause> {
        let mut file = file.lock();
        file.seek(SeekFrom::Start(self.start))?;
        let inflated = DeflateDecoder::new((&*file).take(self.compressed));
        let mut source = CrcReader::new(inflated.take(self.size));
        let region = scratch.reserve(self.size)?;
        let mut target = region.file.lock();
        target
            .seek(SeekFrom::Start(region.offset))
            .map_err(Cause::Spool)?;
        let size = io::copy(
            &mut BufReader::with_capacity(1 << 20, &mut source),
            &mut *target,
        );
        let size = size.map_err(|error| match error.raw_os_error() {
            Some(_) => Cause::Spool(error),
            None => damaged(error),
        })?;
        if (size, source.crc().sum()) != (self.size, self.checksum) {
            return Err(damaged("an array does not match its checksum"));
        }
        Ok(region.clone())
    }
}
