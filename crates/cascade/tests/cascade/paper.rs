use std::sync::LazyLock;

use ndarray::Array2;
use whorls_cascade::{Cascade, CascadeError, LearnedForecaster, Model, Preset, Recipe, Result};
use whorls_core::{Assimilator, Estimate, Forecaster, Sampling};
use whorls_kalman::Upsampling;
use whorls_nn::{Backend, Budget};
use whorls_papers::{Refinement, Signal};
use whorls_spectral::Seed;

use crate::support::{OBSERVED, TRAINING, fit, flow, observe, rmse, score, unseen};

fn tiny(recipe: Recipe, per_level: bool) -> Recipe {
    let mut recipe = recipe.scaled_down();
    match &mut recipe.preset {
        Preset::Paper { networks, .. } => {
            (
                networks.corrector.widths,
                networks.per_level,
                networks.refinement.steps,
            ) = (vec![8, 16], per_level, 4);
            networks.preconditioning = networks.preconditioning.filter(|_| per_level);
            if let Some(forecaster) = &mut networks.forecaster {
                (forecaster.width, forecaster.layers, forecaster.modes) = (8, 2, 8);
            }
        }
        Preset::Edsr(network) => (network.features, network.blocks) = (16, 1),
        Preset::Bands { .. } => unreachable!(),
    }
    recipe.forecaster_optimizer = whorls_nn::AdamW {
        learning_rate: 2e-2,
        warm_up: 10,
        ..recipe.forecaster_optimizer
    };
    Recipe {
        batch: 4,
        forecaster_share: 0.5,
        ..recipe
    }
}

static PAPER: LazyLock<Model> = LazyLock::new(|| {
    fit(
        &TRAINING,
        &tiny(Recipe::paper(OBSERVED, Budget::Steps(300)), false),
    )
    .unwrap()
});

/// The estimates of the first three frames of an unseen trajectory.
fn start(model: &Model, members: usize) -> Result<Vec<Estimate>> {
    let mut filter = Cascade::new(model)?.with_sampling(Sampling::new(members, Seed::new(1)))?;
    observe(unseen(0))[..3]
        .iter()
        .map(|y| Ok(filter.assimilate(y.view())?))
        .collect()
}

fn reloaded(model: &Model) -> Result<Model> {
    let folder = tempfile::tempdir().unwrap();
    model.save(folder.path().join("model"))?;
    Model::load(folder.path().join("model"))
}

#[test]
fn training_lowers_the_loss_of_both_networks() -> Result<()> {
    // In the networks' units, predicting zero has a loss of one for either.
    for (name, stage) in &PAPER.provenance().unwrap().stages {
        assert!(stage.validation.unwrap() < 0.5, "{name}: {stage:?}");
    }
    assert_eq!(reloaded(&PAPER)?, *PAPER);
    Ok(())
}

#[test]
fn the_first_estimate_is_the_lifted_observation_and_a_missing_frame_is_the_forecast() -> Result<()>
{
    let (mut filter, y) = (Cascade::new(&PAPER)?, &observe(unseen(0))[0]);
    let first = filter.assimilate(y.view())?.mean;
    let coarse = flow().grid.resized(OBSERVED[0], OBSERVED[1])?;
    let lifted = whorls_spectral::Resampler::new(flow().grid, coarse)?
        .insert_modes(Array2::zeros((48, 64)).view(), y.view())?;
    assert!(rmse(first.view(), lifted.view()) < 1e-5);
    let forecast = LearnedForecaster::new(&PAPER, &Backend::cpu())?.forecast(first.view())?;
    assert!(
        rmse(
            filter
                .assimilate(Array2::from_elem(OBSERVED, f32::NAN).view())?
                .mean
                .view(),
            forecast.view()
        ) < 1e-5
    );
    Ok(())
}

#[test]
fn each_member_is_a_filter_of_its_own() -> Result<()> {
    let (alone, three) = (start(&PAPER, 0)?.remove(2), start(&PAPER, 3)?.remove(2));
    assert!(rmse(alone.mean.view(), three.members[0].view()) < 1e-5);
    let average = (&three.members[0] + &three.members[1] + &three.members[2]) / 3.0;
    assert!(rmse(average.view(), three.mean.view()) < 1e-5 && three.members[0] != three.members[2]);
    Ok(())
}

#[test]
fn every_ablation_changes_the_estimate_and_bad_ones_are_refused() -> Result<()> {
    let with = |change: fn(&mut Refinement)| {
        Ok::<_, CascadeError>(start(&PAPER.clone().refined(change)?, 0)?.remove(2).mean)
    };
    let published = with(|_| {})?;
    assert_eq!(with(|r| r.depth = Some(2))?, published);
    let changes: [fn(&mut Refinement); 5] = [
        |r| r.depth = Some(1),
        |r| r.signal = Signal::Forecast,
        |r| r.signal = Signal::Observation,
        |r| r.steps = 3,
        |r| r.eta = 0.0,
    ];
    for change in changes {
        assert_ne!(with(change)?, published);
    }
    assert!(with(|r| r.depth = Some(3)).is_err() && with(|r| r.steps = 1001).is_err());
    Ok(())
}

#[test]
fn one_shot_and_per_level_models_train_save_and_run() -> Result<()> {
    let budget = Budget::Steps(10);
    let one_shot = fit(&TRAINING, &tiny(Recipe::one_shot(OBSERVED, budget), false))?;
    let per_level = fit(&TRAINING, &tiny(Recipe::paper(OBSERVED, budget), true))?;
    let stages = |model: &Model| {
        model
            .provenance()
            .unwrap()
            .stages
            .keys()
            .cloned()
            .collect::<Vec<_>>()
    };
    assert_eq!(stages(&one_shot), ["corrector"]);
    assert_eq!(
        stages(&per_level),
        ["corrector-0", "corrector-1", "forecaster"]
    );
    for model in [one_shot, per_level] {
        assert_eq!(start(&reloaded(&model)?, 0)?, start(&model, 0)?);
    }
    Ok(())
}

#[test]
fn edsr_learns_to_interpolate() -> Result<()> {
    let model = fit(
        &TRAINING,
        &tiny(Recipe::edsr(OBSERVED, Budget::Steps(400)), false),
    )?;
    let edsr = score(Cascade::new(&reloaded(&model)?)?, unseen(0));
    let upsampling = score(Upsampling::new(flow().grid, OBSERVED)?, unseen(0));
    // Untrained, its error is the field's size, five times upsampling's.
    assert!(edsr < 1.6 * upsampling, "{edsr} against {upsampling}");
    assert!(
        start(&model, 1)
            .unwrap_err()
            .to_string()
            .contains("members")
    );
    let uneven = fit(
        &TRAINING,
        &tiny(Recipe::edsr([16, 16], Budget::Steps(1)), false),
    );
    assert!(uneven.unwrap_err().to_string().contains("EDSR"));
    Ok(())
}
