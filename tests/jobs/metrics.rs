//! `whorls evaluate --metric` and `whorls train-metric`.

use serde_json::Value;
use whorls::Seed;
use whorls::io::write_fields;
use whorls::ndarray::{Array4, Axis, concatenate};
use whorls::spectral::Draw;

use crate::support::Folder;

/// With `truth.npy`, `larger.npy` at 1.5 times it, and `both.npy`, an ensemble of the two.
fn folder() -> Folder {
    let (folder, mut stream) = (Folder::new(), Seed::new(0).stream(Draw::Test));
    let truth = Array4::from_shape_simple_fn((1, 72, 16, 24), || stream.normal() as f32);
    let larger = &truth * 1.5;
    let both = concatenate![Axis(0), truth, larger];
    write_fields(folder.path("larger.npy"), larger.view()).unwrap();
    write_fields(folder.path("both.npy"), both.view()).unwrap();
    // The truth has no trajectory axis, so the first axis of `both` counts as members.
    let layout = whorls::io::Layout {
        members: None,
        trajectories: None,
        frames: 72,
        channels: None,
        ny: 16,
        nx: 24,
    };
    let writer = whorls::io::FieldWriter::create(folder.path("truth.npy"), layout).unwrap();
    for (index, frame) in layout
        .indices()
        .zip(truth.index_axis(Axis(0), 0).outer_iter())
    {
        writer.write(index, frame).unwrap();
    }
    writer.finish().unwrap();
    folder
}

fn scores(folder: &Folder, estimate: &str, options: &str) -> Value {
    let command =
        format!("evaluate {estimate} --truth truth.npy --first-frame 68 --json {options}");
    serde_json::from_str(&folder.run(&command)).unwrap()
}

#[track_caller]
fn assert_near(found: &Value, expected: f64) {
    // Rounding in f32.
    assert!((found.as_f64().unwrap() - expected).abs() < 1e-4, "{found}");
}

#[test]
fn each_name_is_a_key_for_single_estimates_and_ensembles() {
    let folder = folder();
    let lsim = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../fixtures/distances/lsim.pth"
    );
    std::fs::copy(lsim, folder.path("lsim.pth")).unwrap();
    let symmetric = ["qg-ssl", "qg-ssl-global", "pixel", "spectrum", "lsim"];
    let options = format!(
        "--metric {},reconstruction,spread --weights lsim.pth",
        symmetric.join(",")
    );
    let [single, ensemble] = ["larger.npy", "both.npy"].map(|file| scores(&folder, file, &options));
    for name in symmetric {
        assert!(single[name].as_f64().unwrap() > 1e-3, "{name}");
        // With the truth as one of two members, the terms of the energy score cancel.
        assert_near(&ensemble[name], 0.0);
    }
    assert_near(&single["reconstruction"], 0.5);
    assert_near(&ensemble["reconstruction"], 0.25);
    assert!(single["spread"] == 0.0 && ensemble["spread"].as_f64() > Some(0.1));
    assert!(single["rmse_mean"].is_number());
    assert!(
        folder
            .run("evaluate larger.npy --truth truth.npy --metric reconstruction")
            .contains("0.5000")
    );
}

#[test]
fn cycle_consistency_follows_either_operator() {
    let folder = folder();
    for operator in ["--grid 4x6", "--operator qg", "--operator qg --gaps swaths"] {
        folder.run(&format!("observe truth.npy {operator} --out obs.npy"));
        assert_near(
            &scores(&folder, "both.npy", "--metric cycle --observations obs.npy")["cycle"],
            0.25,
        );
    }
}

#[test]
fn a_trained_encoder_replaces_the_shipped_one() {
    let folder = folder();
    folder.run("train-metric truth.npy --steps 1 --batch 2 --lead 1 --out encoder.safetensors");
    let [shipped, own] = ["", " --weights encoder.safetensors"]
        .map(|weights| scores(&folder, "larger.npy", &format!("--metric qg-ssl{weights}")));
    assert_ne!(shipped["qg-ssl"], own["qg-ssl"]);
}

#[test]
fn what_a_metric_lacks_is_named() {
    let folder = folder();
    for (options, cause) in [
        ("lsim", "github.com/tum-pbs/LSIM"),
        (
            "dinov2 --weights nowhere",
            "huggingface.co/facebook/dinov2-small",
        ),
        ("qg-ssl --weights truth.npy", "truth.npy"),
        ("pixel --weights truth.npy", "has no weights"),
        ("cycle", "--observations"),
        (
            "cycle --observations both.npy",
            "same trajectories and frames",
        ),
    ] {
        folder.refuses(
            &format!("evaluate larger.npy --truth truth.npy --metric {options}"),
            cause,
        );
    }
    folder.refuses(
        "train-metric truth.npy --loss-weights 1,2 --out encoder.safetensors",
        "give seven",
    );
    for part in ["--first-frame 999", "--trajectories 0"] {
        folder.refuses(
            &format!("train-metric truth.npy {part} --out encoder.safetensors"),
            "frames",
        );
    }
}
