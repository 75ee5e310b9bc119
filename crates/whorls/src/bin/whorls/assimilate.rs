//! `whorls assimilate`.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use whorls::io::FieldReader;
use whorls::{Sampling, Seed, files};

use crate::options::Compute;
use crate::progress;

#[derive(clap::Args)]
pub struct Args {
    /// The observations, a .npy file
    observations: PathBuf,
    /// A shipped model (kraichnan), or a model file
    #[arg(long)]
    model: PathBuf,
    /// Write this many draws from the posterior, on a new first axis, instead of its mean
    #[arg(long, value_parser = RangedU64ValueParser::<usize>::new().range(1..=Sampling::MAX_MEMBERS as u64))]
    members: Option<usize>,
    /// The seed of the members
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    compute: Compute,
    /// The .npy file to write
    #[arg(long)]
    out: PathBuf,
}

pub fn run(args: Args) -> crate::Result {
    files::check_distinct(&args.model, &args.out)?;
    let observations = FieldReader::open(&args.observations)?;
    let (model, backend) = (whorls::load_model(&args.model)?, args.compute.open()?);
    let sampling = args
        .members
        .map(|members| Sampling::new(members, Seed::new(args.seed)));
    let layout = observations.layout();
    let bar = progress::frames(layout.trajectory_count() * layout.frames)?;
    Ok(files::assimilate(
        &model,
        &backend,
        sampling,
        &observations,
        &args.out,
        || bar.inc(1),
    )?)
}
