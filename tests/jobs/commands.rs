use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use whorls::io::Archive;

use crate::support::Folder;

#[test]
fn the_commands_lead_from_a_simulation_to_a_score() {
    let folder = Folder::new();
    folder.run("simulate kraichnan --trajectories 3 --frames 12 --seed 1 --grid 48 --viscosity 0.005 --out truth.npy");
    folder.run("observe truth.npy --grid 16 --out obs.npy");
    folder.run("train truth.npy --obs-grid 16 --minutes 0.02 --widths 8 --out model.safetensors");
    folder.run("assimilate obs.npy --model model.safetensors --out estimate.npy");
    assert_eq!(folder.shape("obs.npy"), [3, 12, 16, 16]);
    assert_eq!(folder.shape("estimate.npy"), [3, 12, 48, 48]);
    assert!(!folder.path("model.safetensors.checkpoint").exists());
    let scores: Value =
        serde_json::from_str(&folder.run("evaluate estimate.npy --truth truth.npy --json"))
            .unwrap();
    let score = |key: &str| scores[key].as_f64().unwrap();
    assert!(
        0.0 < score("rmse_mean")
            && score("rmse_mean") <= score("rmse_pooled")
            && score("ssim") < 1.0
    );
}

#[test]
fn outputs_keep_their_leading_axes_and_members_go_in_front() {
    for (trajectories, leading) in [(None, vec![4]), (Some(2), vec![2, 4])] {
        let folder = Folder::with_data(trajectories);
        folder.run("assimilate obs.npy --model kraichnan --out mean.npy");
        folder.run("assimilate obs.npy --model kraichnan --members 3 --seed 5 --out members.npy");
        assert_eq!(
            folder.shape("mean.npy"),
            [&leading[..], &[256, 256]].concat()
        );
        assert_eq!(
            folder.shape("members.npy"),
            [&[3], &leading[..], &[256, 256]].concat()
        );
        let scores: Value =
            serde_json::from_str(&folder.run("evaluate members.npy --truth truth.npy --json"))
                .unwrap();
        assert_eq!(scores["members"], 3);
    }
}

#[test]
fn the_seed_fixes_the_members_whatever_the_number_of_threads() {
    let folder = Folder::with_data(Some(2));
    let draw = |seed: u64, threads: &str| {
        let mut command = folder.command(&format!(
            "assimilate obs.npy --model kraichnan --members 1 --seed {seed} --out m.npy"
        ));
        assert!(
            command
                .env("RAYON_NUM_THREADS", threads)
                .status()
                .unwrap()
                .success()
        );
        folder.bytes("m.npy")
    };
    let first = draw(1, "1");
    assert!(first == draw(1, "3") && first != draw(2, "1"));
}

#[test]
fn training_that_is_killed_resumes_to_the_same_weights() {
    let folder = Folder::new();
    folder.run("simulate kraichnan --frames 24 --grid 32 --viscosity 0.01 --out truth.npy");
    let train = |out: &str| {
        format!(
            "train truth.npy --obs-grid 16 --steps 400 --widths 8 --checkpoint-seconds 0.05 --out {out}"
        )
    };
    let mut child = folder
        .command(&train("killed"))
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !folder.path("killed.checkpoint").exists() {
        assert!(
            child.try_wait().unwrap().is_none(),
            "it ended before its first checkpoint"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    folder.run(&train("killed"));
    folder.run(&train("unbroken"));
    let [killed, unbroken] =
        ["killed", "unbroken"].map(|name| Archive::load(folder.path(name)).unwrap().tensors);
    assert!(killed == unbroken);
}

#[test]
fn the_public_flows_are_simulated_and_a_forecast_is_scored_by_lead() {
    let folder = Folder::new();
    folder.run("simulate stochastic --grid 27 --frames 3 --out stochastic.npy");
    assert_eq!(folder.shape("stochastic.npy"), [1, 3, 27, 27]);
    for seed in 0..2 {
        folder.run(&format!(
            "simulate sqg --grid 10x12 --frames 4 --seed {seed} --out {seed}.nc"
        ));
    }
    let report = folder.run("evaluate 0.nc --truth 1.nc --forecast 2 --json");
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["shape"], serde_json::json!([1, 4, 2, 10, 12]));
    let relative = |report: &Value| report["by_lead"][1]["rmse_relative"].as_f64().unwrap();
    let [lower, upper] = [0, 1].map(|channel| relative(&report["channels"][channel]));
    assert!((relative(&report) - (lower + upper) / 2.0).abs() < 1e-12);
    folder.refuses("simulate sqg --viscosity 1 --out a.nc", "hyperdiffusion");
    folder.refuses("simulate stochastic --grid 24 --out a.nc", "at least 25");
}

#[test]
fn a_known_start_spares_the_cold_one_and_a_noise_level_is_honoured() {
    use whorls::io::{read_fields, write_fields};
    use whorls::ndarray::s;

    let folder = Folder::with_data(Some(2));
    let [truth, observed] =
        ["truth.npy", "obs.npy"].map(|name| read_fields(folder.path(name)).unwrap());
    write_fields(folder.path("start.npy"), truth.slice(s![.., ..1, .., ..])).unwrap();
    write_fields(
        folder.path("later.npy"),
        observed.slice(s![.., 1.., .., ..]),
    )
    .unwrap();
    let error = |options: &str| {
        folder.run(&format!(
            "assimilate later.npy --model kraichnan {options}--out e.npy"
        ));
        let errors = read_fields(folder.path("e.npy")).unwrap() - truth.slice(s![.., 1.., .., ..]);
        errors.pow2().mean().unwrap().sqrt()
    };
    let (cold, known) = (error(""), error("--start start.npy "));
    assert!(known < 0.1 * cold, "{known} against {cold}");
    // Exact observations that are said to be noisy are trusted less.
    assert!(error("--start start.npy --noise 1 ") > 2.0 * known);
    for (options, cause) in [
        ("--start truth.npy", "has 8 fields"),
        ("--noise 1,2", "the noise"),
    ] {
        folder.refuses(
            &format!("assimilate later.npy --model kraichnan {options} --out e.npy"),
            cause,
        );
    }
}
