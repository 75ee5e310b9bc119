//! `whorls compare`.

use std::path::PathBuf;

use crate::compare::{Benchmark, Comparison};

use super::Context;
use super::options::{Compute, Effort};

/// It simulates the data and trains the models that are missing, each for the whole budget. Run it again to resume.
#[derive(clap::Args)]
pub struct Args {
    /// The flow
    flow: Flow,
    #[command(flatten)]
    effort: Effort,
    /// Train the paper's networks at their published size
    #[arg(long)]
    full_size: bool,
    /// Trajectories to score on [default: 3; burgers 5]
    #[arg(long)]
    trajectories: Option<usize>,
    /// Frames in each [default: 200; burgers 700]
    #[arg(long)]
    frames: Option<usize>,
    /// Trajectories to train on, validation included
    #[arg(long, default_value_t = 48)]
    training_trajectories: usize,
    /// A default model to use instead of the shipped one
    #[arg(long)]
    model: Option<PathBuf>,
    /// Run only these rows, such as upsample,letkf or 'ablation-*'
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    #[command(flatten)]
    compute: Compute,
    /// The folder for data, models, results and figures
    #[arg(long)]
    out: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Flow {
    Kraichnan,
    Burgers,
}

pub(super) fn run(args: Args, context: &Context) -> super::Result {
    let benchmark = match args.flow {
        Flow::Kraichnan => Benchmark::Kraichnan,
        Flow::Burgers => Benchmark::Burgers,
    };
    let [trajectories, frames] = benchmark.test_size();
    let comparison = Comparison {
        benchmark,
        folder: args.out,
        test_size: [
            args.trajectories.unwrap_or(trajectories),
            args.frames.unwrap_or(frames),
        ],
        training_trajectories: args.training_trajectories,
        budget: args.effort.budget(),
        seed: args.effort.seed(),
        full_size: args.full_size,
        model: args.model.unwrap_or(benchmark.name().into()),
        only: args.only,
    };
    let tables = comparison.run(
        &args.compute.open()?,
        |method| say!(context, "{method}"),
        context.training(),
    )?;
    Ok(context.console.print(&tables.to_string())?)
}
