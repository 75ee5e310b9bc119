//! Scoring one file against another.

use std::path::Path;

use ndarray::Array2;
use whorls_eval::{EvaluateOptions, Report, evaluate};
use whorls_io::{FieldReader, FieldWriter, FrameIndex, Layout};

use crate::{Outcome, assert_refused, noise};

/// A file with the given axes before `[y, x] = [4, 6]`.
pub(crate) fn file(
    path: &Path,
    axes: &[usize],
    frame: impl Fn(FrameIndex) -> Array2<f32>,
) -> whorls_io::Result<FieldReader> {
    let from_end = |n| axes.iter().rev().nth(n).copied();
    let layout = Layout {
        members: from_end(2),
        trajectories: from_end(1),
        frames: axes[axes.len() - 1],
        channels: None,
        ny: 4,
        nx: 6,
    };
    let writer = FieldWriter::create(path, layout)?;
    for index in layout.indices() {
        writer.write(index, frame(index).view())?;
    }
    writer.finish()?;
    FieldReader::open(path)
}

/// Scores an estimate that is off by `time + 2 (member + trajectory)` everywhere.
fn report(estimate: &[usize], truth: &[usize], first_frame: usize) -> whorls_eval::Result<Report> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let level = |value: usize| Array2::from_elem((4, 6), value as f32);
    let estimate = file(&folder.path().join("a"), estimate, |at| {
        level(2 * (at.time + at.member + at.trajectory))
    })?;
    let truth = file(&folder.path().join("b"), truth, |at| level(at.time))?;
    evaluate(
        &estimate,
        &truth,
        EvaluateOptions {
            first_frame,
            ..Default::default()
        },
    )
}

#[test]
fn axes_are_matched() -> Outcome {
    for (estimate, truth, members, rmse) in [
        (&[3][..], &[3][..], None, 1.0),
        (&[1, 3], &[3], None, 1.0),
        (&[3], &[1, 3], None, 1.0),
        (&[2, 3], &[2, 3], None, 2.0),
        (&[2, 3], &[3], Some(2), 2.0),
        (&[2, 1, 3], &[3], Some(2), 2.0),
        (&[1, 2, 3], &[2, 3], Some(1), 2.0),
        (&[4, 2, 3], &[2, 3], Some(4), 5.0),
    ] {
        let scores = report(estimate, truth, 0)?.scores;
        assert_eq!(scores.ensemble.map(|ensemble| ensemble.members), members);
        // Only the running mean rounds.
        approx::assert_relative_eq!(scores.rmse_mean, rmse, max_relative = 1e-14);
    }
    Ok(())
}

#[test]
fn other_shapes_are_both_named() {
    assert_refused(
        report(&[2, 3], &[2, 5], 0),
        "shape [2, 3, 4, 6] and the truth [2, 5, 4, 6]",
    );
    for (estimate, truth) in [
        (&[2, 3][..], &[1, 3][..]),
        (&[3], &[2, 3]),
        (&[2, 2, 3], &[3]),
        (&[2, 2, 3], &[2, 3, 2]),
    ] {
        assert_refused(report(estimate, truth, 0), "they must agree");
    }
}

#[test]
fn early_frames_can_be_left_out() -> Outcome {
    assert_eq!(
        report(&[2, 4], &[2, 4], 2)?.scores.rmse_over_time,
        [3.0, 4.0]
    );
    assert_refused(report(&[2, 4], &[2, 4], 4), "frame 4 of 4");
    Ok(())
}

#[test]
fn a_report_is_flat_json_and_a_table() -> Outcome {
    let report = report(&[4, 2, 3], &[2, 3], 0)?;
    let json = serde_json::to_value(&report)?;
    for key in [
        "rmse_mean",
        "rmse_pooled",
        "ssim",
        "ssim_data_range",
        "member_rmse_pooled",
        "spread_skill",
        "crps",
    ] {
        assert!(json[key].is_f64(), "{key} in {json}");
    }
    let table = report.to_string();
    assert!(
        table.starts_with("Frames 0 to 2 of shape [2, 3, 4, 6], mean of an ensemble of 4\n"),
        "{table}"
    );
    assert!(
        table.contains("RMSE, mean           5.000      ± 1.414 between trajectories"),
        "{table}"
    );
    Ok(())
}

#[test]
fn the_thread_count_changes_no_bit() -> Outcome {
    let folder = tempfile::tempdir()?;
    let random = |at: FrameIndex, seed: usize| {
        noise(
            (4, 6),
            (seed + at.member + 4 * at.trajectory + 8 * at.time) as u64,
        )
    };
    let estimate = file(&folder.path().join("a"), &[3, 2, 300], |at| random(at, 0))?;
    let truth = file(&folder.path().join("b"), &[2, 300], |at| random(at, 3))?;
    let with = |threads| -> Outcome<Report> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()?;
        Ok(pool.install(|| evaluate(&estimate, &truth, EvaluateOptions::default()))?)
    };
    assert_eq!(with(1)?, with(5)?);
    assert_eq!(with(2)?.scores.frames_scored, 600);
    Ok(())
}
