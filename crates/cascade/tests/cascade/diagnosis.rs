use ndarray::{Array2, ArrayView3, Axis, concatenate, s};
use whorls_cascade::{Cascade, CascadeError, OnMisfit, Result};
use whorls_core::{Assimilator, Cause, Error, Estimate, Misfit, Persistence};
use whorls_kalman::Insertion;
use whorls_spectral::{Draw, Resampler, Seed};

use crate::support::{MODEL, OBSERVED, TRAINING, fit, flow, observe, recipe, rmse, unseen};

fn run(observations: &[Array2<f32>], on_misfit: OnMisfit) -> Result<Vec<Estimate>> {
    let mut filter = Cascade::new(&MODEL)?.on_misfit(on_misfit);
    observations
        .iter()
        .map(|y| Ok(filter.assimilate(y.view())?))
        .collect()
}

/// The cause that the last frame of `truth` is given.
fn last_cause(truth: ArrayView3<f32>) -> Result<Option<Cause>> {
    let last = run(&observe(truth), OnMisfit::Linear)?.pop().unwrap();
    Ok(last.misfit.map(|misfit| misfit.cause))
}

#[test]
fn observations_that_fit_raise_no_misfit() -> Result<()> {
    for trajectory in 0..2 {
        let estimates = run(&observe(unseen(trajectory)), OnMisfit::Fail)?;
        assert!(estimates.iter().all(|estimate| estimate.misfit.is_none()));
    }
    Ok(())
}

#[test]
fn each_mistake_is_given_its_cause() -> Result<()> {
    let truth = unseen(0);
    assert_eq!(
        last_cause(truth.slice(s![.., ..;-1, ..]))?,
        Some(Cause::Reversed)
    );
    assert_eq!(
        last_cause(truth.slice(s![..;-1, .., ..]))?,
        Some(Cause::Reversed)
    );
    assert!(matches!(
        last_cause(truth.slice(s![..;2, .., ..]))?,
        Some(Cause::TimeStep(1.5..2.2))
    ));
    assert!(matches!(
        last_cause((&truth * 0.01).view())?,
        Some(Cause::Units(0.005..0.02))
    ));
    assert!(matches!(
        last_cause((&truth + 20.0).slice(s![..1, .., ..]))?,
        Some(Cause::Offset(_))
    ));

    let mut stream = Seed::new(1).stream(Draw::Test);
    let size = 0.2 * MODEL.scales()[0].deviation;
    let noisy = observe(truth)
        .into_iter()
        .map(|y| y.mapv(|x| x + (size * stream.normal()) as f32));
    let last = run(&noisy.collect::<Vec<_>>(), OnMisfit::Linear)?
        .pop()
        .unwrap();
    assert_eq!(last.misfit.map(|misfit| misfit.cause), Some(Cause::Noise));
    Ok(())
}

#[test]
fn a_severe_misfit_gives_the_linear_analysis_or_an_error() -> Result<()> {
    let observations = observe(unseen(0).slice(s![..8, ..;-1, ..]));
    let lifted = Insertion::new(Persistence, flow().grid, OBSERVED)?
        .assimilate(observations[7].view())?
        .mean;
    let [upsampled, own] = [OnMisfit::Linear, OnMisfit::Continue]
        .map(|choice| run(&observations, choice).unwrap().remove(7));
    assert!(upsampled.misfit.unwrap().severe && own.misfit.unwrap().severe);
    assert!(
        rmse(upsampled.mean.view(), lifted.view()) < 1e-5
            && rmse(own.mean.view(), lifted.view()) > 1e-2
    );
    assert!(matches!(
        run(&observations, OnMisfit::Fail),
        Err(CascadeError::Core(Error::Misfit { frame: 1, .. }))
    ));
    Ok(())
}

#[test]
fn the_filter_starts_again_where_two_runs_were_joined() -> Result<()> {
    let joined = concatenate![Axis(0), unseen(0), unseen(1)];
    let estimates = run(&observe(joined.view()), OnMisfit::Linear)?;
    let misfits = estimates
        .iter()
        .enumerate()
        .filter_map(|(time, estimate)| Some((time, estimate.misfit?.cause)));
    assert_eq!(misfits.collect::<Vec<_>>(), [(30, Cause::Jump)]);
    Ok(())
}

#[test]
fn a_model_that_has_learned_nothing_says_so() -> Result<()> {
    let mut recipe = recipe(4);
    recipe.optimizer.learning_rate = 1.0;
    recipe.seeks_equation = false;
    let estimate =
        Cascade::new(&fit(&TRAINING, &recipe)?)?.assimilate(observe(unseen(0))[0].view())?;
    assert_eq!(
        estimate.misfit.map(|misfit| misfit.cause),
        Some(Cause::Untrained)
    );
    Ok(())
}

#[test]
fn a_stuck_sensor_and_a_repeated_frame_are_named() -> Result<()> {
    let causes = |observations: &[Array2<f32>]| -> Result<Vec<_>> {
        let estimates = run(observations, OnMisfit::Linear)?;
        Ok(estimates
            .iter()
            .map(|estimate| Some(estimate.misfit?.cause))
            .collect())
    };
    let mut stuck = observe(unseen(0));
    stuck[10..].iter_mut().for_each(|y| y[[5, 7]] = 0.25);
    let found = causes(&stuck)?;
    assert!(found[..10].iter().all(Option::is_none), "{found:?}");
    assert!(
        found[20..].iter().all(|&cause| cause == Some(Cause::Stuck)),
        "{found:?}"
    );

    let mut repeated = observe(unseen(0));
    repeated.insert(12, repeated[11].clone());
    assert_eq!(causes(&repeated)?[12], Some(Cause::Stuck));
    Ok(())
}

#[test]
fn rounded_observations_are_no_stuck_ones() -> Result<()> {
    let quantum = 0.02 * MODEL.scales()[0].deviation as f32;
    let rounded = |y: Array2<f32>| y.mapv(|y| (y / quantum).round() * quantum);
    let observations: Vec<_> = observe(unseen(0)).into_iter().map(rounded).collect();
    run(&observations, OnMisfit::Fail).map(drop)
}

#[test]
fn unexpected_noise_is_found_and_filtered() -> Result<()> {
    let mut stream = Seed::new(2).stream(Draw::Test);
    let size = 0.1 * MODEL.scales()[0].deviation;
    let noisy = |y: Array2<f32>| y.mapv(|y| y + (size * stream.normal()) as f32);
    let observations: Vec<_> = observe(unseen(0)).into_iter().map(noisy).collect();
    let coarse = flow().grid.resized(OBSERVED[0], OBSERVED[1])?;
    let (mut modes, exact) = (Resampler::new(flow().grid, coarse)?, observe(unseen(0)));
    let estimates = run(&observations, OnMisfit::Linear)?;
    let (mut own, mut observed) = (0.0, 0.0);
    for (time, Estimate { mean, misfit, .. }) in estimates.iter().enumerate().skip(15) {
        let mild = Misfit {
            cause: Cause::Noise,
            severe: false,
        };
        assert_eq!(*misfit, Some(mild));
        // What taking on the true modes, or the noisy ones, would change.
        let [right, noisy] = [&exact, &observations]
            .map(|all| modes.insert_modes(mean.view(), all[time].view()).unwrap());
        own += rmse(mean.view(), right.view());
        observed += rmse(noisy.view(), right.view());
    }
    assert!(own < 0.9 * observed, "{own} against {observed}");
    Ok(())
}
