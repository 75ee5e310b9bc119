use std::fs;

use whorls::io::{read_fields, write_fields};

use crate::support::Folder;

#[test]
fn bad_input_gets_one_line_and_leaves_the_earlier_output_whole() {
    let folder = Folder::with_data(Some(1));
    let write = |name: &str, bytes: &[u8]| fs::write(folder.path(name), bytes).unwrap();
    let observations = folder.bytes("obs.npy");
    write("out.npy", b"an earlier result");
    write("short.npy", &observations[..observations.len() - 9]);
    write(
        "infinite.npy",
        &[
            &observations[..observations.len() - 4],
            &f32::INFINITY.to_le_bytes(),
        ]
        .concat(),
    );
    write_fields(
        folder.path("huge.npy"),
        (read_fields(folder.path("obs.npy")).unwrap() * 1e4).view(),
    )
    .unwrap();
    whorls::load_model("kraichnan")
        .unwrap()
        .save(folder.path("model"))
        .unwrap();
    let mut model = folder.bytes("model");
    write("half", &model[..model.len() / 2]);
    let middle = model.len() / 2;
    model[middle] ^= 1;
    write("flipped", &model);

    for (arguments, cause) in [
        ("assimilate short.npy --model kraichnan", "truncated"),
        (
            "assimilate infinite.npy --model kraichnan",
            "[0, 3, 31, 31]",
        ),
        ("assimilate absent.npy --model kraichnan", "absent.npy"),
        (
            "assimilate truth.npy --model kraichnan",
            "256×256, but the model expects 32×32",
        ),
        (
            "assimilate huge.npy --model kraichnan",
            "probably in other units",
        ),
        (
            "assimilate obs.npy --model kraichman",
            "shipped models are: burgers, kraichnan",
        ),
        ("assimilate obs.npy --model half", "damaged"),
        ("assimilate obs.npy --model flipped", "damaged"),
        ("assimilate obs.npy --model obs.npy", "obs.npy"),
        ("observe obs.npy --grid 64", "32×32 or coarser"),
        ("train truth.npy --obs-grid 32", "4 frames"),
        (
            "train truth.npy --obs-grid 32 --minutes NaN",
            "minutes is NaN",
        ),
        ("train truth.npy --obs-grid 32 --batch 6", "multiple of 4"),
        ("simulate kraichnan --frames 0", "empty"),
    ] {
        folder.refuses(&format!("{arguments} --out out.npy"), cause);
        assert_eq!(folder.bytes("out.npy"), b"an earlier result");
    }
    folder.refuses("evaluate obs.npy --truth truth.npy", "[1, 4, 32, 32]");
}

#[test]
fn an_output_may_not_replace_an_input() {
    let folder = Folder::with_data(None);
    folder.refuses(
        "observe truth.npy --grid 32 --out ./truth.npy",
        "also an input",
    );
    folder.refuses(
        "train truth.npy --obs-grid 32 --out truth.npy",
        "also an input",
    );
    folder.refuses(
        "assimilate obs.npy --model kraichnan --out obs.npy",
        "also an input",
    );
}

#[cfg(not(feature = "cuda"))]
#[test]
fn a_gpu_is_never_replaced_by_the_cpu_in_silence() {
    let folder = Folder::with_data(None);
    for arguments in [
        "simulate kraichnan",
        "train truth.npy --obs-grid 32",
        "assimilate obs.npy --model kraichnan",
    ] {
        folder.refuses(&format!("{arguments} --device cuda --out out"), "cuda");
    }
}
