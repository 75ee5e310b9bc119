//! The table and the figures of a comparison.

use std::path::Path;

use super::Benchmark;
use super::plan::Entry;
use super::row::Row;
use crate::Result;
use crate::plot::{Axis, Colour, LinePlot, Series};

/// The rows whose curves are drawn.
const DRAWN: [&str; 7] = [
    "upsample",
    "edsr",
    "one-shot",
    "paper",
    "insertion",
    "letkf",
    "default",
];

/// Three significant digits.
fn rounded(value: f64) -> String {
    if !(1e-6..1e5).contains(&value) {
        return format!("{value:.1e}");
    }
    format!(
        "{value:.*}",
        (2.0 - value.log10().floor()).max(0.0) as usize
    )
}

/// Two Markdown tables: the methods, then the ablations.
pub(super) fn tables(benchmark: Benchmark, rows: &[(&Entry, Row)]) -> String {
    let mut methods = vec![
        "| Method | Mean RMSE ± s.d. | Pooled | SSIM | ms a frame | Parameters | Training | The paper's RMSE |".to_owned(),
        "|---|---|---|---|---|---|---|---|".to_owned(),
    ];
    let mut ablations = vec![
        "| Ablation | Mean RMSE ± s.d. | The paper's RMSE |".to_owned(),
        "|---|---|---|".to_owned(),
    ];
    for (entry, row) in rows {
        let (label, published) = (entry.label, benchmark.choose(entry.published));
        let cell = |key| row.score(key).map(rounded).unwrap_or_default();
        let mean = match (row.score("rmse_mean"), row.score("rmse_trajectory_std")) {
            (None, _) => "diverges".to_owned(),
            (Some(mean), None) => rounded(mean),
            (Some(mean), Some(spread)) => format!("{} ± {}", rounded(mean), rounded(spread)),
        };
        if entry.is_ablation() {
            ablations.push(format!("| {label} | {mean} | {published} |"));
            continue;
        }
        let size = row.size.as_ref().map_or("|".to_owned(), |size| {
            format!(
                "{} | {} steps, {:.0} s, {}",
                size.parameters, size.steps, size.seconds, size.device
            )
        });
        let cost = row
            .score("rmse_mean")
            .map(|_| format!("{} ({})", rounded(row.milliseconds), row.hardware))
            .unwrap_or_default();
        let ssim = row
            .score("ssim")
            .map(|ssim| format!("{ssim:.4}"))
            .unwrap_or_default();
        methods.push(format!(
            "| {label} | {mean} | {} | {ssim} | {cost} | {size} | {published} |",
            cell("rmse_pooled")
        ));
    }
    let filled = [methods, ablations]
        .into_iter()
        .filter(|lines| lines.len() > 2);
    filled
        .map(|lines| lines.join("\n") + "\n")
        .collect::<Vec<_>>()
        .join("\n")
}

/// Draws the error over time and by mode, the spectra, and accuracy against cost.
pub(super) fn figures(rows: &[(&Entry, Row)], truth: Vec<(f64, f64)>, folder: &Path) -> Result<()> {
    let scored = || {
        rows.iter()
            .filter(|(entry, row)| !entry.is_ablation() && !row.scores.is_null())
    };
    let drawn: Vec<_> = scored()
        .filter(|(entry, _)| DRAWN.contains(&entry.key))
        .collect();
    if drawn.is_empty() {
        return Ok(());
    }
    let plot = |plot: LinePlot, curve: &dyn Fn(&Row) -> Vec<(f64, f64)>| {
        drawn.iter().fold(plot, |plot, (entry, row)| {
            plot.series(Series::new(entry.label, curve(row)))
        })
    };
    let over_time = LinePlot::new(Axis::linear("Frame"), Axis::log("RMSE"));
    plot(over_time, &|row| row.curve("rmse_over_time")).save(folder.join("rmse.png"))?;

    let peak = truth
        .iter()
        .map(|&(_, energy)| energy)
        .fold(f64::MIN_POSITIVE, f64::max);
    let spectra = LinePlot::new(
        Axis::log("Wavenumber k"),
        Axis::log("Variance spectrum").range(1e-8 * peak, 3.0 * peak),
    );
    let spectra = spectra.series(Series::new("Truth", truth).colour(Colour::Grey).thick());
    plot(spectra, &|row| row.spectrum.clone()).save(folder.join("spectra.png"))?;
    let by_mode = LinePlot::new(Axis::log("Wavenumber k"), Axis::log("RMSE of the shell"));
    // The observed shells hold only rounding.
    let unobserved = |row: &Row| {
        row.curve("rmse_by_mode")
            .into_iter()
            .filter(|&(_, error)| error > 1e-5 * peak.sqrt())
            .collect()
    };
    plot(by_mode, &unobserved).save(folder.join("modes.png"))?;

    let axes = LinePlot::new(
        Axis::log("Milliseconds a frame (blue: CPU, red: GPU)"),
        Axis::log("Mean RMSE"),
    );
    // A free forecast is far off the scale.
    let cost =
        scored()
            .filter(|(entry, _)| entry.key != "forecast")
            .fold(axes, |plot, (entry, row)| {
                let error = row.score("rmse_mean").unwrap_or(f64::NAN);
                let colour = if row.hardware == "GPU" {
                    Colour::Vermilion
                } else {
                    Colour::Blue
                };
                plot.point((row.milliseconds, error), entry.label, colour)
            });
    Ok(cost.save(folder.join("cost.png"))?)
}
