//! Exact and scalar guidance against a posterior that is known: a smooth curve, seen on its left half.

use clap::Parser;
use whorls_papers::experiments::gaussian_dps::{Settings, run};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Sample a Gaussian posterior with the matrix weight and with scalar DPS, and compare with the truth.
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    settings: Settings,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    println!("{}", run(&args.settings)?);
    println!("Figures are in {}.", args.settings.out.display());
    Ok(())
}
