//! The three benchmarks of the guidance report, on fresh trajectories of the four QG cases.

use clap::Parser;
use whorls_papers::experiments::qg_metrics::{Settings, run};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Benchmark the distances on QG turbulence, and print the tables as Markdown.
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    settings: Settings,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let tables = run(&args.settings, &|news| eprintln!("{news}…"))?;
    tables.iter().for_each(|table| println!("{table}"));
    Ok(())
}
