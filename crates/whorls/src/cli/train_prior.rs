//! `whorls train --operator qg`.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::guidance::{Case, PriorModel, PriorRecipe, Symmetries};
use crate::ndarray::s;
use crate::{Backend, guided};

use super::options::Input;
use crate::assimilate::Report;

#[derive(clap::Args)]
#[command(next_help_heading = "Priors (--operator qg). Each case is named after its file")]
pub struct PriorArgs {
    /// What the network learns
    #[arg(long, value_enum, default_value = "both")]
    prior: Kind,
    /// The side of an observed block, in points
    #[arg(long, default_value_t = 4)]
    pub scale: usize,
    /// The symmetries of the flow: one for all files, or one for each
    #[arg(long, value_enum, value_delimiter = ',', default_value = "none")]
    symmetries: Vec<Group>,
    /// Leave out the frames before this one, such as the 101 of spin-up in the released QG files
    #[arg(long, default_value_t = 0)]
    first_frame: usize,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// To denoise with an observation and without, which allows every guidance
    Both,
    /// To denoise without one, for matrix, dps and sdedit
    Unconditional,
    /// To denoise with one
    Conditional,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Group {
    /// Use the frames as they are
    None,
    /// Every periodic shift
    Shifts,
    /// Those of the QG eddy cases
    Eddy,
    /// Those of the QG jet cases
    Jet,
}

impl PriorArgs {
    /// Trains on the files `truths`, and saves the model to `out`.
    pub fn train(
        &self,
        truths: &[PathBuf],
        input: &Input,
        mut recipe: PriorRecipe,
        backend: &Backend,
        (out, interval): (&Path, Duration),
        report: impl FnMut(Report) -> ControlFlow<()>,
    ) -> super::Result<PriorModel> {
        if ![1, truths.len()].contains(&self.symmetries.len()) {
            return Err("give one of --symmetries for all files, or one for each".into());
        }
        recipe.scale = self.scale;
        recipe.observed_share = match self.prior {
            Kind::Both => recipe.observed_share,
            Kind::Unconditional => 0.0,
            Kind::Conditional => 1.0,
        };
        let fields = truths
            .iter()
            .map(|path| input.open(path)?.read_all())
            .collect::<Result<Vec<_>, _>>()?;
        let cases = truths
            .iter()
            .zip(&fields)
            .zip(self.symmetries.iter().cycle());
        let cases = cases.map(|((path, fields), group)| Case {
            name: path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            frames: fields.slice(s![.., self.first_frame.min(fields.dim().1).., .., ..]),
            symmetries: match group {
                Group::None => Symmetries::None,
                Group::Shifts => Symmetries::Shifts,
                Group::Eddy => Symmetries::Eddy,
                Group::Jet => Symmetries::Jet,
            },
        });
        let cases: Vec<_> = cases.collect();
        Ok(guided::train(
            &cases, &recipe, backend, out, interval, report,
        )?)
    }
}
