//! A job that cannot succeed ends with one error, and leaves the files as they were.

use crate::support::Folder;

#[test]
fn an_error_of_every_rank_is_one_line() {
    let folder = Folder::with_data();
    for (arguments, cause) in [
        (
            "assimilate none.npy --model kraichnan --out x.npy",
            "none.npy",
        ),
        ("observe truth.npy --grid 8x12 --out x.npy", "one process"),
        // Only the first rank meets this one, while the other waits to send it a frame.
        (
            "simulate qg --grid 64 --trajectories 2 --out no/x.npy",
            "no/x.npy",
        ),
    ] {
        folder.refuses([arguments; 2], cause);
    }
    assert_eq!(folder.names(), ["obs.npy", "truth.npy"]);
}

#[test]
fn an_error_of_one_rank_ends_them_all() {
    let folder = Folder::with_data();
    let before = folder.bytes("obs.npy");
    // The first rank would go on for minutes, and has a file half written.
    let simulate = "simulate kraichnan --grid 32 --trajectories 2 --frames 100000 --out obs.npy";
    folder.refuses(
        [simulate, &format!("{simulate} --viscosity 1e9")],
        "rank 1: trajectory 1 blew up",
    );
    assert!(folder.bytes("obs.npy") == before);

    // The first rank waits for the other's gradient.
    let train = |file| format!("train {file} --obs-grid 4x6 --widths 8 --out model");
    folder.refuses([&train("truth.npy"), &train("none.npy")], "rank 1: ");
    folder.refuses(
        [&train("truth.npy"), &train("truth.npy --seed 1")],
        "differ",
    );
    assert_eq!(folder.names(), ["obs.npy", "truth.npy"]);
}
