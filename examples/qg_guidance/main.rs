//! Every way of guiding the shipped QG prior, on coarse and on gappy observations of unseen frames.

mod experiment;
mod figures;
mod scores;

use std::path::PathBuf;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use whorls::diffusion::Weight;
use whorls::guidance::{Method, Sampling};
use whorls::nn::Precision;
use whorls::{Backend, Device, guided};

use crate::experiment::{Experiment, Gaps, read_frames};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PAPER_FLOOR: f64 = 1e-4;
const FRAMES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/qg/eddy-1e4.npy");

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
    /// How many of them to score
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..))]
    frames: u16,
    /// Draws for each frame
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    members: u16,
    /// The kinds of observation
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        default_value = "coarse,gappy"
    )]
    gaps: Vec<Gaps>,
    /// The methods
    #[arg(long, value_enum, value_delimiter = ',', default_values_t = Row::value_variants().to_vec())]
    methods: Vec<Row>,
    /// The constant C of scalar DPS, with the paper's floor of 1e-4
    #[arg(long, default_value_t = 1e-5)]
    dps_c: f64,
    /// C and the floor of scalar DPS, when both may be tuned
    #[arg(long, num_args = 2, value_names = ["C", "FLOOR"], default_values_t = [1e-5, 4e-7], action = clap::ArgAction::Set)]
    dps_both: Vec<f64>,
    /// Only search for the best of those, from the values given. Use frames that will not be scored
    #[arg(long)]
    tune: bool,
    /// Where to compute: cpu or cuda
    #[arg(long, default_value_t)]
    device: Device,
    /// The folder for the figures
    #[arg(long, default_value = "output/qg_guidance")]
    out: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Row {
    Gaussian,
    Sdedit,
    Dps,
    DpsBoth,
    Stationary,
    Matrix,
    Krylov,
    LowRank,
    Conditional,
    Cfg,
}

impl Row {
    fn method(self, dps: [[f64; 2]; 2]) -> (&'static str, Method) {
        let [paper, both] = dps.map(|[c, floor]| Method::Dps { c, floor });
        match self {
            Self::Gaussian => ("Gaussian posterior", Method::Gaussian),
            Self::Sdedit => ("SDEdit", Method::SDEDIT),
            Self::Dps => ("Scalar DPS", paper),
            Self::DpsBoth => ("Scalar DPS, low floor", both),
            Self::Stationary => ("Matrix, stationary", Method::Matrix(Weight::Stationary)),
            Self::Matrix => ("Matrix", Method::MATRIX),
            Self::Krylov => (
                "Matrix, 2 iterations",
                Method::Matrix(Weight::Krylov { iterations: 2 }),
            ),
            Self::LowRank => (
                "Matrix, rank 2",
                Method::Matrix(Weight::LowRank { rank: 2 }),
            ),
            Self::Conditional => ("Conditional", Method::Conditional),
            Self::Cfg => ("Classifier-free", Method::CLASSIFIER_FREE),
        }
    }
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    std::fs::create_dir_all(&args.out)?;
    let backend = Backend::new(args.device, Precision::Tf32)?;
    let prior = guided::load_prior(&args.model, args.case.as_deref(), &backend)?;
    let truths = read_frames(&args.truth, args.frames.into())?;
    let dps = [
        [args.dps_c, PAPER_FLOOR],
        [args.dps_both[0], args.dps_both[1]],
    ];

    for gaps in args.gaps {
        let mut experiment = Experiment::new(&prior, &truths, gaps)?;
        println!(
            "\n{}, {gaps:?}: {} frames",
            prior.climate().name(),
            truths.len()
        );
        if args.tune {
            let [c, _] = experiment.tune(dps[0], &[[-1, 0], [1, 0]])?;
            let [both, floor] = experiment.tune(dps[1], &[[0, -1], [-1, 0], [0, 1], [1, 0]])?;
            println!("--dps-c {c:e} --dps-both {both:e} {floor:e}");
            continue;
        }
        println!("{:22}{}{:>9}", "", scores::HEADING, "Seconds");
        let mut drawn = Vec::new();
        for row in &args.methods {
            let (name, method) = row.method(dps);
            let start = Instant::now();
            let Some(samples) = experiment.sample(&Sampling::new(method, args.members.into()))?
            else {
                println!("{name:22}diverged");
                continue;
            };
            let seconds = start.elapsed().as_secs_f64();
            println!("{name:22}{}{seconds:>9.1}", experiment.score(&samples)?);
            drawn.push((name, samples));
        }
        figures::draw(
            &experiment,
            &drawn,
            &args.out.join(format!("{gaps:?}").to_lowercase()),
        )?;
    }
    Ok(())
}
