//! `whorls._native`, which the Python package calls.
//!
//! A job is a [`Call`](whorls::cli::Call) of the command, whose inputs and outputs are
//! [mounted](whorls::io::memory) arrays. It runs on threads of its own, without the interpreter's
//! lock, and whatever needs Python is sent back to the thread that called.

mod caller;
mod ensemble;
mod job;
mod model;
mod mount;
mod parts;
mod stream;

use std::ffi::OsString;
use std::fmt::Display;

use pyo3::prelude::*;

/// As in the binary: networks allocate and free large buffers all the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pyo3::import_exception!(whorls._errors, WhorlsError);
pyo3::import_exception!(whorls._errors, OptionError);

/// The exception that carries the library's message.
fn failure(error: impl Display) -> PyErr {
    WhorlsError::new_err(error.to_string())
}

/// Runs the `whorls` command, and returns its exit status.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| whorls::cli::main(arguments))
}

/// The compiled part of Whorls. Use the package `whorls` instead.
#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        command,
        ensemble::Ensemble,
        job::{Call, options_of},
        model::{is_shipped, save_model},
        mount::Mount,
        stream::Stream,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
