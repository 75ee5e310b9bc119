use serde_json::Value;

use crate::support::Folder;

/// With 30 frames of Burgers' equation in `truth.npy`, observed in `obs.npy`.
fn burgers() -> Folder {
    let folder = Folder::new();
    folder.run("simulate burgers --frames 30 --seed 7 --out truth.npy");
    folder.run("observe truth.npy --grid 64 --out obs.npy");
    folder
}

fn rmse(folder: &Folder, options: &str) -> f64 {
    folder.run(&format!("assimilate obs.npy {options} --out estimate.npy"));
    let scores: Value =
        serde_json::from_str(&folder.run("evaluate estimate.npy --truth truth.npy --json"))
            .unwrap();
    scores["rmse_mean"].as_f64().unwrap()
}

#[test]
fn the_methods_rank_as_their_use_of_the_observations_does() {
    let folder = burgers();
    assert_eq!(folder.shape("truth.npy"), [1, 30, 1, 512]);
    let upsampling = rmse(&folder, "--method upsample");
    assert!(rmse(&folder, "--method forecast --flow burgers") > upsampling);
    for method in ["insertion", "enkf", "letkf"] {
        for dynamics in ["--flow burgers", "--model burgers"] {
            let error = rmse(&folder, &format!("--method {method} {dynamics}"));
            assert!(
                error < 0.5 * upsampling,
                "{method} {dynamics}: {error} against {upsampling}"
            );
        }
    }
    let shipped = rmse(&folder, "--model burgers");
    assert!(
        shipped < upsampling / 30.0,
        "{shipped} against {upsampling}"
    );
    assert!(rmse(&folder, "--model burgers --every 2") > 2.0 * shipped);
}

#[test]
fn options_that_do_not_fit_the_method_are_refused() {
    let folder = burgers();
    for (arguments, cause) in [
        (
            "assimilate obs.npy --method letkf",
            "give --flow or --model",
        ),
        (
            "assimilate obs.npy --method edsr --model burgers",
            "another kind",
        ),
        (
            "assimilate obs.npy --method upsample --members 2",
            "no members",
        ),
        (
            "assimilate obs.npy --method insertion --flow kraichnan --every 0",
            "is 0",
        ),
        (
            "assimilate obs.npy --model burgers --depth 1",
            "paper and one-shot",
        ),
        (
            "train truth.npy --obs-grid 64 --per-level",
            "no use for --per-level",
        ),
        ("import --corrector obs.npy", "obs.npy"),
        ("compare burgers --only letfk", "no row \"letfk\""),
    ] {
        folder.refuses(&format!("{arguments} --out out"), cause);
    }
}

#[test]
fn a_comparison_trains_what_is_missing_and_keeps_what_is_done() {
    let folder = Folder::new();
    let compare = |only: &str| {
        format!(
            "compare burgers --trajectories 2 --frames 8 --training-trajectories 2 --minutes 0.01 --only {only} --out c"
        )
    };
    let first = folder.run(&compare("upsample,edsr"));
    let model = folder.bytes("c/models/edsr.safetensors");
    let second = folder.run(&compare("edsr,ablation-depth-*,default"));
    assert!(
        second.starts_with(&first)
            && second.contains("| One level |")
            && second.contains("| Whorls |")
    );
    assert!(model == folder.bytes("c/models/edsr.safetensors"));
    let results: Value = serde_json::from_slice(&folder.bytes("c/results.json")).unwrap();
    let error = |key: &str| results[key]["scores"]["rmse_mean"].as_f64().unwrap();
    assert!(error("default") < 0.2 * error("upsample"));
    assert!(folder.bytes("c/cost.png").starts_with(b"\x89PNG"));
    folder.refuses("compare burgers --frames 9 --out c", "other data");
    folder.refuses(
        "compare burgers --trajectories 2 --frames 8 --training-trajectories 2 --steps 1 --seed 1 --out c",
        "another seed",
    );
}
