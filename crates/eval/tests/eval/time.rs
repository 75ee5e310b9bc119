//! Lag correlations, and scores by lead time.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use ndarray::{Array2, Array3, Array5, Axis as Along, s};
use whorls_eval::{EvaluateOptions, evaluate};
use whorls_io::Axis;

use crate::aligned::{Data, HOURS, score_with};
use crate::any_data::file;
use crate::{Outcome, assert_refused, files, noise};

/// Series `[series, 40, 1, 12, 20]` of unit variance, with this correlation from frame to frame.
fn red_noise(series: usize, correlation: f32, seed: u64) -> Array5<f32> {
    let mut values = noise((series, 40, 1, 12, 20), seed);
    let fresh = (1.0 - correlation * correlation).sqrt();
    values.accumulate_axis_inplace(Along(1), |before, x| *x = correlation * before + fresh * *x);
    values
}

#[test]
fn errors_and_members_have_their_own_lag_correlations() -> Outcome {
    let mut truth = noise((40, 1, 12, 20), 1);
    let departures = red_noise(4, 0.3, 2);
    let mean = departures.mean_axis(Along(0)).ok_or("no members")?;
    let members = departures - mean + red_noise(1, 0.9, 3) + &truth;
    truth.slice_mut(s![..;3, .., .., ..4]).fill(f32::NAN);
    let report = evaluate(&file(&members), &file(&truth), Default::default())?;
    // Both standard errors, √((1 − ρ²) / n), are near 0.005.
    let found = &report.diagnostics;
    assert_abs_diff_eq!(
        found.error_lag_correlation.ok_or("none")?,
        0.9,
        epsilon = 0.02
    );
    assert_abs_diff_eq!(
        found.member_lag_correlation.ok_or("none")?,
        0.3,
        epsilon = 0.02
    );
    assert!(report.to_string().contains("of the members"));

    let biased = evaluate(&file(&(&truth + 1.0)), &file(&truth), Default::default())?.diagnostics;
    assert_abs_diff_eq!(
        biased.error_lag_correlation.ok_or("none")?,
        1.0,
        epsilon = 1e-9
    );
    assert_eq!(biased.member_lag_correlation, None);
    Ok(())
}

#[test]
fn leads_count_from_the_estimates_own_end() -> Outcome {
    let hours = |data: Data, first| data.along(Axis::Time, HOURS, first, 1.0);
    // The estimate has hours 2 to 9, of which 6 to 9 are a forecast. The truth ends at hour 8.
    let truth = hours(Data::of(Array3::zeros((9, 4, 6))), 0.0).map(|_, _| 1.0);
    let estimate = hours(Data::of(Array3::zeros((8, 4, 6))), 2.0);
    let estimate = estimate.map(|(time, ..), _| 1.0 + time as f32);
    let spread = estimate.clone().map(|_, _| 2.0);
    let folder = tempfile::tempdir()?;
    let spread = spread.write(&folder.path().join("spread.nc"))?;
    let with = |forecast| {
        let options = EvaluateOptions {
            forecast,
            spread: Some(&spread),
            ..Default::default()
        };
        score_with(&estimate, &truth, options)
    };
    let report = with(4)??;
    let found = report.by_lead.iter().map(|own| (own.lead, own.rmse_pooled));
    assert_eq!(found.collect::<Vec<_>>(), [(1, 4.0), (2, 5.0), (3, 6.0)]);
    assert_eq!(report.by_lead[0].spread_skill, Some(0.5));
    let table = report.to_string();
    assert!(
        table.contains("RMSE, lead 2         5.000      spread / skill 0.4000"),
        "{table}"
    );
    assert!(with(0)??.by_lead.is_empty());
    assert_refused(with(1)?, "no frames of the forecast");
    assert_refused(with(9)?, "the estimate has 8");
    Ok(())
}

#[test]
fn leads_pool_trajectories_and_score_the_members() -> Outcome {
    // Two members lie 1 on either side of a mean that errs by 1 in one run and by 7 in the other.
    let folder = tempfile::tempdir()?;
    let level = |value: usize| Array2::from_elem((4, 6), value as f32);
    let truth = files::file(&folder.path().join("truth"), &[2, 3], |_| level(1));
    let members = files::file(&folder.path().join("members"), &[2, 2, 3], |at| {
        level(2 * at.member + at.time * (1 + 6 * at.trajectory))
    });
    let options = EvaluateOptions {
        forecast: 2,
        ..Default::default()
    };
    let report = evaluate(&members?, &truth?, options)?;
    assert_eq!(report.by_lead.len(), 2);
    for (scores, rmse) in report.by_lead.iter().zip([5.0, 10.0]) {
        assert_relative_eq!(scores.rmse_pooled, rmse, max_relative = 1e-12);
        let ratio = scores.spread_skill.ok_or("none")?;
        assert_relative_eq!(ratio, 3f64.sqrt() / rmse, max_relative = 1e-12);
    }
    Ok(())
}
