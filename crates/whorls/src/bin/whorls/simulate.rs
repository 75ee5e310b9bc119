//! `whorls simulate`.

use std::path::PathBuf;

use whorls::pde::{Kraichnan, Run};
use whorls::{Device, Grid, Seed, files};

use crate::options::GridSize;
use crate::progress;

#[derive(clap::Args)]
pub struct Args {
    /// The flow
    flow: Flow,
    /// Independent trajectories
    #[arg(long, default_value_t = 1)]
    trajectories: usize,
    /// Frames in each, after the spin-up
    #[arg(long, default_value_t = 200)]
    frames: usize,
    /// With a trajectory's index, this fixes its start and its forcing
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Points on a side of the 2π×2π domain, or NYxNX [default: 256]
    #[arg(long)]
    grid: Option<GridSize>,
    /// The viscosity [default: 0.001]
    #[arg(long)]
    viscosity: Option<f64>,
    /// Where to compute: cpu or cuda
    #[arg(long, default_value_t)]
    device: Device,
    /// The .npy file to write, [trajectory, time, y, x]
    #[arg(long)]
    out: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Flow {
    /// The vorticity of randomly forced 2D turbulence, in frames 0.05 apart
    Kraichnan,
}

pub fn run(args: Args) -> crate::Result {
    let mut flow = match args.flow {
        Flow::Kraichnan => Kraichnan::default(),
    };
    if let Some([ny, nx]) = args.grid.map(GridSize::shape) {
        flow.grid = Grid::new(ny, nx)?;
    }
    flow.viscosity = args.viscosity.unwrap_or(flow.viscosity);
    let Args {
        trajectories,
        frames,
        device,
        ..
    } = args;
    let run = Run {
        trajectories,
        frames,
        seed: Seed::new(args.seed),
        device,
    };
    let bar = progress::frames(trajectories.saturating_mul(frames))?;
    Ok(files::simulate(&flow, run, &args.out, || bar.inc(1))?)
}
