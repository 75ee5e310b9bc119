use std::error::Error;

use ndarray::{Array3, Axis, s};
use rayon::ThreadPoolBuilder;
use whorls_pde::{Forcing, Kraichnan, Precision, Run, simulate, simulate_array};
use whorls_spectral::{Filter, Mode, Seed};

use crate::{flow, relative_error, run};

#[test]
fn a_trajectory_depends_only_on_the_seed_and_its_index() {
    let flow = flow(20, 27);
    let on_threads = |threads, run| {
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| simulate_array(flow, run).unwrap())
    };
    let many = on_threads(3, run(5, 4));
    assert_eq!(on_threads(1, run(2, 3)), many.slice(s![..2, ..3, .., ..]));
    assert_ne!(many.index_axis(Axis(0), 0), many.index_axis(Axis(0), 1));
    assert_ne!(
        on_threads(
            1,
            Run {
                seed: Seed::new(2),
                ..run(5, 4)
            }
        ),
        many
    );
}

#[test]
fn frames_follow_the_spin_up_at_their_spacing() {
    let every_step = Kraichnan {
        spin_up_steps: 0,
        steps_per_frame: 1,
        ..flow(20, 27)
    };
    let spaced = Kraichnan {
        spin_up_steps: 4,
        steps_per_frame: 3,
        ..every_step
    };
    let all = simulate_array(every_step, run(2, 10)).unwrap();
    assert_eq!(
        simulate_array(spaced, run(2, 2)).unwrap(),
        all.slice(s![.., 6..;3, .., ..])
    );
}

#[test]
fn both_precisions_see_the_same_forcing() {
    let single = flow(24, 32);
    let double = Kraichnan {
        precision: Precision::F64,
        ..single
    };
    let [single, double] = [single, double].map(|flow| simulate_array(flow, run(2, 3)).unwrap());
    assert_ne!(single, double);
    // Rounding accumulates over 80 steps, too few for chaos to amplify it.
    assert!(relative_error(&single, &double) < 3e-6);
}

#[test]
fn the_forcing_has_its_size_memory_and_ring() {
    // A weak flow without damping only integrates its forcing, so differences of frames give it back.
    let forcing = Forcing {
        rms: 1e-8,
        correlation_time: 0.02,
        ..Forcing::default()
    };
    let flow = Kraichnan {
        viscosity: 0.0,
        drag: 0.0,
        steps_per_frame: 1,
        forcing,
        ..flow(18, 20)
    };
    let frames = simulate_array(flow, run(1, 2000))
        .unwrap()
        .remove_axis(Axis(0))
        .mapv(f64::from);
    let f: Array3<f64> = frames.diff(1, Axis(0)) / (flow.dt * forcing.rms);

    // 76 modes over some 500 independent times give standard errors under 1%.
    let variance = f.pow2().mean().unwrap();
    assert!((variance - 1.0).abs() < 0.03, "{variance}");
    let lagged = (&f.slice(s![4.., .., ..]) * &f.slice(s![..-4, .., ..]))
        .mean()
        .unwrap();
    assert!((lagged - (-1.0f64).exp()).abs() < 0.03, "{lagged}");

    let mut ring = Filter::new(flow.grid, |mode: Mode| {
        f64::from((2.5..=5.5).contains(&mode.norm()))
    });
    let first = f.index_axis(Axis(0), 0).to_owned();
    // Differencing single-precision frames loses two digits.
    assert!(relative_error(&ring.apply(first.view()).unwrap(), &first) < 1e-4);
}

#[test]
fn an_error_from_the_sink_ends_the_run() {
    let result = simulate(flow(16, 16), run(usize::MAX, usize::MAX), |_, frame, _| {
        if frame == 2 {
            Err(Box::<dyn Error + Send + Sync>::from("full"))
        } else {
            Ok(())
        }
    });
    assert_eq!(result.unwrap_err().to_string(), "full");
}

#[test]
fn settings_left_out_of_a_file_take_their_defaults() {
    let read: Kraichnan =
        serde_json::from_str(r#"{"drag": 0.1, "grid": {"ny": 32, "nx": 48}}"#).unwrap();
    assert_eq!(
        read,
        Kraichnan {
            drag: 0.1,
            spin_up_steps: 4000,
            ..flow(32, 48)
        }
    );
    assert!(serde_json::from_str::<Kraichnan>(r#"{"darg": 0.1}"#).is_err());
}
