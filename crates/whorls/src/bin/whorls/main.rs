//! The `whorls` command.

use std::process::ExitCode;

/// Networks allocate and free large buffers all the time. The system allocator returns those to
/// the kernel, and pays page faults to get them back.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    whorls::cli::main(std::env::args_os().collect()).into()
}
