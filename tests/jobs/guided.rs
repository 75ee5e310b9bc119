//! `observe`, `train` and `sample` for guided diffusion.

use whorls::io::{FieldReader, FrameIndex, read_fields};

use crate::support::Folder;

/// With `truth.npy`: two trajectories of one QG frame.
fn folder() -> Folder {
    folder_of(2)
}

fn folder_of(trajectories: usize) -> Folder {
    let folder = Folder::new();
    let fixture = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../fixtures/qg/eddy-1e4.npy"
    );
    let frames = read_fields(fixture).unwrap();
    let first = frames.slice(whorls::ndarray::s![..trajectories, ..1, .., ..]);
    whorls::io::write_fields(folder.path("truth.npy"), first).unwrap();
    folder
}

/// Writes a `.npy` file of `shape` with the type `descr`.
fn write_npy(folder: &Folder, name: &str, descr: &str, shape: &str, data: &[u8]) {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape})}}\n");
    let length = (header.len() as u16).to_le_bytes();
    let bytes = [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), data].concat();
    std::fs::write(folder.path(name), bytes).unwrap();
}

#[test]
fn every_guidance_samples_a_gappy_observation() {
    let folder = folder();
    folder.run("observe truth.npy --operator qg --gaps swaths --out obs.npy");
    let sample = |options: &str| {
        folder.run(&format!(
            "sample obs.npy --model qg-eddy-1e4 --members 1 --out out.npy{options}"
        ));
        assert_eq!(folder.shape("out.npy"), [1, 2, 1, 64, 64]);
        folder.bytes("out.npy")
    };
    let samples = [
        " --steps 4",
        " --steps 4 --seed 1",
        " --steps 4 --mixing 0",
        " --steps 4 --obs-error 0.3",
        " --steps 4 --sampler flow",
        " --steps 4 --guidance cfg",
        " --steps 4 --guidance sdedit",
        " --steps 4 --guidance dps --dps-c 0.1",
        " --steps 4 --guidance matrix",
        " --steps 4 --guidance matrix --iterations 0",
        " --steps 4 --guidance matrix --rank 1",
        " --guidance gaussian",
    ]
    .map(sample);
    assert!((1..samples.len()).all(|i| !samples[..i].contains(&samples[i])));
    assert_eq!(sample(" --steps 4 --guidance conditional"), samples[0]);
}

#[test]
fn a_file_sets_its_own_scale_and_noise_and_other_units_are_refused() {
    let folder = folder();
    let sample = "sample obs.nc --model qg-eddy-1e4 --members 1 --steps 4 --out out.npy";
    for (observed, told) in [
        ("--scale 8 --gaps swaths", "--scale 8 --guidance matrix"),
        ("--noise 0.17", "--obs-error 0.17"),
    ] {
        folder.run(&format!(
            "observe truth.npy --operator qg {observed} --out obs.nc"
        ));
        let [found, expected] = ["", told].map(|options| {
            folder.run(format!("{sample} {options}").trim_end());
            folder.bytes("out.npy")
        });
        assert!(found == expected, "{observed}");
    }
    folder.run("observe truth.npy --operator block --out obs.nc");
    folder.refuses(sample, "--operator qg");
    let truth = read_fields(folder.path("truth.npy")).unwrap();
    for unit in [1e-5, 0.1, 10.0] {
        whorls::io::write_fields(folder.path("other.npy"), (&truth * unit).view()).unwrap();
        folder.run("observe other.npy --operator qg --out obs.nc");
        folder.refuses(sample, "units");
    }
}

#[test]
fn a_mask_file_sets_the_gaps() {
    let folder = folder();
    let mask: Vec<u8> = (0..64 * 64).map(|i| u8::from(i % 64 > i / 64)).collect();
    write_npy(&folder, "mask.npy", "|b1", "64, 64", &mask);
    folder.run("observe truth.npy --operator qg --gaps mask.npy --out obs.npy");
    let reader = FieldReader::open(folder.path("obs.npy"))
        .unwrap()
        .with_gaps();
    let frame = reader.read(FrameIndex::new(1, 0)).unwrap();
    assert!(
        frame
            .indexed_iter()
            .all(|((y, x), value)| value.is_nan() == (x <= y))
    );
}

#[test]
fn a_prior_trains_on_files_with_a_channel_axis() {
    let folder = folder_of(8);
    let bytes = folder.bytes("truth.npy");
    write_npy(
        &folder,
        "released.npy",
        "<f4",
        "1, 8, 1, 64, 64",
        &bytes[bytes.len() - 8 * 64 * 64 * 4..],
    );
    let train =
        "--operator qg --symmetries eddy --widths 8 --blocks 1 --batch 4 --steps 2 --out m.st";
    folder.run(&format!("train released.npy --prior unconditional {train}"));
    folder.run("observe released.npy --operator qg --out obs.npy");
    let sample = "sample obs.npy --model m.st --members 3 --steps 2 --out out.npy";
    folder.run(sample);
    assert_eq!(folder.shape("out.npy"), [3, 1, 8, 64, 64]);
    folder.refuses(
        &format!("{sample} --guidance conditional"),
        "use matrix guidance",
    );

    folder.run(&format!("train released.npy truth.npy {train}"));
    folder.refuses(sample, "released, truth");
    folder.run(&format!("{sample} --case truth"));
    assert!(!folder.path("m.st.checkpoint").exists());
}

#[test]
fn mistakes_get_one_line_and_leave_no_file() {
    let folder = folder();
    folder.run("observe truth.npy --operator qg --out obs.npy");
    folder.run("observe truth.npy --grid 32 --out half.npy");
    let sample = "sample obs.npy --model qg-eddy-1e4";
    for (arguments, cause) in [
        ("observe truth.npy --operator qg --scale 5", "do not tile"),
        ("observe truth.npy --operator qg --gaps half.npy", "32×32"),
        (
            "observe truth.npy --operator qg --grid 15",
            "does not divide",
        ),
        (
            "train truth.npy --operator qg --first-frame 101",
            "has 0 frames",
        ),
        (
            "train truth.npy --operator qg --preset paper",
            "no use for --preset",
        ),
        ("sample obs.npy --model eddy", "qg-eddy-1e4"),
        ("sample obs.npy --model obs.npy", "not a safetensors"),
        ("sample half.npy --model qg-eddy-1e4", "32×32"),
        (&format!("{sample} --members 0"), "members"),
        (
            &format!("{sample} --guidance matrix --scale 1"),
            "observed blocks",
        ),
        (&format!("{sample} --dps-c 1"), "no use for --dps-c"),
        (
            &format!("{sample} --members 1 --guidance dps --dps-c 1e-9"),
            "diverged",
        ),
    ] {
        folder.refuses(&format!("{arguments} --out out.npy"), cause);
        assert!(!folder.path("out.npy").exists());
    }
}
