//! The error by mode, displacements, shock positions and ranks.

use std::f64::consts::TAU;

use approx::{assert_abs_diff_eq, assert_relative_eq};
use ndarray::{Array1, Array2, Axis};
use whorls_eval::{EvaluateOptions, Report, evaluate, shock_position};
use whorls_io::{FieldReader, FieldWriter, FrameIndex, Layout};

use crate::{Outcome, assert_refused, noise};

type Frames<'a> = &'a dyn Fn(FrameIndex) -> Array2<f32>;

/// Scores two trajectories of 40 frames, which is more than one thread takes at once.
fn report(
    members: Option<usize>,
    first_frame: usize,
    estimate: Frames,
    truth: Frames,
) -> Outcome<Report> {
    let folder = tempfile::tempdir()?;
    let (ny, nx) = truth(FrameIndex::new(0, 0)).dim();
    let file = |name, members, frame: Frames| -> Outcome<FieldReader> {
        let path = folder.path().join(name);
        let layout = Layout {
            members,
            trajectories: Some(2),
            frames: 40,
            channels: None,
            ny,
            nx,
        };
        let writer = FieldWriter::create(&path, layout)?;
        for index in layout.indices() {
            writer.write(index, frame(index).view())?;
        }
        writer.finish()?;
        Ok(FieldReader::open(path)?)
    };
    let options = EvaluateOptions {
        first_frame,
        ..Default::default()
    };
    Ok(evaluate(
        &file("a", members, estimate)?,
        &file("b", None, truth)?,
        options,
    )?)
}

fn random(at: FrameIndex, seed: usize) -> Array2<f32> {
    noise(
        (12, 20),
        (seed + 10 * at.member + 100 * at.trajectory + 1000 * at.time) as u64,
    )
}

/// A ramp that falls by `jump` across a front at `x`.
fn shock(x: f64, jump: f64) -> Array1<f32> {
    Array1::from_shape_fn(256, |i| {
        let offset = (i as f64 * TAU / 256.0 - x + TAU / 2.0).rem_euclid(TAU) - TAU / 2.0;
        (jump * (offset / TAU - 0.5 * (offset / 0.06).tanh())) as f32
    })
}

#[test]
fn the_error_of_a_wave_lies_in_its_shell() -> Outcome {
    let wave = Array2::from_shape_fn((12, 20), |(y, x)| {
        (TAU * (y as f64 / 4.0 + x as f64 / 5.0)).cos() as f32
    });
    let found = report(None, 0, &|at| random(at, 0) + &wave + 2.0, &|at| {
        random(at, 0)
    })?
    .diagnostics;
    // The cells are square, so the wave has 12 √(1/4² + 1/5²) = 3.84 cycles over the shorter side.
    for (shell, &error) in found.rmse_by_mode.iter().flatten().enumerate() {
        let expected = [(0, 2.0), (4, 0.5f64.sqrt())]
            .into_iter()
            .find(|entry| entry.0 == shell);
        // The files are in single precision.
        assert_abs_diff_eq!(error, expected.map_or(0.0, |entry| entry.1), epsilon = 1e-6);
    }
    assert_eq!(
        (found.shock_position_error, found.rank_histogram),
        (None, None)
    );

    let found = report(Some(3), 0, &|at| random(at, 1), &|at| random(at, 0))?;
    let total: f64 = found
        .diagnostics
        .rmse_by_mode
        .iter()
        .flatten()
        .map(|error| error * error)
        .sum();
    assert_relative_eq!(total.sqrt(), found.scores.rmse_pooled, max_relative = 1e-12);
    Ok(())
}

#[test]
fn displacement_is_the_norm_of_each_change() -> Outcome {
    let level = |value: usize| Array2::from_elem((4, 9), value as f32);
    let estimate = |at: FrameIndex| level((1 + at.trajectory) * at.time * at.time);
    let found = report(None, 3, &estimate, &|at| level(at.time))?.diagnostics;
    // 36 points change by 2t − 1 in one trajectory, and by twice that in the other.
    let expected: Vec<_> = (4..40).map(|t| 6.0 * 1.5 * f64::from(2 * t - 1)).collect();
    assert_eq!(found.displacement_over_time, expected);
    assert_eq!(found.truth_displacement, Some(6.0));
    assert_eq!(
        report(None, 39, &estimate, &estimate)?
            .diagnostics
            .displacement,
        None
    );
    Ok(())
}

#[test]
fn shocks_are_placed_between_grid_points() -> Outcome {
    // The parabola errs by a few hundredths of the spacing, which is 0.025.
    for x in [0.003, 1.0, 3.21, 6.275] {
        assert_abs_diff_eq!(
            shock_position((shock(x, 2.0) + shock(x + 2.0, 1.0)).view())?,
            x,
            epsilon = 1e-3
        );
    }
    assert_refused(shock_position(Array1::zeros(0).view()), "no points");

    // The estimate's strongest shock is the wrong one, and the right one is across the edge.
    let truth = (shock(0.02, 2.0) + shock(3.0, 1.9)).insert_axis(Axis(0));
    let estimate = (shock(-0.08, 1.9) + shock(3.0, 2.0)).insert_axis(Axis(0));
    let found = report(None, 0, &|_| estimate.clone(), &|_| truth.clone())?;
    assert_abs_diff_eq!(
        found.diagnostics.shock_position_error.ok_or("no error")?,
        0.1,
        epsilon = 2e-3
    );
    assert!(found.to_string().contains("Shock position error"));
    Ok(())
}

#[test]
fn ranks_are_flat_when_calibrated_and_show_a_bias() -> Outcome {
    let histogram = |estimate: Frames| -> Outcome<Vec<f64>> {
        let found = report(Some(4), 0, estimate, &|at| random(at, 0))?;
        Ok(found.diagnostics.rank_histogram.ok_or("no histogram")?)
    };
    // Independent members, and members that all tie. 19,200 points give a standard error of 0.003.
    for estimate in [&(|at| random(at, 1)) as Frames, &|at| {
        random(FrameIndex { member: 0, ..at }, 0)
    }] {
        assert!(
            histogram(estimate)?
                .iter()
                .all(|share| (share - 0.2).abs() < 0.012)
        );
    }
    let one_below =
        |at: FrameIndex| random(FrameIndex { member: 0, ..at }, 0) + (at.member as f32 - 0.5);
    assert_eq!(histogram(&one_below)?, [0.0, 1.0, 0.0, 0.0, 0.0]);
    Ok(())
}
