//! The files of `evaluate` and `plot`: an estimate, and what it is set beside.

use std::path::{Path, PathBuf};

use super::options::Input;
use crate::io::{self, Axes, Axis, Cause, FieldReader, Mask, Selection};

#[derive(clap::Args)]
pub struct Compared {
    /// The estimate. One more axis than the truth makes it an ensemble
    pub estimate: PathBuf,
    #[command(flatten)]
    pub input: Input,
    /// The truth's variables [default: --var, or else its only one, or else the estimate's]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    truth_var: Vec<String>,
    /// The truth's axes [default: those that it names, or else --axes without member]
    #[arg(long, value_name = "AXES")]
    truth_axes: Option<Axes>,
    /// The standard deviation of the estimate at each point
    #[arg(long, value_name = "FILE")]
    spread: Option<PathBuf>,
    /// The points that count: those where this file is true, or neither zero nor missing
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,
    /// The mask's variable, if its file has several
    #[arg(long, value_name = "NAME", requires = "mask")]
    mask_var: Option<String>,
}

impl Compared {
    pub fn open_estimate(&self) -> io::Result<FieldReader> {
        self.input.open_series(std::slice::from_ref(&self.estimate))
    }

    pub fn open_spread(&self) -> io::Result<Option<FieldReader>> {
        let open = |path| self.input.open_series(std::slice::from_ref(path));
        self.spread.as_ref().map(open).transpose()
    }

    pub fn open_mask(&self, reference: &FieldReader) -> super::Result<Option<Mask>> {
        let open = |path| Mask::open(path, self.mask_var.as_deref(), reference);
        self.mask.as_ref().map(open).transpose().map_err(|error| {
            let message = error.to_string();
            message
                .replace("with --var, or several as channels", "with --mask-var")
                .into()
        })
    }

    /// Opens a file of true fields. What the options leave open follows the file, then the estimate.
    pub fn open_truth(&self, path: &Path, estimate: &FieldReader) -> super::Result<FieldReader> {
        let Selection { variables, axes } = self.input.selection();
        let mut selection = Selection {
            variables: if self.truth_var.is_empty() {
                variables
            } else {
                self.truth_var.clone()
            },
            axes: self.truth_axes.clone(),
        };
        let mut file = FieldReader::open_with(path, &selection);
        if matches!(&file, Err(error) if matches!(error.cause(), Cause::SeveralVariables(_))) {
            selection.variables = counterparts(FieldReader::variables(path)?, estimate);
            file = FieldReader::open_with(path, &selection);
        }
        if let Some(axes) = axes
            && !file.as_ref().is_ok_and(FieldReader::axes_are_known)
            && self.truth_axes.is_none()
        {
            selection.axes = Some(without_members(&axes)?);
            file = FieldReader::open_with(path, &selection);
        }
        // These errors name the options of an only input.
        file.map_err(|error| {
            let message = error.to_string().replace("with --var", "with --truth-var");
            message.replace("with --axes", "with --truth-axes").into()
        })
    }
}

/// The `axes` of an estimate that its truth has too.
pub fn without_members(axes: &Axes) -> super::Result<Axes> {
    let shared = axes.as_slice().iter().filter(|&&axis| axis != Axis::Member);
    Ok(Axes::new(shared.copied().collect::<Vec<_>>())?)
}

/// Those of the truth's variables that the estimate names, or all of them if it has as many
/// unnamed channels.
fn counterparts(mut names: Vec<String>, estimate: &FieldReader) -> Vec<String> {
    let named = &estimate.description().variables;
    if !named.is_empty() || names.len() != estimate.layout().channel_count() {
        let place = |name: &String| {
            let name = name.rsplit('/').next().unwrap_or_default();
            named
                .iter()
                .position(|own| own.name.eq_ignore_ascii_case(name))
        };
        names.retain(|name| place(name).is_some());
        names.sort_by_key(place);
    }
    names
}
