//! Running a subcommand alone, or as one process of `mpirun`.

use std::process::ExitCode;
use std::time::Duration;

use whorls::Ranks;
use whorls::ranks::Job;

/// How long a rank that has failed leaves for the first to report that, and to discard its output.
/// Most errors strike every rank, and this keeps them to one line.
const GRACE: Duration = Duration::from_secs(3);

/// Runs `command` and reports its error. Several ranks are refused unless its work is `shared`.
pub fn run(shared: bool, command: impl FnOnce() -> crate::Result) -> ExitCode {
    let job = match Job::join() {
        Ok(job) => job,
        Err(error) => return fail(&error),
    };
    match prepare(&job, shared).and_then(|()| command()) {
        Ok(()) => {
            job.finish();
            ExitCode::SUCCESS
        }
        Err(error) => fail(&*error),
    }
}

fn prepare(job: &Job, shared: bool) -> crate::Result {
    let Some(threads) = job.threads() else {
        return Ok(());
    };
    if !shared {
        return Err(
            "ranks share only simulate, assimilate and train; run this in one process".into(),
        );
    }
    if std::env::var_os("RAYON_NUM_THREADS").is_none() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        pool.build_global()?;
    }
    Ok(())
}

fn fail(error: &dyn std::error::Error) -> ExitCode {
    let message = match Ranks::world().rank() {
        0 => format!("error: {error}"),
        rank => {
            std::thread::sleep(GRACE);
            format!("error: rank {rank}: {error}")
        }
    };
    say!("{message}");
    ExitCode::FAILURE
}
