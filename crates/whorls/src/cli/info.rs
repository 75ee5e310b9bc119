//! `whorls info`.

use std::path::PathBuf;

use super::Context;
use super::options::Input;
use crate::info::Info;

#[derive(clap::Args)]
pub struct Args {
    /// Fields, a table of points, a model, a saved state, or the name of a shipped model
    file: PathBuf,
    #[command(flatten)]
    input: Input,
    /// Also say what this model makes of the file, as observations
    #[arg(long)]
    model: Option<PathBuf>,
}

pub(super) fn run(args: Args, context: &Context) -> super::Result {
    let mut info = Info::of(&args.file, &args.input.selection())?;
    if let Some(model) = args.model {
        info = info.with_match(
            &args.input.observations(&[args.file]),
            &crate::load_model(model)?,
        )?;
    }
    Ok(context.console.print(&format!("{info}\n"))?)
}
