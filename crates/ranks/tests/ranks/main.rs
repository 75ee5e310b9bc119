//! One process, and a build without MPI. Jobs of several are tested through the `whorls` binary.

use std::sync::Mutex;

use whorls_ranks::{Ranks, RanksError};

#[test]
fn one_process_has_all_the_work_and_exchanges_nothing() -> Result<(), RanksError> {
    let ranks = Ranks::default();
    assert_eq!((ranks.rank(), ranks.count(), ranks.share(5)), (0, 1, 0..5));
    let (items, team) = ranks.teams(3);
    assert_eq!((items, team.count()), (0..3, 1));
    let mut values = [1.5, -2.0];
    ranks.sum(&mut values);
    assert_eq!(ranks.concat(values.to_vec()), [1.5, -2.0]);

    let received = Mutex::new(Vec::new());
    let consume = |[place]: [usize; 1], values: &[f32]| {
        received.lock().unwrap().push((place, values.to_vec()));
        Ok::<_, RanksError>(())
    };
    ranks.funnel(|sink| sink([7], &values), &consume)?;
    assert_eq!(received.into_inner().unwrap(), [(7, values.to_vec())]);
    Ok(())
}

/// Runs itself again with each launcher's variable, since a test may not change its own environment.
#[cfg(all(unix, not(feature = "mpi")))]
#[test]
fn several_processes_without_mpi_are_refused() {
    const PTY: (&str, &str) = ("SLURM_PTY_PORT", "40001");
    const TASKS: (&str, &str) = ("SLURM_STEP_NUM_TASKS", "4");
    if let Ok(expected) = std::env::var("EXPECTED") {
        let outcome = whorls_ranks::Job::join().map_or_else(|e| e.to_string(), |_| "alone".into());
        return assert!(outcome.contains(&expected), "{outcome}");
    }
    for (variables, expected) in [
        (&[("OMPI_COMM_WORLD_SIZE", "2")][..], "2 processes"),
        (&[("PMI_SIZE", "3")], "--features mpi"),
        (&[("SLURM_STEP_NUM_TASKS", "4")], "SLURM_STEP_NUM_TASKS"),
        (&[("PMI_SIZE", "1"), ("SLURM_STEP_NUM_TASKS", "4")], "alone"),
        // The script of a batch job is one process, however many tasks the job may start.
        (&[("SLURM_NTASKS", "4")], "alone"),
        // So is the shell of `srun --pty`, but not what `mpirun` or `srun` starts from it.
        (&[PTY, TASKS, ("SLURM_TASK_PID", "1")], "alone"),
        (&[PTY, TASKS, ("OMPI_COMM_WORLD_SIZE", "2")], "2 processes"),
        (&[PTY, TASKS], "4 processes"),
    ] {
        let output = std::process::Command::new("/bin/sh")
            .args([
                "-c",
                r#"SLURM_TASK_PID=${SLURM_TASK_PID:-$$} exec "$0" "$1""#,
            ])
            .arg(std::env::current_exe().unwrap())
            .arg("several_processes_without_mpi_are_refused")
            .env_clear()
            .envs(variables.iter().copied())
            .env("EXPECTED", expected)
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(report.contains(" 1 passed"), "{variables:?}: {report}");
    }
}
