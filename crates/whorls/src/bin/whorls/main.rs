//! The `whorls` command: each subcommand parses its arguments, calls the library and prints.

/// Writes a line to standard error. If nobody reads that any more, the job goes on.
macro_rules! say {
    ($($line:tt)*) => {{
        use std::io::Write;
        // In one piece, so that the lines of several processes do not mix.
        let line = whorls::io::printable(&format!($($line)*)) + "\n";
        let _ = std::io::stderr().write_all(line.as_bytes());
    }};
}

mod assimilate;
mod compare;
mod config;
mod evaluate;
mod import;
mod job;
mod observe;
mod options;
mod presets;
mod progress;
mod sample;
mod sensing;
mod simulate;
mod train;
mod train_metric;
mod train_prior;

use std::process::ExitCode;

use clap::Parser;

/// Networks allocate and free large buffers all the time. The system allocator returns those to
/// the kernel, and pays page faults to get them back.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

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
    /// Train the QG-SSL distance on your own trajectories
    TrainMetric(train_metric::Args),
    /// Compare every method on one benchmark
    Compare(compare::Args),
}

fn run(command: Command) -> Result {
    match command {
        Command::Simulate(args) => simulate::run(args),
        Command::Observe(args) => observe::run(args),
        Command::Train(args) => train::run(args),
        Command::Import(args) => import::run(args),
        Command::Assimilate(args) => assimilate::run(args),
        Command::Sample(args) => sample::run(args),
        Command::Evaluate(args) => evaluate::run(args),
        Command::TrainMetric(args) => train_metric::run(args),
        Command::Compare(args) => compare::run(args),
    }
}

fn main() -> ExitCode {
    // Should this fail, an interrupt still ends the job, and only leaves a temporary file.
    let _ = ctrlc::set_handler(|| {
        let _paused = whorls::io::discard_partial_outputs();
        std::process::exit(130)
    });
    let command = config::parse();
    let shared = matches!(
        command,
        Ok(Command::Simulate(_) | Command::Train(_) | Command::Assimilate(_)) | Err(_)
    );
    job::run(shared, || run(command?))
}
