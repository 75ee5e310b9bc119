//! The `whorls` command: each subcommand parses its arguments, calls the library and prints.
//!
//! [`main`] is the whole program. A [`Call`] runs one subcommand for another program, such as the
//! Python package, so that each option has one name, one default and one check.

/// Says a line on the console of a [`Context`].
macro_rules! say {
    ($context:expr, $($line:tt)*) => {
        $context.console.say(&format!($($line)*))
    };
}

mod assimilate;
mod call;
mod compare;
mod compared;
mod completions;
mod config;
mod console;
mod context;
mod evaluate;
mod import;
mod info;
mod job;
mod observe;
mod options;
mod plot;
mod presets;
mod sample;
mod sensing;
mod simulate;
mod train;
mod train_metric;
mod train_observed;
mod train_prior;
mod tuning;

use std::ffi::OsString;

use clap::Parser;

pub use self::call::{Call, UsageError, options_of};
use self::console::Terminal;
pub use self::console::{Console, training_status};
use self::context::Context;

/// The result of a subcommand. Its error displays as one line.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Rebuild fine-scale turbulent flow from coarse observations.
///
/// Arrays are read from NumPy, NetCDF, HDF5, MATLAB and Zarr files, and points from tables too.
/// They are written as .npy, NetCDF (.nc) or Zarr (.zarr).
/// Axes without names are [time, y, x], [trajectory, time, y, x] or [trajectory, time, channel, y, x].
#[derive(Parser)]
#[command(name = "whorls", version)]
enum Command {
    /// Simulate a flow
    Simulate(simulate::Args),
    /// Reduce fields to coarse observations
    Observe(observe::Args),
    /// Train a model on fine fields
    Train(train::Args),
    /// Make a model from PyTorch checkpoints of the iterative-refinement paper
    Import(import::Args),
    /// Rebuild fine fields from observations
    Assimilate(assimilate::Args),
    /// Draw fine fields from coarse or gappy observations, each frame on its own
    Sample(sample::Args),
    /// Score an estimate against the truth
    Evaluate(evaluate::Args),
    /// Draw fields, errors or spectra, or animate the fields
    Plot(plot::Args),
    /// Say how a file or a model is understood
    Info(info::Args),
    /// Train the QG-SSL distance on your own trajectories
    TrainMetric(train_metric::Args),
    /// Compare every method on one benchmark
    Compare(compare::Args),
    /// Print a script with which a shell completes these commands
    Completions(completions::Args),
}

impl Command {
    fn run(self, context: &Context) -> Result {
        match self {
            Self::Simulate(args) => simulate::run(args, context),
            Self::Observe(args) => observe::run(args, context),
            Self::Train(args) => train::run(args, context),
            Self::Import(args) => import::run(args),
            Self::Assimilate(args) => assimilate::run(args, context),
            Self::Sample(args) => sample::run(args, context),
            Self::Evaluate(args) => evaluate::run(args, context),
            Self::Plot(args) => plot::run(args, context),
            Self::Info(args) => info::run(args, context),
            Self::TrainMetric(args) => train_metric::run(args, context),
            Self::Compare(args) => compare::run(args, context),
            Self::Completions(args) => completions::run(args, context),
        }
    }
}

/// Runs the command with these `arguments`, of which the first is its name, and gives its exit status.
///
/// It takes over the process: it joins an MPI job, and exits on Ctrl-C, on `--help` and on wrong options.
pub fn main(arguments: Vec<OsString>) -> u8 {
    // Should this fail, an interrupt still ends the job, and only leaves a temporary file.
    let _ = ctrlc::set_handler(|| {
        let _paused = crate::io::discard_partial_outputs();
        std::process::exit(130)
    });
    let parsed = config::parse(arguments).inspect_err(|error| {
        if let Some(usage) = error.downcast_ref::<clap::Error>() {
            usage.exit()
        }
    });
    let shared = matches!(
        parsed,
        Ok((
            Command::Simulate(_) | Command::Train(_) | Command::Assimilate(_),
            _
        )) | Err(_)
    );
    job::run(shared, || {
        let (command, arguments) = parsed?;
        command.run(&Context::new(
            &Terminal::default(),
            &arguments,
            Default::default(),
        ))
    })
}
