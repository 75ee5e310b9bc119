//! Figures of fields, curves and animations, drawn without any system library or font.
//!
//! Each file is written atomically. Labels are plain text, in any script that DejaVu Sans covers:
//! write `ω` and `32²` as they are. A label that is too long for its place is set smaller.
//!
//! A one-dimensional flow is drawn at one time by [`Series::profile`], and over time by a
//! [`FieldFigure`] of its `[time, x]` array.
//!
//! ```
//! use ndarray::Array2;
//! use whorls_plot::{Animation, Axis, FieldFigure, LinePlot, Series};
//!
//! # let folder = tempfile::tempdir()?;
//! # let folder = folder.path();
//! let truth = Array2::from_shape_fn((32, 48), |(y, x)| (0.2 * x as f32).sin() * (0.2 * y as f32).cos());
//! let estimate = 0.9 * &truth;
//! let figure = FieldFigure::new("Vorticity ω", "Truth", truth.view()).estimate("Damped", estimate.view());
//! figure.save(folder.join("fields.png"))?;
//!
//! let mut animation = Animation::create(folder.join("fields.gif"), &figure, 20.0)?;
//! animation.push(&figure.caption("t = 0"))?;
//! animation.finish()?;
//!
//! LinePlot::new(Axis::log("Wavenumber k"), Axis::log("Energy"))
//!     .series(Series::new("k⁻³", (1..100).map(f64::from).map(|k| (k, k.powi(-3)))))
//!     .marker(16.0, "observation cut-off")
//!     .save(folder.join("spectrum.png"))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod animation;
mod axis;
mod canvas;
mod decoration;
mod error;
mod fields;
mod indexed;
mod layout;
mod legend;
mod map;
mod number;
mod plot;
mod points;
mod scale;
mod series;
mod sheet;
mod text;

pub use animation::Animation;
pub use axis::Axis;
pub use error::{PlotError, Result};
pub use fields::{FieldFigure, rms};
pub use map::{Coordinate, Map};
pub use plot::LinePlot;
pub use series::{Colour, Series};

use std::path::Path;

use whorls_io::{AtomicFile, IoError};

/// Writes 8-bit pixels as a PNG of 300 dots an inch: indices if there is a palette, else RGB.
fn save_png(
    path: &Path,
    (width, height): (usize, usize),
    palette: Option<&[u8]>,
    pixels: &[u8],
) -> Result<()> {
    const DOTS_A_METRE: u32 = 11_811;
    let mut file = AtomicFile::create(path)?;
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_pixel_dims(Some(png::PixelDimensions {
        xppu: DOTS_A_METRE,
        yppu: DOTS_A_METRE,
        unit: png::Unit::Meter,
    }));
    encoder.set_color(palette.map_or(png::ColorType::Rgb, |_| png::ColorType::Indexed));
    if let Some(palette) = palette {
        encoder.set_palette(palette);
    }
    let written = encoder.write_header().and_then(|mut writer| {
        writer.write_image_data(pixels)?;
        writer.finish()
    });
    written.map_err(|error| write_failure(path, error))?;
    Ok(file.commit()?)
}

/// Names the file that an encoder failed to write.
fn write_failure(path: &Path, error: impl std::error::Error + Send + Sync + 'static) -> IoError {
    IoError::new(path, std::io::Error::other(error))
}
