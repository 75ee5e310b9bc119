//! Ctrl-C.
#![cfg(unix)]

use std::fs;
use std::process::Command;
use std::time::Duration;

use crate::support::Folder;

#[test]
fn an_interrupt_leaves_the_earlier_output_and_no_partial_file() {
    let folder = Folder::new();
    fs::write(folder.path("out.nc"), "earlier").unwrap();
    let entries = || fs::read_dir(folder.path("")).unwrap().count();
    let mut job = folder.command("simulate kraichnan --frames 2000 --out out.nc");
    let mut job = job.spawn().unwrap();
    while entries() == 1 {
        assert_eq!(job.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(5));
    }
    let mut signal = Command::new("/bin/sh");
    signal.args(["-c", "kill -INT $0", &job.id().to_string()]);
    assert!(signal.status().unwrap().success());
    assert_eq!(job.wait().unwrap().code(), Some(130));
    assert_eq!((entries(), folder.bytes("out.nc")), (1, b"earlier".into()));
}
