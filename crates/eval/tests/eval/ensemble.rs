//! Scores of ensembles.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use ndarray::{Array2, Array3, array, s};
use whorls_eval::{EnsembleScores, FrameScore, Scoreboard, Scores, Ssim};

use crate::{Outcome, noise};

fn score(members: &Array3<f32>, truth: &Array2<f32>) -> Outcome<(Scores, EnsembleScores)> {
    let members: Vec<_> = members.outer_iter().collect();
    let mut board = Scoreboard::default();
    board.add(
        0,
        0,
        FrameScore::of_ensemble(&members, truth.view(), &Ssim::default())?,
    )?;
    let scores = board.scores()?;
    let ensemble = scores.ensemble.ok_or("no ensemble scores")?;
    Ok((scores, ensemble))
}

#[test]
fn four_symmetric_members_have_known_scores() -> Outcome {
    let (scores, ensemble) = score(
        &array![[[1.0]], [[-1.5]], [[1.5]], [[-1.0]]],
        &array![[0.0]],
    )?;
    assert_eq!((scores.rmse_pooled, ensemble.spread_skill), (0.0, None));
    assert_eq!(
        (ensemble.member_rmse_mean, ensemble.member_rmse_pooled),
        (1.25, 1.625_f64.sqrt())
    );
    // The biased estimator would give 0.5625.
    assert_relative_eq!(
        ensemble.crps.ok_or("no CRPS")?,
        1.0 / 3.0,
        max_relative = 1e-14
    );
    Ok(())
}

#[test]
fn crps_matches_the_sum_over_pairs_at_every_size() -> Outcome {
    let truth = noise((9, 15), 0);
    for m in (2..20).chain([33, 100]) {
        let members = noise((m, 9, 15), m as u64);
        let mut expected = 0.0;
        for ((y, x), &truth) in truth.indexed_iter() {
            let values = members.slice(s![.., y, x]).mapv(f64::from);
            let distances = |from: f64| values.mapv(|value| (value - from).abs()).sum();
            let pairs = values.mapv(distances).sum();
            expected += distances(truth.into()) / m as f64 - pairs / (2 * m * (m - 1)) as f64;
        }
        // The same terms, summed in another order.
        let crps = score(&members, &truth)?.1.crps.ok_or("no CRPS")?;
        assert_relative_eq!(crps, expected / truth.len() as f64, max_relative = 1e-12);
    }
    Ok(())
}

#[test]
fn a_calibrated_ensemble_scores_alike_at_any_size() -> Outcome {
    let truth = noise((200, 300), 0);
    for m in [2, 3, 8] {
        let (scores, ensemble) = score(&noise((m, 200, 300), 1), &truth)?;
        // 60,000 points leave a sampling error of at most 0.005; the tolerance is three times that.
        let near =
            |found: f64, expected: f64| assert_abs_diff_eq!(found, expected, epsilon = 0.015);
        near(ensemble.spread_skill.ok_or("no spread")?, 1.0);
        near(
            ensemble.crps.ok_or("no CRPS")?,
            std::f64::consts::PI.sqrt().recip(),
        );
        near(ensemble.member_rmse_pooled, 2_f64.sqrt());
        near(scores.rmse_pooled, (1.0 + 1.0 / m as f64).sqrt());
    }
    Ok(())
}

#[test]
fn one_member_has_no_spread() -> Outcome {
    let (scores, ensemble) = score(&noise((1, 4, 6), 1), &noise((4, 6), 2))?;
    assert_eq!((ensemble.spread_skill, ensemble.crps), (None, None));
    assert_eq!(ensemble.member_rmse_mean, scores.rmse_mean);
    Ok(())
}
