//! Several files as one series.

use std::path::{Path, PathBuf};

use ndarray::Array2;
use whorls_io::{
    Attribute, Axis, Description, Dimension, FieldReader, FieldWriter, FrameIndex, Layout,
    Selection, Variable,
};

use crate::{Outcome, assert_refused, fixture};

/// A file to be written. Each frame holds `offset` plus its time.
#[derive(Clone)]
struct File {
    variable: &'static str,
    units: &'static str,
    times: Vec<f64>,
    time_units: &'static str,
    x: Vec<f64>,
    offset: f32,
}

fn at(times: &[f64]) -> File {
    File {
        variable: "u",
        units: "K",
        times: times.to_vec(),
        time_units: "hours since 2000-01-01",
        x: vec![0.0, 1.0, 2.0],
        offset: 0.0,
    }
}

fn write(folder: &Path, files: &[File]) -> whorls_io::Result<Vec<PathBuf>> {
    let units = |units: &str| [("units".into(), Attribute::Text(units.into()))].into();
    let write_one = |(i, file): (usize, &File)| {
        let path = folder.join(format!("{i}.nc"));
        let time = Dimension {
            coordinates: Some(file.times.clone()),
            attributes: units(file.time_units),
            ..Dimension::default()
        };
        let x = Dimension {
            coordinates: Some(file.x.clone()),
            ..Dimension::default()
        };
        let description = Description {
            variables: vec![Variable {
                name: file.variable.into(),
                attributes: units(file.units),
            }],
            dimensions: [(Axis::Time, time), (Axis::X, x)].into(),
            ..Description::default()
        };
        let layout = Layout {
            members: None,
            trajectories: None,
            frames: file.times.len(),
            channels: None,
            ny: 2,
            nx: file.x.len(),
        };
        let writer = FieldWriter::create_described(&path, layout, &description)?;
        for index in layout.indices() {
            let value = file.offset + file.times[index.time] as f32;
            writer.write(index, Array2::from_elem((2, layout.nx), value).view())?;
        }
        writer.finish().map(|()| path)
    };
    files.iter().enumerate().map(write_one).collect()
}

fn series(folder: &Path, files: &[File]) -> whorls_io::Result<FieldReader> {
    FieldReader::open_series(&write(folder, files)?, &Selection::default())
}

/// The first value of each field, with -1 for NaN.
fn firsts(reader: FieldReader) -> whorls_io::Result<Vec<f32>> {
    let reader = reader.with_gaps();
    let first = |index| Ok(reader.read(index)?[[0, 0]].max(-1.0));
    reader.layout().indices().map(first).collect()
}

fn times(reader: &FieldReader) -> Option<&[f64]> {
    reader.description().dimensions[&Axis::Time]
        .coordinates
        .as_deref()
}

#[test]
fn files_that_follow_each_other_are_joined_in_time_order() -> Outcome {
    let folder = tempfile::tempdir()?;
    let files = [
        at(&[4.0, 3.0]),
        at(&[0.0, 1.0, 2.0]),
        at(&[7.0]),
        at(&[2.0, 3.0]),
    ];
    let reader = series(folder.path(), &files)?;
    assert_eq!(reader.layout().shape(), [6, 2, 3]);
    assert_eq!(times(&reader), Some(&[0.0, 1.0, 2.0, 3.0, 4.0, 7.0][..]));
    assert_eq!(firsts(reader)?, [0.0, 1.0, 2.0, 3.0, 4.0, 7.0]);
    Ok(())
}

#[test]
fn single_frames_a_second_apart_are_told_apart() -> Outcome {
    let folder = tempfile::tempdir()?;
    let seconds = [1_700_000_021.0, 1_700_000_022.0];
    let reader = series(folder.path(), &seconds.map(|second| at(&[second])))?;
    assert_eq!(times(&reader), Some(&seconds[..]));
    Ok(())
}

#[test]
fn files_that_start_together_are_padded_runs() -> Outcome {
    let folder = tempfile::tempdir()?;
    let longer = File {
        offset: 10.0,
        ..at(&[0.0, 1.0, 2.0])
    };
    let reader = series(folder.path(), &[at(&[0.0, 1.0]), longer])?;
    assert_eq!(times(&reader), Some(&[0.0, 1.0, 2.0][..]));
    assert_refused(reader.read(FrameIndex::new(0, 2)), "the longest run has 3");
    assert_eq!(firsts(reader)?, [0.0, 1.0, -1.0, 10.0, 11.0, 12.0]);

    let paths = ["clean.npy", "fortran.npy", "f16.npy"].map(fixture);
    let reader = FieldReader::open_series(&paths, &Selection::default())?;
    assert_eq!(reader.layout().shape(), [6, 3, 4, 5]);
    let first_run = reader.read(FrameIndex::new(1, 2))?;
    assert_eq!(reader.read(FrameIndex::new(3, 2))?, first_run);
    assert_eq!(reader.read(FrameIndex::new(5, 2))?, first_run);
    Ok(())
}

#[test]
fn files_of_different_variables_are_channels() -> Outcome {
    let folder = tempfile::tempdir()?;
    let v = |times| File {
        variable: "v",
        offset: 10.0,
        ..at(times)
    };
    let paths = write(folder.path(), &[at(&[1.0]), v(&[0.0, 1.0]), at(&[0.0])])?;
    let selected = |names: &[&str]| {
        let variables = names.iter().map(|&name| name.into()).collect();
        FieldReader::open_series(
            &paths,
            &Selection {
                variables,
                axes: None,
            },
        )
    };
    assert_eq!(firsts(selected(&[])?)?, [0.0, 10.0, 1.0, 11.0]);
    assert_eq!(firsts(selected(&["v", "u"])?)?, [10.0, 0.0, 11.0, 1.0]);
    assert_refused(selected(&["v", "u", "w"]), "no variable \"w\"");
    Ok(())
}

#[test]
fn files_that_make_no_series_are_both_named() -> Outcome {
    let folder = tempfile::tempdir()?;
    let next = at(&[2.0]);
    for (other, cause) in [
        (
            File {
                x: vec![0.0, 1.0],
                ..next.clone()
            },
            "x axis has 2 entries against 3",
        ),
        (
            File {
                x: vec![0.5, 1.5, 2.5],
                ..next.clone()
            },
            "x 0 is at 0.5 against 0",
        ),
        (
            File {
                units: "degC",
                ..next.clone()
            },
            "\"degC\" against \"K\"",
        ),
        (
            File {
                offset: 1.0,
                ..at(&[1.0, 2.0])
            },
            "overlap in time",
        ),
        (at(&[0.5, 1.5]), "overlap in time"),
        (at(&[0.0, 2.0]), "frame 1 is at 2 against 1"),
        (
            File {
                variable: "v",
                ..at(&[1.0, 2.0])
            },
            "time 0 is at 1 against 0",
        ),
    ] {
        let error = series(folder.path(), &[at(&[0.0, 1.0]), other]).expect_err(cause);
        let message = error.to_string();
        for part in ["0.nc", "1.nc", cause] {
            assert!(message.contains(part), "`{message}` lacks `{part}`");
        }
    }
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
fn a_long_series_holds_no_files_open() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("run.npy");
    std::fs::copy(fixture("clean.npy"), &path)?;
    let plain = FieldReader::open_series(&vec![path.clone(); 300], &Selection::default())?;
    let selection = Selection {
        variables: vec!["u".into()],
        axes: None,
    };
    let compressed = FieldReader::open_series(&vec![fixture("turned.nc"); 300], &selection)?;
    // The other tests of this process hold a few files open too.
    assert!(crate::entries(Path::new("/proc/self/fd")) < 150);
    assert_eq!(compressed.read(FrameIndex::new(599, 2))?[[3, 4]], 119.0);
    assert_eq!(plain.read(FrameIndex::new(599, 2))?[[3, 4]], 119.0);

    std::fs::copy(fixture("f64.npy"), &path)?;
    assert_refused(plain.read(FrameIndex::new(0, 0)), "changed while");
    Ok(())
}

#[test]
fn the_fields_of_a_file_are_listed_without_its_masks() -> Outcome {
    for name in ["records.nc", "contiguous.nc", "turned.nc", "deflated.npz"] {
        assert_eq!(FieldReader::variables(fixture(name))?, ["u", "v"], "{name}");
    }
    assert!(FieldReader::variables(fixture("clean.npy"))?.is_empty());
    Ok(())
}
