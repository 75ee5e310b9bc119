//! The commands on files with names and coordinates.

use std::fs;

use serde_json::Value;
use whorls::io::{
    Attribute, Axis, Description, Dimension, FieldReader, FieldWriter, Layout, Selection, Variable,
};
use whorls::ndarray::Array2;

use crate::support::Folder;

fn folder(names: &[&str]) -> Folder {
    let (folder, root) = (Folder::new(), env!("CARGO_MANIFEST_DIR"));
    for name in names {
        fs::copy(
            format!("{root}/../../fixtures/arrays/{name}"),
            folder.path(name),
        )
        .unwrap();
    }
    folder
}

fn scores(folder: &Folder, arguments: &str) -> Value {
    serde_json::from_str(&folder.run(&format!("evaluate {arguments} --json"))).unwrap()
}

#[test]
fn evaluate_pairs_any_two_formats() {
    let folder = folder(&[
        "clean.npy",
        "turned.nc",
        "deflated.npz",
        "latest.h5",
        "unknown.nc",
        "packed_cdf1.nc",
    ]);
    for arguments in [
        "clean.npy --truth turned.nc --var u",
        "turned.nc --var u --truth latest.h5 --truth-var flow/chunked",
        "deflated.npz --truth turned.nc --var u,v",
        "clean.npy --truth unknown.nc --axes trajectory,time,y,x",
        "clean.npy --truth unknown.nc --truth-axes trajectory,time,y,x",
    ] {
        assert_eq!(scores(&folder, arguments)["rmse_mean"], 0.0, "{arguments}");
    }
    let crossed = scores(
        &folder,
        "deflated.npz --var u,u --truth turned.nc --truth-var u,v --metric reconstruction",
    );
    let v = &crossed["channels"][1];
    assert_eq!((&v["name"], &v["units"]), (&"v".into(), &"cm/s".into()));
    assert_eq!(
        (&v["reconstruction"], &crossed["reconstruction"]),
        (&2.0.into(), &1.0.into())
    );

    // The error is u − v = 2u, and the spread is u.
    let spread = scores(
        &folder,
        "deflated.npz --var u --truth turned.nc --truth-var v --spread clean.npy",
    );
    assert_eq!(spread["spread_skill"], 0.5);

    let land = scores(
        &folder,
        "packed_cdf1.nc --var filled --truth packed_cdf1.nc --metric spectrum",
    );
    assert!(land["spectrum"].is_null() && land["omitted"]["spectrum"].is_string());
    folder.refuses("evaluate clean.npy --truth turned.nc", "with --truth-var");
    folder.refuses("evaluate clean.npy --truth unknown.nc", "with --truth-axes");
}

/// One frame of `vorticity` on 16×16 blocks, at these latitudes.
fn write_blocks(folder: &Folder, name: &str, latitude: impl Fn(f64) -> f64) {
    let layout = Layout {
        members: None,
        trajectories: None,
        frames: 1,
        channels: None,
        ny: 16,
        nx: 16,
    };
    let coordinates = Some((0..16).map(f64::from).map(&latitude).collect());
    let description = Description {
        variables: vec![Variable {
            name: "vorticity".into(),
            ..Variable::default()
        }],
        dimensions: [(
            Axis::Y,
            Dimension {
                name: "lat".into(),
                coordinates,
                ..Dimension::default()
            },
        )]
        .into(),
        ..Description::default()
    };
    let writer = FieldWriter::create_described(folder.path(name), layout, &description).unwrap();
    let wave = |(y, x): (usize, usize)| (0.2 * latitude(y as f64) + 0.8 * x as f64).sin() as f32;
    let field = Array2::from_shape_fn((16, 16), wave);
    writer.write(layout.index(0), field.view()).unwrap();
    writer.finish().unwrap();
}

#[test]
fn samples_keep_names_and_get_fine_coordinates_and_provenance() {
    let folder = Folder::new();
    write_blocks(&folder, "blocks.nc", |i| 4.0 * i + 1.5);
    let command =
        "sample blocks.nc --model qg-eddy-1e4 --guidance gaussian --members 2 --out fine.nc";
    folder.run(command);
    let selection = Selection {
        variables: vec!["vorticity".into()],
        axes: None,
    };
    let fine = FieldReader::open_with(folder.path("fine.nc"), &selection).unwrap();
    let description = fine.description();
    assert_eq!((fine.layout().members, fine.layout().ny), (Some(2), 64));
    assert_eq!(
        description.dimensions[&Axis::Y].coordinates,
        Some((0..64).map(f64::from).collect())
    );
    assert_eq!(
        description.attributes["history"],
        Attribute::Text(format!("whorls {command}"))
    );
}

#[test]
fn a_flipped_grid_is_aligned_before_it_is_scored() {
    let folder = Folder::new();
    write_blocks(&folder, "north.nc", |i| i);
    write_blocks(&folder, "south.nc", |i| 15.0 - i);
    let report = folder.run("evaluate north.nc --truth south.nc --json");
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["rmse_mean"], 0.0);
}
