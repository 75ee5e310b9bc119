//! The binary under Open MPI's `mpirun`, against one process.
#![cfg(unix)]

mod failures;
mod sharing;
mod support;
mod training;
