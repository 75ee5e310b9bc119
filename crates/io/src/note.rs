//! What a reader put right by itself, and its user should hear of.

use std::fmt;
use std::path::PathBuf;

use crate::{Axis, printable};

/// A way in which the values that are read differ from what a file declares or holds.
#[derive(Debug, Clone, PartialEq)]
pub struct Note {
    /// The file.
    pub path: PathBuf,
    /// The variable. That of a `.npy` file has no name.
    pub variable: String,
    /// What was found.
    pub finding: Finding,
}

/// The subject of a [`Note`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Finding {
    /// This value marks gaps, although no attribute says so.
    UndeclaredFill(f32),
    /// The valid range excludes the data and not its flaws, so it is ignored.
    StaleRange,
    /// Single precision rounds away much of the variation about this offset.
    SmallSignal(f64),
    /// This axis runs against the model's, so it is read backward.
    Reversed(Axis),
    /// This axis starts elsewhere than the model's, as longitudes do, so its lines are sorted.
    Reordered(Axis),
    /// The values are converted to the model's units.
    Converted {
        /// The file's units.
        from: String,
        /// The model's.
        to: String,
    },
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", printable(&self.path.to_string_lossy()))?;
        if !self.variable.is_empty() {
            write!(f, "in {:?}, ", self.variable)?;
        }
        match &self.finding {
            Finding::UndeclaredFill(value) => {
                write!(
                    f,
                    "{value:?} is read as missing, although it is not declared as a fill value"
                )
            }
            Finding::StaleRange => {
                f.write_str("the valid range excludes most values, so it is ignored")
            }
            Finding::SmallSignal(offset) => {
                write!(
                    f,
                    "the values vary too little about {offset} for single precision; subtract it"
                )
            }
            Finding::Reversed(axis) => write!(
                f,
                "its {} coordinates run in the opposite direction to the model's, so that axis is flipped",
                axis.name()
            ),
            Finding::Reordered(axis) => write!(
                f,
                "its {} coordinates start elsewhere than the model's, so that axis is reordered",
                axis.name()
            ),
            Finding::Converted { from, to } => {
                write!(f, "the values are converted from {from:?} to {to:?}")
            }
        }
    }
}
