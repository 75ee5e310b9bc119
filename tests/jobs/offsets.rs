//! A small signal on a large offset, in double precision.

use serde_json::{Value, json};
use whorls::cli::Call;
use whorls::io::{Description, FieldWriter, Layout};
use whorls::ndarray::{Array2, Array3};

use crate::support::Folder;

/// The scores of the whole job on drifting waves of size 0.001 about `offset`.
fn scores(offset: f64) -> [Value; 2] {
    let folder = Folder::new();
    let layout = Layout {
        members: None,
        trajectories: None,
        frames: 40,
        channels: None,
        ny: 16,
        nx: 24,
    };
    let writer = FieldWriter::create_with_offsets(
        folder.path("t.nc"),
        layout,
        &Description::default(),
        &[offset],
    );
    let writer = writer.unwrap();
    for index in layout.indices() {
        let t = index.time as f32;
        let wave = |(y, x): (usize, usize)| {
            let [y, x] = [y as f32, x as f32];
            1e-3 * ((0.3 * x - 0.4 * t).sin() + (0.2 * y + 0.1 * x + 0.3 * t).cos())
        };
        writer
            .write(index, Array2::from_shape_fn((16, 24), wave).view())
            .unwrap();
    }
    writer.finish().unwrap();
    let sensing = "--operator block --noise 0.0001";
    folder.run(&format!("observe t.nc {sensing} --out o.nc"));
    folder.run(&format!(
        "train t.nc {sensing} --steps 2 --widths 8 --batch 4 --out m"
    ));
    folder.run("assimilate o.nc --model m --method oi --out e.nc --spread s.nc");
    folder.run("assimilate o.nc --method upsample --grid 16x24 --out u.nc");

    // A streaming filter takes whole values, and says what its estimates lack.
    let options = json!({"model": folder.path("m"), "method": "oi", "out": "unused"});
    let call = Call {
        subcommand: "assimilate".into(),
        inputs: vec!["unused".into()],
        options: serde_json::from_value(options).unwrap(),
        ..Call::default()
    };
    let blocks = Array3::from_elem((1, 4, 6), offset);
    let mut stream = call.stream().unwrap();
    let estimate = stream.assimilate(Some(blocks.view()), None).unwrap();
    let lacking = stream.offsets().first().unwrap_or(&0.0);
    let is_near = |&value: &f32| (f64::from(value) + lacking - offset).abs() < 0.01;
    assert!(estimate.mean.iter().all(is_near));
    // A cascade's arrays are whole.
    let mut cascade =
        whorls::Cascade::new(&whorls::Model::load(folder.path("m")).unwrap()).unwrap();
    let estimate = cascade
        .assimilate_channels(blocks.mapv(|y| y as f32).view())
        .unwrap();
    assert!(
        estimate
            .mean
            .iter()
            .all(|x| (x - offset as f32).abs() < 0.01)
    );

    ["e.nc --spread s.nc", "u.nc"].map(|files| {
        serde_json::from_str(&folder.run(&format!("evaluate {files} --truth t.nc --json"))).unwrap()
    })
}

#[test]
fn an_offset_changes_no_score() {
    // Single precision has steps of 0.008 near 100,000, which is more than the whole signal.
    let [plain, shifted] = [0.0, 1e5].map(scores);
    for (run, key) in [
        (0, "rmse_relative"),
        (0, "spread_rms"),
        (1, "rmse_relative"),
    ] {
        let [plain, shifted] = [&plain, &shifted].map(|scores| scores[run][key].as_f64().unwrap());
        // Only the rounding of the inputs differs.
        assert!(
            (shifted / plain - 1.0).abs() < 0.01,
            "{key}: {shifted} against {plain}"
        );
    }
    assert!(plain[0]["rmse_relative"].as_f64().unwrap() < 0.5);
}
