//! Estimates that look ahead, and members that are trajectories.

use ndarray::{Array2, Array3, Axis, Ix3};
use whorls_cascade::{Cascade, Result, Snapshot};
use whorls_core::{Estimate, Lag, Observations, Sampling, Smoother};
use whorls_spectral::Seed;

use crate::support::{MODEL, observe, rmse, smooth, unseen};

/// The observations of an unseen trajectory, in one frame out of `every`.
fn frames(every: usize) -> Result<Vec<Vec<Observations>>> {
    let instrument = &MODEL.instruments()?[0];
    let frame = |(time, y): (usize, Array2<f32>)| {
        Vec::from_iter((time % every == 0).then(|| instrument.reading(y)))
    };
    Ok(observe(unseen(0))
        .into_iter()
        .enumerate()
        .take(29)
        .map(frame)
        .collect())
}

fn errors(estimates: &[Estimate<Ix3>]) -> Vec<f32> {
    let pairs = estimates.iter().zip(unseen(0).into_outer_iter());
    pairs
        .map(|(estimate, truth)| rmse(estimate.mean.index_axis(Axis(0), 0), truth))
        .collect()
}

fn filter() -> Result<Cascade> {
    Cascade::new(&MODEL)?.with_sampling(Sampling::new(1, Seed::new(1)))
}

#[test]
fn later_observations_fill_the_frames_between_two() -> Result<()> {
    let [causal, smoothed] = [Lag::default(), Lag::All].map(|lag| -> Result<f32> {
        Ok(errors(&smooth(Cascade::new(&MODEL)?, lag, frames(4)?)?)
            .iter()
            .sum())
    });
    let ratio = smoothed? / causal?;
    assert!(ratio < 0.9, "{ratio}");
    Ok(())
}

#[test]
fn members_between_two_observations_keep_to_the_smoothed_mean() -> Result<()> {
    let estimates = smooth(filter()?, Lag::All, frames(4)?)?;
    let spread = |each: &Estimate<Ix3>| {
        (&each.members[0] - &each.mean)
            .pow2()
            .mean()
            .unwrap()
            .sqrt()
    };
    let ratio = estimates.iter().map(spread).sum::<f32>() / errors(&estimates).iter().sum::<f32>();
    assert!((0.7..1.4).contains(&ratio), "{ratio}");
    Ok(())
}

#[test]
fn later_observations_improve_the_cold_start() -> Result<()> {
    let [causal, smoothed] = [Lag::default(), Lag::All].map(|lag| -> Result<f32> {
        Ok(errors(&smooth(Cascade::new(&MODEL)?, lag, frames(1)?)?)[0])
    });
    let ratio = smoothed? / causal?;
    assert!(ratio < 0.9, "{ratio}");
    Ok(())
}

#[test]
fn observations_beyond_the_lag_change_nothing() -> Result<()> {
    let (whole, lag) = (frames(2)?[..12].to_vec(), Lag::Frames(3));
    let mut other = whole.clone();
    other[8][0].values *= 1.1;
    let [a, b] = [
        smooth(filter()?, lag, whole)?,
        smooth(filter()?, lag, other)?,
    ];
    assert!(a[..5] == b[..5] && a[7] != b[7]);
    Ok(())
}

#[test]
fn a_saved_state_continues_a_lagged_run_exactly() -> Result<()> {
    let (frames, lag) = (frames(2)?[..12].to_vec(), Lag::Frames(3));
    let (mut smoother, mut parts) = (filter()?.lagged(lag)?, Vec::new());
    for (time, frame) in (0..).zip(frames.clone()) {
        parts.extend(smoother.push(time, frame)?);
        if let [state] = &smoother.snapshots()?[..] {
            let state = Snapshot::from_bytes(&state.to_bytes()?)?;
            let refusal = filter()?.resume(&state)?.lagged(Lag::default()).err();
            assert!(refusal.unwrap().to_string().contains("lag of 3"));
            smoother = filter()?.resume(&state)?.lagged(lag)?;
        }
    }
    assert!(parts[..] == smooth(filter()?, lag, frames)?[..9]);
    Ok(())
}

#[test]
fn a_member_departs_from_the_mean_as_steadily_as_the_truth_does() -> Result<()> {
    let estimates = smooth(filter()?, Lag::default(), frames(1)?)?;
    let correlation = |departures: Vec<Array3<f32>>| {
        let cosine = |pair: &[Array3<f32>]| {
            (&pair[0] * &pair[1]).sum() / (pair[0].pow2().sum() * pair[1].pow2().sum()).sqrt()
        };
        departures.windows(2).map(cosine).sum::<f32>() / (departures.len() - 1) as f32
    };
    let truths = estimates.iter().zip(unseen(0).into_outer_iter());
    let of_truth = correlation(
        truths
            .map(|(estimate, truth)| &estimate.mean - &truth)
            .collect(),
    );
    let of_member = correlation(
        estimates
            .iter()
            .map(|each| &each.mean - &each.members[0])
            .collect(),
    );
    assert!(
        (of_member - of_truth).abs() < 0.15,
        "{of_member} for {of_truth}"
    );
    Ok(())
}
