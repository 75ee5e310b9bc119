//! A bad array gets one line that names the cause.

use std::fs;

use ndarray::Array4;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use whorls_io::read_fields;

use crate::{Outcome, assert_refused, fixture, forge, header};

fn read(bytes: &[u8]) -> whorls_io::Result<Array4<f32>> {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    fs::write(&file, bytes).expect("a writable file");
    read_fields(&file)
}

#[test]
fn other_formats_and_dtypes_are_named() {
    for (name, cause) in [
        ("complex.npy", "complex numbers"),
        ("object.npy", "Python objects"),
        ("structured.npy", "structured"),
        ("list.pickle", "pickle"),
        ("table.txt", "a text file"),
        ("", "a folder"),
        ("absent.npy", "os error 2"),
    ] {
        assert_refused(read_fields(fixture(name)), cause);
    }
    assert_refused(read(b"CDF\x01\0\0\0\0"), "NetCDF header is truncated");
    assert_refused(read(b"\x89HDF\r\n\x1a\n"), "NetCDF-4");
    assert_refused(read(b""), "an empty file");
    assert_refused(read(&[0; 64]), "unknown format");
}

#[test]
fn every_wrong_length_is_reported() -> Outcome {
    for name in ["u8.npy", "version_2.npy"] {
        let bytes = fs::read(fixture(name))?;
        for length in 1..bytes.len() {
            assert_refused(read(&bytes[..length]), "truncated");
        }
        assert_refused(read(&[&bytes[..], b"abc"].concat()), "3 trailing bytes");
    }
    Ok(())
}

#[test]
fn forged_headers_are_refused() {
    for (shape, cause) in [
        ("()", "2 to 6 axes"),
        ("(16,)", "has shape [16]"),
        ("(1, 1, 1, 1, 1, 1, 1)", "2 to 6 axes"),
        ("(3, 0, 4)", "empty axis"),
        ("(1, 100000, 100000)", "points a frame"),
        ("(4294967296, 4294967296, 1, 1)", "frames a file"),
        ("(1000000, 8192, 8192)", "values a file"),
        ("(1000, 8192, 8192)", "truncated"),
        ("(1, -2, 2)", "the length of an axis"),
        ("(1, 99999999999999999999999, 2)", "the length of an axis"),
        (&"(".repeat(50_000), "the length of an axis"),
        (&format!("({})", "1,".repeat(10_000)), "more than 64 axes"),
    ] {
        assert_refused(read(&forge(&header("<f4", "False", shape), &[])), cause);
    }
    assert_refused(
        read(&forge(&header("<f4", "0", "(1, 1, 1)"), &[])),
        "expected `False`",
    );
    assert_refused(
        read(&forge(&header("<f\n", "False", "(1, 1, 1)"), &[])),
        "unsupported type",
    );
    assert_refused(
        read(&forge("{'descr': '<f4'}", &[])),
        "'fortran_order' is missing",
    );
    assert_refused(
        read(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{"),
        "the limit is 65536",
    );
    assert_refused(read(b"\x93NUMPY\x04\x00\x01\x00\x00\x00{"), "version 4.0");
}

#[test]
fn a_bad_value_is_located() {
    for (value, cause) in [
        (f64::NAN, "is NaN"),
        (f64::NEG_INFINITY, "is -inf"),
        (1e300, "is 1e300, beyond the range of float32"),
    ] {
        // Element [1, 0, 2] of shape (2, 3, 4), in each order.
        for (fortran_order, position) in [("False", 14), ("True", 13)] {
            let mut values = [0.0; 24];
            values[position] = value;
            let data = values.map(f64::to_le_bytes);
            let bytes = forge(
                &header("<f8", fortran_order, "(2, 3, 4)"),
                data.as_flattened(),
            );
            assert_refused(read(&bytes), &format!("at [1, 0, 2] {cause}"));
        }
    }
}

#[test]
fn random_damage_gives_finite_fields_or_one_line() -> Outcome {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for name in ["f16.npy", "fortran_f64_big.npy", "version_3.npy"] {
        let clean = fs::read(fixture(name))?;
        for _ in 0..1000 {
            let mut bytes = clean.clone();
            let reach = if rng.random() { 80 } else { bytes.len() };
            for _ in 0..rng.random_range(1..4) {
                bytes[rng.random_range(0..reach)] = rng.random();
            }
            match read(&bytes) {
                Ok(fields) => assert!(fields.iter().all(|value| value.is_finite())),
                refused => assert_refused(refused, ""),
            }
        }
    }
    Ok(())
}
