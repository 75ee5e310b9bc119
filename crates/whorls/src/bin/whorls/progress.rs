//! Progress on standard error, from the first rank.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use indicatif::{FormattedDuration, ProgressBar, ProgressFinish, ProgressStyle};
use whorls::Ranks;
use whorls::assimilate::Report;

/// The time between lines about training, where there is no terminal to draw a bar on.
const LOG_INTERVAL: Duration = Duration::from_secs(15);

/// A bar of `length` units followed by `text`, an indicatif template. It shows only on a terminal,
/// and clears itself.
pub fn bar(length: usize, text: &str) -> crate::Result<ProgressBar> {
    let style = ProgressStyle::with_template(&format!("{{bar:30}} {text}"))?;
    if !Ranks::world().is_first() {
        return Ok(ProgressBar::hidden());
    }
    Ok(ProgressBar::new(length as u64)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear))
}

/// A bar that counts frames.
pub fn frames(count: usize) -> crate::Result<ProgressBar> {
    bar(count, "{pos}/{len} frames, {eta} left")
}

/// Shows the reports of a training run: on a bar, or else in a line now and then. The end of each
/// stage always gets a line.
pub fn training() -> crate::Result<impl FnMut(Report) -> ControlFlow<()>> {
    let (bar, mut next_line) = (bar(1000, "{msg}")?, Instant::now());
    let first = Ranks::world().is_first();
    Ok(move |report: Report| {
        let due = bar.is_hidden() && Instant::now() >= next_line;
        if first && (due || report.progress.fraction >= 1.0) {
            bar.suspend(|| say!("{:3.0}% {}", 100.0 * report.fraction, describe(report)));
            next_line = Instant::now() + LOG_INTERVAL;
        }
        bar.set_position((1000.0 * report.fraction) as u64);
        bar.set_message(describe(report));
        ControlFlow::Continue(())
    })
}

fn describe(
    Report {
        stage,
        progress,
        remaining,
        ..
    }: Report,
) -> String {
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
        FormattedDuration(remaining)
    )
}
