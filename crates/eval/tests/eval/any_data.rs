//! Scores of data with land, several channels, any units, and a stated spread.

use approx::assert_relative_eq;
use ndarray::{Array, Array4, ArrayRef, Axis, Dimension, s, stack};
use whorls_eval::{EvaluateOptions, Report, Ssim, evaluate};
use whorls_io::{FieldReader, FieldWriter, Layout};

use crate::{Outcome, assert_refused, noise};

/// `[time, channel, y, x]`, with any members in front, as a file that may have gaps.
pub(crate) fn file<D: Dimension>(values: &ArrayRef<f32, D>) -> FieldReader {
    let (path, shape) = (tempfile::NamedTempFile::new().unwrap(), values.shape());
    let &[frames, channels, ny, nx] = shape.last_chunk().unwrap();
    let members = (shape.len() == 5).then(|| shape[0]);
    let layout = Layout {
        members,
        trajectories: Some(1),
        frames,
        channels: Some(channels),
        ny,
        nx,
    };
    let writer = FieldWriter::create(&path, layout).unwrap().with_gaps();
    let fields = values.to_shape((values.len() / (ny * nx), ny, nx)).unwrap();
    for (index, field) in layout.indices().zip(fields.outer_iter()) {
        writer.write(index, field).unwrap();
    }
    writer.finish().unwrap();
    FieldReader::open(&path).unwrap().with_gaps()
}

fn score<D: Dimension>(
    estimate: &ArrayRef<f32, D>,
    truth: &ArrayRef<f32, ndarray::Ix4>,
) -> whorls_eval::Result<Report> {
    evaluate(&file(estimate), &file(truth), EvaluateOptions::default())
}

/// Four members, and the truth that they scatter about.
fn ensemble(channels: usize) -> (Array<f32, ndarray::Ix5>, Array4<f32>) {
    let truth = noise((5, channels, 14, 30), 1);
    (noise((4, 5, channels, 14, 30), 2) * 0.3 + &truth, truth)
}

#[test]
fn land_is_scored_as_if_it_were_cut_away() -> Outcome {
    let (mut members, mut truth) = ensemble(1);
    let sea = score(
        &members.slice(s![.., .., .., .., 9..]),
        &truth.slice(s![.., .., .., 9..]),
    )?;
    truth.slice_mut(s![.., .., .., ..9]).fill(f32::NAN);
    members.slice_mut(s![.., .., .., .., ..4]).fill(f32::NAN);
    let coast = score(&members, &truth)?;

    let [found, expected] = [&coast, &sea].map(serde_json::to_value).map(Result::unwrap);
    for key in
        "rmse_mean rmse_pooled rmse_relative ssim crps spread_skill member_rmse_mean displacement"
            .split(' ')
    {
        // Only the order of the sums differs.
        assert_relative_eq!(
            found[key].as_f64().unwrap(),
            expected[key].as_f64().unwrap(),
            max_relative = 1e-10
        );
    }
    assert_eq!(found["rank_histogram"], expected["rank_histogram"]);
    assert_eq!(
        (coast.share_left_out, &coast.diagnostics.rmse_by_mode),
        (0.3, &None)
    );
    assert!(coast.omitted.contains_key("rmse_by_mode") && sea.omitted.is_empty());

    members[[2, 3, 0, 6, 20]] = f32::NAN;
    assert_refused(
        score(&members, &truth),
        "NaN at [6, 20] of frame 3 of trajectory 0, member 2",
    );
    Ok(())
}

#[test]
fn moving_gaps_weigh_each_known_point_once() -> Outcome {
    let mut truth = Array4::<f32>::zeros((3, 1, 2, 4));
    let estimate = Array4::from_shape_fn(truth.dim(), |(time, ..)| 1.0 + time as f32);
    truth.slice_mut(s![1, .., .., ..]).fill(f32::NAN);
    truth.slice_mut(s![2, .., 0, ..]).fill(f32::NAN);
    let report = score(&estimate, &truth)?;
    assert_eq!(
        (
            &report.times_left_out[..],
            &report.scores.rmse_over_time[..]
        ),
        (&[1][..], &[1.0, 3.0][..])
    );
    assert_relative_eq!(
        report.scores.rmse_pooled,
        (44.0_f64 / 12.0).sqrt(),
        max_relative = 1e-14
    );

    truth.slice_mut(s![.., .., .., 1]).fill(f32::NAN);
    let report = score(&estimate, &truth)?;
    assert!(report.scores.ssim.is_none() && report.to_string().contains("every window"));
    assert_refused(score(&estimate, &(truth * f32::NAN)), "no frames");
    Ok(())
}

#[test]
fn units_and_offset_change_no_relative_score() -> Outcome {
    let (members, truth) = ensemble(1);
    let relative = |report: Report| {
        let ratio = report
            .scores
            .ensemble
            .and_then(|ensemble| ensemble.spread_skill);
        [report.rmse_relative, report.scores.ssim, ratio].map(Option::unwrap)
    };
    let usual = relative(score(&members, &truth)?);
    for (scale, offset) in [(1e-5, 0.0), (1.0, 300.0)] {
        let changed = relative(score(
            &(&members * scale + offset),
            &(&truth * scale + offset),
        )?);
        // Values near 300 are rounded to 3e-5.
        assert_relative_eq!(&changed[..], &usual[..], max_relative = 1e-4);
    }
    Ok(())
}

#[test]
fn each_channel_is_scored_alone_and_counts_equally() -> Outcome {
    let (mut members, mut truth) = ensemble(2);
    truth
        .slice_mut(s![.., 1, .., ..])
        .mapv_inplace(|value| 1e4 * value);
    members
        .slice_mut(s![.., .., 1, .., ..])
        .mapv_inplace(|value| 2e4 * value);
    let both = score(&members, &truth)?;
    let alone = [0, 1].map(|c| {
        score(
            &members.slice(s![.., .., c..=c, .., ..]),
            &truth.slice(s![.., c..=c, .., ..]),
        )
        .unwrap()
    });
    for (channel, alone) in both.channels.iter().zip(&alone) {
        assert_eq!(
            (&channel.scores, &channel.diagnostics),
            (&alone.scores, &alone.diagnostics)
        );
    }
    let mean = |score: fn(&Report) -> f64| (score(&alone[0]) + score(&alone[1])) / 2.0;
    assert_eq!(
        both.rmse_relative,
        Some(mean(|report| report.rmse_relative.unwrap()))
    );
    assert_relative_eq!(
        both.scores.rmse_pooled.powi(2),
        mean(|report| report.scores.rmse_pooled.powi(2)),
        max_relative = 1e-12
    );
    assert!(both.to_string().contains("\nchannel 1\n  RMSE, mean"));
    Ok(())
}

#[test]
fn a_stated_spread_is_compared_with_the_error() -> Outcome {
    let truth = Array4::<f32>::ones((3, 1, 4, 6));
    let with = |estimate: FieldReader, spread: f32| {
        let spread = file(&(&truth * spread));
        let options = EvaluateOptions {
            spread: Some(&spread),
            ssim: Some(Ssim::default()),
            ..Default::default()
        };
        evaluate(&estimate, &file(&truth), options)
    };
    let scores = with(file(&(&truth + 4.0)), 3.0)?
        .scores
        .spread
        .ok_or("no spread")?;
    assert_eq!((scores.spread_rms, scores.spread_skill), (3.0, Some(0.75)));
    assert_refused(with(file(&truth), -1.0), "holds -1");
    assert_refused(
        with(file(&stack![Axis(0), truth, truth]), 1.0),
        "an ensemble has its own",
    );
    Ok(())
}
