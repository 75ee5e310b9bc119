//! Why two files, or a file and a model, cannot be matched.

use std::path::{Path, PathBuf};

use crate::IoError;

/// A failure to match a file with a reference, which is a model's archive or a truth.
///
/// It displays as one line, in which text from a file is quoted and escaped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum MatchError {
    #[error(transparent)]
    Io(#[from] IoError),
    #[error("{}: {cause}", path.to_string_lossy().replace(char::is_control, "\u{fffd}"))]
    InFile {
        path: PathBuf,
        cause: Box<MatchError>,
    },
    #[error(
        "its times are in {found}, which cannot be converted to {expected}; give both dates, or the same units"
    )]
    Times { found: String, expected: String },
    #[error("the date {date} does not exist in {calendar}; leave it out, or convert the calendar")]
    NoSuchDate { date: String, calendar: String },
    #[error("frame {0} has no time; give it one, or leave it out")]
    MissingTime(usize),
    #[error(
        "two frames have the time {0}; keep one of them, or put separate runs along a `run` axis"
    )]
    RepeatedTime(String),
    #[error(
        "the time {time} is not a whole number of steps of {step} from the others; resample the frames to one step, which may have gaps"
    )]
    NoClock { time: String, step: String },
    #[error(
        "the times run from {first} to {last}, which is more than the limit of {limit} frames; correct a stray time, or split the file"
    )]
    Span {
        first: String,
        last: String,
        limit: u32,
    },
    #[error(
        "{name:?} is in {found:?}, which cannot be converted to {expected:?}; convert it, or correct its units"
    )]
    Units {
        name: String,
        found: String,
        expected: String,
    },
    #[error(
        "it holds {found}, where {expected} is expected; rename the variables, or name them in that order with --var"
    )]
    Variables { found: String, expected: String },
    #[error("the coordinates of {0:?} neither rise nor fall throughout; sort them")]
    Unordered(String),
    #[error(
        "its {found} does not lie on {expected}; check the coordinates and their units, or regrid it"
    )]
    Domain { found: String, expected: String },
    #[error("it has {found}, where {expected} is expected; give both the same")]
    Count { found: String, expected: String },
    #[error(
        "its {axis} axis has length {found}, where {expected} is expected; give both the same, or coordinates to match by"
    )]
    Length {
        axis: &'static str,
        found: usize,
        expected: usize,
    },
    #[error(
        "its {things} ({found}) include none of the other file's ({expected}); check that the two belong together"
    )]
    Disjoint {
        things: &'static str,
        found: String,
        expected: String,
    },
    #[error(
        "it holds more than {limit} {things}, which is the limit; thin it, or split it by time"
    )]
    TooMany { things: &'static str, limit: usize },
    #[error("it has no column for {wanted}, only {found}; name one so in the header")]
    NoColumn { wanted: String, found: String },
    #[error("two columns are called {0:?}; remove or rename one")]
    RepeatedColumn(String),
    #[error("line {line} has {text:?} under {column:?}, which {problem}")]
    Cell {
        line: u64,
        column: String,
        text: String,
        problem: &'static str,
    },
    #[error(
        "line {line} has {found} cells and the header {expected}; quote the cells that hold the separator"
    )]
    Cells {
        line: u64,
        found: usize,
        expected: usize,
    },
    #[error("{name:?} has an error of {value}; a standard deviation cannot be negative")]
    NegativeError { name: String, value: f32 },
    #[error("its rows name their variables; say which to take with --var")]
    NoVariables,
    #[error(
        "its places all have one {0:?}, so they span no area; leave that column out, or add a grid"
    )]
    NoArea(String),
    #[error("there are no observations; give a file with at least one value")]
    NoObservations,
}

impl MatchError {
    pub(crate) fn units(name: &str, found: Option<&str>, expected: Option<&str>) -> Self {
        Self::Units {
            name: name.into(),
            found: found.unwrap_or_default().into(),
            expected: expected.unwrap_or_default().into(),
        }
    }

    /// Names the file that is at fault, unless the error names one already.
    #[must_use]
    pub fn in_file(self, path: &Path) -> Self {
        match self {
            Self::Io(_) | Self::InFile { .. } => self,
            cause => Self::InFile {
                path: path.to_owned(),
                cause: Box::new(cause),
            },
        }
    }
}

/// Names as a message lists them.
pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 20;
    let mut names = names.into_iter();
    let shown = names.by_ref().take(SHOWN);
    let mut shown: Vec<_> = shown
        .map(|name| format!("{:?}", format!("{name:.60}")))
        .collect();
    shown.extend(names.next().map(|_| "and more".into()));
    shown.join(", ")
}
