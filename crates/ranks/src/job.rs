//! Joining and leaving the processes that a launcher started together.

use std::sync::OnceLock;
use std::{env, process};

#[cfg(feature = "mpi")]
use crate::mpi::start;
use crate::{Ranks, RanksError};

/// Where Open MPI, the MPICH family and `srun` put the number of processes. An `mpirun` inside a
/// Slurm step sees both, so Slurm's comes last.
const COUNT_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", SLURM_COUNT];
const SLURM_COUNT: &str = "SLURM_STEP_NUM_TASKS";

/// Whether Slurm's count comes from `srun --pty bash`, whose shell is alone however many tasks were
/// asked for. All that the shell starts inherits its variables, `sbatch` and `srun` too, so a task
/// of a later `srun` is told by its process id.
fn is_in_slurm_shell() -> bool {
    let is_task = env::var("SLURM_TASK_PID").is_ok_and(|id| id == process::id().to_string());
    env::var_os("SLURM_PTY_PORT").is_some() && !is_task
}

/// This process's place in its job.
pub(crate) struct Place {
    pub ranks: Ranks,
    pub local_rank: usize,
    pub threads: usize,
}

static PLACE: OnceLock<Place> = OnceLock::new();

/// The lifetime of this process's part in a job.
///
/// If it is dropped without [`finish`](Self::finish), as after an error or a panic, it ends every
/// process of a job of several with status 1, so that none waits for ever.
#[must_use = "dropping a job ends all of its processes"]
#[derive(Debug)]
pub struct Job(());

impl Job {
    /// Joins the processes that `mpirun` or `srun` started with this one. Without any, it leaves
    /// MPI alone. With some, a build that lacks the `mpi` feature is refused.
    pub fn join() -> Result<Self, RanksError> {
        let launched = COUNT_VARIABLES
            .into_iter()
            .filter(|&name| name != SLURM_COUNT || !is_in_slurm_shell())
            .find_map(|name| Some((name, env::var(name).ok()?.parse().ok()?)));
        if let Some((variable, count @ 2..)) = launched {
            PLACE
                .set(start(variable, count)?)
                .map_err(|_| RanksError::Started)?;
        }
        Ok(Self(()))
    }

    /// In a job of several, the threads that this process should compute with: the cores that it
    /// may run on, divided among the ranks that may also run on them.
    pub fn threads(&self) -> Option<usize> {
        PLACE.get().map(|place| place.threads)
    }

    /// Waits for all ranks to finish, and leaves. No [`Ranks`] of this job may be used afterwards.
    pub fn finish(self) {
        #[cfg(feature = "mpi")]
        if let Some(link) = Ranks::world().link {
            link.rest();
            crate::mpi::finalize();
        }
        std::mem::forget(self);
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        #[cfg(feature = "mpi")]
        if PLACE.get().is_some() {
            crate::mpi::abort();
        }
    }
}

impl Ranks {
    /// All processes of the [`Job`] that this one has joined, or else itself alone.
    pub fn world() -> Self {
        PLACE.get().map_or_else(Self::default, |p| p.ranks.clone())
    }
}

/// This process's place among those of its [`Job`] on the same machine, from 0. It picks the GPU.
pub fn local_rank() -> usize {
    PLACE.get().map_or(0, |place| place.local_rank)
}

#[cfg(not(feature = "mpi"))]
fn start(variable: &'static str, count: usize) -> Result<Place, RanksError> {
    Err(RanksError::NoMpi { variable, count })
}
