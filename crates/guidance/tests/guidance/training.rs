use std::ops::ControlFlow;

use ndarray::{Array4, s};
use whorls_guidance::{Case, Method, PriorModel, PriorRecipe, Sampling, Symmetries, train};
use whorls_io::Archive;
use whorls_nn::Backend;
use whorls_nn::Checkpoint;

use crate::{assert_refused, fit, toy_case, toy_frames, toy_recipe, white};

#[test]
fn the_network_learns_what_a_gaussian_misses_and_nothing_else() {
    let score = |f| {
        let mut recipe = toy_recipe(400);
        (recipe.optimizer.learning_rate, recipe.optimizer.warm_up) = (1e-2, 10);
        fit(&[toy_case("toy", &toy_frames(f))], &recipe)
            .unwrap()
            .provenance()
            .progress
            .validation
            .unwrap()
    };
    let (skewed, gaussian) = (score(|x| x.max(0.0).powi(2)), score(|x| x));
    assert!(skewed < 0.92, "{skewed}");
    assert!((gaussian - 1.0).abs() < 0.02, "{gaussian}");
}

#[test]
fn each_case_keeps_its_own_climate_through_the_file() {
    let (plain, scaled) = (toy_frames(|x| x), toy_frames(|x| 300.0 + 10.0 * x));
    let model = fit(
        &[toy_case("plain", &plain), toy_case("scaled", &scaled)],
        &toy_recipe(2),
    )
    .unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("prior.safetensors");
    model.save(&path).unwrap();
    let loaded = PriorModel::load(&path).unwrap();

    let [plain, scaled] =
        ["plain", "scaled"].map(|name| loaded.prior(name, &Backend::cpu()).unwrap());
    assert!((scaled.climate().deviation() / plain.climate().deviation() - 10.0).abs() < 1e-3);
    assert!((scaled.climate().mean()[[0, 0]] - 300.0).abs() < 1.0);
    let (observation, sampling) = (
        white((4, 6), 2) + 300.0,
        Sampling::new(Method::Conditional, 1),
    );
    let before = model
        .prior("scaled", &Backend::cpu())
        .unwrap()
        .sample(observation.view(), &sampling)
        .unwrap();
    let after = scaled.sample(observation.view(), &sampling).unwrap();
    // The spectrum is stored in single precision.
    assert!(
        (before - after)
            .iter()
            .all(|difference| difference.abs() < 1e-3)
    );
    assert_refused(loaded.prior("other", &Backend::cpu()), "plain, scaled");

    for missing in ["climate.1.power", "network.last.weight"] {
        let mut archive = Archive::load(&path).unwrap();
        archive.tensors.remove(missing).unwrap();
        archive.save(folder.path().join("damaged")).unwrap();
        assert_refused(
            PriorModel::load(folder.path().join("damaged")),
            "not a usable prior",
        );
    }
}

#[test]
fn a_stopped_run_continues_exactly() {
    let (frames, folder) = (toy_frames(f32::signum), tempfile::tempdir().unwrap());
    let (cases, recipe) = ([toy_case("toy", &frames)], toy_recipe(10));
    let checkpoint = Checkpoint::new(folder.path().join("checkpoint"));
    let run = |stop| {
        train(
            &cases,
            &recipe,
            &Backend::cpu(),
            Some(&checkpoint),
            |report| match report.progress.steps == stop {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            },
        )
    };
    assert_refused(run(5), "stopped");
    let [resumed, whole] = [run(0), fit(&cases, &recipe)].map(|model| {
        model.unwrap().save(folder.path().join("model")).unwrap();
        Archive::load(folder.path().join("model")).unwrap().tensors
    });
    assert_eq!(resumed, whole);
}

#[test]
fn data_and_settings_that_cannot_work_are_refused() {
    let (frames, recipe) = (toy_frames(|x| x), toy_recipe(1));
    let good = || toy_case("toy", &frames);
    let narrow = Case {
        frames: frames.slice(s![.., .., .., ..8]),
        ..toy_case("narrow", &frames)
    };
    assert_refused(fit(&[], &recipe), "no case");
    assert_refused(fit(&[good(), good()], &recipe), "two cases");
    assert_refused(fit(&[good(), narrow], &recipe), "frames of 8×8");
    assert_refused(
        fit(
            &[Case {
                symmetries: Symmetries::Eddy,
                ..good()
            }],
            &recipe,
        ),
        "do not fit",
    );
    assert_refused(
        fit(
            &[toy_case("toy", &Array4::from_elem((8, 1, 8, 8), 0.3))],
            &recipe,
        ),
        "does not vary",
    );
    assert_refused(
        fit(&[toy_case("toy", &(&frames * f32::NAN))], &recipe),
        "not finite",
    );
    assert_refused(
        fit(
            &[good()],
            &PriorRecipe {
                scale: 3,
                ..recipe.clone()
            },
        ),
        "do not tile",
    );
    assert_refused(
        fit(&[good()], &PriorRecipe { batch: 6, ..recipe }),
        "multiple of 4",
    );
}

#[test]
fn training_keeps_to_the_rules_of_a_recording() {
    let frames = toy_frames(f32::signum);
    let score = |backend| {
        let model = train(
            &[toy_case("toy", &frames)],
            &toy_recipe(3),
            &backend,
            None,
            |_| ControlFlow::Continue(()),
        );
        model.unwrap().provenance().progress.loss.unwrap()
    };
    // The strict backend takes one shard, so its sums are in another order.
    assert!((score(Backend::strict()) / score(Backend::cpu()) - 1.0).abs() < 1e-4);
}
