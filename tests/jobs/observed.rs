//! Training from observations alone, and scoring against withheld ones.

use std::fmt::Write;
use std::ops::ControlFlow;

use serde_json::Value;
use whorls::assimilate::{Checkpoint, Operator, Training};
use whorls::cascade::{ObservedFit, SurrogateKind};
use whorls::equation::{Linear, Term};
use whorls::files::{RecordOptions, Sources, extent, read_record};
use whorls::io::{Axis, FieldReader, read_fields, write_fields};
use whorls::ndarray::{Array2, Array4, s};
use whorls::spectral::Draw;
use whorls::{Backend, Budget, Model, Recipe, Seed};

use crate::support::Folder;

/// Sixty random waves of unit variance in all, which drift and beat. Short ones are weak.
fn waves(frames: usize, [ny, nx]: [usize; 2]) -> Array4<f32> {
    let mut stream = Seed::new(3).stream(Draw::Test);
    let draws = Array2::from_shape_simple_fn((60, 4), || stream.normal());
    Array4::from_shape_fn((1, frames, ny, nx), |(_, t, y, x)| {
        let wave = |(index, own): (usize, whorls::ndarray::ArrayView1<f64>)| {
            let (wavenumber, amplitude) = if index < 50 { (0.2, 0.2) } else { (0.7, 0.06) };
            let place = wavenumber * (own[0] * y as f64 + own[1] * x as f64);
            amplitude * (place + 0.2 * own[2] * t as f64 + 10.0 * own[3]).cos()
        };
        draws.outer_iter().enumerate().map(wave).sum::<f64>() as f32
    })
}

/// With `truth.npy`, which it also returns, and its observations `obs.npy` by these `options`.
fn observed(frames: usize, shape: [usize; 2], options: &str) -> (Folder, Array4<f32>) {
    let (folder, truth) = (Folder::new(), waves(frames, shape));
    write_fields(folder.path("truth.npy"), truth.view()).unwrap();
    folder.run(&format!("observe truth.npy {options} --out obs.npy"));
    (folder, truth)
}

/// What training on `arguments` says, and what it has found.
fn train(folder: &Folder, arguments: &str) -> (String, Model, ObservedFit) {
    let command = format!("train {arguments} --observed --steps 40 --out model.safetensors");
    let output = folder.command(&command).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{said}");
    let model = Model::load(folder.path("model.safetensors")).unwrap();
    let fit = model.provenance().unwrap().observed.clone().unwrap();
    (said, model, fit)
}

fn scores(folder: &Folder, arguments: &str) -> impl Fn(&str) -> f64 + use<> {
    let report: Value =
        serde_json::from_str(&folder.run(&format!("evaluate {arguments} --json"))).unwrap();
    move |key| report[key].as_f64().unwrap_or(f64::NAN)
}

const ASSIMILATE: &str = "--model model.safetensors --out out.npy --spread spread.npy";

#[test]
fn gaps_are_filled_and_withheld_values_tell_the_error() {
    let (folder, _) = observed(60, [16, 20], "--grid 16x20 --noise 0.1 --gaps moving:0.6");
    let (_, model, fit) = train(&folder, "obs.npy");
    let noise = fit.noise.unwrap()[0];
    assert!((0.08..0.12).contains(&noise), "{noise}");
    assert_eq!(model.config().sensing.noise, [noise]);
    assert!(fit.withheld.filter < fit.withheld.persistence);

    folder.run(&format!("assimilate obs.npy --lag all {ASSIMILATE}"));
    let truth = scores(&folder, "out.npy --truth truth.npy --spread spread.npy");
    assert!(truth("rmse_relative") < 0.3, "{}", truth("rmse_relative"));

    // Independent noise adds its variance to that of the error.
    folder.run(
        "observe truth.npy --grid 16x20 --noise 0.2 --gaps points:0.5 --seed 1 --out other.npy",
    );
    let withheld = scores(
        &folder,
        "out.npy --withheld other.npy --noise 0.2 --spread spread.npy",
    );
    let expected = truth("rmse_pooled").hypot(0.2);
    assert!((withheld("rmse_pooled") / expected - 1.0).abs() < 0.05);
    assert!((0.9..0.99).contains(&withheld("coverage")));
}

#[test]
#[ignore = "the spread of waves that are perfectly smooth in time is 1.6 times their error"]
fn the_spread_of_smooth_waves_in_gaps_is_calibrated() {
    let (folder, _) = observed(60, [16, 20], "--grid 16x20 --noise 0.1 --gaps moving:0.6");
    train(&folder, "obs.npy");
    folder.run(&format!("assimilate obs.npy --lag all {ASSIMILATE}"));
    let ratio = scores(&folder, "out.npy --truth truth.npy --spread spread.npy")("spread_skill");
    assert!((0.7..1.4).contains(&ratio), "{ratio}");
}

#[test]
fn unresolved_scales_stay_smooth_and_the_summary_says_so() {
    let (folder, truth) = observed(48, [24, 32], "--operator block --grid 6x8 --noise 0.03");
    let (said, model, _) = train(&folder, "obs.npy --grid 24x32");
    assert!(
        said.contains("4.0 grid points apart, are not resolved"),
        "{said}"
    );
    assert_eq!(model.config().sensing.operator, Operator::Block);
    assert!(!model.has_corrector() && !model.makes_forecasts());

    folder.run(&format!("assimilate obs.npy {ASSIMILATE}"));
    let roughness = |x: &Array4<f32>| x.diff(2, whorls::ndarray::Axis(3)).pow2().sum();
    assert!(roughness(&read_fields(folder.path("out.npy")).unwrap()) < roughness(&truth));
    let score = scores(&folder, "out.npy --truth truth.npy --spread spread.npy");
    assert!(score("rmse_relative") < 0.25, "{}", score("rmse_relative"));
    // The spread at points says nothing of that of a block's mean.
    assert!(
        scores(&folder, "out.npy --withheld obs.npy --spread spread.npy")("spread_skill").is_nan()
    );
}

#[test]
fn tables_get_their_bounding_box_and_their_variables() {
    let (folder, truth) = (Folder::new(), waves(40, [13, 17]));
    let mut tables = [(); 2].map(|()| String::from("time,station,lat,lon,u,v\n"));
    for ((_, t, y, x), u) in truth
        .indexed_iter()
        .filter(|((_, _, y, x), _)| y % 2 == 0 && x % 2 == 0)
    {
        // Across the date line, a little late, and with every fifth station withheld.
        let longitude = (172.0 + x as f64 + 180.0) % 360.0 - 180.0;
        let (day, hour, minute) = (1 + t / 4, t % 4 * 6, (7 * y + 11 * x) % 50);
        let (station, v) = (17 * y + x, 10.0 * truth[[0, t, 12 - y, x]]);
        let time = format!("2020-01-{day:02}T{hour:02}:{minute:02}");
        let table = &mut tables[usize::from(station % 5 == 3)];
        writeln!(table, "{time},{station},{},{longitude},{u},{v}", 10 + y).unwrap();
    }
    std::fs::write(folder.path("used.csv"), &tables[0]).unwrap();
    std::fs::write(folder.path("withheld.csv"), &tables[1]).unwrap();
    folder.refuses(
        "train used.csv --observed --time-step 6hours --out m",
        "--grid",
    );
    folder.refuses(
        "train used.csv --observed --grid 13x17 --out m",
        "--time-step",
    );
    let (_, model, _) = train(&folder, "used.csv --grid 13x17 --time-step 6hours");
    assert_eq!(model.channels(), 2);

    folder.run("assimilate used.csv --model model.safetensors --out out.nc");
    let estimate = FieldReader::open_whole(&[folder.path("out.nc")], &Default::default()).unwrap();
    let ends = |axis| {
        let all = estimate.description().dimensions[&axis]
            .coordinates
            .as_ref()
            .unwrap();
        [all[0], all[all.len() - 1]]
    };
    assert_eq!(
        [ends(Axis::Y), ends(Axis::X)],
        [[10.0, 22.0], [172.0, 188.0]]
    );
    assert_eq!(estimate.layout().frames, 40);
    let score = scores(&folder, "out.nc --withheld withheld.csv");
    assert_eq!(
        score("values"),
        2.0 * (tables[1].lines().count() - 1) as f64
    );
    assert!(score("rmse_relative") < 0.3, "{}", score("rmse_relative"));
}

#[test]
fn a_line_with_several_trajectories_trains() {
    let folder = Folder::new();
    let lines = waves(30, [40, 64])
        .slice_move(s![.., .., ..;20, ..])
        .permuted_axes([2, 1, 0, 3]);
    write_fields(folder.path("truth.npy"), lines.view()).unwrap();
    folder.run("observe truth.npy --operator block --grid 32 --noise 0.05 --out obs.npy");
    let (_, model, fit) = train(&folder, "obs.npy --grid 64");
    assert_eq!((model.domain().shape(), fit.values), ([1, 64], 2 * 30 * 32));
    assert!(fit.withheld.filter < fit.withheld.persistence);
}

#[test]
fn a_model_is_adapted_on_what_its_own_filter_makes_of_the_observations() {
    let (folder, _) = observed(48, [16, 24], "--operator block --grid 8x12 --noise 0.2");
    folder
        .run("train truth.npy --operator block --obs-grid 8x12 --steps 20 --out exact.safetensors");
    let (_, _, fit) = train(&folder, "obs.npy --from exact.safetensors");
    assert_eq!(fit.surrogate, SurrogateKind::Filtered);
    let error = |model: &str| {
        folder.run(&format!(
            "assimilate obs.npy --model {model}.safetensors --on-misfit continue --out out.npy"
        ));
        scores(&folder, "out.npy --truth truth.npy")("rmse_pooled")
    };
    // The first model takes the noise for the flow.
    assert!(error("model") < error("exact"));
}

#[test]
fn a_stopped_run_resumes_to_the_same_model() {
    let (folder, _) = observed(32, [12, 16], "--grid 12x16 --noise 0.1 --gaps points:0.1");
    let sources = Sources {
        paths: vec![folder.path("obs.npy")],
        ..Sources::default()
    };
    let extent = extent(&sources, None).unwrap();
    let record = read_record(&sources, &extent, &RecordOptions::default())
        .unwrap()
        .record;
    let gridded = record.gridded().unwrap();
    let stored = FieldReader::open(folder.path("obs.npy")).unwrap();
    let stored = stored.with_gaps().read_all().unwrap();
    assert!(
        gridded.trajectories[0]
            .iter()
            .zip(&stored)
            .all(|(a, b)| a.total_cmp(b).is_eq())
    );

    let checkpoint = Checkpoint::new(folder.path("checkpoint"));
    let run = |checkpoint, mut steps: usize| {
        let report = |_: whorls::assimilate::Report| {
            steps -= 1;
            if steps == 0 {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let training = Training::new(Recipe::new([12, 16], Budget::Steps(12)));
        training.run_observed(&record, &Backend::cpu(), checkpoint, report)
    };
    assert!(run(Some(&checkpoint), 3).is_err() && checkpoint.path.exists());
    let [resumed, whole] = [Some(&checkpoint), None].map(|own| run(own, usize::MAX).unwrap());
    assert_eq!(resumed.fingerprint().unwrap(), whole.fingerprint().unwrap());
    let validations = |model: &Model| {
        Vec::from_iter(
            model
                .provenance()
                .unwrap()
                .all_stages()
                .map(|own| own.validation),
        )
    };
    assert_eq!(validations(&resumed), validations(&whole));
}

#[test]
fn too_little_gets_a_message_that_says_what_is_needed() {
    let folder = Folder::new();
    let mut stream = Seed::new(1).stream(Draw::Test);
    let white = Array4::from_shape_simple_fn((1, 40, 12, 16), || stream.normal() as f32);
    for (observations, cause) in [
        (waves(10, [12, 16]), "add 14 or more"),
        (waves(32, [2, 2]), "add 22 frames like these"),
        (Array4::ones((1, 40, 12, 16)), "all have one value"),
        (white, "no more alike than noise"),
    ] {
        write_fields(folder.path("obs.npy"), observations.view()).unwrap();
        folder.refuses(
            "train obs.npy --observed --steps 4 --out model.safetensors",
            cause,
        );
    }
    folder.refuses(
        "train obs.npy --observed --grid 6x8 --out m",
        "at least as many",
    );
}

#[test]
fn coarse_frames_of_turbulence_give_its_equation_and_its_finer_scales() {
    let folder = Folder::new();
    let flow = "simulate kraichnan --grid 64 --frames 120";
    for (name, options) in [
        ("past", "--viscosity 0.004 --seed 1 --trajectories 2"),
        ("truth", "--viscosity 0.004 --seed 2"),
        ("thicker", "--viscosity 0.008 --seed 3 --trajectories 2"),
    ] {
        folder.run(&format!("{flow} {options} --out {name}.npy"));
        folder.run(&format!(
            "observe {name}.npy --grid 16 --out {name}-seen.npy"
        ));
    }
    let viscosity = |model: &Model| {
        let diffusion = Term::Linear(Linear::Isotropic(2), 0);
        -model.equation().unwrap().coefficient(0, diffusion) / 0.05
    };
    let (said, model, fit) = train(&folder, "past-seen.npy --grid 64");
    assert!(
        said.contains("J(∇⁻²u, u)") && said.contains("optimal interpolation"),
        "{said}"
    );
    assert_eq!(
        (fit.surrogate, fit.noise),
        (SurrogateKind::Simulated, Some(vec![0.0]))
    );
    assert!((viscosity(&model) / 0.004 - 1.0).abs() < 0.15, "{said}");
    assert!(fit.withheld.filter < fit.withheld.persistence);

    let error = |method: &str| {
        folder.run(&format!(
            "assimilate truth-seen.npy --model model.safetensors --method {method} --out out.npy"
        ));
        scores(&folder, "out.npy --truth truth.npy")("rmse_mean")
    };
    let ratio = error("cascade") / error("upsample");
    assert!(ratio < 0.5, "{ratio}");

    model.save(folder.path("first.safetensors")).unwrap();
    let (said, adapted, _) = train(&folder, "thicker-seen.npy --from first.safetensors");
    assert!((viscosity(&adapted) / 0.008 - 1.0).abs() < 0.15, "{said}");
}
