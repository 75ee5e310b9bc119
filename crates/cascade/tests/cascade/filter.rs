use ndarray::{Array2, Axis, s, stack};
use whorls_cascade::{Cascade, LearnedForecaster, Result};
use whorls_core::{Assimilator, Cause, Error, Estimate, Forecaster, Misfit, Sampling};
use whorls_kalman::{Insertion, Upsampling};
use whorls_nn::Backend;
use whorls_pde::Solver;
use whorls_spectral::{Resampler, Seed};

use crate::support::{MODEL, OBSERVED, flow, observe, rmse, score, unseen};

/// The estimate of frame 3 of an unseen trajectory.
fn fourth(trajectory: usize, sampling: Sampling) -> Result<Estimate> {
    let mut filter = Cascade::new(&MODEL)?.with_sampling(sampling)?;
    let estimates = observe(unseen(trajectory))
        .into_iter()
        .take(4)
        .map(|y| filter.assimilate(y.view()));
    Ok(estimates.last().unwrap()?)
}

#[test]
fn a_briefly_trained_cascade_beats_the_true_solver_with_insertion() -> Result<()> {
    let (grid, truth) = (flow().grid, unseen(0));
    let upsampling = score(Upsampling::new(grid, OBSERVED)?, truth);
    let solver = score(
        Insertion::new(Solver::new(flow()).unwrap(), grid, OBSERVED)?,
        truth,
    );
    let learned = score(
        Insertion::new(
            LearnedForecaster::new(&MODEL, &Backend::cpu())?,
            grid,
            OBSERVED,
        )?,
        truth,
    );
    let cascade = score(Cascade::new(&MODEL)?, truth);
    let scores =
        format!("upsampling {upsampling}, solver {solver}, learned {learned}, cascade {cascade}");
    assert!(
        learned < 1.15 * solver && cascade < solver && cascade < 0.5 * upsampling,
        "{scores}"
    );
    Ok(())
}

#[test]
fn the_mean_and_the_members_keep_the_observed_modes() -> Result<()> {
    let estimate = fourth(0, Sampling::new(2, Seed::new(1)))?;
    let mut restriction =
        Resampler::new(flow().grid, flow().grid.resized(OBSERVED[0], OBSERVED[1])?)?;
    for field in estimate.members.iter().chain([&estimate.mean]) {
        let inserted = restriction.insert_modes(field.view(), observe(unseen(0))[3].view())?;
        assert!(rmse(inserted.view(), field.view()) < 1e-5);
    }
    Ok(())
}

#[test]
fn a_member_depends_on_its_seed_and_index_alone() -> Result<()> {
    let draw = |members, seed| fourth(0, Sampling::new(members, Seed::new(seed)));
    let (none, one, many) = (draw(0, 1)?, draw(1, 1)?, draw(16, 1)?);
    assert_eq!(
        (&none.mean, &one.members[0]),
        (&many.mean, &many.members[0])
    );
    assert_ne!(many.members[0], many.members[1]);
    assert_ne!(draw(1, 2)?.members, one.members);
    Ok(())
}

#[test]
fn the_spread_of_the_members_matches_the_error() -> Result<()> {
    let (mut spread, mut error) = (0.0, 0.0);
    for truth in [unseen(0), unseen(1)] {
        let mut filter = Cascade::new(&MODEL)?.with_sampling(Sampling::new(2, Seed::new(1)))?;
        for (y, truth) in observe(truth).iter().zip(truth.outer_iter()) {
            let Estimate { mean, members, .. } = filter.assimilate(y.view())?;
            spread += rmse(members[0].view(), members[1].view()) / 2f32.sqrt();
            error += rmse(mean.view(), truth);
        }
    }
    // Two short trajectories are a small sample.
    assert!(
        (0.8..1.25).contains(&(spread / error)),
        "spread over skill {}",
        spread / error
    );
    Ok(())
}

#[test]
fn a_batch_gives_what_each_trajectory_gives_alone() -> Result<()> {
    let sampling = Sampling::new(1, Seed::new(1));
    let mut filter = Cascade::new(&MODEL)?.with_sampling(sampling)?;
    let (first, second) = (observe(unseen(0)), observe(unseen(1)));
    let mut estimates = Vec::new();
    for time in 0..4 {
        estimates = filter.assimilate_batch(
            stack![Axis(0), first[time], second[time]]
                .insert_axis(Axis(1))
                .view(),
        )?;
    }
    for (trajectory, estimate) in estimates.into_iter().enumerate() {
        let sampling = Sampling {
            first_trajectory: trajectory as u64,
            ..sampling
        };
        assert_eq!(estimate.into_only_channel()?, fourth(trajectory, sampling)?);
    }
    let alone = first[4].view().insert_axis(Axis(0)).insert_axis(Axis(0));
    let message = filter.assimilate_batch(alone).unwrap_err().to_string();
    assert!(message.contains("number of trajectories"), "{message}");
    Ok(())
}

#[test]
fn a_refused_observation_leaves_the_filter_as_it_was() -> Result<()> {
    let mut filter = Cascade::new(&MODEL)?;
    let mut last = None;
    for (frame, y) in (0..4).zip(observe(unseen(0))) {
        let infinite = Array2::from_elem(OBSERVED, f32::INFINITY);
        assert!(
            matches!(filter.assimilate(infinite.view()), Err(Error::NotFinite { frame: f }) if f == frame)
        );
        assert!(matches!(
            filter.assimilate(y.t()),
            Err(Error::WrongGrid { .. })
        ));
        last = Some(filter.assimilate(y.view())?);
    }
    assert_eq!(last, Some(fourth(0, Sampling::new(0, Seed::new(0)))?));
    Ok(())
}

#[test]
fn observations_in_other_units_never_make_it_diverge() -> Result<()> {
    for factor in [30.0, 1e30] {
        let mut filter = Cascade::new(&MODEL)?;
        for y in observe(unseen(0)) {
            let estimate = filter.assimilate((y * factor).view())?;
            assert!(estimate.mean.iter().all(|x| x.abs() < 100.0 * factor));
            assert!(estimate.misfit.unwrap().severe);
        }
    }
    Ok(())
}

#[test]
fn the_corrector_improves_on_the_insertion_that_it_starts_from() -> Result<()> {
    let forecaster = LearnedForecaster::new(&MODEL, &Backend::cpu())?;
    let uncorrected = score(
        Insertion::new(forecaster, flow().grid, OBSERVED)?,
        unseen(0),
    );
    let ratio = score(Cascade::new(&MODEL)?, unseen(0)) / uncorrected;
    assert!(ratio < 0.9, "{ratio}");
    Ok(())
}

#[test]
fn the_filter_keeps_to_the_rules_of_a_gpu_recording() -> Result<()> {
    let sampling = Sampling::new(2, Seed::new(1));
    let mut filter = Cascade::drawing(&MODEL, &Backend::strict(), sampling)?;
    let mut last = None;
    for y in &observe(unseen(0))[..4] {
        last = Some(filter.assimilate(y.view())?);
    }
    assert_eq!(last, Some(fourth(0, sampling)?));
    Ok(())
}

#[test]
fn a_missing_frame_gets_the_forecast() -> Result<()> {
    let (mut filter, missing) = (Cascade::new(&MODEL)?, Array2::from_elem(OBSERVED, f32::NAN));
    let first = filter.assimilate(observe(unseen(0))[0].view())?.mean;
    let forecast = LearnedForecaster::new(&MODEL, &Backend::cpu())?.forecast(first.view())?;
    assert!(
        rmse(
            filter.assimilate(missing.view())?.mean.view(),
            forecast.view()
        ) < 1e-5
    );
    Ok(())
}

#[test]
fn before_any_observation_the_estimate_is_the_climate() -> Result<()> {
    let mut filter = Cascade::new(&MODEL)?.with_sampling(Sampling::new(16, Seed::new(1)))?;
    let estimate = filter.assimilate(Array2::from_elem(OBSERVED, f32::NAN).view())?;
    let scales = &MODEL.scales()[0];
    assert!(estimate.mean.iter().all(|&x| x == scales.mean as f32));
    let spread = estimate.spread().unwrap().pow2().mean().unwrap().sqrt();
    // Sixteen fields of some thirty energetic modes each.
    assert!(
        (f64::from(spread) / scales.deviation - 1.0).abs() < 0.1,
        "{spread}"
    );
    Ok(())
}

#[test]
fn a_model_that_never_saw_gaps_keeps_what_is_observed_and_spreads_where_nothing_is() -> Result<()> {
    let mut filter = Cascade::new(&MODEL)?.with_sampling(Sampling::new(8, Seed::new(1)))?;
    let mut upsampling = Upsampling::new(flow().grid, OBSERVED)?;
    let mut sums = [0.0; 4];
    for (time, (mut y, truth)) in observe(unseen(0))
        .into_iter()
        .zip(unseen(0).outer_iter())
        .enumerate()
    {
        if time >= 10 {
            y.slice_mut(s![.., 4..10]).fill(f32::NAN);
        }
        let (estimate, lifted) = (
            filter.assimilate(y.view())?,
            upsampling.assimilate(y.view())?,
        );
        let mild = Misfit {
            cause: Cause::Gaps,
            severe: false,
        };
        assert_eq!(estimate.misfit, (time >= 10).then_some(mild));
        let spread = estimate.spread().unwrap();
        let terms = [
            rmse(estimate.mean.view(), truth),
            rmse(lifted.mean.view(), truth),
            spread.slice(s![.., 20..32]).sum(),
            spread.slice(s![.., 48..60]).sum(),
        ];
        sums = std::array::from_fn(|i| sums[i] + if time >= 10 { terms[i] } else { 0.0 });
    }
    assert!(
        sums[0] < 0.7 * sums[1] && sums[2] > 2.0 * sums[3],
        "{sums:?}"
    );
    Ok(())
}
