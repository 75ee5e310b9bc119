//! `whorls observe`.

use std::path::PathBuf;

use whorls::{Seed, files};

use crate::options::{GridSize, Input, say_notes};
use crate::progress;
use crate::sensing::{SensingArgs, observed};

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
}

pub fn run(args: Args) -> crate::Result {
    args.fields
        .iter()
        .try_for_each(|path| files::check_distinct(path, &args.out))?;
    let fields = args.input.open_series(&args.fields)?;
    let sensing = args.sensing.changed(&Default::default(), &args.out)?;
    let layout = fields.layout();
    let observed = observed(
        sensing.operator,
        (args.grid, args.scale),
        [layout.ny, layout.nx],
    )?;
    let bar = progress::frames(layout.member_count() * layout.trajectory_count() * layout.frames)?;
    files::observe(
        &fields,
        observed,
        (&sensing, Seed::new(args.seed)),
        &args.out,
        || bar.inc(1),
    )?;
    bar.finish_and_clear();
    say_notes(&fields);
    Ok(())
}
