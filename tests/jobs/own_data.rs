//! Gaps, misfits, spreads and saved states, through the binary.

use whorls::io::{
    Axis, Description, Dimension, FieldReader, FieldWriter, FrameIndex, Layout, Selection,
    Variable, read_fields, write_fields,
};
use whorls::ndarray::{self, Array2, Array4, concatenate, s};

use crate::support::{Folder, TRUTH};

/// With `obs.npy`, the observations of the first `frames` of [`TRUTH`], which it also returns.
fn folder(frames: usize) -> (Folder, Array4<f32>) {
    let folder = Folder::new();
    write_fields(
        folder.path("truth.npy"),
        TRUTH.slice(s![.., ..frames, .., ..]),
    )
    .unwrap();
    folder.run("observe truth.npy --grid 32 --out obs.npy");
    let observations = read_fields(folder.path("obs.npy")).unwrap();
    (folder, observations)
}

fn warnings(folder: &Folder, arguments: &str) -> String {
    let output = folder.command(arguments).output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn transposed_observations_get_a_message_that_names_the_mismatch() {
    let (folder, observations) = folder(6);
    write_fields(
        folder.path("turned.npy"),
        observations.view().permuted_axes([0, 1, 3, 2]),
    )
    .unwrap();
    assert_eq!(
        warnings(
            &folder,
            "assimilate obs.npy --model kraichnan --out out.npy"
        ),
        ""
    );
    folder.refuses(
        "assimilate turned.npy --model kraichnan --out out.npy",
        "transposed",
    );
    for name in ["out.nc", "out.zarr"] {
        let command =
            format!("assimilate turned.npy --model kraichnan --on-misfit linear --out {name}");
        assert!(warnings(&folder, &command).contains("in 10 of its frames"));
        assert_eq!(folder.shape(name), [2, 6, 256, 256]);
        let flags = Selection {
            variables: vec!["unfit".into()],
            axes: "y,x".parse().ok(),
        };
        let flags = FieldReader::open_with(folder.path(name), &flags).unwrap();
        let flags = flags.read(FrameIndex::new(0, 0)).unwrap();
        assert_eq!(
            flags,
            Array2::from_shape_fn((2, 6), |(_, time)| f32::from(time > 0))
        );
    }

    // The linear analysis of one frame is the start of an insertion.
    let last = observations
        .slice(s![.., 5.., .., ..])
        .permuted_axes([0, 1, 3, 2]);
    write_fields(folder.path("last.npy"), last).unwrap();
    folder.run("assimilate last.npy --method insertion --flow kraichnan --out lifted.npy");
    let [estimate, lifted] =
        ["out.nc", "lifted.npy"].map(|name| read_fields(folder.path(name)).unwrap());
    let gaps = lifted - estimate.slice(s![.., 5.., .., ..]);
    assert!(gaps.iter().all(|gap| gap.abs() < 1e-4));
    folder.refuses(
        "assimilate turned.npy --model kraichnan --on-misfit fail --out out.npy",
        "transposed",
    );
}

#[test]
fn frames_of_nan_are_the_frames_that_every_leaves_out() {
    let (folder, _) = folder(9);
    folder.run("observe truth.npy --grid 32 --gaps every:4 --out gappy.npy");
    assert_eq!(
        warnings(
            &folder,
            "assimilate gappy.npy --model kraichnan --members 2 --out a.npy"
        ),
        ""
    );
    folder.run("assimilate obs.npy --model kraichnan --members 2 --every 4 --out b.npy");
    assert!(folder.bytes("a.npy") == folder.bytes("b.npy"));
    folder.refuses(
        "assimilate gappy.npy --model kraichnan --spread a.npy --out a.npy",
        "another output",
    );
    folder.run("observe truth.npy --grid 32 --gaps points:0.1 --out holed.npy");
    folder.refuses(
        "assimilate holed.npy --method insertion --flow kraichnan --out a.npy",
        "missing values",
    );
}

#[test]
fn a_run_in_two_parts_gives_the_mean_and_the_spread_of_one() {
    let (folder, observations) = folder(5);
    write_fields(
        folder.path("first.npy"),
        observations.slice(s![.., ..3, .., ..]),
    )
    .unwrap();
    write_fields(
        folder.path("rest.npy"),
        observations.slice(s![.., 3.., .., ..]),
    )
    .unwrap();
    let run = |name: &str, options: &str| {
        folder.run(&format!("assimilate {name}.npy --model kraichnan --every 2 --members 3 --out mean.npy --spread spread.npy {options}"));
        ["mean.npy", "spread.npy"].map(|name| read_fields(folder.path(name)).unwrap())
    };
    let whole = run("obs", "--seed 0");
    let [first, rest] = [
        run("first", "--save-state state"),
        run("rest", "--resume state --save-state state"),
    ];
    for part in 0..2 {
        assert!(concatenate![ndarray::Axis(1), first[part], rest[part]] == whole[part]);
    }
    folder.refuses(
        "assimilate rest.npy --model kraichnan --resume state --out out.npy",
        "3 members",
    );
    folder.refuses(
        "assimilate rest.npy --method upsample --resume state --out out.npy",
        "filter of a model",
    );

    folder.run("assimilate obs.npy --model kraichnan --every 2 --members 3 --out members.npy");
    let members = FieldReader::open(folder.path("members.npy")).unwrap();
    // Without names, a file of five axes is read with its members as trajectories, and so on.
    let at = |member| members.read_channels(FrameIndex::new(member, 1)).unwrap()[[4, 17, 3]];
    let deviation = ndarray::arr1(&[0, 1, 2].map(at)).std(1.0);
    assert!((whole[1][[1, 4, 17, 3]] / deviation - 1.0).abs() < 1e-3);
}

#[test]
fn a_model_remembers_the_names_places_and_time_step_of_its_data() {
    let folder = Folder::new();
    let x = Dimension {
        name: "x".into(),
        coordinates: Some((0..64).map(|i| 0.1 * f64::from(i)).collect()),
        ..Dimension::default()
    };
    let write = |name: &str, step: f64| {
        let variable = |name: &str| Variable {
            name: name.into(),
            ..Variable::default()
        };
        let time = Dimension {
            name: "time".into(),
            coordinates: Some((0..12).map(|frame| step * f64::from(frame)).collect()),
            ..Dimension::default()
        };
        let description = Description {
            variables: vec![variable("u"), variable("v")],
            dimensions: [(Axis::Time, time), (Axis::X, x.clone())].into(),
            ..Description::default()
        };
        let layout = Layout {
            members: None,
            trajectories: None,
            frames: 12,
            channels: Some(2),
            ny: 32,
            nx: 64,
        };
        let writer =
            FieldWriter::create_described(folder.path(name), layout, &description).unwrap();
        for index in layout.indices() {
            let field: Array2<f32> = TRUTH
                .slice(s![index.channel, index.time, ..;8, ..;4])
                .to_owned();
            writer.write(index, field.view()).unwrap();
        }
        writer.finish().unwrap();
        folder.run(&format!(
            "observe {name} --var u,v --operator point --out obs-{name}"
        ));
    };
    write("a.nc", 0.5);
    write("b.nc", 1.0);
    folder.run("train a.nc --var u,v --operator point --steps 4 --widths 8 --out model");
    folder.run("assimilate obs-a.nc --var u,v --model model --out out.nc");
    let selection = Selection {
        variables: vec!["u".into()],
        axes: None,
    };
    let output = FieldReader::open_with(folder.path("out.nc"), &selection).unwrap();
    assert_eq!(
        output.description().dimensions[&Axis::X].coordinates,
        x.coordinates
    );
    let estimate = |arguments: &str| {
        folder.run(&format!(
            "assimilate {arguments} --model model --out other.npy"
        ));
        (folder.shape("other.npy"), folder.bytes("other.npy"))
    };
    assert!(estimate("obs-a.nc --var v,u") == estimate("obs-a.nc"));
    // The model's variables, on its own step.
    assert_eq!(estimate("obs-a.nc --var u").0[..], [12, 2, 32, 64]);
    assert_eq!(estimate("obs-b.nc").0[..], [23, 2, 32, 64]);
}
