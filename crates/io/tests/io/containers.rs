//! Files that NumPy, xarray, netCDF4 and h5py wrote.

use std::fs;

use ndarray::array;
use whorls_io::{Attribute, Axis, FieldReader, FrameIndex, read_masks};

use crate::read::assert_counts;
use crate::{Outcome, assert_refused, fixture, open};

#[test]
fn every_container_gives_the_clean_result() -> Outcome {
    for (name, variable) in [
        ("stored.npz", ""),
        ("deflated.npz", "u"),
        ("zip64.npz", ""),
        ("records.nc", "u"),
        ("contiguous.nc", "u"),
        ("turned.nc", "u"),
        ("earliest.h5", "flow/contiguous"),
        ("earliest.h5", "/flow/chunked"),
        ("earliest.h5", "flow/labelled"),
        ("latest.h5", "flow/contiguous"),
        ("latest.h5", "flow/chunked"),
        ("latest.h5", "flow/labelled"),
    ] {
        let reader = open(fixture(name), variable, "")?;
        assert_eq!(reader.layout().shape(), [2, 3, 4, 5], "{name}");
        assert_counts(&reader)?;
    }
    Ok(())
}

#[test]
fn several_variables_become_channels_in_the_order_given() -> Outcome {
    let last = FrameIndex::new(1, 2);
    let u = FieldReader::open(fixture("clean.npy"))?.read(last)?;
    for name in ["deflated.npz", "records.nc", "contiguous.nc", "turned.nc"] {
        let reader = open(fixture(name), "v,u", "")?;
        assert_eq!(reader.layout().shape(), [2, 3, 2, 4, 5]);
        assert_eq!(
            reader.read_channels(last)?,
            ndarray::stack![ndarray::Axis(0), -&u, u]
        );
    }
    Ok(())
}

#[test]
fn names_units_and_coordinates_are_described() -> Outcome {
    for name in ["records.nc", "contiguous.nc", "turned.nc"] {
        let reader = open(fixture(name), "u,v", "")?;
        let description = reader.description();
        let units: Vec<_> = description.variables.iter().map(|v| v.units()).collect();
        assert_eq!(units, [Some("m s⁻¹"), Some("cm/s")], "{name}");
        assert_eq!(
            description.attributes["title"],
            Attribute::Text("Côte d'Azur".into())
        );
        let (y, runs) = (
            &description.dimensions[&Axis::Y],
            &description.dimensions[&Axis::Trajectory],
        );
        assert_eq!(
            (&*y.name, &y.coordinates),
            ("lat", &Some(vec![30.0, 20.0, 10.0, 0.0]))
        );
        assert_eq!(runs.labels, Some(vec!["control".into(), "été".into()]));
        let step = description.time_step()?.ok_or("no step")?;
        assert_eq!((step.length, step.units.as_deref()), (6.0, Some("hours")));
    }
    let beside = FieldReader::open(fixture("stored.npz"))?
        .description()
        .time_step()?;
    assert_eq!(beside.map(|step| step.length), Some(0.5));
    Ok(())
}

#[test]
fn packed_and_missing_values_follow_the_conventions() -> Outcome {
    for name in ["packed_cdf1.nc", "packed_cdf5.nc", "packed_hdf5.nc"] {
        for variable in
            "filled unsigned unwritten ranged physical missing default bounded".split(' ')
        {
            let reader = open(fixture(name), variable, "")?;
            assert_refused(reader.read(FrameIndex::default()), "at [0, 0, 1] is NaN");
            assert!(reader.description().variables[0].attributes.is_empty());
            let field = reader.with_gaps().read(FrameIndex::default())?;
            let known = field.mapv(|value| (!value.is_nan()).then_some(value));
            assert_eq!(
                known,
                array![[Some(10.0), None, Some(12.0), Some(137.0)]],
                "{variable} of {name}"
            );
        }
    }
    Ok(())
}

#[test]
fn what_the_file_leaves_open_is_asked_for() -> Outcome {
    for (name, variables, axes, cause) in [
        ("deflated.npz", "", "", "(u, v); choose one with --var"),
        ("records.nc", "", "", "(u, v); choose one with --var"),
        (
            "turned.nc",
            "w",
            "",
            "no variable \"w\"; it holds u, v, depth",
        ),
        ("latest.h5", "chunked", "", "flow/chunked"),
        ("latest.h5", "complex", "", "complex numbers"),
        ("stored.npz", "note", "", "holds text"),
        ("contiguous.nc", "u,depth", "", "\"depth\" has [1, 4, 5]"),
        ("unknown.nc", "", "", "[case: 2, lead: 3, eta: 4, xi: 5]"),
        ("unknown.nc", "", "time,y,x", "names 3 axes instead of 4"),
    ] {
        assert_refused(open(fixture(name), variables, axes), cause);
    }
    assert_counts(&open(fixture("unknown.nc"), "", "trajectory,time,y,x")?)
}

#[test]
fn a_boolean_dataset_is_a_mask() -> Outcome {
    let expected = array![[[true, false, false], [true, true, false]]];
    assert_eq!(read_masks(fixture("mask.h5"))?, expected);
    Ok(())
}

#[test]
fn arrays_that_claim_more_than_the_file_can_hold_are_refused() -> Outcome {
    for name in ["earliest.h5", "latest.h5"] {
        assert_refused(
            open(fixture(name), "unwritten", ""),
            "claims an array of 4000000000",
        );
    }
    let file = tempfile::NamedTempFile::new()?;
    let records = fs::read(fixture("records.nc"))?;
    // The counts of records, of dimensions, and of bytes in the first name.
    for (at, count, cause) in [
        (4, 1_000_000_u32, "truncated"),
        (4, 1 << 30, "frames a file"),
        (12, 1 << 30, "more than 65536"),
        (16, 1 << 30, "bytes of header"),
    ] {
        let mut bytes = records.clone();
        bytes[at..at + 4].copy_from_slice(&count.to_be_bytes());
        fs::write(&file, bytes)?;
        assert_refused(open(&file, "u", ""), cause);
    }
    Ok(())
}

#[test]
fn a_deflated_array_must_match_its_checksum_and_its_size() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    let clean = fs::read(fixture("deflated.npz"))?;
    let entry = clean
        .windows(4)
        .position(|bytes| bytes == b"PK\x01\x02")
        .ok_or("no directory")?;
    for (at, change, cause) in [
        (16, 1, "checksum"),
        (25, -1, "truncated"),
        (27, 100, "trailing bytes"),
    ] {
        let mut bytes = clean.clone();
        bytes[entry + at] = bytes[entry + at].wrapping_add_signed(change);
        fs::write(&file, bytes)?;
        assert_refused(open(&file, "u", ""), cause);
    }
    Ok(())
}
