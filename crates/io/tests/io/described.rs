//! Descriptions, and NetCDF outputs that carry them.

use std::f64::consts::TAU;

use whorls_io::{Alignment, Attribute, Axis, Description, Dimension, FieldWriter, Layout};

use crate::read::assert_counts;
use crate::{Outcome, assert_refused, fixture, open};

fn along(axis: Axis, coordinates: &[f64]) -> Description {
    let dimension = Dimension {
        coordinates: Some(coordinates.to_vec()),
        ..Dimension::default()
    };
    Description {
        dimensions: [(axis, dimension)].into(),
        ..Description::default()
    }
}

#[test]
fn a_copy_reads_back_with_its_description() -> Outcome {
    let folder = tempfile::tempdir()?;
    for (name, variables, axes, output) in [
        ("turned.nc", "u,v", "", "copy.NC"),
        ("unknown.nc", "omega", "member,time,x,y", "copy.NC"),
        ("layouts/dedalus.h5", "tasks/b", "time,x,channel", "copy.nc"),
        #[cfg(feature = "zarr")]
        ("turned.nc", "u,v", "", "copy.zarr"),
        #[cfg(feature = "zarr")]
        ("unknown.nc", "omega", "member,time,x,y", "copy.zarr"),
    ] {
        let path = folder.path().join(output);
        let source =
            open(fixture(name), variables, axes)?.with_provenance("history", "copied to 東京");
        let layout = source.layout();
        let writer = FieldWriter::create_described(&path, layout, source.description())?;
        let frames: Vec<_> = Layout {
            channels: None,
            ..layout
        }
        .indices()
        .collect();
        for &index in frames.iter().rev() {
            writer.write_channels(index, source.read_channels(index)?.view())?;
        }
        writer.finish()?;

        let copy = open(&path, variables.trim_start_matches("tasks/"), "")?;
        assert_eq!(
            (copy.layout(), copy.description()),
            (layout, source.description())
        );
        for index in layout.indices() {
            assert_eq!(copy.read(index)?, source.read(index)?);
        }
    }
    Ok(())
}

#[test]
fn every_axis_survives_without_a_description() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("bare.nc");
    let source = open(fixture("fortran_5_axes.npy"), "", "member,time,channel,y,x")?;
    let writer = FieldWriter::create(&path, source.layout())?;
    for index in source.layout().indices() {
        writer.write(index, source.read(index)?.view())?;
    }
    writer.finish()?;
    let copy = open(&path, "field", "")?;
    assert_eq!(copy.layout(), source.layout());
    assert_counts(&copy)?;

    for name in ["a.npz", "a.MAT"] {
        assert_refused(
            FieldWriter::create(folder.path().join(name), copy.layout()),
            ".nc or .npy",
        );
    }
    let two = open(fixture("records.nc"), "u,v", "")?;
    let three = Layout {
        channels: Some(3),
        ..two.layout()
    };
    assert_refused(
        FieldWriter::create_described(&path, three, two.description()),
        "2 variables cannot share 3",
    );
    Ok(())
}

#[test]
fn history_keeps_its_earlier_lines() -> Outcome {
    let reader = open(fixture("records.nc"), "u", "")?.with_provenance("history", "used");
    assert_eq!(
        reader.description().attributes["history"],
        Attribute::Text("used\nmade".into())
    );
    Ok(())
}

#[test]
fn coarse_coordinates_sit_at_the_start_or_the_centre_of_their_block() {
    let fine = along(Axis::X, &[10.0, 9.0, 8.0, 7.0, 6.0, 5.0, 4.0, 3.0]);
    for (alignment, expected) in [
        (Alignment::First, [10.0, 6.0]),
        (Alignment::Centre, [8.5, 4.5]),
    ] {
        let coarse = fine.resampled([1, 2], alignment);
        assert_eq!(coarse, along(Axis::X, &expected));
        assert_eq!(coarse.resampled([1, 8], alignment), fine);
    }
}

#[test]
fn coordinates_come_back_from_a_coarse_file_to_the_last_bit() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("coarse.nc");
    let even = |start: f64, step: f64| (0..96).map(move |i| start + f64::from(i) * step);
    // Of these, the coarse grid alone tells the fine one.
    let even_grids: [Vec<_>; 4] = [
        even(0.0, TAU / 96.0).collect(),
        even(-1.0, 2.0 / 95.0).collect(),
        even(50.0, -0.1).collect(),
        even(0.0, TAU / 96.0).map(|x| f64::from(x as f32)).collect(),
    ];
    for fine in &even_grids {
        let subsampled: Vec<_> = fine.iter().copied().step_by(8).collect();
        let refined = along(Axis::X, &subsampled).resampled([1, 96], Alignment::First);
        assert_eq!(refined, along(Axis::X, fine));
    }
    let stretched: Vec<_> = even(0.0, 0.01).map(f64::exp).collect();
    for fine in even_grids.iter().chain([&stretched]) {
        for (count, alignment) in [(12, Alignment::Centre), (10, Alignment::First)] {
            let layout = Layout {
                members: None,
                trajectories: None,
                frames: 1,
                channels: None,
                ny: 2,
                nx: count,
            };
            let coarse = along(Axis::X, fine).resampled([2, count], alignment);
            let writer = FieldWriter::create_described(&path, layout, &coarse)?;
            writer.write(layout.index(0), ndarray::Array2::zeros((2, count)).view())?;
            writer.finish()?;
            let refined = open(&path, "", "")?
                .description()
                .resampled([2, 96], alignment);
            assert_eq!(
                refined.dimensions[&Axis::X].coordinates.as_ref(),
                Some(fine)
            );
        }
    }
    Ok(())
}

#[test]
fn uneven_times_are_told_from_rounded_ones() -> Outcome {
    let rounded: Vec<_> = (0..50)
        .map(|i| f64::from(20_000.0 + 0.05 * i as f32))
        .collect();
    let step = along(Axis::Time, &rounded).time_step()?.ok_or("no step")?;
    // Times near 20,000 are rounded to 0.002, over 49 intervals.
    assert!((step.length - 0.05).abs() < 1e-4);
    assert_eq!(along(Axis::Time, &[3.0]).time_step()?, None);
    for times in [
        [0.0, 1.0, 3.0],
        [1.0, 1.0, 1.0],
        [0.0, 1.0, f64::NAN],
        [0.0, 31.0, 59.0],
    ] {
        let refusal = along(Axis::Time, &times).time_step().expect_err("uneven");
        assert!(refusal.to_string().contains("unevenly spaced"));
    }
    Ok(())
}
