//! Running a subcommand alone, or as one process of `mpirun`.

use std::time::Duration;

use super::{Console, Terminal};
use crate::Ranks;
use crate::ranks::Job;

/// How long a rank that has failed leaves for the first to report that, and to discard its output.
/// Most errors strike every rank, and this keeps them to one line.
const GRACE: Duration = Duration::from_secs(3);

/// Runs `command` and reports its error, with the exit status. Several ranks are refused unless its
/// work is `shared`.
pub fn run(shared: bool, command: impl FnOnce() -> super::Result) -> u8 {
    let job = match Job::join() {
        Ok(job) => job,
        Err(error) => return fail(&error),
    };
    match prepare(&job, shared).and_then(|()| command()) {
        Ok(()) => {
            job.finish();
            0
        }
        Err(error) => fail(&*error),
    }
}

fn prepare(job: &Job, shared: bool) -> super::Result {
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

fn fail(error: &dyn std::error::Error) -> u8 {
    let message = match Ranks::world().rank() {
        0 => format!("error: {error}"),
        rank => {
            std::thread::sleep(GRACE);
            format!("error: rank {rank}: {error}")
        }
    };
    Terminal::default().say(&message);
    1
}
