//! What a subcommand runs with, beside its options.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Console;
use crate::assimilate::Report;
use crate::files::OwnParts;
use crate::io::FieldReader;

pub(super) struct Context<'a> {
    pub console: &'a dyn Console,
    pub own: OwnParts,
    /// The command that is running, with the options of a file written out.
    command_line: String,
    frames_done: AtomicUsize,
}

impl<'a> Context<'a> {
    pub fn new(console: &'a dyn Console, arguments: &[OsString], own: OwnParts) -> Self {
        let words = arguments.iter().skip(1).map(|word| {
            let word = word.to_string_lossy();
            shlex::try_quote(&word).map_or_else(|_| word.to_string(), Into::into)
        });
        Self {
            console,
            own,
            command_line: format!("whorls {}", words.collect::<Vec<_>>().join(" ")),
            frames_done: AtomicUsize::new(0),
        }
    }

    /// Counts one more of a `total` of frames.
    pub fn tick(&self, total: usize) -> ControlFlow<()> {
        let done = self.frames_done.fetch_add(1, Ordering::Relaxed) + 1;
        self.console.frames(done, total)
    }

    /// What shows the reports of a training run.
    pub fn training(&self) -> impl FnMut(Report) -> ControlFlow<()> {
        |report| self.console.training(report)
    }

    /// The attributes that record this run in an output.
    pub fn provenance(&self) -> impl Iterator<Item = (&'static str, String)> {
        let version = ("whorls_version", env!("CARGO_PKG_VERSION").into());
        [version, ("history", self.command_line.clone())].into_iter()
    }

    /// `file`, whose description records this run for the outputs that are made from it.
    pub fn recorded(&self, file: FieldReader) -> FieldReader {
        let records = self.provenance();
        records.fold(file, |file, (key, value)| file.with_provenance(key, value))
    }

    /// Says what was put right in the values that have been read from `file`.
    pub fn say_notes(&self, file: &FieldReader) {
        if crate::Ranks::world().is_first() {
            for note in file.notes() {
                say!(self, "note: {note}");
            }
        }
    }
}
