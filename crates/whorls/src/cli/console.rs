//! Where a subcommand's messages, results and progress go.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{FormattedDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::Ranks;
use crate::assimilate::Report;

/// The time between lines about training, where there is no terminal to draw a bar on.
const LOG_INTERVAL: Duration = Duration::from_secs(15);

/// Whoever runs a subcommand: a terminal, or a program. Any thread may call it.
pub trait Console: Sync {
    /// Takes a line of standard error. Some start with `note: ` or `warning: `.
    fn say(&self, line: &str);

    /// Takes the text of standard output.
    fn print(&self, text: &str) -> io::Result<()>;

    /// Hears that `done` of so many frames are written, and may stop the job.
    fn frames(&self, done: usize, total: usize) -> ControlFlow<()>;

    /// Hears of a step of training, and may stop the run, which then saves its checkpoint.
    fn training(&self, report: Report) -> ControlFlow<()>;
}

/// The standard streams. The first rank draws a bar on a terminal, which clears itself.
#[derive(Default)]
pub(super) struct Terminal {
    bar: OnceLock<ProgressBar>,
    latest_line: Mutex<Option<Instant>>,
}

impl Terminal {
    /// A bar of `length` units followed by `text`, an indicatif template.
    fn bar(&self, length: usize, text: &str) -> &ProgressBar {
        self.bar.get_or_init(|| {
            let style = ProgressStyle::with_template(&format!("{{bar:30}} {text}"));
            ProgressBar::new(length as u64)
                .with_style(style.expect("a valid template"))
                .with_finish(ProgressFinish::AndClear)
        })
    }

    fn above_bar<T>(&self, write: impl FnOnce() -> T) -> T {
        match self.bar.get() {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }
}

impl Console for Terminal {
    fn say(&self, line: &str) {
        // In one piece, so that the lines of several processes do not mix.
        let line = crate::io::printable(line) + "\n";
        // If nobody reads it any more, the job goes on.
        let _ = self.above_bar(|| io::stderr().write_all(line.as_bytes()));
    }

    fn print(&self, text: &str) -> io::Result<()> {
        self.above_bar(|| io::stdout().write_all(text.as_bytes()))?;
        io::stdout().flush()
    }

    fn frames(&self, _: usize, total: usize) -> ControlFlow<()> {
        self.bar(total, "{pos}/{len} frames, {eta} left").inc(1);
        ControlFlow::Continue(())
    }

    /// Without a bar there is a line now and then. The end of each stage always gets one.
    fn training(&self, report: Report) -> ControlFlow<()> {
        if !Ranks::world().is_first() {
            return ControlFlow::Continue(());
        }
        let (bar, status) = (self.bar(1000, "{msg}"), training_status(report));
        let mut latest = (self.latest_line.lock()).unwrap_or_else(PoisonError::into_inner);
        let is_due = bar.is_hidden() && latest.is_none_or(|at| at.elapsed() >= LOG_INTERVAL);
        if is_due || report.progress.fraction >= 1.0 {
            self.say(&format!("{:3.0}% {status}", 100.0 * report.fraction));
            *latest = Some(Instant::now());
        }
        bar.set_position((1000.0 * report.fraction) as u64);
        bar.set_message(status);
        ControlFlow::Continue(())
    }
}

/// The stage, the step, the scores and the time left, as a bar shows them.
pub fn training_status(report: Report) -> String {
    let (stage, progress) = (report.stage, report.progress);
    let loss = progress
        .loss
        .map(|loss| format!(", loss {loss:.4}"))
        .unwrap_or_default();
    let score = progress
        .validation
        .map(|score| format!(", validation {score:.2e}"))
        .unwrap_or_default();
    format!(
        "{stage} step {}{loss}{score}, {} left",
        progress.steps,
        FormattedDuration(report.remaining)
    )
}
