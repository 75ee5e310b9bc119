//! `whorls import`.

use std::path::PathBuf;

use crate::{Model, files};

use super::options::GridSize;

#[derive(clap::Args)]
pub struct Args {
    /// The U-Net's checkpoint
    #[arg(long)]
    corrector: PathBuf,
    /// The FNO's checkpoint. Without it the model is the one-shot baseline
    #[arg(long)]
    forecaster: Option<PathBuf>,
    /// The grid of the estimates: N, or NYxNX
    #[arg(long, default_value = "256")]
    grid: GridSize,
    /// The grid of the observations
    #[arg(long, default_value = "32")]
    obs_grid: GridSize,
    /// The model file to write
    #[arg(long)]
    out: PathBuf,
}

pub(super) fn run(args: Args) -> super::Result {
    for input in args.forecaster.iter().chain([&args.corrector]) {
        files::check_distinct(input, &args.out)?;
    }
    let grid = args.grid.shape();
    let model = Model::import(
        &args.corrector,
        args.forecaster.as_deref(),
        grid,
        args.obs_grid.under(grid)?,
    )?;
    Ok(model.save(&args.out)?)
}
