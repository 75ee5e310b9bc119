//! `whorls observe`.

use std::path::PathBuf;

use whorls::files;
use whorls::io::FieldReader;

use crate::options::GridSize;
use crate::progress;

#[derive(clap::Args)]
pub struct Args {
    /// The fine fields, a .npy file
    fields: PathBuf,
    /// The grid whose Fourier modes are kept: N, or NYxNX
    #[arg(long)]
    grid: GridSize,
    /// The .npy file to write
    #[arg(long)]
    out: PathBuf,
}

pub fn run(args: Args) -> crate::Result {
    let fields = FieldReader::open(&args.fields)?;
    let layout = fields.layout();
    let shape = args.grid.under([layout.ny, layout.nx])?;
    let bar = progress::frames(layout.member_count() * layout.trajectory_count() * layout.frames)?;
    Ok(files::observe(&fields, shape, &args.out, || bar.inc(1))?)
}
