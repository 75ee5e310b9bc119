//! The options that say how fields are observed.

use std::path::{Path, PathBuf};

use crate::Sensing;
use crate::assimilate::{Gaps, Masks, Operator};
use crate::files::check_distinct;
use crate::io::read_masks;

use super::options::GridSize;

#[derive(clap::Args)]
#[command(next_help_heading = "Observations")]
pub struct SensingArgs {
    /// How the fields are observed [default: truncate]
    #[arg(long, value_enum)]
    operator: Option<OperatorName>,
    /// The standard deviation of Gaussian noise, in the data's units: one, or one for each channel
    #[arg(long, value_name = "STD", value_delimiter = ',')]
    noise: Vec<f64>,
    /// What is missing: swaths, moving[:PART], points:PART, frames:PART, every:N, channel:C, or a
    /// file of masks or of observations, with zero or NaN in the gaps. It may be given several times
    #[arg(long, value_name = "KIND|FILE")]
    gaps: Vec<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum OperatorName {
    /// Keep the Fourier modes of the coarse grid
    #[value(alias = "spectral")]
    Truncate,
    /// The mean of each block
    #[value(alias = "block-mean")]
    Block,
    /// The first point of each block
    #[value(alias = "points")]
    Point,
    /// The QG paper's blur and block means, repeated to the fine grid
    Qg,
}

impl From<OperatorName> for Operator {
    fn from(name: OperatorName) -> Self {
        match name {
            OperatorName::Truncate => Operator::Truncate,
            OperatorName::Block => Operator::Block,
            OperatorName::Point => Operator::Point,
            OperatorName::Qg => Operator::Qg,
        }
    }
}

impl SensingArgs {
    /// The operator, if one was given.
    pub fn operator(&self) -> Option<Operator> {
        self.operator.map(Into::into)
    }

    /// `earlier`, with what the options give in its place, for a job that writes `out`.
    pub fn changed(&self, earlier: &Sensing, out: &Path) -> super::Result<Sensing> {
        let gaps = self
            .gaps
            .iter()
            .map(|name| gaps(name, out))
            .collect::<super::Result<Vec<_>>>()?;
        Ok(Sensing {
            operator: self.operator().unwrap_or(earlier.operator),
            noise: if self.noise.is_empty() {
                &earlier.noise
            } else {
                &self.noise
            }
            .clone(),
            gaps: if gaps.is_empty() {
                earlier.gaps.clone()
            } else {
                gaps
            },
        })
    }
}

fn gaps(name: &Path, out: &Path) -> super::Result<Gaps> {
    let text = name.to_string_lossy();
    let wrong = || {
        format!(
            "--gaps {text:?} is neither a file nor one of swaths, moving[:PART], points:PART, frames:PART, every:N and channel:C"
        )
    };
    let part = |value: &str| value.parse().map_err(|_| wrong());
    Ok(match text.split_once(':').unwrap_or((&text, "")) {
        ("swaths", "") => Gaps::Swaths,
        ("moving", "") => Gaps::Moving(0.5),
        ("moving", value) => Gaps::Moving(part(value)?),
        ("points", value) => Gaps::Points(part(value)?),
        ("frames", value) => Gaps::Frames(part(value)?),
        ("every", value) => Gaps::Every(value.parse().map_err(|_| wrong())?),
        ("channel", value) => Gaps::Channel(value.parse().map_err(|_| wrong())?),
        _ if crate::io::exists(name) => {
            check_distinct(name, out)?;
            Gaps::Masks(Masks::new(read_masks(name)?.view())?)
        }
        _ => return Err(wrong().into()),
    })
}

/// The `[y, x]` of the observations of fields of `shape`: `grid`, or else blocks of side `scale`.
pub fn observed(
    operator: Operator,
    (grid, scale): (Option<GridSize>, usize),
    shape: [usize; 2],
) -> super::Result<[usize; 2]> {
    match (grid, operator) {
        (Some(grid), _) => Ok(grid.under(shape)?),
        (None, Operator::Truncate) => Err("give the size of the observations' grid".into()),
        _ if shape.iter().all(|&n| n == 1 || n.is_multiple_of(scale)) && scale > 0 => {
            Ok(shape.map(|n| n.div_ceil(scale)))
        }
        _ => Err(format!(
            "blocks of {scale} points do not tile fields of {}×{}",
            shape[0], shape[1]
        )
        .into()),
    }
}
