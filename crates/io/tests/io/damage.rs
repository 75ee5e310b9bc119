//! Seeded damage to a file of every format gives fields or one line: no panic, hang or runaway
//! allocation. `DAMAGE_TRIALS` sets the number of trials for each.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::{env, fs, io, panic};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{Outcome, assert_refused, fixture, open};

/// The files have a few kibibytes. A reader may set aside room for one chunk, and no more.
const MAX_ALLOCATION: usize = 1 << 28;

thread_local! {
    static LARGEST_ALLOCATION: Cell<usize> = const { Cell::new(0) };
    /// This counts the panics that the reader catches too, since each prints a message.
    static PANICS: Cell<usize> = const { Cell::new(0) };
}

struct Watched;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_ALLOCATION.set(LARGEST_ALLOCATION.get().max(layout.size()));
        // SAFETY: the caller's promises are those that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `alloc` got the pointer from the same allocator.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watched = Watched;

/// Copies a file or a store, and lists the files of the copy.
fn copy(from: &Path, to: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if from.is_file() {
        files.push(to.to_owned());
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(&name), files)
    })
}

fn damage(bytes: &mut Vec<u8>, rng: &mut ChaCha8Rng) {
    let at = rng.random_range(0..bytes.len());
    match rng.random_range(0..8) {
        0 => bytes.truncate(at),
        1 => bytes[at..].iter_mut().take(8).for_each(|byte| *byte = 0xff),
        2 => bytes[at..].iter_mut().take(8).for_each(|byte| *byte = 0),
        // In JSON, this makes a number huge.
        3 => {
            if let Some(digit) = bytes[at..].iter().position(u8::is_ascii_digit) {
                bytes.splice(at + digit..at + digit, *b"99999999");
            }
        }
        4 | 5 => bytes[at] ^= 1 << rng.random_range(0..8),
        _ => bytes[at] = rng.random(),
    }
}

fn survives(cases: &[(&str, &str)]) -> Outcome {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        PANICS.set(PANICS.get() + 1);
        report(panic);
    }));
    let trials = env::var("DAMAGE_TRIALS").map_or(Ok(150), |trials| trials.parse())?;
    let folder = tempfile::tempdir()?;
    copy(&fixture("formats"), folder.path(), &mut Vec::new())?;
    for &(name, variable) in cases {
        let path = folder.path().join("damaged");
        let mut files = Vec::new();
        copy(&fixture(name), &path, &mut files)?;
        files.sort();
        let mut refused = 0;
        for seed in 0..trials {
            let mut rng = ChaCha8Rng::seed_from_u64(seed);
            let file = &files[rng.random_range(0..files.len())];
            let clean = fs::read(file)?;
            let mut bytes = clean.clone();
            damage(&mut bytes, &mut rng);
            fs::write(file, bytes)?;
            let outcome = open(&path, variable, "").and_then(|reader| {
                let reader = reader.with_gaps();
                reader
                    .layout()
                    .indices()
                    .take(100)
                    .try_for_each(|index| reader.read(index).map(drop))
            });
            if outcome.is_err() {
                assert_refused(outcome, "");
                refused += 1;
            }
            assert_eq!(PANICS.get(), 0, "{name}, seed {seed}");
            let largest = LARGEST_ALLOCATION.replace(0);
            assert!(
                largest <= MAX_ALLOCATION,
                "{name}, seed {seed}: {largest} bytes"
            );
            fs::write(file, clean)?;
        }
        assert!((1..trials).contains(&refused), "{name}: {refused} refused");
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path))?;
    }
    Ok(())
}

#[test]
fn hdf5_survives_damage() -> Outcome {
    survives(&[
        ("earliest.h5", "flow/chunked"),
        ("turned.nc", "u"),
        ("formats/filters.h5", "lzf"),
        ("formats/codecs.h5", "szip,scaled,lz4,bzip2,blosc"),
        ("formats/zstd.nc", ""),
        ("formats/virtual.h5", ""),
        ("formats/linked.h5", ""),
        ("layouts/fno.mat", ""),
        ("layouts/well.h5", "t1_fields/velocity"),
    ])
}

#[test]
fn archives_and_classic_netcdf_survive_damage() -> Outcome {
    survives(&[
        ("formats/plain.mat", ""),
        ("formats/compressed.mat", ""),
        ("layouts/mesh.npz", ""),
        ("deflated.npz", "v"),
        ("records.nc", "u"),
    ])
}

#[cfg(feature = "zarr")]
#[test]
fn zarr_survives_damage() -> Outcome {
    survives(&[
        ("formats/xarray2.zarr", "u,gappy"),
        ("formats/xarray3.zarr", "u,gappy"),
        ("formats/fortran.zarr", ""),
        ("formats/sharded.zarr", ""),
        ("formats/gzip.zarr", ""),
        ("formats/bzip2.zarr", ""),
    ])
}
