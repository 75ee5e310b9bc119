//! The figures of one experiment.

use std::path::Path;

use anyhow::Result;
use whorls::plot::{Animation, Axis, Colour, FieldFigure, LinePlot, Series};

use crate::experiment::Outcome;

const COLOURS: [Colour; 4] = [
    Colour::Vermilion,
    Colour::Green,
    Colour::Blue,
    Colour::Orange,
];
/// The frame of the still figure, early enough that the filters' errors are still visible.
const STILL: usize = 20;

pub fn draw(outcome: &Outcome, folder: &Path) -> Result<()> {
    let still = fields(outcome, STILL.min(outcome.snapshots.len() - 1)).error_limit(0.5);
    still.save(folder.join("fields.png"))?;
    let mut animation = Animation::create(folder.join("fields.gif"), &still, 15.0)?;
    for time in 0..outcome.snapshots.len() {
        animation.push(&fields(outcome, time))?;
    }
    animation.finish()?;
    spectra(outcome)?.save(folder.join("spectra.png"))?;
    Ok(errors(outcome)?.save(folder.join("rmse.png"))?)
}

fn fields(outcome: &Outcome, time: usize) -> FieldFigure<'_> {
    let snapshot = &outcome.snapshots[time];
    let figure = FieldFigure::new("Vorticity ω", "Truth, 256²", snapshot.truth.view())
        .field(
            format!("Observation, {}²", snapshot.observation.ncols()),
            snapshot.observation.view(),
        )
        .caption(format!("Frame {time}"));
    let estimates = outcome.methods.iter().zip(&snapshot.estimates);
    estimates.fold(figure, |figure, (method, estimate)| {
        figure.estimate(method.name, estimate.view())
    })
}

fn spectra(outcome: &Outcome) -> Result<LinePlot> {
    let truth = Series::new("Truth", outcome.true_spectra.enstrophy()?.points());
    let mut plot = LinePlot::new(
        Axis::log("Wavenumber k").range(1.0, 85.0),
        Axis::log("Enstrophy spectrum Z(k)").range(1e-7, 1.0),
    )
    .series(truth.colour(Colour::Grey).thick())
    .marker(
        outcome.snapshots[0].observation.ncols() as f64 / 2.0,
        "observation cut-off",
    );
    for (index, (method, colour)) in outcome.methods.iter().zip(COLOURS).enumerate() {
        let series = Series::new(method.name, method.spectra.enstrophy()?.points()).colour(colour);
        plot = plot.series(if index >= 2 { series.dashed() } else { series });
    }
    Ok(plot)
}

fn errors(outcome: &Outcome) -> Result<LinePlot> {
    let mut plot = LinePlot::new(Axis::linear("Frame"), Axis::log("RMSE of the vorticity"))
        .title("Error from a cold start, ± 1 s.d. across trajectories");
    for (method, colour) in outcome.methods.iter().zip(COLOURS) {
        let scores = method.board.scores()?;
        let means = &scores.rmse_over_time;
        let mut series = Series::new(method.name, (0..).map(f64::from).zip(means.iter().copied()));
        if let Some(spreads) = &scores.rmse_over_time_std {
            series = series.band(
                means
                    .iter()
                    .zip(spreads)
                    .map(|(mean, spread)| (mean - spread, mean + spread)),
            );
        }
        plot = plot.series(series.colour(colour));
    }
    Ok(plot)
}
