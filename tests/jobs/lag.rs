//! `--lag` and `--forecast`, on a field with dates.

use whorls::io::{Attribute, Axis, Description, Dimension, FieldReader, FieldWriter, Layout};
use whorls::ndarray::{Array2, Array4, concatenate, s};

use crate::support::Folder;

/// Writes `frames` of drifting waves, six hours apart.
fn write_waves(folder: &Folder, name: &str, frames: std::ops::Range<usize>) {
    let layout = Layout {
        members: None,
        trajectories: None,
        frames: frames.len(),
        channels: None,
        ny: 16,
        nx: 24,
    };
    let time = Dimension {
        name: "time".into(),
        coordinates: Some(frames.clone().map(|frame| 6.0 * frame as f64).collect()),
        attributes: [(
            "units".into(),
            Attribute::Text("hours since 2020-01-01".into()),
        )]
        .into(),
        ..Dimension::default()
    };
    let description = Description {
        dimensions: [(Axis::Time, time)].into(),
        ..Description::default()
    };
    let writer = FieldWriter::create_described(folder.path(name), layout, &description).unwrap();
    for (index, t) in layout.indices().zip(frames) {
        let wave = |(y, x): (usize, usize)| {
            let [t, y, x] = [t, y, x].map(|index| index as f32);
            (0.3 * x - 0.21 * t).sin() + (0.2 * y + 0.1 * x + 0.13 * t).cos()
        };
        writer
            .write(index, Array2::from_shape_fn((16, 24), wave).view())
            .unwrap();
    }
    writer.finish().unwrap();
}

fn read(folder: &Folder, name: &str) -> (Vec<f64>, Array4<f32>) {
    let file = FieldReader::open(folder.path(name)).unwrap();
    let times = file.description().dimensions[&Axis::Time]
        .coordinates
        .clone();
    (
        times.unwrap(),
        whorls::io::read_fields(folder.path(name)).unwrap(),
    )
}

#[test]
fn a_lagged_run_in_parts_is_the_whole_one_and_a_forecast_has_its_times() {
    let folder = Folder::new();
    let sensing = "--operator block --noise 0.3";
    write_waves(&folder, "archive.nc", 0..120);
    folder.run(&format!(
        "train archive.nc {sensing} --steps 40 --widths 8 --batch 4 --out m"
    ));
    for (name, frames) in [("whole", 200..212), ("early", 200..207), ("late", 207..212)] {
        write_waves(&folder, "truth.nc", frames);
        folder.run(&format!(
            "observe truth.nc --operator block --out {name}.nc"
        ));
    }
    let run = |name: &str, options: &str| {
        folder.run(&format!(
            "assimilate {name}.nc --model m --method oi --out e.nc {options}"
        ));
        read(&folder, "e.nc")
    };

    let (times, whole) = run("whole", "--lag 2 --forecast 3");
    assert!(
        times
            .iter()
            .copied()
            .eq((200..215).map(|frame| 6.0 * f64::from(frame)))
    );
    assert_ne!(whole.slice(s![.., ..12, .., ..]), run("whole", "--lag 0").1);
    let early = run("early", "--lag 2 --save-state state");
    let late = run("late", "--lag 2 --resume state --forecast 3");
    assert_eq!((early.0.len(), [early.0, late.0].concat()), (5, times));
    assert!(concatenate![whorls::ndarray::Axis(1), early.1, late.1] == whole);

    folder.refuses(
        "assimilate late.nc --model m --method oi --resume state --out e.nc",
        "lag of 2",
    );
    folder.refuses(
        "assimilate late.nc --model m --method upsample --lag 1 --out e.nc",
        "takes no lag",
    );
}
