//! Simulation and assimilation give the same bytes on any number of ranks.

use whorls::io::{read_fields, write_fields};
use whorls::ndarray::s;

use crate::support::Folder;

#[track_caller]
fn assert_same(folder: &Folder, ranks: &[usize], arguments: &str) {
    folder.run(1, &format!("{arguments} --out alone.npy"));
    for &ranks in ranks {
        let messages = folder.run(ranks, &format!("{arguments} --out shared.npy"));
        let same = folder.bytes("shared.npy") == folder.bytes("alone.npy");
        assert!(same, "{arguments} on {ranks}: {messages}");
        std::fs::remove_file(folder.path("shared.npy")).unwrap();
    }
}

#[test]
fn ranks_share_the_trajectories_of_a_simulation() {
    let folder = Folder::new();
    // Uneven shares, and then a rank with none.
    let flow = "kraichnan --grid 32x48 --viscosity 0.01 --frames 5 --seed 3";
    assert_same(
        &folder,
        &[2, 4],
        &format!("simulate {flow} --trajectories 3"),
    );
    assert_same(
        &folder,
        &[2],
        "simulate qg --grid 64 --frames 2 --trajectories 2",
    );
    assert_eq!(folder.names(), ["alone.npy"]);
}

#[test]
fn ranks_share_trajectories_or_else_members() {
    let folder = Folder::with_data();
    folder.run(
        1,
        "train truth.npy --obs-grid 8x12 --widths 8 --steps 40 --out model",
    );
    // Four ranks make one team of two, beside two of one.
    for method in [
        "",
        "--members 5 --seed 2",
        "--method letkf --members 5",
        "--method enkf --every 2",
    ] {
        let arguments = format!("assimilate obs.npy --model model {method}");
        assert_same(&folder, &[2, 4], &arguments);
    }
}

#[test]
fn ranks_share_the_members_of_one_trajectory() {
    let folder = Folder::new();
    folder.run(1, "simulate kraichnan --frames 3 --out truth.npy");
    folder.run(1, "observe truth.npy --grid 32 --out obs.npy");
    for (ranks, method) in [
        (2, "--flow kraichnan --method letkf --members 5"),
        (2, "--flow kraichnan --method letkf --members 3 --noise 0.1"),
        // More ranks than members.
        (3, "--flow kraichnan --method enkf --members 2"),
        (2, "--model kraichnan --members 5"),
    ] {
        assert_same(&folder, &[ranks], &format!("assimilate obs.npy {method}"));
    }
}

#[test]
fn spreads_states_and_warnings_come_from_every_rank() {
    let folder = Folder::with_data();
    folder.run(
        1,
        "train truth.npy --obs-grid 8x12 --widths 8 --steps 200 --out model",
    );
    // A warning counts the frames of all trajectories, and the last is in the wrong units.
    let mut observations = read_fields(folder.path("obs.npy")).unwrap();
    observations
        .slice_mut(s![2, .., .., ..])
        .mapv_inplace(|x| 10.0 * x);
    write_fields(folder.path("obs.npy"), observations.view()).unwrap();

    let run = |ranks, resume: &str| {
        let outputs = "--out mean.npy --spread spread.npy --save-state state";
        let arguments = format!("assimilate obs.npy --model model --members 3 {outputs}{resume}");
        let messages = folder.run(ranks, &arguments);
        let warnings = messages.lines().filter(|line| line.starts_with("warning"));
        let files = ["mean.npy", "spread.npy", "state"].map(|name| folder.bytes(name));
        (warnings.collect::<Vec<_>>().join("\n"), files)
    };
    let alone = [run(1, ""), run(1, " --resume state")];
    assert!(alone[0].0.contains(" frames"), "{}", alone[0].0);
    for (alone, shared) in alone.iter().zip([run(3, ""), run(4, " --resume state")]) {
        assert_eq!(shared.0, alone.0);
        assert!(shared.1 == alone.1);
    }
}
