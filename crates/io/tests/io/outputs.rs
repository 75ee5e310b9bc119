//! What every format of output promises.

use std::fs;
use std::path::Path;

use ndarray::Array2;
use whorls_io::{FieldReader, FieldWriter, Layout, check_writable, paths_collide, printable};

use crate::{OUTPUTS, Outcome, entries};

const LAYOUT: Layout = Layout {
    members: None,
    trajectories: Some(2),
    frames: 3,
    channels: None,
    ny: 64,
    nx: 96,
};

/// Starts an output and writes its fields, of which field `i` holds `i + first`, in this `order`.
fn start(path: &Path, first: f32, order: [usize; 6]) -> whorls_io::Result<FieldWriter> {
    let writer = FieldWriter::create(path, LAYOUT)?;
    for i in order {
        writer.write(
            LAYOUT.index(i),
            Array2::from_elem((64, 96), i as f32 + first).view(),
        )?;
    }
    Ok(writer)
}

const IN_ORDER: [usize; 6] = [0, 1, 2, 3, 4, 5];

#[test]
fn netcdf_is_compressed_and_does_not_depend_on_the_order_of_writing() -> Outcome {
    let folder = tempfile::tempdir()?;
    let [a, b] = ["a.nc", "b.nc"].map(|name| folder.path().join(name));
    start(&a, 0.0, IN_ORDER)?.finish()?;
    start(&b, 0.0, [3, 5, 0, 2, 1, 4])?.finish()?;
    let bytes = fs::read(a)?;
    assert!(bytes.starts_with(b"\x89HDF") && bytes.len() < 64 * 96 * 4);
    assert_eq!(bytes, fs::read(b)?);
    Ok(())
}

#[test]
fn an_earlier_output_is_replaced_only_by_a_finished_one() -> Outcome {
    for name in OUTPUTS {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join(name);
        let last = || {
            FieldReader::open(&path)?
                .read(LAYOUT.index(5))
                .map(|field| field[[0, 0]])
        };
        start(&path, 0.0, IN_ORDER)?.finish()?;
        check_writable(&path)?;
        drop(start(&path, 10.0, IN_ORDER)?);
        assert_eq!(last()?, 5.0);
        start(&path, 20.0, IN_ORDER)?.finish()?;
        assert_eq!(last()?, 25.0);
        assert_eq!(entries(folder.path()), 1, "{name}");
    }
    Ok(())
}

#[cfg(feature = "zarr")]
#[test]
fn a_folder_that_is_no_store_is_left_alone() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("notes.zarr");
    fs::create_dir(&path)?;
    fs::write(path.join("thesis.tex"), "")?;
    crate::assert_refused(FieldWriter::create(&path, LAYOUT), "not a Zarr store");
    crate::assert_refused(check_writable(&path), "not a Zarr store");
    Ok(())
}

/// Runs itself again, since it discards the outputs of every thread of its process.
#[test]
fn an_interrupted_process_leaves_no_partial_output() -> Outcome {
    if let Some(folder) = std::env::var_os("INTERRUPTED_IN") {
        let start = |name| start(&Path::new(&folder).join(name), 0.0, IN_ORDER);
        let _unfinished = OUTPUTS.iter().map(start).collect::<Result<Vec<_>, _>>()?;
        assert_eq!(entries(Path::new(&folder)), OUTPUTS.len());
        let _paused = whorls_io::discard_partial_outputs();
        std::process::exit(130);
    }
    let folder = tempfile::tempdir()?;
    let child = std::process::Command::new(std::env::current_exe()?)
        .arg("an_interrupted_process_leaves_no_partial_output")
        .env("INTERRUPTED_IN", folder.path())
        .output()?;
    assert_eq!(child.status.code(), Some(130));
    assert_eq!(entries(folder.path()), 0);
    Ok(())
}

#[cfg(unix)]
#[test]
fn one_file_is_known_by_any_of_its_names() -> Outcome {
    use std::os::unix::fs::symlink;
    let folder = tempfile::tempdir()?;
    let at = |name: &str| folder.path().join(name);
    for name in ["sub", "store"] {
        fs::create_dir(at(name))?;
    }
    for name in ["old", "other", "store/zarr.json"] {
        fs::write(at(name), "")?;
    }
    fs::hard_link(at("old"), at("hard"))?;
    symlink("new", at("dangling"))?;
    symlink("sub", at("shortcut"))?;
    for (a, b, expected) in [
        ("old", "hard", true),
        ("new", "dangling", true),
        ("new", "sub/../new", true),
        ("sub/new", "shortcut/new", true),
        ("store/", "store/u/c/0", true),
        ("old", "other", false),
        ("new", "sub/new", false),
        ("sub", "sub/new", false),
    ] {
        assert_eq!(paths_collide(at(a), at(b)), expected, "{a} and {b}");
        assert_eq!(paths_collide(at(b), at(a)), expected, "{b} and {a}");
    }
    Ok(())
}

#[test]
fn text_is_printed_without_its_controls() {
    assert_eq!(
        printable("°C 東京\x1b[2J\n\u{202e}"),
        "°C 東京\\u{1b}[2J\\n\\u{202e}"
    );
}
