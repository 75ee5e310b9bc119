//! A figure of fields as a looping GIF.

use std::borrow::Cow;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use whorls_core::Error;
use whorls_io::AtomicFile;

use crate::sheet::{Quality, Sheet};
use crate::{FieldFigure, write_failure};
use crate::{PlotError, Result};

/// A looping GIF, written one [`FieldFigure`] at a time, with panels of about 256 pixels.
///
/// Nothing appears under the file's name until [`finish`](Self::finish).
pub struct Animation {
    path: PathBuf,
    encoder: gif::Encoder<BufWriter<AtomicFile>>,
    sheet: Sheet,
    /// Hundredths of a second between frames.
    delay: u16,
    is_empty: bool,
}

impl Animation {
    /// Starts a file. `template` fixes the titles and colour scales; it does not become a frame.
    ///
    /// `frame_rate` is in frames a second, from 0.1 to 50. A frame lasts whole hundredths of a second.
    pub fn create(path: impl AsRef<Path>, template: &FieldFigure, frame_rate: f64) -> Result<Self> {
        let path = path.as_ref().to_owned();
        Error::check("the frame rate", frame_rate, 0.1..=50.0)?;
        let delay = (100.0 / frame_rate).round() as u16;
        let sheet = Sheet::new(template, Quality::ANIMATION)?;
        let (width, height) = sheet.size();
        let file = BufWriter::new(AtomicFile::create(&path)?);
        let encoder = gif::Encoder::new(file, width as u16, height as u16, sheet.palette())
            .and_then(|mut encoder| encoder.set_repeat(gif::Repeat::Infinite).map(|()| encoder))
            .map_err(|error| write_failure(&path, error))?;
        Ok(Self {
            path,
            encoder,
            sheet,
            delay,
            is_empty: true,
        })
    }

    /// Appends the fields and caption of a figure that has the template's grid and panels.
    pub fn push(&mut self, figure: &FieldFigure) -> Result<()> {
        let image = self.sheet.draw(figure)?;
        let frame = gif::Frame {
            width: image.width as u16,
            height: image.height as u16,
            delay: self.delay,
            buffer: Cow::Owned(image.pixels),
            ..gif::Frame::default()
        };
        self.encoder
            .write_frame(&frame)
            .map_err(|error| write_failure(&self.path, error))?;
        self.is_empty = false;
        Ok(())
    }

    /// Renames the file into place. It must have a frame.
    pub fn finish(self) -> Result<()> {
        if self.is_empty {
            return Err(PlotError::Empty("frames"));
        }
        let buffer = self
            .encoder
            .into_inner()
            .map_err(|error| write_failure(&self.path, error))?;
        let file = buffer
            .into_inner()
            .map_err(|error| write_failure(&self.path, error.into_error()))?;
        Ok(file.commit()?)
    }
}
