//! `whorls train-metric`.

use std::path::PathBuf;
use std::time::Duration;

use ndarray::s;

use crate::distances::{LossWeights, SslRecipe, train_ssl};
use crate::files;
use crate::io::check_writable;

use super::Context;
use super::options::{Compute, Effort, Input};

/// A stopped run leaves OUT.checkpoint, and the same command continues from it.
#[derive(clap::Args)]
pub struct Args {
    /// True fields on one grid, a file for each flow
    #[arg(required = true)]
    truth: Vec<PathBuf>,
    #[command(flatten)]
    input: Input,
    /// Leave out the frames before this one, such as the 101 of spin-up in the released QG files
    #[arg(long, default_value_t = 0)]
    first_frame: usize,
    /// Use only the first N trajectories of each file, and leave the others unseen [default: all]
    #[arg(long, value_name = "N")]
    trajectories: Option<usize>,
    /// The size of the encoder, and the defaults of the options below
    #[arg(long, value_enum, default_value = "compact")]
    preset: Preset,
    #[command(flatten)]
    effort: Effort,
    /// Pairs of frames in a step [default: the preset's at 64×64, and fewer on larger grids]
    #[arg(long)]
    batch: Option<usize>,
    /// The peak learning rate
    #[arg(long)]
    learning_rate: Option<f64>,
    /// The frames from the present field to the future one
    #[arg(long)]
    lead: Option<usize>,
    /// Fields are rolled by random multiples of this many points
    #[arg(long)]
    roll_step: Option<usize>,
    /// The share of examples that the student sees whole
    #[arg(long)]
    unmasked: Option<f64>,
    /// MASKED,FUTURE,GLOBAL,TRANSLATION,VARIANCE,COVARIANCE,NEIGHBOURHOOD
    #[arg(long, value_delimiter = ',')]
    loss_weights: Option<Vec<f64>>,
    #[command(flatten)]
    compute: Compute,
    /// The encoder file to write
    #[arg(long)]
    out: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Preset {
    /// The shipped encoder, of 0.45 M parameters
    Compact,
    /// The guidance report's, of 9 M parameters
    Report,
}

impl Args {
    /// The recipe for frames of this many `points`.
    fn recipe(&self, points: usize) -> super::Result<SslRecipe> {
        let budget = self.effort.budget();
        let mut recipe = match self.preset {
            Preset::Compact => SslRecipe::compact(budget),
            Preset::Report => SslRecipe::report(budget),
        };
        recipe.seed = self.effort.seed();
        recipe.batch = self
            .batch
            .unwrap_or((recipe.batch * 64 * 64 / points).clamp(8, recipe.batch));
        recipe.optimizer.learning_rate =
            self.learning_rate.unwrap_or(recipe.optimizer.learning_rate);
        recipe.lead = self.lead.unwrap_or(recipe.lead);
        recipe.roll_step = self.roll_step.unwrap_or(recipe.roll_step);
        recipe.unmasked = self.unmasked.unwrap_or(recipe.unmasked);
        if let Some(weights) = &self.loss_weights {
            let [
                masked,
                future,
                global,
                translation,
                variance,
                covariance,
                neighbourhood,
            ] = weights[..]
            else {
                return Err(
                    format!("--loss-weights has {} values; give seven", weights.len()).into(),
                );
            };
            recipe.weights = LossWeights {
                masked,
                future,
                global,
                translation,
                variance,
                covariance,
                neighbourhood,
            };
        }
        Ok(recipe)
    }
}

pub(super) fn run(args: Args, context: &Context) -> super::Result {
    args.truth
        .iter()
        .try_for_each(|truth| files::check_distinct(truth, &args.out))?;
    check_writable(&args.out)?;
    let backend = args.compute.open()?;
    let flows = args
        .truth
        .iter()
        .map(|path| {
            let file = args.input.open(path)?;
            file.read_all().inspect(|_| context.say_notes(&file))
        })
        .collect::<Result<Vec<_>, _>>()?;
    let used = flows.iter().map(|flow| {
        let (trajectories, frames, ..) = flow.dim();
        let trajectories = trajectories.min(args.trajectories.unwrap_or(usize::MAX));
        flow.slice(s![..trajectories, args.first_frame.min(frames).., .., ..])
    });
    let flows: Vec<_> = used.collect();
    let (_, _, ny, nx) = flows[0].dim();
    let (recipe, report) = (args.recipe(ny * nx)?, context.training());
    let model = files::with_checkpoint(
        backend.ranks(),
        &args.out,
        Duration::from_secs(10),
        |checkpoint| {
            let model = train_ssl(&flows, &recipe, &backend, Some(checkpoint), report)?;
            model.save(&args.out)?;
            Ok(model)
        },
    )?;
    say!(
        context,
        "wrote {:?}, with {} parameters",
        args.out,
        model.parameter_count()
    );
    Ok(())
}
