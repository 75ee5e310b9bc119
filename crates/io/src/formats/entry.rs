//! A stretch of a file that has a checksum, and may be compressed.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};

use flate2::CrcReader;
use flate2::read::{DeflateDecoder, ZlibDecoder};

use super::Catalogue;
use crate::Cause;
use crate::scratch::Backing;

/// An entry of a zip file, or a compressed variable of MATLAB's.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Entry {
    pub(super) start: u64,
    /// Its bytes in the file.
    pub(super) stored: u64,
    /// The bytes that those decode to.
    pub(crate) size: u64,
    pub(super) encoding: Encoding,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Encoding {
    /// As it is, with this CRC-32.
    Stored(u32),
    /// Deflated, with this CRC-32.
    Deflate(u32),
    /// Deflated, with a checksum at its end.
    Zlib,
}

impl Entry {
    /// Checks the whole entry. Returns a file that holds it decoded, and where it starts there.
    pub(crate) fn open(&self, catalogue: &Catalogue) -> Result<(Backing, u64), Cause> {
        let file = catalogue
            .file
            .as_ref()
            .expect("only files have entries")
            .lock();
        if let Encoding::Stored(_) = self.encoding {
            self.decode(&file, &mut io::sink())?;
            return Ok((catalogue.backing.clone(), self.start));
        }
        let region = catalogue.scratch.reserve(self.size)?;
        let mut target = region.file.lock();
        target
            .seek(SeekFrom::Start(region.offset))
            .map_err(Cause::Spool)?;
        self.decode(&file, &mut *target)?;
        Ok((Backing::Open(region.file.clone()), region.offset))
    }

    fn decode(&self, mut file: &File, target: &mut impl Write) -> Result<(), Cause> {
        file.seek(SeekFrom::Start(self.start))?;
        let stored = file.take(self.stored);
        let (decoded, checksum): (Box<dyn Read>, _) = match self.encoding {
            Encoding::Stored(checksum) => (Box::new(stored), Some(checksum)),
            Encoding::Deflate(checksum) => (Box::new(DeflateDecoder::new(stored)), Some(checksum)),
            Encoding::Zlib => (Box::new(ZlibDecoder::new(stored)), None),
        };
        // Asking for one byte more makes the decoder reach the end of its stream, and check it.
        let mut source = CrcReader::new(decoded.take(self.size.saturating_add(1)));
        let size = io::copy(&mut BufReader::with_capacity(1 << 20, &mut source), target);
        let size = size.map_err(|error| match error.raw_os_error() {
            Some(_) => Cause::Spool(error),
            None => Cause::Damaged(error.to_string()),
        })?;
        if size != self.size || checksum.is_some_and(|sum| sum != source.crc().sum()) {
            return Err(Cause::Damaged(
                "an array does not match its checksum".into(),
            ));
        }
        Ok(())
    }
}
