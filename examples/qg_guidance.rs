//! Every way of guiding the shipped QG prior, on coarse and on gappy observations of unseen frames.

use std::path::PathBuf;

use clap::Parser;
use whorls::io::FieldReader;
use whorls::nn::Precision;
use whorls::{Backend, Device, guided};
use whorls_papers::experiments::qg_guidance::{Settings, run};

const FRAMES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/qg/eddy-1e4.npy");

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Observe QG frames, sample them by every method, print the scores and draw the figures.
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
    /// Where to compute: cpu or cuda
    #[arg(long, default_value_t)]
    device: Device,
    #[command(flatten)]
    settings: Settings,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let backend = Backend::new(args.device, Precision::Tf32)?;
    let prior = guided::load_prior(&args.model, args.case.as_deref(), &backend)?;
    let tables = run(&prior, &FieldReader::open(&args.truth)?, &args.settings)?;
    tables.iter().for_each(|table| println!("{table}"));
    Ok(())
}
