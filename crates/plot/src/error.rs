//! What can go wrong in drawing.

use whorls_io::IoError;

/// The result of drawing.
pub type Result<T, E = PlotError> = std::result::Result<T, E>;

/// A refusal to draw, in one line.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PlotError {
    /// A file could not be written.
    #[error(transparent)]
    Io(#[from] IoError),
    /// A setting is out of range, or an array has the wrong shape.
    #[error(transparent)]
    Setting(#[from] whorls_core::Error),
    /// There is nothing to draw.
    #[error("there are no {0} to draw")]
    Empty(&'static str),
    /// The ends of an axis or of a colour scale are reversed, equal or not finite.
    #[error("{name} cannot run from {low:?} to {high:?}; give two finite ends, the lower first")]
    Ends {
        /// The axis or the scale.
        name: &'static str,
        /// The first end.
        low: f64,
        /// The second end.
        high: f64,
    },
    /// The coordinates of a map cannot be laid along a side.
    #[error("the coordinates of a map must be finite, and rise or fall throughout")]
    Unordered,
    /// A frame of an animation is not laid out as its template.
    #[error("every frame of an animation needs the grid and the panels of its template")]
    OtherPanels,
}
