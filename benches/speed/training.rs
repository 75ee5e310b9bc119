//! Training the default model.

use std::collections::HashMap;
use std::ops::ControlFlow;

use anyhow::{Context, Result};
use whorls::ndarray::Axis;
use whorls::{Backend, Budget, Recipe};

use crate::cascade::{SHIPPED, observed};
use crate::clock::{Cost, Stopwatch, median};
use crate::data::{Data, FRAMES, Shape, label};
use crate::table::{Row, Table};

pub fn rows(table: &mut Table) {
    for shape in [[48, 80], SHIPPED, [384, 384]] {
        let mut stages = None;
        for stage in ["forecaster", "corrector"] {
            table.row(
                &format!("Training step, {stage}, {}", label(shape)),
                |data, backend| {
                    let stages = match &mut stages {
                        Some(stages) => stages,
                        empty => empty.insert(steps(shape, data, backend)?),
                    };
                    let costs = stages.remove(stage).context("that stage did not run")?;
                    Ok(Row::new(median(costs), shape[0] * shape[1]))
                },
            );
        }
    }
    table.row("Training, 40 steps in all, 48×80", |data, backend| {
        whole([48, 80], 40, data, backend)
    });
}

/// The cost of each step of each stage, up to the corrector's first validation. The budget is
/// enough for a forecaster that is worth keeping, so the corrector's steps include its forecasts.
fn steps(shape: Shape, data: &mut Data, backend: &Backend) -> Result<HashMap<String, Vec<Cost>>> {
    let recipe = Recipe {
        seeks_equation: false,
        ..Recipe::new(observed(shape), Budget::Steps(200))
    };
    let frames = data.frames(shape)?.insert_axis(Axis(0));
    let (mut watch, mut stopped) = (Stopwatch::start(), false);
    let mut stages = HashMap::<_, Vec<_>>::new();
    let outcome = whorls::train(frames.view(), &recipe, backend, None, |report| {
        stages
            .entry(report.stage.to_owned())
            .or_default()
            .push(watch.lap());
        stopped = report.stage == "corrector" && report.progress.steps >= 7;
        if stopped {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    if !stopped {
        outcome?;
    }
    Ok(stages)
}

/// A run of `steps`, with its survey of the data and its validations.
fn whole(shape: Shape, steps: u64, data: &mut Data, backend: &Backend) -> Result<Row> {
    let (frames, [ny, nx]) = (data.frames(shape)?, observed(shape));
    data.save("truth.npy", frames.view())?;
    let command = data.command(&format!(
        "train truth.npy --obs-grid {ny}x{nx} --steps {steps} --device {} --out trained.safetensors",
        backend.kind()
    ))?;
    let (recipe, frames) = (
        Recipe::new([ny, nx], Budget::Steps(steps)),
        frames.insert_axis(Axis(0)),
    );
    let mut watch = Stopwatch::start();
    whorls::train(frames.view(), &recipe, backend, None, |_| {
        ControlFlow::Continue(())
    })?;
    Ok(Row {
        command: Some(command),
        ..Row::new(watch.lap(), FRAMES * shape[0] * shape[1])
    })
}
