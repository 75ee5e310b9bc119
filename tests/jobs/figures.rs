//! `plot`, `info` and `completions`.

use std::f32::consts::TAU;
use std::fs;

use whorls::eval::evaluate;
use whorls::figures::{Errors, Options, Spectra, Subject};
use whorls::io::{
    Attribute, Attributes, Axis, Description, Dimension, FieldReader, FieldWriter, Layout, Variable,
};
use whorls::ndarray::Array2;

use crate::support::Folder;

/// A file of `sst` on 32×48 points, half a degree apart.
struct Sst {
    units: &'static str,
    hours: &'static [f64],
    /// The first latitude, and the step.
    latitudes: [f64; 2],
}

const TRUTH: Sst = Sst {
    units: "K",
    hours: &[0.0, 6.0, 12.0, 18.0],
    latitudes: [40.0, 0.5],
};
const ESTIMATE: Sst = Sst {
    units: "degC",
    hours: &[6.0, 12.0, 18.0],
    latitudes: [55.5, -0.5],
};

fn units(units: &str) -> Attributes {
    [("units".to_owned(), Attribute::Text(units.into()))].into()
}

impl Sst {
    /// Writes `value(hour, latitude)`, with land in the south-west corner.
    fn write(&self, folder: &Folder, name: &str, value: impl Fn(f32, f32) -> f32) -> FieldReader {
        let latitudes: Vec<_> = (0..32)
            .map(|y| self.latitudes[0] + self.latitudes[1] * f64::from(y))
            .collect();
        let dimension = |name: &str, unit, coordinates| Dimension {
            name: name.into(),
            coordinates: Some(coordinates),
            labels: None,
            attributes: units(unit),
        };
        let description = Description {
            variables: vec![Variable {
                name: "sst".into(),
                attributes: units(self.units),
            }],
            dimensions: [
                (
                    Axis::Time,
                    dimension("time", "hours since 2020-01-01", self.hours.into()),
                ),
                (
                    Axis::Y,
                    dimension("lat", "degrees_north", latitudes.clone()),
                ),
                (
                    Axis::X,
                    dimension(
                        "lon",
                        "degrees_east",
                        (0..48).map(|x| 0.5 * f64::from(x)).collect(),
                    ),
                ),
            ]
            .into(),
            ..Description::default()
        };
        let layout = Layout {
            members: None,
            trajectories: None,
            frames: self.hours.len(),
            channels: None,
            ny: 32,
            nx: 48,
        };
        let writer = FieldWriter::create_described(folder.path(name), layout, &description)
            .unwrap()
            .with_gaps();
        for index in layout.indices() {
            let field =
                Array2::from_shape_fn((32, 48), |(y, x)| match latitudes[y] < 43.0 && x < 8 {
                    true => f32::NAN,
                    false => value(self.hours[index.time] as f32, latitudes[y] as f32),
                });
            writer.write(index, field.view()).unwrap();
        }
        writer.finish().unwrap();
        FieldReader::open(folder.path(name)).unwrap().with_gaps()
    }
}

/// A wave of amplitude 2 that is 4° long.
fn wave(latitude: f32) -> f32 {
    10.0 + 2.0 * (TAU * latitude / 4.0).sin()
}

/// The estimate and the truth, which is in other units, has another frame and runs the other way.
fn pair(folder: &Folder) -> [FieldReader; 2] {
    [
        ESTIMATE.write(folder, "e.nc", |hour, latitude| {
            wave(latitude) + 0.01 * hour * (latitude - 40.0)
        }),
        TRUTH.write(folder, "t.nc", |_, latitude| wave(latitude) + 273.15),
    ]
}

#[test]
fn the_curves_are_the_scores_and_the_spectrum_of_a_wave() -> whorls::Result<()> {
    let folder = Folder::new();
    let [estimate, truth] = pair(&folder);
    let spread = ESTIMATE.write(&folder, "s.nc", |hour, _| hour);
    let subject = Subject {
        truth: Some(&truth),
        spread: Some(&spread),
        ..Subject::from(&estimate)
    };
    let errors = Errors::of(subject, &Options::default())?;
    let scores = evaluate(&estimate, &truth, Default::default())?
        .scores
        .rmse_over_time;
    assert_eq!(errors.rmse.len(), 3);
    for (hour, (rmse, score)) in errors.rmse.iter().zip(scores).enumerate() {
        // Single precision has steps of 3e-5 near 283.
        assert!((rmse - score).abs() < 3e-5, "{rmse} against {score}");
        assert!((errors.spread[hour] - ESTIMATE.hours[hour]).abs() < 1e-9);
    }

    let spectra = Spectra::of(subject, &Options::default())?;
    let shells = 0..spectra.truth.len();
    let peak = shells
        .max_by(|&a, &b| spectra.truth[a].total_cmp(&spectra.truth[b]))
        .unwrap();
    assert_eq!(spectra.unit, "km");
    assert!((1.0 / spectra.wavenumbers[peak] - 4.0 * 111.195).abs() < 1.0);
    // The variance is 2, of which the coast moves a little out of the shells.
    assert!((spectra.truth.iter().sum::<f64>() - 2.0).abs() < 0.02);
    assert!(spectra.truth[peak + 6] < 1e-5 * spectra.truth[peak]);
    Ok(())
}

#[test]
fn every_figure_is_written_and_mistakes_are_named() {
    let folder = Folder::new();
    pair(&folder);
    let rows = |value| {
        format!(
            "time,lat,lon,sst (degC)\n2020-01-01 12:00,50,10,{value}\n2020-01-01 18:00,50,10,11\n"
        )
    };
    fs::write(folder.path("a.csv"), rows(8)).unwrap();
    fs::write(folder.path("b.csv"), rows(12)).unwrap();
    let draw = |options: &str, name: &str| {
        folder.run(&format!("plot e.nc --truth t.nc {options}"));
        folder.bytes(name)
    };
    // The tables differ only at noon, which is the second shared frame.
    for (frame, is_same) in [(1, false), (2, true)] {
        let [a, b] = ["a", "b"].map(|table| {
            draw(
                &format!("--observations {table}.csv --frame {frame}"),
                "e.png",
            )
        });
        assert_eq!(a == b, is_same);
    }
    // One frame has a time, though no clock.
    Sst {
        hours: &[18.0],
        ..ESTIMATE
    }
    .write(&folder, "last.nc", |_, latitude| wave(latitude));
    let [a, b, none] = ["--observations a.csv ", "--observations b.csv ", ""].map(|table| {
        folder.run(&format!("plot last.nc {table}--out last.png"));
        folder.bytes("last.png")
    });
    assert!(a == b && a != none);
    folder.run("observe t.nc --operator block --out o.nc");
    assert!(draw("--observations o.nc a.csv --out a.gif", "a.gif").starts_with(b"GIF"));
    assert_ne!(
        draw("--show errors", "e.png"),
        draw("--show spectra", "e.png")
    );
    folder.run("simulate burgers --frames 1 --out row.npy");
    folder.run("plot row.npy --truth row.npy --observations row.npy");
    assert!(folder.bytes("row.png").starts_with(b"\x89PNG"));
    for (options, cause) in [
        ("--frame 3", "between 0 and 2"),
        ("--channel u", "[\"sst\"]"),
        ("--show errors", "need a truth"),
        ("--range 2,-1", "the lower first"),
        ("--out a.pdf", "ends in .png"),
    ] {
        folder.refuses(&format!("plot e.nc {options}"), cause);
    }
}

#[test]
fn info_says_how_fields_tables_and_models_are_read() {
    let folder = Folder::new();
    Sst {
        hours: &[0.0, 6.0, 18.0],
        ..ESTIMATE
    }
    .write(&folder, "e.nc", |_, latitude| latitude);
    fs::write(
        folder.path("a.csv"),
        "frame;y;x;w\x1b\n0;3;4;1,5\n2;3;4;1,5\n",
    )
    .unwrap();
    for (arguments, facts) in [
        (
            "e.nc",
            &[
                "latitudes from 55.5 to 40",
                "6 hours, with 1 of 4 frames missing",
                "sst, in degC",
                "3.1% missing",
            ][..],
        ),
        (
            "a.csv --model kraichnan",
            &[
                "a table",
                "w\\u{1b}",
                "1 of them without values",
                "2 values of",
            ],
        ),
        (
            "kraichnan",
            &[
                "256×256 points, periodic",
                "32×32, by the operator truncate",
            ],
        ),
        ("qg-jet-1e4", &["a prior"]),
    ] {
        let info = folder.run(&format!("info {arguments}"));
        assert!(facts.iter().all(|fact| info.contains(fact)), "{info}");
    }
    whorls::load_model("burgers")
        .unwrap()
        .save(folder.path("model"))
        .unwrap();
    assert_eq!(folder.run("info model"), folder.run("info burgers"));
    folder.refuses("info nothing.nc", "nothing.nc");
}

#[test]
fn completions_know_the_options() {
    let script = Folder::new().run("completions bash");
    assert!(
        ["assimilate", "--obs-grid", "--config"]
            .iter()
            .all(|word| script.contains(word))
    );
}
