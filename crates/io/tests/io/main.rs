//! Files that NumPy wrote, files that are damaged or forged, and writes that fail.

mod archive;
mod atomic;
mod axes;
mod containers;
mod damage;
mod described;
mod formats;
mod gaps;
mod layouts;
mod outputs;
mod read;
mod refuse;
mod series;
mod values;
mod write;

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};

use whorls_io::{FieldReader, Selection};

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// A name for each format that is written.
const OUTPUTS: &[&str] = &[
    "out.npy",
    "out.nc",
    #[cfg(feature = "zarr")]
    "out.zarr",
];

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../fixtures/arrays")
        .join(name)
}

/// Opens a file as `--var` and `--axes` would. An empty string leaves an option out.
fn open(path: impl AsRef<Path>, variables: &str, axes: &str) -> whorls_io::Result<FieldReader> {
    let selection = Selection {
        variables: variables.split_terminator(',').map(Into::into).collect(),
        axes: (!axes.is_empty()).then(|| axes.parse().expect("valid axes")),
    };
    FieldReader::open_with(path, &selection)
}

/// A version 1.0 file with any header text.
fn forge(header: &str, data: &[u8]) -> Vec<u8> {
    let length = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), data].concat()
}

fn header(descr: &str, fortran_order: &str, shape: &str) -> String {
    format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': {shape}}}\n")
}

fn entries(folder: &Path) -> usize {
    fs::read_dir(folder).expect("the folder exists").count()
}

/// Asserts an error of one line that starts with the file's name and contains `cause`.
#[track_caller]
fn assert_refused<T: Debug>(result: whorls_io::Result<T>, cause: &str) {
    let error = result.expect_err(cause);
    let message = error.to_string();
    assert!(
        message.starts_with(&format!("{}: ", error.path().display())),
        "{message}"
    );
    assert!(message.contains(cause), "`{message}` lacks `{cause}`");
    assert!(!message.contains(char::is_control), "{message:?}");
}
