//! Files of format version 1, with the estimates that their release made from them.

use std::ops::ControlFlow;

use whorls::assimilate::{Checkpoint, Preset};
use whorls::io::{FieldReader, read_fields, write_fields};
use whorls::ndarray::s;
use whorls::{Backend, Budget, Recipe};

use crate::support::Folder;

fn folder() -> Folder {
    let (folder, root) = (Folder::new(), env!("CARGO_MANIFEST_DIR"));
    for file in std::fs::read_dir(format!("{root}/../../fixtures/released/1")).unwrap() {
        let file = file.unwrap();
        std::fs::copy(file.path(), folder.path(file.file_name().to_str().unwrap())).unwrap();
    }
    folder
}

/// Asserts that `out.npy` holds the last frames of `expected`, to a hundredth of their size.
#[track_caller]
fn assert_repeats(folder: &Folder, expected: &str) {
    let [found, expected] = ["out.npy", expected].map(|name| {
        let file = FieldReader::open(folder.path(name)).unwrap().with_gaps();
        let fields = file.layout().indices().map(|at| file.read(at).unwrap());
        fields.flatten().collect::<Vec<f32>>()
    });
    let present = expected.iter().copied().filter(|x| !x.is_nan());
    let tolerance = 0.01 * whorls::ndarray::Array1::from_iter(present).std(0.0);
    for (found, expected) in found.iter().rev().zip(expected.iter().rev()) {
        assert!((found - expected).abs() < tolerance || (found.is_nan() && expected.is_nan()));
    }
}

#[test]
fn models_give_the_same_estimates() {
    let folder = folder();
    for (model, observed) in [("exact", "exact"), ("gappy", "gappy"), ("paper", "exact")] {
        folder.run(&format!(
            "assimilate {observed}-obs.npy --model {model}.safetensors --out out.npy"
        ));
        assert_repeats(&folder, &format!("{model}-out.npy"));
    }
}

#[test]
fn a_filter_goes_on_from_its_state() {
    let folder = folder();
    let observations = read_fields(folder.path("exact-obs.npy")).unwrap();
    write_fields(
        folder.path("later.npy"),
        observations.slice(s![.., 6.., .., ..]),
    )
    .unwrap();
    folder.run("assimilate later.npy --model exact.safetensors --resume exact.state --out out.npy");
    assert_repeats(&folder, "exact-out.npy");
}

#[test]
fn a_read_only_checkpoint_is_taken_over() {
    let folder = folder();
    let path = folder.path("stopped.safetensors.checkpoint");
    let mut permissions = path.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(&path, permissions).unwrap();
    // It is read, and then found to be of another budget.
    let mut command =
        folder.command("train train.npy --obs-grid 8 --steps 2 --out stopped.safetensors");
    let message = String::from_utf8(command.output().unwrap().stderr).unwrap();
    assert!(message.contains("other"), "{message}");
}

#[test]
fn a_training_goes_on_from_its_checkpoint() {
    let folder = folder();
    let checkpoint = Checkpoint::new(folder.path("stopped.safetensors.checkpoint"));
    let mut recipe = Recipe::new([8, 8], Budget::Steps(3000));
    if let Preset::Bands { corrector, .. } = &mut recipe.preset {
        corrector.widths = vec![16];
    }
    let (frames, mut steps) = (read_fields(folder.path("train.npy")).unwrap(), Vec::new());
    for _ in 0..2 {
        let stopped = whorls::train(
            frames.view(),
            &recipe,
            &Backend::cpu(),
            Some(&checkpoint),
            |report| {
                steps.push(report.progress.steps);
                ControlFlow::Break(())
            },
        );
        assert!(stopped.unwrap_err().to_string().contains("stopped"));
    }
    assert!(steps[0] > 1 && steps[1] == steps[0] + 1, "{steps:?}");
    assert_eq!(checkpoint.version().unwrap(), Some(1));
}
