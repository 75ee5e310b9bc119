//! Zarr, MATLAB, and HDF5 with other filters or in several files.

use std::fs;

use whorls_io::{Axis, FieldReader};

use crate::read::assert_counts;
use crate::{Outcome, assert_refused, fixture, open};

fn assert_clean(files: &[(&str, &str)]) -> Outcome {
    for (name, variable) in files {
        let reader = open(fixture(&format!("formats/{name}")), variable, "")?;
        assert_eq!(reader.layout().shape(), [2, 3, 4, 5], "{name}");
        assert_counts(&reader)?;
    }
    Ok(())
}

#[test]
fn every_filter_and_storage_gives_the_clean_result() -> Outcome {
    assert_clean(&[
        ("filters.h5", "lzf"),
        ("filters.h5", "room"),
        ("filters.h5", "summed"),
        ("codecs.h5", "szip"),
        ("codecs.h5", "scaled"),
        ("codecs.h5", "lz4"),
        ("codecs.h5", "bzip2"),
        ("codecs.h5", "blosc"),
        ("zstd.nc", ""),
        ("virtual.h5", ""),
        ("linked.h5", ""),
    ])
}

#[test]
fn matlab_gives_the_clean_result() -> Outcome {
    assert_clean(&[("plain.mat", ""), ("compressed.mat", "")])?;
    let reader = FieldReader::open(fixture("formats/compressed.mat"))?;
    let times = &reader.description().dimensions[&Axis::Time].coordinates;
    assert_eq!(times, &Some(vec![0.0, 0.5, 1.0]));

    let bare = fixture("formats/bare.mat");
    assert_refused(FieldReader::open(&bare), "--axes");
    assert_counts(&open(bare, "", "trajectory,time,y,x")?)
}

#[test]
fn what_would_be_misread_is_refused() {
    for (name, variable, cause) in [
        ("filters.h5", "bfloat", "not IEEE"),
        ("filters.h5", "complex", "cannot be opened"),
        ("plain.mat", "z", "complex numbers"),
        ("compressed.mat", "options", "a structure"),
    ] {
        assert_refused(
            open(fixture(&format!("formats/{name}")), variable, ""),
            cause,
        );
    }
}

#[test]
fn a_file_that_another_draws_on_must_be_there() -> Outcome {
    let folder = tempfile::tempdir()?;
    for name in ["virtual.h5", "rank0.h5", "linked.h5"] {
        fs::copy(
            fixture(&format!("formats/{name}")),
            folder.path().join(name),
        )?;
    }
    assert_refused(
        FieldReader::open(folder.path().join("virtual.h5")),
        "rank1.h5",
    );
    assert_refused(
        FieldReader::open(folder.path().join("linked.h5")),
        "filters.h5",
    );
    Ok(())
}

#[test]
fn every_checksum_is_checked() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    let last_rows = [117_f32, 118.0, 119.0].map(f32::to_le_bytes).concat();
    for (name, variable) in [("stored.npz", ""), ("formats/filters.h5", "summed")] {
        let mut bytes = fs::read(fixture(name))?;
        let at = bytes.windows(12).position(|window| window == last_rows);
        bytes[at.ok_or("the values are not stored as they are")?] ^= 1;
        fs::write(&file, bytes)?;
        assert_refused(open(&file, variable, ""), "checksum");
    }
    // The first variable ends in its Adler-32.
    let mut bytes = fs::read(fixture("formats/compressed.mat"))?;
    let length = u32::from_le_bytes(bytes[132..136].try_into()?) as usize;
    bytes[135 + length] ^= 1;
    fs::write(&file, bytes)?;
    assert_refused(open(&file, "u", ""), "damaged");
    Ok(())
}

#[cfg(feature = "zarr")]
#[test]
fn zarr_gives_the_clean_result_with_its_description_and_gaps() -> Outcome {
    assert_clean(&[
        ("xarray2.zarr", "u"),
        ("xarray3.zarr", "u"),
        ("xarray3.zarr/u", ""),
        ("fortran.zarr", ""),
        ("sharded.zarr", ""),
        ("gzip.zarr", ""),
        ("bzip2.zarr", ""),
    ])?;
    for name in ["formats/xarray2.zarr", "formats/xarray3.zarr"] {
        let reader = open(fixture(name), "u,gappy", "")?.with_gaps();
        let description = reader.description();
        assert_eq!(description.variables[0].units(), Some("m/s"));
        assert!(description.attributes.contains_key("title"));
        assert_eq!(description.time_step()?.map(|step| step.length), Some(6.0));
        let runs = &description.dimensions[&Axis::Trajectory];
        assert_eq!(runs.labels, Some(vec!["control".into(), "été".into()]));
        let gappy = reader.read(reader.layout().index(1))?;
        for (count, value) in gappy.into_iter().enumerate() {
            assert!(
                if count == 7 {
                    value.is_nan()
                } else {
                    value == count as f32
                },
                "{name}"
            );
        }
    }
    Ok(())
}
