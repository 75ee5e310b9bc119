//! How far an observation reaches into its gaps, in the Gaussian theory and in the trained prior.

mod maps;
mod moments;

use std::path::PathBuf;

use whorls_core::Error;
use whorls_guidance::Prior;
use whorls_io::FieldReader;

use crate::experiments::{Result, Table};

/// The size of the experiment, and its folder.
#[derive(Debug, Clone, clap::Args)]
pub struct Settings {
    /// How many true frames the maps average over
    #[arg(long, default_value_t = 12)]
    pub frames: usize,
    /// The size of the ensemble that tests the moment equations
    #[arg(long, default_value_t = 8)]
    pub members: u64,
    /// The folder for the figures
    #[arg(long, default_value = "output/information_reach")]
    pub out: PathBuf,
}

/// Maps what reaches the gaps under each mask and scale, and tests the moment equations, on the
/// first frames of `truth`.
pub fn run(prior: &Prior, truth: &FieldReader, settings: &Settings) -> Result<[Table; 2]> {
    let indices: Vec<_> = truth.layout().indices().take(settings.frames).collect();
    Error::check("the number of frames", indices.len(), 1..=1 << 16)?;
    Error::check("the number of members", settings.members, 2..=64)?;
    std::fs::create_dir_all(&settings.out)?;
    let truths = indices.into_iter().map(|index| truth.read(index));
    let truths = truths.collect::<Result<Vec<_>, _>>()?;
    Ok([
        maps::run(prior, &truths, &settings.out)?,
        moments::run(prior, truths[0].view(), settings.members, &settings.out)?,
    ])
}
