use std::ops::ControlFlow;
use std::path::Path;

use ndarray::{Array4, Axis, s};
use whorls_cascade::{
    Cascade, CascadeError, LearnedForecaster, Model, Networks, Recipe, Result, Training, train,
};
use whorls_core::{Assimilator, Forecaster};
use whorls_io::Archive;
use whorls_nn::{Arrays, Backend, Checkpoint, Symmetry};
use whorls_spectral::Resampler;

use crate::support::{MODEL, TRAINING, fit, flow, observe, recipe, rmse, score, unseen};

fn weights(model: &Model, folder: &Path) -> Result<Arrays> {
    model.save(folder.join("weights"))?;
    Ok(Archive::load(folder.join("weights"))?.tensors)
}

/// Trains with a checkpoint, and stops after `steps` more steps.
fn run(frames: &Array4<f32>, recipe: &Recipe, checkpoint: &Path, mut steps: u64) -> Result<Model> {
    train(
        frames.view(),
        recipe,
        &Backend::cpu(),
        Some(&Checkpoint::new(checkpoint)),
        |_| {
            steps -= 1;
            if steps == 0 {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        },
    )
}

#[test]
fn a_run_that_stops_in_either_stage_resumes_exactly() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let checkpoint = folder.path().join("run.checkpoint");
    let recipe = |steps| Recipe {
        seeks_equation: false,
        ..recipe(steps)
    };
    // Within the forecaster, at its end, and twice within the corrector, once its pool has cycled.
    for steps in [7, 13, 3, 9] {
        assert!(matches!(
            run(&TRAINING, &recipe(40), &checkpoint, steps),
            Err(CascadeError::Train(whorls_nn::TrainError::Stopped))
        ));
    }
    let resumed = run(&TRAINING, &recipe(40), &checkpoint, 9)?;
    assert_eq!(
        weights(&resumed, folder.path())?,
        weights(&fit(&TRAINING, &recipe(40))?, folder.path())?
    );

    let other_data = 2.0 * &*TRAINING;
    assert!(matches!(
        run(&other_data, &recipe(40), &checkpoint, 1),
        Err(CascadeError::Train(whorls_nn::TrainError::OtherRun(_)))
    ));
    assert!(matches!(
        run(&TRAINING, &recipe(50), &checkpoint, 1),
        Err(CascadeError::Train(whorls_nn::TrainError::OtherRun(_)))
    ));
    assert!(
        Model::load(&checkpoint)
            .unwrap_err()
            .to_string()
            .contains("it is a checkpoint")
    );
    Ok(())
}

#[test]
fn a_run_with_an_equation_resumes_exactly_and_keeps_to_the_rules_of_a_gpu_recording() -> Result<()>
{
    let folder = tempfile::tempdir().unwrap();
    let checkpoint = folder.path().join("run.checkpoint");
    assert!(run(&TRAINING, &recipe(20), &checkpoint, 11).is_err());
    let resumed = run(&TRAINING, &recipe(20), &checkpoint, 99)?;
    let Networks::Bands(networks) = &resumed.config().networks else {
        unreachable!("the recipe is the default one");
    };
    assert!(networks.equation.is_some() && networks.forcing_inference.is_some());
    assert_eq!(
        weights(&resumed, folder.path())?,
        weights(&fit(&TRAINING, &recipe(20))?, folder.path())?
    );
    // It sums a batch in one piece, as a GPU does, so its weights differ by rounding.
    let go_on = |_: whorls_nn::Report| ControlFlow::Continue(());
    let strict = train(
        TRAINING.view(),
        &recipe(20),
        &Backend::strict(),
        None,
        go_on,
    )?;
    assert_eq!(strict.config(), resumed.config());
    Ok(())
}

#[test]
fn without_an_equation_the_quadratic_operator_learns_the_flow() -> Result<()> {
    let model = fit(
        &TRAINING,
        &Recipe {
            seeks_equation: false,
            forecaster_share: 0.9,
            ..recipe(440)
        },
    )?;
    assert!(model.equation().is_none());
    let (now, next) = (
        unseen(0).index_axis_move(Axis(0), 0),
        unseen(0).index_axis_move(Axis(0), 1),
    );
    let forecast = LearnedForecaster::new(&model, &Backend::cpu())?.forecast(now)?;
    // The forcing makes a third of the change.
    assert!(rmse(forecast.view(), next) < 0.5 * rmse(now, next));
    Ok(())
}

#[test]
fn the_result_does_not_depend_on_the_number_of_threads() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        weights(&pool.install(|| fit(&TRAINING, &recipe(8)))?, folder.path())
    });
    assert_eq!(one?, three?);
    Ok(())
}

#[test]
fn the_forecaster_confirms_the_reflections_of_vorticity_and_no_others() {
    let symmetry = |flip_y, flip_x| Symmetry {
        transpose: false,
        flip_y,
        flip_x,
        negate: flip_y != flip_x,
    };
    let expected = [
        symmetry(false, false),
        symmetry(true, true),
        symmetry(true, false),
        symmetry(false, true),
    ];
    assert_eq!(MODEL.provenance().unwrap().symmetries, expected);
}

#[test]
fn the_units_and_offset_of_the_data_do_not_matter() -> Result<()> {
    let relative = |scale: f32, offset: f32| -> Result<f32> {
        let model = fit(&(&*TRAINING * scale + offset), &recipe(100))?;
        Ok(score(Cascade::new(&model)?, (&unseen(0) * scale + offset).view()) / scale)
    };
    let plain = relative(1.0, 0.0)?;
    for changed in [relative(1e-5, 0.0)?, relative(1.0, 300.0)?] {
        assert!(
            (changed / plain - 1.0).abs() < 0.05,
            "{changed} against {plain}"
        );
    }
    Ok(())
}

#[test]
fn odd_uneven_and_one_row_grids_train_and_run() -> Result<()> {
    for (ny, nx, observed) in [
        (45, 63, [9, 21]),
        (48, 60, [7, 5]),
        (1, 64, [1, 8]),
        (48, 64, [48, 16]),
        (4, 4, [1, 1]),
    ] {
        let (grid, mut frames) = (flow().grid, Array4::zeros((1, 8, ny, nx)));
        let mut resampler = Resampler::new(grid, grid.resized(ny, nx)?)?;
        for time in 0..8 {
            let frame = resampler.apply(TRAINING.slice(s![0, time, .., ..]))?;
            frames.slice_mut(s![0, time, .., ..]).assign(&frame);
        }
        let model = fit(
            &frames,
            &Recipe {
                observed,
                ..recipe(4)
            },
        )?;
        let estimate = Cascade::new(&model)?.assimilate(ndarray::Array2::zeros(observed).view())?;
        assert_eq!(estimate.mean.dim(), (ny, nx));
    }
    Ok(())
}

#[test]
fn data_that_cannot_be_learned_is_refused_with_the_reason() {
    let mut infinite = TRAINING.clone();
    infinite[[7, 39, 0, 0]] = f32::INFINITY;
    let short = TRAINING.slice(s![..2, ..3, .., ..]).to_owned();
    for (frames, reason) in [
        (infinite, "not finite"),
        (short, "3 frames"),
        (Array4::ones((2, 9, 48, 64)), "do not vary"),
    ] {
        let message = fit(&frames, &recipe(4)).unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn the_fields_show_which_axes_are_periodic_unless_that_is_set() -> Result<()> {
    let periodic = |[ny, nx]: [usize; 2], periodic| -> Result<_> {
        let frames = TRAINING.slice(s![..2, .., ..ny, ..nx]).to_owned();
        let model = fit(
            &frames,
            &Recipe {
                periodic,
                ..recipe(2)
            },
        )?;
        Ok(model.domain().axes().map(|axis| axis.periodic))
    };
    assert_eq!(periodic([48, 64], [None; 2])?, [true, true]);
    assert_eq!(periodic([40, 64], [None; 2])?, [false, true]);
    assert_eq!(periodic([48, 60], [None; 2])?, [true, false]);
    assert_eq!(periodic([48, 64], [None, Some(false)])?, [true, false]);
    Ok(())
}

#[test]
fn every_stage_keeps_to_the_rules_of_a_gpu_recording_and_resumes_on_a_bounded_domain() -> Result<()>
{
    let folder = tempfile::tempdir().unwrap();
    let frames = TRAINING.slice(s![..3, ..20, ..24, ..32]).to_owned();
    let recipe = Recipe {
        observed: [6, 8],
        ..recipe(30)
    };
    let go_on = |_: whorls_nn::Report| ControlFlow::Continue(());
    train(frames.view(), &recipe, &Backend::strict(), None, go_on)?;
    let whole = fit(&frames, &recipe)?;
    let checkpoint = folder.path().join("run.checkpoint");
    // Within the closure, and within the corrector.
    for steps in [7, 21] {
        assert!(run(&frames, &recipe, &checkpoint, steps).is_err());
    }
    let resumed = run(&frames, &recipe, &checkpoint, 9)?;
    assert_eq!(
        resumed.provenance().unwrap().held_out,
        whole.provenance().unwrap().held_out
    );
    Ok(())
}

#[test]
fn fine_tuning_starts_from_the_model_and_keeps_its_record() -> Result<()> {
    let mut recipe = recipe(8);
    recipe.optimizer.learning_rate = 1e-5;
    let tune = |frames| {
        Training::new(recipe.clone())
            .from_model(&MODEL)
            .run(frames, &Backend::cpu(), None, |_| ControlFlow::Continue(()))
    };
    let tuned = tune(TRAINING.view())?;
    let ratio = score(Cascade::new(&tuned)?, unseen(0)) / score(Cascade::new(&MODEL)?, unseen(0));
    assert!(ratio != 1.0 && (ratio - 1.0).abs() < 0.02, "{ratio}");
    assert_eq!(
        tuned.provenance().unwrap().earlier.as_deref(),
        MODEL.provenance()
    );
    let mut earlier = Cascade::new(&MODEL)?;
    earlier.assimilate(observe(unseen(0))[0].view())?;
    assert_eq!(
        Cascade::new(&tuned)?.resume(&earlier.snapshots()?)?.time(),
        Some(0)
    );
    assert!(tune(TRAINING.slice(s![.., .., ..32, ..])).is_err());
    Ok(())
}
