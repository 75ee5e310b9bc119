//! `whorls train`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use indicatif::FormattedDuration;
use whorls::assimilate::{Checkpoint, Report};
use whorls::io::{check_writable, read_fields};
use whorls::{Budget, Recipe, Seed, files};

use crate::options::{Compute, GridSize};
use crate::progress;

/// The time between lines of progress, where there is no terminal to draw a bar on.
const LOG_INTERVAL: Duration = Duration::from_secs(15);

/// A stopped run leaves OUT.checkpoint, and the same command continues from it.
#[derive(clap::Args)]
pub struct Args {
    /// The true fields, a .npy file of periodic frames evenly spaced in time
    truth: PathBuf,
    /// The grid of the observations: N, or NYxNX
    #[arg(long)]
    obs_grid: GridSize,
    /// How long to train
    #[arg(long, default_value_t = 30.0)]
    minutes: f64,
    /// Train for this many steps instead, which makes the result reproducible
    #[arg(long, conflicts_with = "minutes")]
    steps: Option<u64>,
    /// The seed of the initial weights and the batches
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The channels of each stage of the corrector [default: 32,48,64]
    #[arg(long, value_delimiter = ',')]
    widths: Option<Vec<usize>>,
    /// Residual blocks on each side of a stage [default: 1]
    #[arg(long)]
    blocks: Option<usize>,
    /// Frames in a batch, a multiple of 4 [default: 8]
    #[arg(long)]
    batch: Option<usize>,
    /// The corrector's peak learning rate [default: 0.003]
    #[arg(long)]
    learning_rate: Option<f64>,
    /// The time between checkpoints
    #[arg(long, default_value_t = 10.0)]
    checkpoint_seconds: f64,
    #[command(flatten)]
    compute: Compute,
    /// The model file to write
    #[arg(long)]
    out: PathBuf,
}

impl Args {
    fn recipe(&self, fields: [usize; 2]) -> crate::Result<Recipe> {
        let budget = self
            .steps
            .map_or(Budget::Minutes(self.minutes), Budget::Steps);
        let mut recipe = Recipe::new(self.obs_grid.under(fields)?, budget);
        recipe.seed = Seed::new(self.seed);
        recipe.batch = self.batch.unwrap_or(recipe.batch);
        let (corrector, optimizer) = (&mut recipe.corrector, &mut recipe.corrector_optimizer);
        corrector.widths = self.widths.as_ref().unwrap_or(&corrector.widths).clone();
        corrector.blocks = self.blocks.unwrap_or(corrector.blocks);
        optimizer.learning_rate = self.learning_rate.unwrap_or(optimizer.learning_rate);
        Ok(recipe)
    }
}

pub fn run(args: Args) -> crate::Result {
    files::check_distinct(&args.truth, &args.out)?;
    check_writable(&args.out)?;
    let backend = args.compute.open()?;
    let frames = read_fields(&args.truth)?;
    let (_, _, ny, nx) = frames.dim();
    let checkpoint = Checkpoint {
        path: args.out.with_added_extension("checkpoint"),
        interval: Duration::try_from_secs_f64(args.checkpoint_seconds)?,
    };

    let (bar, mut next_line) = (progress::bar(1000, "{msg}")?, Instant::now());
    let model = whorls::train(
        frames.view(),
        &args.recipe([ny, nx])?,
        &backend,
        Some(&checkpoint),
        |report| {
            if !bar.is_hidden() {
                bar.set_position((1000.0 * report.fraction) as u64);
                bar.set_message(describe(report));
            } else if Instant::now() >= next_line || report.progress.fraction >= 1.0 {
                eprintln!("{:3.0}% {}", 100.0 * report.fraction, describe(report));
                next_line = Instant::now() + LOG_INTERVAL;
            }
            ControlFlow::Continue(())
        },
    )?;
    drop(bar);
    model.save(&args.out)?;
    if checkpoint.path.exists() {
        std::fs::remove_file(&checkpoint.path)?;
    }
    let score = model.provenance().corrector.validation.unwrap_or(f64::NAN);
    eprintln!(
        "wrote {:?}: {} parameters, mean RMSE {} on held-out frames",
        args.out,
        model.parameter_count(),
        rounded(score)
    );
    Ok(())
}

fn describe(
    Report {
        stage,
        progress,
        remaining,
        ..
    }: Report,
) -> String {
    let loss = progress
        .loss
        .map(|loss| format!(", loss {loss:.3}"))
        .unwrap_or_default();
    let score = progress
        .validation
        .map(|rmse| format!(", validation RMSE {}", rounded(rmse)))
        .unwrap_or_default();
    format!(
        "{stage} step {}{loss}{score}, {} left",
        progress.steps,
        FormattedDuration(remaining)
    )
}

/// Three significant digits, whatever the data's units.
fn rounded(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 20.0) as usize;
    format!("{value:.decimals$}")
}
