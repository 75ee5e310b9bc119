//! `whorls train`.

use std::path::PathBuf;
use std::time::Duration;

use whorls::io::{check_writable, read_fields};
use whorls::{Budget, Recipe, Seed, files};

use crate::options::{Compute, GridSize};
use crate::presets::NetworkArgs;
use crate::progress;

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
    #[command(flatten)]
    networks: NetworkArgs,
    /// The time between checkpoints
    #[arg(long, default_value_t = 10.0)]
    checkpoint_seconds: f64,
    #[command(flatten)]
    compute: Compute,
    /// The model file to write
    #[arg(long)]
    out: PathBuf,
}

pub fn run(args: Args) -> crate::Result {
    files::check_distinct(&args.truth, &args.out)?;
    check_writable(&args.out)?;
    let backend = args.compute.open()?;
    let frames = read_fields(&args.truth)?;
    let (_, _, ny, nx) = frames.dim();
    let budget = args
        .steps
        .map_or(Budget::Minutes(args.minutes), Budget::Steps);
    let recipe = Recipe {
        seed: Seed::new(args.seed),
        ..args
            .networks
            .recipe(args.obs_grid.under([ny, nx])?, budget)?
    };
    let interval = Duration::try_from_secs_f64(args.checkpoint_seconds)?;
    let model = files::train(
        frames.view(),
        &recipe,
        &backend,
        &args.out,
        interval,
        progress::training()?,
    )?;
    eprintln!(
        "wrote {:?}, with {} parameters",
        args.out,
        model.parameter_count()
    );
    Ok(())
}
