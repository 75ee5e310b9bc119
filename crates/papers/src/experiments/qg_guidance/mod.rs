//! Every way of guiding the shipped QG prior, on coarse and on gappy observations of unseen frames.

mod experiment;
mod figures;
mod scores;

use std::path::PathBuf;
use std::time::Instant;

use clap::ValueEnum;
use whorls_core::Error;
use whorls_diffusion::Weight;
use whorls_guidance::{Method, Prior, Sampling};
use whorls_io::FieldReader;

pub use self::experiment::Gaps;
use self::experiment::{Experiment, read_frames};
use crate::experiments::{Result, Table};

/// The floor of the variance of scalar DPS in the QG paper.
const PAPER_FLOOR: f64 = 1e-4;

/// What to sample, and where the figures go.
#[derive(Debug, Clone, clap::Args)]
pub struct Settings {
    /// How many true frames to score
    #[arg(long, default_value_t = 2)]
    pub frames: usize,
    /// Draws for each frame
    #[arg(long, default_value_t = 4)]
    pub members: usize,
    /// The kinds of observation
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        default_value = "coarse,gappy"
    )]
    pub gaps: Vec<Gaps>,
    /// The methods
    #[arg(long, value_enum, value_delimiter = ',', default_values_t = Row::value_variants().to_vec())]
    pub methods: Vec<Row>,
    /// The constant C of scalar DPS, with the paper's floor of 1e-4
    #[arg(long, default_value_t = 1e-5)]
    pub dps_c: f64,
    /// C and the floor of scalar DPS, when both may be tuned
    #[arg(long, num_args = 2, value_names = ["C", "FLOOR"], default_values_t = [1e-5, 4e-7], action = clap::ArgAction::Set)]
    pub dps_both: Vec<f64>,
    /// Only search for the best of those, from the values given. Use frames that will not be scored
    #[arg(long)]
    pub tune: bool,
    /// The folder for the figures
    #[arg(long, default_value = "output/qg_guidance")]
    pub out: PathBuf,
}

/// A method, with its settings.
#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum Row {
    /// The posterior of a Gaussian
    Gaussian,
    /// SDEdit
    Sdedit,
    /// Scalar DPS with the paper's floor
    Dps,
    /// Scalar DPS with a tuned floor
    DpsBoth,
    /// The stationary matrix weight
    Stationary,
    /// The matrix weight, with one iteration
    Matrix,
    /// The same with two
    Krylov,
    /// The matrix weight, refined at rank 2
    LowRank,
    /// The network is given the observation
    Conditional,
    /// Classifier-free guidance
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

/// One table for each kind of observation of the frames of `truth`: the scores of the methods, or
/// else the search for the constants of scalar DPS.
pub fn run(prior: &Prior, truth: &FieldReader, settings: &Settings) -> Result<Vec<Table>> {
    let truths = read_frames(truth, settings.frames)?;
    Error::check("the number of frames", truths.len(), 1..=1 << 16)?;
    let [c, floor] = settings.dps_both[..] else {
        return Err(
            Error::setting("the number of DPS constants", settings.dps_both.len(), 2).into(),
        );
    };
    let dps = [[settings.dps_c, PAPER_FLOOR], [c, floor]];
    std::fs::create_dir_all(&settings.out)?;
    let table = |&gaps: &Gaps| {
        let mut experiment = Experiment::new(prior, &truths, gaps)?;
        let title = format!(
            "{}, {gaps:?}: {} frames",
            prior.climate().name(),
            truths.len()
        );
        if settings.tune {
            let mut table = Table::new(title, &["Setting", "C", "Floor", "Member"]);
            experiment.tune(dps[0], &[[-1, 0], [1, 0]], "--dps-c", &mut table)?;
            let moves = [[0, -1], [-1, 0], [0, 1], [1, 0]];
            experiment.tune(dps[1], &moves, "--dps-both", &mut table)?;
            return Ok(table);
        }
        let columns = [
            "Method",
            "Member ± s.e.",
            "Mean",
            "Spread/skill",
            "Cycle",
            "Seconds",
        ];
        let mut table = Table::new(title, &columns);
        let mut drawn = Vec::new();
        for row in &settings.methods {
            let (name, method) = row.method(dps);
            let start = Instant::now();
            let Some(samples) = experiment.sample(&Sampling::new(method, settings.members))? else {
                table.row(name, ["diverged".into()]);
                continue;
            };
            let seconds = format!("{:.1}", start.elapsed().as_secs_f64());
            table.row(
                name,
                experiment
                    .score(&samples)?
                    .cells()
                    .into_iter()
                    .chain([seconds]),
            );
            drawn.push((name, samples));
        }
        let stem = settings.out.join(format!("{gaps:?}").to_lowercase());
        figures::draw(&experiment, &drawn, &stem)?;
        Ok(table)
    };
    settings.gaps.iter().map(table).collect()
}
