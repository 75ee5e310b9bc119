//! How far an observation reaches into its gaps, in the Gaussian theory and in the trained prior.

use std::path::PathBuf;

use clap::Parser;
use whorls::io::FieldReader;
use whorls::{Backend, guided};
use whorls_papers::experiments::information_reach::{Settings, run};

const FRAMES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/qg/eddy-1e4.npy");

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Map what reaches the gaps as the bandwidth and the mask change, and test the moment equations.
#[derive(Parser)]
struct Args {
    /// A shipped prior, or a model file
    #[arg(long, default_value = "qg-eddy-1e4")]
    model: PathBuf,
    /// Which case of a model file, if it has several
    #[arg(long)]
    case: Option<String>,
    /// True frames of that case, from `whorls simulate qg`
    #[arg(long, default_value = FRAMES, hide_default_value = true)]
    truth: PathBuf,
    #[command(flatten)]
    settings: Settings,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let prior = guided::load_prior(&args.model, args.case.as_deref(), &Backend::cpu())?;
    let tables = run(&prior, &FieldReader::open(&args.truth)?, &args.settings)?;
    tables.iter().for_each(|table| println!("{table}"));
    println!("Figures are in {}.", args.settings.out.display());
    Ok(())
}
