//! Randomly damaged arrays, models and configurations cause no panic, hang or runaway allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fmt::Display;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use whorls::assimilate::Snapshot;
use whorls::io::{Archive, FieldReader, FieldWriter, Selection};
use whorls::{Assimilator, Cascade, Model};

use crate::support::Folder;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

thread_local! {
    /// The largest request of this thread, in bytes.
    static LARGEST: Cell<usize> = const { Cell::new(0) };
}

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.set(LARGEST.get().max(layout.size()));
        // SAFETY: the caller keeps the contract of `alloc`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from `alloc` above, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Asserts that `work` ends soon, in modest memory, with a result or one line. True for a result.
#[track_caller]
fn survives<T, E: Display>(case: impl Display, work: impl FnOnce() -> Result<T, E>) -> bool {
    let start = Instant::now();
    LARGEST.set(0);
    let message = work().err().map(|error| error.to_string());
    // The largest chunk that a file may ask for is 256 MiB.
    assert!(
        LARGEST.get() <= 1 << 28,
        "{case} asked for {} bytes",
        LARGEST.get()
    );
    assert!(
        start.elapsed() < Duration::from_secs(20),
        "{case} took {:?}",
        start.elapsed()
    );
    assert!(
        !message
            .as_ref()
            .is_some_and(|message| message.contains('\n')),
        "{case}: {message:?}"
    );
    message.is_none()
}

/// Changes a few bytes among the first `reach`, favouring the values that make lengths extreme.
fn damage(clean: &[u8], reach: usize, rng: &mut ChaCha8Rng) -> Vec<u8> {
    let mut bytes = clean.to_vec();
    for _ in 0..rng.random_range(1..4) {
        let at = rng.random_range(0..reach.min(bytes.len()));
        let end = bytes.len().min(at + rng.random_range(1..=8));
        match rng.random_range(0..12) {
            0 => bytes.truncate(at + 1),
            1 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
            2..5 => bytes[at..end].fill(*[0, 0x7f, 0xff].choose(rng).unwrap()),
            5..8 => bytes[at] ^= 1 << rng.random_range(0..8),
            _ => bytes[at] = rng.random(),
        }
    }
    bytes
}

/// Overwriting a file in place would make some file systems wait for the disk.
fn replace(path: &Path, bytes: &[u8]) {
    fs::remove_file(path).ok();
    fs::write(path, bytes).unwrap();
}

/// Reads some frames, and starts an output with the file's description.
fn read(path: &Path, selection: &Selection) -> whorls::io::Result<()> {
    let reader = FieldReader::open_with(path, selection)?.with_gaps();
    let (layout, description) = (reader.layout(), reader.description());
    for index in layout.indices().take(12) {
        assert!(!reader.read(index)?.iter().any(|value| value.is_infinite()));
    }
    FieldWriter::create_described(path.with_extension("nc"), layout, description).map(drop)
}

#[test]
fn damaged_arrays_of_every_format() {
    let (folder, mut rng) = (Folder::new(), ChaCha8Rng::seed_from_u64(1));
    let path = folder.path("array");
    for (name, variables) in [
        ("fortran_f64_big.npy", "any"),
        ("stored.npz", "omega"),
        ("deflated.npz", "u,v"),
        ("zip64.npz", "arr_0"),
        ("records.nc", "u,v"),
        ("packed_cdf5.nc", "filled,physical"),
        ("turned.nc", "u,v"),
        ("earliest.h5", "flow/chunked,flow/contiguous,flow/labelled"),
        ("latest.h5", "flow/chunked"),
    ] {
        let clean = fs::read(format!("{ROOT}/fixtures/arrays/{name}")).unwrap();
        let selection = Selection {
            variables: variables.split(',').map(Into::into).collect(),
            axes: None,
        };
        let trials = 1000;
        let read_anyway = (0..trials).filter(|trial| {
            replace(&path, &damage(&clean, usize::MAX, &mut rng));
            survives(format!("{name}, trial {trial}"), || read(&path, &selection))
        });
        // Some damage only changes values, and some must be noticed.
        assert!((1..trials).contains(&read_anyway.count()), "{name}");
    }
}

/// Replaces one random part of a JSON value.
fn forge(value: &mut Value, rng: &mut ChaCha8Rng) {
    let mut parts: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(entries) => entries.values_mut().collect(),
        _ => Vec::new(),
    };
    if !parts.is_empty() && rng.random_bool(0.95) {
        let chosen = rng.random_range(0..parts.len());
        return forge(parts.swap_remove(chosen), rng);
    }
    let extremes = json!([
        0,
        1,
        3,
        -1,
        4096,
        1_000_003,
        1_u64 << 32,
        u64::MAX,
        1e-300,
        1e300,
        null,
        [],
        "x"
    ]);
    *value = extremes.as_array().unwrap().choose(rng).unwrap().clone();
}

/// The Burgers filter after three frames, from a saved `state` if there is one.
fn cycles(state: Option<&Path>) -> whorls::Result<Cascade> {
    let mut filter = Cascade::new(&whorls::load_model("burgers")?)?;
    if let Some(path) = state {
        filter = filter.resume(&Snapshot::load(path)?)?;
    }
    for time in 0..3 {
        let wave = |(_, x): (usize, usize)| (0.1 * (x + time) as f32).sin();
        filter.assimilate(whorls::ndarray::Array2::from_shape_fn((1, 64), wave).view())?;
    }
    Ok(filter)
}

#[test]
fn damaged_and_forged_models_and_states() {
    let (folder, mut rng) = (Folder::new(), ChaCha8Rng::seed_from_u64(2));
    let path = folder.path("model");
    whorls::load_model("kraichnan")
        .unwrap()
        .save(&path)
        .unwrap();
    type Load = fn(&Path) -> whorls::Result<()>;
    let state = folder.path("state");
    Snapshot::save(&cycles(None).unwrap().snapshots().unwrap(), &state).unwrap();
    let kinds: [(_, Load); 4] = [
        (state, |path| cycles(Some(path)).map(drop)),
        (path.clone(), |path| Ok(Model::load(path).map(drop)?)),
        (
            format!("{ROOT}/crates/guidance/models/qg.safetensors").into(),
            |path| {
                let model = whorls::guidance::PriorModel::load(path)?;
                let case = model.config().cases.first().cloned().unwrap_or_default();
                Ok(model.prior(&case, &whorls::Backend::cpu()).map(drop)?)
            },
        ),
        (
            format!("{ROOT}/crates/distances/models/qg-ssl.safetensors").into(),
            |path| Ok(whorls::distances::SslModel::load(path).map(drop)?),
        ),
    ];
    for (source, load) in kinds {
        let (clean, archive) = (fs::read(&source).unwrap(), Archive::load(&source).unwrap());
        let is_json =
            |key: &&String| archive.metadata[*key].starts_with(['{', '[']) && *key != "training";
        let keys: Vec<_> = archive.metadata.keys().filter(is_json).collect();
        for trial in 0..40 {
            replace(&path, &damage(&clean, 2000, &mut rng));
            survives(format!("{source:?}, trial {trial}"), || load(&path));

            // The checksum is made again, so that the settings themselves are put to the test.
            let (mut forged, key) = (archive.clone(), *keys.choose(&mut rng).unwrap());
            let mut value = serde_json::from_str(&forged.metadata[key]).unwrap();
            forge(&mut value, &mut rng);
            forged.metadata.insert(key.clone(), value.to_string());
            replace(&path, &forged.to_bytes().unwrap());
            survives(format!("{:.600}", value.to_string()), || load(&path));
        }
    }
}

#[test]
fn damaged_configurations() {
    let (folder, mut rng) = (Folder::new(), ChaCha8Rng::seed_from_u64(3));
    fs::copy(
        format!("{ROOT}/fixtures/arrays/clean.npy"),
        folder.path("a.npy"),
    )
    .unwrap();
    let clean = b"truth = \"a.npy\"\nfirst-frame = 1\ndata-range = 2.5\njson = true\nmetric = [\"spread\"]\naxes = 'trajectory,time,y,x'\n";
    for _ in 0..150 {
        let bytes = damage(clean, usize::MAX, &mut rng);
        replace(&folder.path("run.toml"), &bytes);
        let output = folder
            .command("evaluate a.npy --config run.toml")
            .output()
            .unwrap();
        // 1 is a refusal, 2 a wrong usage, and 101 a panic.
        assert!(
            matches!(output.status.code(), Some(0..=2)),
            "{}",
            bytes.escape_ascii()
        );
        assert_eq!(output.status.success(), output.stderr.is_empty());
    }
}
