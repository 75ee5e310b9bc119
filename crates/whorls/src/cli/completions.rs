//! `whorls completions`.

use clap_complete::Shell;

use super::{Context, config};

#[derive(clap::Args)]
pub struct Args {
    /// The shell that is to read the script
    #[arg(value_enum)]
    shell: Shell,
}

pub(super) fn run(args: Args, context: &Context) -> super::Result {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut config::command(), "whorls", &mut script);
    Ok(context.console.print(&String::from_utf8(script)?)?)
}
