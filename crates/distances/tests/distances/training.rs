use std::ops::ControlFlow;

use ndarray::{Array4, Axis, s};
use whorls_distances::{
    Distance, EncoderConfig, LossWeights, QgSsl, Representation, Result, SslModel, SslRecipe,
    train_ssl,
};
use whorls_io::Archive;
use whorls_nn::Checkpoint;
use whorls_nn::{Backend, Budget};

use crate::{QG, noise, refused};

fn tiny(steps: u64) -> SslRecipe {
    let encoder = EncoderConfig {
        widths: [8, 8, 16],
        blocks: [2, 1, 1],
        head_width: 4,
        features: 4,
        embedding: 8,
    };
    let mut recipe = SslRecipe {
        encoder,
        batch: 4,
        lead: 1,
        ..SslRecipe::compact(Budget::Steps(steps))
    };
    (recipe.optimizer.warm_up, recipe.optimizer.weight_decay) = (1, 0.0);
    recipe
}

/// Fields on a grid that is not square, and has to be lifted.
fn frames() -> Array4<f32> {
    noise([12, 24, 80], 0).insert_axis(Axis(0))
}

fn train(frames: &Array4<f32>, recipe: &SslRecipe) -> Result<SslModel> {
    train_ssl(&[frames.view()], recipe, &Backend::cpu(), None, |_| {
        ControlFlow::Continue(())
    })
}

#[test]
fn every_tensor_of_the_encoder_gets_a_gradient() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let saved = |recipe: &SslRecipe| -> Result<Archive> {
        train(&frames(), recipe)?.save(folder.path().join("model"))?;
        Ok(Archive::load(folder.path().join("model"))?)
    };
    // With no loss and no weight decay, the weights stay as they were drawn.
    let weights = LossWeights {
        masked: 0.0,
        future: 0.0,
        global: 0.0,
        translation: 0.0,
        variance: 0.0,
        covariance: 0.0,
        neighbourhood: 0.0,
    };
    let (initial, trained) = (saved(&SslRecipe { weights, ..tiny(2) })?, saved(&tiny(2))?);
    for (name, values) in &trained.tensors {
        // Adam's first step, which the teacher follows in the second, is the learning rate wherever
        // the gradient is more than rounding.
        let change = (values - &initial.tensors[name])
            .abs()
            .fold(0.0, |a: f32, &b| a.max(b));
        assert!(change > 1e-4 || name.starts_with("deviation"), "{name}");
    }
    Ok(())
}

#[test]
fn a_stopped_run_continues_exactly_and_its_file_reads_back() -> Result<()> {
    let (folder, frames) = (tempfile::tempdir().unwrap(), frames());
    let checkpoint = Checkpoint::new(folder.path().join("checkpoint"));
    let run = |stop_at| {
        train_ssl(
            &[frames.view()],
            &tiny(6),
            &Backend::cpu(),
            Some(&checkpoint),
            |report| match report.progress.steps == stop_at {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            },
        )
    };
    assert!(run(3).is_err());
    let (resumed, whole) = (run(0)?, train(&frames, &tiny(6))?);
    let archives = [&resumed, &whole].map(|model| -> Result<_> {
        let path = folder.path().join("model");
        model.save(&path)?;
        assert_eq!(&SslModel::load(&path)?, model);
        Ok(Archive::load(&path)?.tensors)
    });
    let [resumed, whole] = archives;
    assert_eq!(resumed?, whole?);
    refused(SslModel::load(&checkpoint.path), "it is a checkpoint");
    Ok(())
}

#[test]
fn training_makes_the_global_embedding_forget_the_origin() -> Result<()> {
    let (frames, unseen) = (
        QG.slice(s![..7, ..24, .., ..]).to_owned(),
        QG.slice(s![7, ..;2, .., ..]),
    );
    let ratio = |steps| -> Result<f64> {
        let model = train(
            &frames,
            &SslRecipe {
                batch: 8,
                ..tiny(steps)
            },
        )?;
        let distance = QgSsl::new(&model, Representation::Global, unseen, &Backend::cpu())?;
        let seed = whorls_spectral::Seed::new(0);
        let [_, moved] =
            whorls_distances::benchmarks::phase_and_translation(&distance, unseen, 1, seed)?;
        Ok(moved
            / distance.between(
                frames.slice(s![0, 0, .., ..]),
                frames.slice(s![1, 0, .., ..]),
            )?)
    };
    let (before, after) = (ratio(1)?, ratio(80)?);
    assert!(after < 0.7 * before, "{before} {after}");
    Ok(())
}

#[test]
fn the_reports_encoder_has_nine_million_parameters() -> Result<()> {
    let recipe = SslRecipe {
        batch: 2,
        ..SslRecipe::report(Budget::Steps(1))
    };
    let count = train(&noise([12, 64, 64], 0).insert_axis(Axis(0)), &recipe)?.parameter_count();
    assert!((8_800_000..9_400_000).contains(&count), "{count}");
    Ok(())
}

#[test]
fn bad_recipes_and_data_are_refused() {
    let (frames, recipe) = (frames(), tiny(1));
    refused(
        train(&frames, &SslRecipe { batch: 1, ..recipe }),
        "the batch",
    );
    refused(
        train(&frames, &SslRecipe { lead: 2, ..recipe }),
        "held-out frames in a row is 3, but must be at least 4",
    );
    let encoder = EncoderConfig {
        head_width: 3,
        ..recipe.encoder
    };
    refused(train(&frames, &SslRecipe { encoder, ..recipe }), "head");
    refused(train(&(&frames / 0.0), &recipe), "finite");
    let (flows, go_on) = (
        [frames.view(), frames.slice(s![.., .., ..20, ..])],
        |_: whorls_nn::Report| ControlFlow::Continue(()),
    );
    refused(
        train_ssl(&flows, &recipe, &Backend::cpu(), None, go_on),
        "[20, 80]",
    );
    refused(
        train_ssl(&[], &recipe, &Backend::cpu(), None, go_on),
        "flows",
    );
}

#[test]
fn training_keeps_to_the_rules_of_a_recording() {
    let loss = |backend| {
        let model = train_ssl(&[frames().view()], &tiny(3), &backend, None, |_| {
            ControlFlow::Continue(())
        });
        model.unwrap().progress().loss.unwrap()
    };
    // Only the number of threads differs, and with it the order of some sums.
    assert!((loss(Backend::strict()) / loss(Backend::cpu()) - 1.0).abs() < 1e-4);
}
