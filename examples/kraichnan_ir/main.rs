//! Rebuilds fresh 256² turbulence from 32² observations with the shipped model, beside two baselines.

mod experiment;
mod figures;

use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use whorls::Seed;

use crate::experiment::{Experiment, Outcome};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Simulate Kraichnan turbulence, assimilate it, print the scores and draw the figures.
#[derive(Parser)]
struct Args {
    /// Trajectories to simulate and score
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u64).range(1..))]
    trajectories: u64,
    /// Frames in each
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u64).range(2..))]
    frames: u64,
    /// The seed of the first trajectory. The shipped model was trained on seeds 21 and 100
    #[arg(long, default_value_t = 2027)]
    seed: u64,
    /// Also draw and score one member of the posterior
    #[arg(long)]
    member: bool,
    /// A shipped model, or a model file
    #[arg(long, default_value = "kraichnan")]
    model: PathBuf,
    /// The folder for the figures
    #[arg(long, default_value = "output/kraichnan_ir")]
    out: PathBuf,
}

fn main() -> anyhow::Result<()> {
    let (args, start) = (Args::parse(), Instant::now());
    std::fs::create_dir_all(&args.out)?;
    let experiment = Experiment {
        model: whorls::load_model(&args.model)?,
        frames: args.frames as usize,
        member: args.member,
    };
    println!(
        "Simulating and assimilating {} trajectories of {} frames…",
        args.trajectories, args.frames
    );
    let seeds: Vec<_> = (0..args.trajectories)
        .map(|i| Seed::new(args.seed.wrapping_add(i)))
        .collect();
    let outcome = experiment.run(&seeds)?;
    print_table(&outcome)?;
    figures::draw(&outcome, &args.out)?;
    println!(
        "\nFigures are in {}. That took {:.0} s.",
        args.out.display(),
        start.elapsed().as_secs_f64()
    );
    Ok(())
}

fn print_table(outcome: &Outcome) -> anyhow::Result<()> {
    println!(
        "\n{:24}{:>19}{:>13}{:>8}{:>16}",
        "", "Mean RMSE ± s.d.", "Pooled RMSE", "SSIM", "Spectrum error"
    );
    let truth = outcome.true_spectra.enstrophy()?;
    for method in &outcome.methods {
        let scores = method.board.scores()?;
        let spread = scores
            .rmse_trajectory_std
            .map(|s| format!(" ± {s:.4}"))
            .unwrap_or_default();
        let spectrum = method
            .spectra
            .enstrophy()?
            .largest_relative_error(&truth, 16.0..=48.0)?;
        println!(
            "{:24}{:>19}{:>13.4}{:>8.3}{:>15.1}%",
            method.name,
            format!("{:.4}{spread}", scores.rmse_mean),
            scores.rmse_pooled,
            scores.ssim.unwrap_or(f64::NAN),
            100.0 * spectrum
        );
    }
    println!("\nThe scores include the cold start. The spectrum error is that of the worst shell");
    println!("in 16 ≤ k ≤ 48, after the first quarter of the frames. On its own data, the");
    println!("iterative-refinement paper reports an RMSE of 0.184 and an SSIM of 0.836.");
    Ok(())
}
