//! Progress on standard error.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar of `length` units followed by `text`, an indicatif template. It shows only on a terminal,
/// and clears itself.
pub fn bar(length: usize, text: &str) -> crate::Result<ProgressBar> {
    let style = ProgressStyle::with_template(&format!("{{bar:30}} {text}"))?;
    Ok(ProgressBar::new(length as u64)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear))
}

/// A bar that counts frames.
pub fn frames(count: usize) -> crate::Result<ProgressBar> {
    bar(count, "{pos}/{len} frames, {eta} left")
}
