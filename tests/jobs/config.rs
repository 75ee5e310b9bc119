//! `--config`.

use std::fs;

use crate::support::Folder;

const SIMULATE: &str =
    "# A small run\ngrid = 32\nframes = 2\nviscosity = 1e-2\nseed = 3\nout = 'a b.npy'\n";

#[test]
fn a_file_gives_the_options_that_the_command_line_does_not() {
    let folder = Folder::new();
    fs::write(folder.path("run.toml"), SIMULATE).unwrap();
    folder.run("simulate kraichnan --config run.toml");
    folder.run("simulate kraichnan --grid 32 --frames 2 --viscosity 0.01 --seed 3 --out typed.npy");
    assert_eq!(folder.bytes("a b.npy"), folder.bytes("typed.npy"));
    folder.run("simulate --frames 3 --config=run.toml kraichnan --out longer.npy");
    assert_eq!(folder.shape("longer.npy"), [1, 3, 32, 32]);

    let text = "truth = 'typed.npy'\njson = true\nfirst_frame = 1\nmetric = ['pixel', 'spread']\naxes = ['trajectory', 'time', 'y', 'x']";
    fs::write(folder.path("score.toml"), text).unwrap();
    let scores = folder.run("evaluate typed.npy --config score.toml");
    assert!(scores.contains("\"first_frame\":1") && scores.contains("\"pixel\""));
    assert!(
        !folder
            .run("evaluate typed.npy --config score.toml --metric spread")
            .contains("pixel")
    );
}

#[test]
fn an_option_overrides_the_keys_that_it_conflicts_with() {
    let folder = Folder::new();
    fs::write(folder.path("run.toml"), "minutes = 5\nout = 'encoder'").unwrap();
    folder.refuses(
        "train-metric absent.npy --config run.toml --steps 1",
        "absent.npy",
    );
}

#[test]
fn a_bad_file_gets_one_line_that_names_the_key() {
    let folder = Folder::new();
    for (text, cause) in [
        ("frist-frame = 1", "run.toml: unknown key \"frist-frame\""),
        ("config = 'run.toml'", "unknown key \"config\""),
        ("[evaluate]\njson = true", "unknown key \"evaluate\""),
        (
            "first-frame = -1",
            "\"first-frame\" has an invalid value '-1'",
        ),
        ("precision = 'f8'", "possible values: f32"),
        ("json = 'yes'", "\"json\" must be true or false"),
        ("truth = { a = 1 }", "\"truth\" must be text"),
        ("json = true\ntruth = a.npy", "line 2 is not TOML"),
        (&"#".repeat(2 << 20), "the limit"),
    ] {
        fs::write(folder.path("run.toml"), text).unwrap();
        folder.refuses("evaluate a.npy --config run.toml", cause);
    }
    for command in [
        "simulate",
        "observe",
        "train",
        "import",
        "assimilate",
        "sample",
        "evaluate",
        "train-metric",
        "compare",
    ] {
        folder.refuses(&format!("{command} --config absent.toml"), "absent.toml");
    }
}
