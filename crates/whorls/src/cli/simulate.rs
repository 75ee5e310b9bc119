//! `whorls simulate`.

use std::path::PathBuf;

use crate::io::Description;
use crate::pde::{Burgers, FlowConfig, Kraichnan, Qg, QgCase, Run, Sqg, Stochastic};
use crate::{Device, Grid, Ranks, Seed, files};

use super::Context;
use super::options::GridSize;

#[derive(clap::Args)]
pub struct Args {
    /// The flow
    flow: Flow,
    /// The regime of qg: eddy-1e4, eddy-1e3, jet-1e4 or jet-1e3 [default: eddy-1e4]
    #[arg(long)]
    case: Option<QgCase>,
    /// Independent trajectories
    #[arg(long, default_value_t = 1)]
    trajectories: usize,
    /// Frames in each, after the spin-up [default: 200; burgers 800; qg 95]
    #[arg(long)]
    frames: Option<usize>,
    /// With a trajectory's index, this fixes its start and its forcing
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Points of the simulation on a side, or NYxNX [default: 256; burgers 2048; stochastic 192; sqg 64]
    #[arg(long)]
    grid: Option<GridSize>,
    /// The viscosity [default: 0.001; burgers 0.005; qg the case's; sqg has none]
    #[arg(long)]
    viscosity: Option<f64>,
    /// Where to compute: cpu or cuda
    #[arg(long, default_value_t)]
    device: Device,
    /// The .npy or .nc file to write, [trajectory, time, y, x]; sqg has two channels after the time
    #[arg(long)]
    out: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Flow {
    /// The vorticity of randomly forced 2D turbulence, in frames 0.05 apart
    Kraichnan,
    /// The velocity of randomly forced 1D shocks, in frames of 512 points 0.05 apart
    Burgers,
    /// The vorticity of quasi-geostrophic flow, in filtered frames of 64×64 points 0.512 apart
    Qg,
    /// The vorticity of FlowDAS's Navier-Stokes flow over 3.068, in frames of 128×128 points 0.5 apart
    Stochastic,
    /// The temperatures in kelvin of surface quasi-geostrophic flow at the ground and the lid, 3 hours apart
    Sqg,
}

impl Args {
    /// The flow, and the frames of its benchmark.
    fn flow(&self) -> super::Result<(FlowConfig, usize)> {
        if self.case.is_some() && !matches!(self.flow, Flow::Qg) {
            return Err("only the qg flow has cases; leave out --case".into());
        }
        let grid = |default: Grid| -> super::Result<Grid> {
            let shape = self.grid.map(|size| size.under(default.shape()));
            let [ny, nx] = shape.transpose()?.unwrap_or(default.shape());
            Ok(Grid::new(ny, nx)?)
        };
        Ok(match self.flow {
            Flow::Kraichnan => {
                let mut flow = Kraichnan::default();
                flow.grid = grid(flow.grid)?;
                flow.viscosity = self.viscosity.unwrap_or(flow.viscosity);
                (flow.into(), 200)
            }
            Flow::Burgers => {
                let mut flow = Burgers::default();
                flow.grid = grid(flow.grid)?;
                flow.frame_points = flow.frame_points.min(flow.grid.nx());
                flow.viscosity = self.viscosity.unwrap_or(flow.viscosity);
                (flow.into(), 800)
            }
            Flow::Qg => {
                let case = self.case.unwrap_or_default();
                let mut flow = case.flow_on(grid(Qg::default().grid)?);
                flow.viscosity = self.viscosity.unwrap_or(flow.viscosity);
                (flow.into(), 95)
            }
            Flow::Stochastic => {
                let mut flow = Stochastic::default();
                flow.grid = grid(flow.grid)?;
                flow.frame_shape = [0, 1].map(|i| flow.frame_shape[i].min(flow.grid.shape()[i]));
                flow.viscosity = self.viscosity.unwrap_or(flow.viscosity);
                (flow.into(), 200)
            }
            Flow::Sqg if self.viscosity.is_some() => {
                return Err(
                    "the sqg flow has hyperdiffusion instead; leave out --viscosity".into(),
                );
            }
            Flow::Sqg => (Sqg::on(grid(Sqg::default().grid)?.shape())?.into(), 200),
        })
    }
}

pub(super) fn run(args: Args, context: &Context) -> super::Result {
    let (flow, default_frames) = args.flow()?;
    let (trajectories, frames) = (args.trajectories, args.frames.unwrap_or(default_frames));
    let run = Run {
        trajectories,
        frames,
        seed: Seed::new(args.seed),
        device: args.device,
    };
    let description = context
        .provenance()
        .fold(Description::default(), |description, (key, value)| {
            description.with_provenance(key, value)
        });
    let out = (args.out.as_path(), &description);
    Ok(files::simulate_among(
        &Ranks::world(),
        flow,
        run,
        out,
        || context.tick(trajectories.saturating_mul(frames)),
    )?)
}
