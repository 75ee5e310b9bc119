//! Frame scores and their sums.

use approx::assert_relative_eq;
use ndarray::Array2;
use whorls_eval::{FrameScore, Scoreboard, Ssim};

use crate::{Outcome, assert_refused};

fn off_by(error: f32, ssim: &Ssim) -> whorls_eval::Result<FrameScore> {
    FrameScore::new(
        Array2::from_elem((3, 5), error).view(),
        Array2::zeros((3, 5)).view(),
        ssim,
    )
}

#[test]
fn sums_follow_their_definitions_in_any_order() -> Outcome {
    let errors = [[1.0, 2.0, 3.0], [3.0, -6.0, 3.0]];
    let mut board = Scoreboard::default();
    for (trajectory, time) in [(1, 2), (0, 0), (1, 0), (0, 2), (0, 1), (1, 1)] {
        board.add(
            trajectory,
            time,
            off_by(errors[trajectory][time], &Ssim::default())?,
        )?;
    }
    let scores = board.scores()?;
    // A few roundings separate the running sums from the exact values.
    assert_relative_eq!(scores.rmse_mean, 3.0, max_relative = 1e-14);
    assert_relative_eq!(
        scores.rmse_pooled,
        (68.0_f64 / 6.0).sqrt(),
        max_relative = 1e-14
    );
    assert_eq!(scores.rmse_by_trajectory, [2.0, 4.0]);
    assert_eq!(scores.rmse_trajectory_std, Some(2_f64.sqrt()));
    assert_eq!(scores.rmse_over_time, [2.0, 4.0, 3.0]);
    assert_eq!(
        scores.rmse_over_time_std,
        Some(vec![2_f64.sqrt(), 8_f64.sqrt(), 0.0])
    );
    assert_eq!((scores.frames_scored, scores.ensemble), (6, None));
    Ok(())
}

#[test]
fn huge_errors_do_not_overflow() -> Outcome {
    let field = Array2::from_elem((2, 3), f32::MAX);
    let score = FrameScore::new(field.view(), (-&field).view(), &Ssim::default())?;
    assert_relative_eq!(
        score.rmse(),
        2.0 * f64::from(f32::MAX),
        max_relative = 1e-14
    );
    Ok(())
}

#[test]
fn bad_frames_are_refused() -> Outcome {
    let (ssim, truth) = (Ssim::default(), Array2::zeros((3, 5)));
    assert_refused(
        FrameScore::new(truth.t(), truth.view(), &ssim),
        "[5, 3] where [3, 5]",
    );
    assert_refused(off_by(f32::NAN, &ssim), "NaN at [0, 0]");
    let empty = Array2::zeros((0, 5));
    assert_refused(
        FrameScore::new(empty.view(), empty.view(), &ssim),
        "no points",
    );
    assert_refused(
        FrameScore::of_ensemble(&[], truth.view(), &ssim),
        "no members",
    );

    let mut board = Scoreboard::default();
    assert_refused(board.scores(), "no frames");
    board.add(0, 0, off_by(1.0, &ssim)?)?;
    assert_refused(
        board.add(0, 1, off_by(1.0, &Ssim::new(2.0)?)?),
        "data range",
    );
    Ok(())
}
