//! The three benchmarks of the guidance report, on fresh trajectories of the four QG cases.

mod case;
mod contest;
mod failures;
mod selection;
mod speed;
mod temporal;

use std::path::PathBuf;

use whorls_core::Error;
use whorls_distances::Metric;
use whorls_pde::QgCase;
use whorls_spectral::Device;

use self::case::Case;
use crate::experiments::Result;
use crate::experiments::Table;

/// The benchmarks, their sizes, and the folder that keeps their data.
#[derive(Debug, Clone, clap::Args)]
pub struct Settings {
    /// The benchmarks to run
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "temporal,failures,selection"
    )]
    pub benchmarks: Vec<Benchmark>,
    /// The distances. By default, all whose weights are at hand
    #[arg(long, value_delimiter = ',')]
    pub metrics: Vec<Metric>,
    /// Test trajectories of each case, in groups of 8
    #[arg(long, default_value_t = 8)]
    pub trajectories: usize,
    /// Further trajectories of each case, which calibrate the distances
    #[arg(long, default_value_t = 2)]
    pub reference: usize,
    /// Ensembles for each case and method, each from another trajectory
    #[arg(long, default_value_t = 1)]
    pub ensembles: usize,
    /// Members of an ensemble
    #[arg(long, default_value_t = 4)]
    pub members: usize,
    /// The most rounds of further ensembles for methods whose order is not yet resolved
    #[arg(long, default_value_t = 0)]
    pub rounds: usize,
    /// Points on a side of the solver's grid
    #[arg(long, default_value_t = 128)]
    pub grid: usize,
    /// The seed of the first case; the others take the next three
    #[arg(long, default_value_t = 2027)]
    pub seed: u64,
    /// A QG-SSL file, in place of the shipped encoder
    #[arg(long)]
    pub encoder: Option<PathBuf>,
    /// The file LSiM.pth
    #[arg(long)]
    pub lsim: Option<PathBuf>,
    /// A folder with facebook/dinov2-small
    #[arg(long)]
    pub dinov2: Option<PathBuf>,
    /// Where the solver and the samplers run: cpu or cuda
    #[arg(long, default_value_t)]
    pub device: Device,
    /// The folder that keeps trajectories and ensembles for the next run
    #[arg(long, default_value = "output/qg_metrics")]
    pub out: PathBuf,
}

/// A test of the distances.
#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Benchmark {
    /// Temporal neighbourhood consistency
    Temporal,
    /// Random phases against translation, and collapsed or inflated ensembles
    Failures,
    /// Ranking the samplers M1 to M4 by their forecasts
    Selection,
    /// Pairs of fields a second
    Speed,
}

/// Hears what a run is about to spend minutes on.
type Progress<'a> = &'a (dyn Fn(String) + Sync);

impl Settings {
    fn check(&self) -> whorls_core::Result<()> {
        Error::check(
            "the number of test trajectories",
            self.trajectories,
            8..=1 << 16,
        )?;
        Error::check(
            "the number of reference trajectories",
            self.reference,
            1..=1 << 16,
        )?;
        Error::check("the number of ensembles", self.ensembles, 1..=8)?;
        Error::check("the number of members", self.members, 2..=1 << 16)?;
        Error::check("the number of rounds", self.rounds, 0..=3)
    }

    fn weights(&self, metric: Metric) -> Option<&PathBuf> {
        match metric {
            Metric::QgSsl | Metric::QgSslGlobal => self.encoder.as_ref(),
            Metric::Lsim => self.lsim.as_ref(),
            Metric::Dinov2 => self.dinov2.as_ref(),
            _ => None,
        }
    }
}

/// The tables of the benchmarks. `progress` hears of each simulation and each round of sampling.
pub fn run(settings: &Settings, progress: &(dyn Fn(String) + Sync)) -> Result<Vec<Table>> {
    settings.check()?;
    let mut settings = settings.clone();
    if settings.metrics.is_empty() {
        let at_hand = |metric: &Metric| {
            !matches!(metric, Metric::Lsim | Metric::Dinov2) || settings.weights(*metric).is_some()
        };
        settings.metrics = Metric::ALL.into_iter().filter(at_hand).collect();
    }
    std::fs::create_dir_all(&settings.out)?;
    let cases = (0..)
        .zip(QgCase::ALL)
        .map(|(index, case)| Case::new(case, index, &settings, progress));
    let cases = cases.collect::<Result<Vec<_>>>()?;
    let mut tables = Vec::new();
    for benchmark in &settings.benchmarks {
        match benchmark {
            Benchmark::Temporal => tables.push(temporal::run(&cases, &settings.metrics)?),
            Benchmark::Failures => tables.extend(failures::run(&cases, &settings.metrics)?),
            Benchmark::Selection => tables.extend(selection::run(&cases, &settings, progress)?),
            Benchmark::Speed => tables.push(speed::run(&cases[0], &settings.metrics)?),
        }
    }
    Ok(tables)
}
