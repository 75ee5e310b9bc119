//! Figures of an estimate's file, beside its truth, its spread and its observations.
//!
//! The files are matched as they are for scores: by names, coordinates, times and units.

mod aligned;
mod errors;
mod fields;
mod scene;
mod spectra;

use std::path::Path;

pub use self::errors::Errors;
use self::scene::Scene;
pub use self::spectra::Spectra;
use crate::files::{Sources, Verdict, check_distinct};
use crate::io::{FieldReader, Mask, check_writable};
use crate::{Result, core};

/// The files of a figure. Readers should be opened [with gaps](FieldReader::with_gaps).
#[derive(Debug, Clone, Copy)]
pub struct Subject<'a> {
    /// Any fields. Of an ensemble, the mean and the standard deviation are drawn.
    pub estimate: &'a FieldReader,
    /// It sets the grid, the times and the units. Without it the estimate does.
    pub truth: Option<&'a FieldReader>,
    /// The standard deviation that the estimate claims.
    pub spread: Option<&'a FieldReader>,
    /// Grids and tables of points.
    pub observations: Option<&'a Sources>,
    /// The sea. It must have been opened on the truth, or without one on the estimate.
    pub mask: Option<&'a Mask>,
}

impl<'a> From<&'a FieldReader> for Subject<'a> {
    fn from(estimate: &'a FieldReader) -> Self {
        Self {
            estimate,
            truth: None,
            spread: None,
            observations: None,
            mask: None,
        }
    }
}

/// The kinds of figure.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Show {
    /// The fields and the error of one frame
    #[default]
    Fields,
    /// The same for every frame, as a GIF
    Animation,
    /// The RMSE and the spread over time
    Errors,
    /// The variance of the truth, the estimate and the error by wavenumber
    Spectra,
}

impl Show {
    /// That of the file which it is written to.
    pub fn extension(self) -> &'static str {
        if self == Self::Animation {
            "gif"
        } else {
            "png"
        }
    }
}

/// Which part of the files to draw. Frames are counted from the first time that the estimate and
/// the truth share.
#[derive(Debug, Clone, PartialEq)]
pub struct Options {
    /// A channel's name, or its number from 0. The default is the first.
    pub channel: Option<String>,
    /// By default fields are of the first trajectory, and curves are means over all.
    pub trajectory: Option<usize>,
    /// The frame of [`Show::Fields`]. The default is the last.
    pub frame: Option<usize>,
    /// Where the other kinds start.
    pub first_frame: usize,
    /// The ends of the fields' colour scale.
    pub range: Option<[f64; 2]>,
    /// The frames a second of an animation.
    pub frame_rate: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            channel: None,
            trajectory: None,
            frame: None,
            first_frame: 0,
            range: None,
            frame_rate: 10.0,
        }
    }
}

/// Writes a figure to `out`, and returns the label of the channel that it shows.
///
/// Frames are read one at a time. After each, `tick` hears how many there are in all, and may stop
/// the job.
pub fn draw<V: Verdict>(
    subject: Subject,
    show: Show,
    options: &Options,
    out: &Path,
    tick: impl Fn(usize) -> V,
) -> Result<String> {
    let extension = show.extension();
    if !out
        .extension()
        .is_some_and(|own| own.eq_ignore_ascii_case(extension))
    {
        let allowed = format!("one that ends in .{extension}");
        return Err(core::Error::setting("the figure's name", format!("{out:?}"), allowed).into());
    }
    let readers = [subject.estimate]
        .into_iter()
        .chain(subject.truth)
        .chain(subject.spread);
    readers
        .map(FieldReader::path)
        .try_for_each(|input| check_distinct(input, out))?;
    check_writable(out)?;
    let tick = |total| tick(total).proceed();
    let scene = Scene::open(subject, options)?;
    match show {
        Show::Fields => fields::still(&scene, options, out)?,
        Show::Animation => fields::animate(&scene, options, out, tick)?,
        Show::Errors => Errors::measure(&scene, tick)?.plot(&scene).save(out)?,
        Show::Spectra => Spectra::measure(&scene, tick)?.plot(&scene).save(out)?,
    }
    Ok(scene.name())
}
