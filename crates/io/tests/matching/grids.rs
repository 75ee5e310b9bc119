//! Gridded observations on a reference's grid and clock.

use ndarray::{Array2, array};
use whorls_io::{Alignment, Axis, Finding, Georeference, ObservationFiles, Readings, Selection};

use crate::{Gridded, HOURS, Outcome, assert_refused, coordinates, open};

fn grid(channel: usize, [y, x]: [&[f64]; 2], values: Array2<f32>) -> Readings {
    Readings::Grid {
        channel,
        places: [Some(y.into()), Some(x.into())],
        values,
    }
}

/// The channel and the first value of each reading.
fn firsts(files: &ObservationFiles, trajectory: usize, frame: i64) -> Outcome<Vec<(usize, f32)>> {
    let first = |readings| match readings {
        Readings::Grid {
            channel, values, ..
        } => (channel, values[[0, 0]]),
        Readings::Points {
            channel, values, ..
        } => (channel, values[0]),
    };
    Ok(files
        .read(trajectory, frame)?
        .into_iter()
        .map(first)
        .collect())
}

#[test]
fn geometry_comes_from_the_coordinates() -> Outcome {
    let britain = Gridded::britain().reference()?;
    assert_eq!(britain.spacing(), Some([1.0, 51_f64.to_radians().cos()]));
    assert_eq!(britain.wraps(), [Some(false); 2]);
    let globe = Gridded::britain().along(Axis::X, "lon", "", &[90.0, 180.0, -90.0, 0.0]);
    assert_eq!(globe.reference()?.wraps(), [Some(false), Some(true)]);
    let plane = Gridded::britain()
        .along(Axis::Y, "y", "m", &[0.0, 500.0])
        .along(Axis::X, "x", "km", &[4.0, 2.0])
        .reference()?;
    assert_eq!(plane.spacing(), Some([500.0, 2000.0]));
    assert_eq!(plane.wraps(), [None; 2]);
    Ok(())
}

#[test]
fn a_grid_is_flipped_cut_and_converted() -> Outcome {
    let folder = tempfile::tempdir()?;
    let own = Gridded::britain()
        .of(&[("other", ""), ("WIND", "cm/s")])
        .along(
            Axis::Time,
            "t",
            "minutes since 2019-03-02",
            &[0.0, 60.0, 180.0],
        )
        .along(Axis::Y, "lat", "", &[49.0, 50.5, 52.0])
        .along(Axis::X, "lon", "", &[358.5, 0.5]);
    let files = open(
        &[own.write(folder.path(), "o.nc")?],
        &Gridded::britain().reference()?,
    )?;
    assert_eq!(files.frames(), 24..28);
    assert!(files.has_times());
    assert_eq!(files.usual_step(), Some(1.0));
    assert_eq!(files.outside(), 6);
    let findings: Vec<_> = files
        .notes()
        .iter()
        .map(|note| note.finding.clone())
        .collect();
    let [from, to] = ["cm/s", "m s-1"].map(String::from);
    assert_eq!(
        findings,
        [Finding::Converted { from, to }, Finding::Reversed(Axis::Y)]
    );
    assert_eq!(files.read(0, 26)?, []);
    let values = array![[12.2, 12.21], [12.1, 12.11]];
    assert_eq!(
        files.read(0, 27)?,
        [grid(1, [&[0.0, 1.5], &[0.5, 2.5]], values)]
    );

    let description = files.describe(Alignment::Centre);
    let expected = Gridded::britain().along(
        Axis::Time,
        "time",
        "minutes since 2019-03-02",
        &[0.0, 60.0, 120.0, 180.0],
    );
    assert_eq!(description, expected.0);
    Ok(())
}

#[test]
fn the_globe_is_rolled_to_the_references_origin() -> Outcome {
    let folder = tempfile::tempdir()?;
    let globe = |longitudes: &[f64]| {
        Gridded::britain()
            .of(&[("f", "")])
            .along(Axis::Y, "lat", "", &[0.0, 10.0])
            .along(Axis::X, "lon", "", longitudes)
    };
    // The last column repeats the first.
    let path = globe(&[-180.0, -90.0, 0.0, 90.0, 180.0]).write(folder.path(), "o.nc")?;
    let files = open(&[path], &globe(&[0.0, 90.0, 180.0, 270.0]).reference()?)?;
    let values = array![[2.0, 3.0, 0.0, 1.0], [12.0, 13.0, 10.0, 11.0]];
    assert_eq!(
        files.read(0, 0)?,
        [grid(0, [&[0.0, 1.0], &[0.0, 1.0, 2.0, 3.0]], values)]
    );
    assert_eq!(files.outside(), 0);
    Ok(())
}

#[test]
fn uneven_and_rounded_coordinates_are_placed() -> Outcome {
    let folder = tempfile::tempdir()?;
    let plane = |y: &[f64], x: &[f64]| {
        Gridded::britain()
            .of(&[("f", "")])
            .along(Axis::Y, "y", "", y)
            .along(Axis::X, "x", "", x)
    };
    let sevenths = [0.0, 1.0 / 7.0, 2.0 / 7.0];
    let path = plane(&[0.25, 2.0], &[0.14286, 0.28571]).write(folder.path(), "o.nc")?;
    let files = open(&[path], &plane(&[0.0, 1.0, 5.0], &sevenths).reference()?)?;
    assert_eq!(
        files.read(0, 0)?,
        [grid(
            0,
            [&[0.25, 1.25], &[1.0, 2.0]],
            array![[0.0, 1.0], [10.0, 11.0]]
        )]
    );
    Ok(())
}

#[test]
fn files_share_variables_times_and_runs() -> Outcome {
    let folder = tempfile::tempdir()?;
    let runs = |numbers: &[f64]| Gridded::britain().along(Axis::Trajectory, "run", "", numbers);
    let table = folder.path().join("wind.csv");
    std::fs::write(&table, "run,time,lat,lon,wind\n9,2019-03-01 03:20,52,0,4\n")?;
    let later = runs(&[9.0, 5.0])
        .of(&[("t2m", "K")])
        .along(Axis::Time, "time", HOURS, &[3.0]);
    let paths = [
        runs(&[5.0, 9.0]).write(folder.path(), "a.nc")?,
        later.write(folder.path(), "b.nc")?,
        table,
    ];
    let files = open(&paths, &Gridded::britain().reference()?)?;
    assert_eq!(files.trajectories(), Some(2));
    assert_eq!(firsts(&files, 1, 2)?, [(0, 10_200.0), (1, 11_200.0)]);
    assert_eq!(firsts(&files, 0, 3)?, [(0, 10_000.0)]);
    assert_eq!(firsts(&files, 1, 3)?, [(0, 0.0), (1, 4.0)]);
    assert_eq!(
        coordinates(&files.describe(Alignment::Centre), Axis::Trajectory),
        [5.0, 9.0]
    );
    Ok(())
}

#[test]
fn more_files_than_stay_open_are_read() -> Outcome {
    let folder = tempfile::tempdir()?;
    let hour = |hour: u8| {
        Gridded::britain()
            .along(Axis::Time, "time", HOURS, &[hour.into()])
            .write(folder.path(), &format!("{hour}.nc"))
    };
    let paths = (0..100).rev().map(hour).collect::<Outcome<Vec<_>>>()?;
    let files = open(&paths, &Gridded::britain().reference()?)?;
    assert_eq!(files.frames(), 0..100);
    for frame in files.frames() {
        assert_eq!(firsts(&files, 0, frame)?, [(0, 0.0), (1, 1000.0)]);
    }
    Ok(())
}

#[test]
fn bare_arrays_match_by_position_and_follow_each_other() -> Outcome {
    let folder = tempfile::tempdir()?;
    let bare = Gridded::britain().along(Axis::Trajectory, "run", "", &[0.0]);
    let paths = [
        bare.write(folder.path(), "a.npy")?,
        bare.write(folder.path(), "b.npy")?,
    ];
    let selection = Selection {
        axes: Some("trajectory,time,channel,y,x".parse()?),
        ..Selection::default()
    };
    let files = ObservationFiles::open(
        &paths,
        &selection,
        &Gridded::britain().reference()?,
        [false; 2],
    )?;
    assert_eq!(files.frames(), 0..6);
    assert!(!files.has_times());
    assert_eq!(firsts(&files, 0, 4)?, [(0, 100.0), (1, 1100.0)]);
    assert!(matches!(
        files.read(0, 0)?[0],
        Readings::Grid {
            places: [None, None],
            ..
        }
    ));
    Ok(())
}

#[test]
fn a_reference_with_little_is_completed_from_the_observations() -> Outcome {
    let folder = tempfile::tempdir()?;
    let mut own = Gridded::britain().of(&[("t2m", "K")]).along(
        Axis::Time,
        "time",
        HOURS,
        &[12.0, 36.0, 84.0],
    );
    own.0 = own.0.with_provenance("whorls_sensing", "blocks");
    let paths = [own.write(folder.path(), "o.nc")?];
    let daily = Georeference::from_parts(
        [3, 8],
        1,
        vec![],
        [None, None],
        Some((1.0, Some("days".into()))),
    );
    let files = open(&paths, &daily)?;
    assert_eq!(files.frames(), 0..4);
    assert_eq!(files.usual_step(), Some(1.0));
    assert_eq!(files.recorded("whorls_sensing"), Some("blocks"));
    let expected = own
        .along(Axis::Time, "time", HOURS, &[12.0, 36.0, 60.0, 84.0])
        .0
        .resampled([3, 8], Alignment::Centre);
    let description = files.describe(Alignment::Centre);
    assert_eq!(description.variables, expected.variables);
    assert_eq!(description.dimensions, expected.dimensions);
    Ok(())
}

#[test]
fn chosen_names_stand_for_the_references() -> Outcome {
    let folder = tempfile::tempdir()?;
    let paths = [Gridded::britain()
        .of(&[("speed", "m/s"), ("air", "K")])
        .write(folder.path(), "o.nc")?];
    let reference = Gridded::britain().reference()?;
    let selection = Selection {
        variables: vec!["air".into(), "speed".into()],
        ..Selection::default()
    };
    let files = ObservationFiles::open(&paths, &selection, &reference, [false; 2])?;
    assert_eq!(firsts(&files, 0, 0)?, [(0, 1000.0), (1, 0.0)]);
    let places = ObservationFiles::open_places(&paths, &selection, &reference, [false; 2])?;
    assert_eq!(firsts(&places, 0, 0)?, [(0, 0.0), (1, 0.0)]);
    Ok(())
}

#[test]
fn what_cannot_be_matched_is_refused_naming_both_sides() -> Outcome {
    let folder = tempfile::tempdir()?;
    let reference = Gridded::britain().reference()?;
    let britain = Gridded::britain;
    for (own, words) in [
        (
            britain().of(&[("t2m", "Pa")]),
            &["o.nc", "\"Pa\"", "\"K\""][..],
        ),
        (
            britain().of(&[("sst", "K")]),
            &["\"sst\"", "\"t2m\", \"wind\""],
        ),
        (
            britain().along(Axis::X, "lon", "", &[20.0, 21.0]),
            &["20 to 21", "-2 to 1"],
        ),
        (
            britain().along(Axis::X, "x", "km", &[0.0, 1.0]),
            &["\"km\"", "degrees_east"],
        ),
        (
            britain().along(Axis::Time, "time", HOURS, &[4.0, 4.0]),
            &["two frames", "04:00"],
        ),
    ] {
        assert_refused(
            open(&[own.write(folder.path(), "o.nc")?], &reference),
            words,
        );
    }
    Ok(())
}
