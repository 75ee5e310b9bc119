//! `whorls observe`.

use std::path::PathBuf;

use crate::{Seed, files};

use super::Context;
use super::options::{GridSize, Input};
use super::sensing::{NonlinearityName, SensingArgs, observed};

#[derive(clap::Args)]
pub struct Args {
    /// The fine fields, in one file or several. NaN is land
    #[arg(required = true)]
    fields: Vec<PathBuf>,
    #[command(flatten)]
    input: Input,
    /// The grid of the observations: N, or NYxNX
    #[arg(long, required_unless_present = "operator", conflicts_with = "scale")]
    grid: Option<GridSize>,
    /// Instead of --grid for block, point and qg: the side of a block, in points
    #[arg(long, default_value_t = 4)]
    scale: usize,
    /// The seed of the noise and of random gaps
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The .npy, .nc or .zarr file to write, with NaN in the gaps
    #[arg(long)]
    out: PathBuf,
    #[command(flatten)]
    sensing: SensingArgs,
    /// Put each value through this function, before the noise is added
    #[arg(long, value_enum, help_heading = "Observations")]
    nonlinearity: Option<NonlinearityName>,
}

pub(super) fn run(args: Args, context: &Context) -> super::Result {
    args.fields
        .iter()
        .try_for_each(|path| files::check_distinct(path, &args.out))?;
    let fields = args.input.open_series(&args.fields)?;
    // An offset can be taken out and put back only around a linear operator.
    let fields = context.recorded(match args.nonlinearity {
        Some(_) => fields,
        None => fields.centred()?,
    });
    let sensing = args.sensing.changed(&Default::default(), &args.out)?;
    let layout = fields.layout();
    let observed = observed(
        sensing.operator,
        (args.grid, args.scale),
        [layout.ny, layout.nx],
    )?;
    let frames = layout.member_count() * layout.trajectory_count() * layout.frames;
    files::observe_through(
        args.nonlinearity.map(Into::into),
        &fields,
        observed,
        (&sensing, Seed::new(args.seed)),
        &args.out,
        || context.tick(frames),
    )?;
    context.say_notes(&fields);
    Ok(())
}
