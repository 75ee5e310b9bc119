//! A file is replaced in one step, or not at all.

use std::fs;
use std::io::Write;

use whorls_io::{AtomicFile, check_writable, write_atomic};

use crate::{Outcome, assert_refused, entries};

#[test]
fn only_a_commit_replaces_the_file() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("out");
    check_writable(&path)?;
    assert_eq!(entries(folder.path()), 0);
    write_atomic(&path, b"first")?;

    let mut abandoned = AtomicFile::create(&path)?;
    abandoned.write_all(b"second")?;
    assert_eq!(fs::read(&path)?, b"first");
    drop(abandoned);
    assert_eq!(fs::read(&path)?, b"first");

    write_atomic(&path, b"third")?;
    assert_eq!(fs::read(&path)?, b"third");
    assert_eq!(entries(folder.path()), 1);
    Ok(())
}

#[test]
fn a_failed_rename_leaves_no_litter() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("out");
    let file = AtomicFile::create(&path)?;
    fs::create_dir(&path)?;
    assert_refused(file.commit(), "os error");
    assert_eq!(entries(folder.path()), 1);
    Ok(())
}

#[test]
fn bad_targets_are_refused_at_once() -> Outcome {
    let folder = tempfile::tempdir()?;
    assert_refused(check_writable(folder.path()), "is a folder");
    assert_refused(check_writable(folder.path().join("new/")), "is a folder");
    assert_refused(
        check_writable(folder.path().join("absent/out")),
        "absent does not exist",
    );
    assert_refused(check_writable(""), "empty path");

    let path = folder.path().join("protected");
    fs::write(&path, "kept")?;
    let mut permissions = fs::metadata(&path)?.permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions)?;
    assert_refused(write_atomic(&path, b"lost"), "read-only");
    Ok(())
}

#[cfg(unix)]
#[test]
fn permissions_are_those_of_an_ordinary_write() -> Outcome {
    use std::os::unix::fs::PermissionsExt;

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("out");
    let ordinary = fs::File::create(folder.path().join("ordinary"))?;
    write_atomic(&path, b"new")?;
    assert_eq!(
        fs::metadata(&path)?.permissions(),
        ordinary.metadata()?.permissions()
    );

    fs::set_permissions(&path, fs::Permissions::from_mode(0o640))?;
    write_atomic(&path, b"again")?;
    assert_eq!(fs::metadata(&path)?.permissions().mode() & 0o777, 0o640);
    Ok(())
}

#[cfg(unix)]
#[test]
fn links_are_written_through() -> Outcome {
    use std::os::unix::fs::symlink;

    let folder = tempfile::tempdir()?;
    let at = |name| folder.path().join(name);
    fs::create_dir(at("data"))?;
    symlink("data/inner", at("outer"))?;
    symlink("real", at("data/inner"))?;
    // The first write finds the link dangling.
    for content in [b"one", b"two"] {
        write_atomic(at("outer"), content)?;
        assert!(at("outer").is_symlink() && at("data/inner").is_symlink());
        assert_eq!(fs::read(at("data/real"))?, content);
    }
    symlink("loop", at("loop"))?;
    assert_refused(check_writable(at("loop")), "symbolic links");
    Ok(())
}
