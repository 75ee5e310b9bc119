//! NumPy's `.npz`: a zip file of `.npy` files, stored or deflated.

use std::fs::File;
use std::io::{BufReader, Read};

use flate2::read::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use super::entry::{Encoding, Entry};
use super::{Array, MAX_OBJECTS, Storage, at_most, npy};
use crate::Cause;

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
            stored: raw.compressed_size(),
            size: raw.size(),
            encoding: match raw.compression() {
                CompressionMethod::STORE => Encoding::Stored(raw.crc32()),
                _ => Encoding::Deflate(raw.crc32()),
            },
        };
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
        arrays.push(npy::array(name, &start, entry.size, |strided| {
            Storage::Entry(entry, strided)
        })?);
    }
    match arrays.is_empty() {
        true => Err(Cause::Format("a zip archive without .npy arrays")),
        false => Ok(arrays),
    }
}
