use std::f64::consts::{PI, TAU};

use ndarray::{Axis, s};
use whorls_pde::{Batch, Burgers, FlowConfig, PdeError, Qg, QgCase, Solver, simulate_array};
use whorls_spectral::{Device, Filter, Grid, Mode, Resampler, ShellSpectra};

use crate::{grid, noise, relative_error, run, sample};

/// No forcing, damping, filter or restriction, with frames 1 apart.
fn free(grid: Grid, beta: f64, steps: usize) -> Qg {
    Qg {
        grid,
        frame_shape: grid.shape(),
        filtered: false,
        beta,
        viscosity: 0.0,
        drag: 0.0,
        forcing_amplitude: 0.0,
        dt: 1.0 / steps as f64,
        steps_per_frame: steps,
        spin_up_steps: 0,
        ..Qg::default()
    }
}

#[test]
fn a_rossby_wave_moves_west_at_its_exact_speed() {
    let flow = free(grid(12, 16), 2.0, 3);
    let wave = |t: f64| {
        sample(flow.grid, |y, x| {
            0.01 * (3.0 * x + 6.0 * t / 13.0).cos() * (2.0 * y).cos()
        })
    };
    let frames = Solver::new(flow)
        .unwrap()
        .rollout(wave(0.0).view(), 2)
        .unwrap();
    // The wave does not advect itself, and the integrating factor is exact.
    assert!(relative_error(&frames[1], &wave(2.0)) < 1e-13);
}

#[test]
fn the_forcing_spins_up_its_own_pattern() {
    let flow = Qg {
        forcing_amplitude: 0.1,
        viscosity: 0.01,
        drag: 0.02,
        ..free(grid(12, 16), 0.0, 20)
    };
    // All its modes have |k| = 2, so it does not advect itself.
    let pattern = sample(flow.grid, |y, x| 0.1 * ((2.0 * y).cos() - (2.0 * x).cos()));
    let expected = &pattern * (-(-0.06f64).exp_m1() / 0.06);
    let rest = (pattern * 0.0).insert_axis(Axis(0));
    let mut batch = Batch::new(flow, rest.view(), Device::Cpu).unwrap();
    batch.advance(20).unwrap();
    let single = Solver::new(flow)
        .unwrap()
        .advance(rest.index_axis(Axis(0), 0))
        .unwrap();
    for found in [batch.fields().unwrap().remove_axis(Axis(0)), single] {
        // Simpson's rule on the decay errs by (0.05 · 0.06)⁴ / 2880 = 3e-14.
        assert!(relative_error(&found, &expected) < 1e-12);
    }
}

#[test]
fn the_integrating_factor_keeps_fourth_order() {
    let grid = grid(24, 32);
    let start = noise(grid, &[2.0]).remove_axis(Axis(0));
    let solve = |steps| {
        let flow = Qg {
            viscosity: 0.01,
            forcing_amplitude: 0.1,
            ..free(grid, 2.5, steps)
        };
        Solver::new(flow).unwrap().advance(start.view()).unwrap()
    };
    let exact = solve(512);
    let order = (relative_error(&solve(32), &exact) / relative_error(&solve(64), &exact)).log2();
    // The next term of the error shifts the estimate by a few hundredths.
    assert!((order - 4.0).abs() < 0.1, "{order}");
}

#[test]
fn a_rectangle_keeps_its_known_energy_and_enstrophy() {
    let grid = grid(126, 128).with_lengths(3.0 * PI, TAU).unwrap();
    // ∇²ψ for ψ = sin 2x cos(4y/3) + 2 sin x cos 2y.
    let start = sample(grid, |y, x| {
        -52.0 / 9.0 * (2.0 * x).sin() * (4.0 * y / 3.0).cos() - 10.0 * x.sin() * (2.0 * y).cos()
    });
    let flow = Qg {
        dt: 0.002,
        ..free(grid, 2.5, 100)
    };
    let end = Solver::new(flow).unwrap().advance(start.view()).unwrap();
    assert!(relative_error(&end, &start) > 0.1);
    let mut spectra = ShellSpectra::new(grid);
    let energy: f64 = spectra.kinetic_energy(end.view()).unwrap().iter().sum();
    let enstrophy: f64 = spectra.power(end.view()).unwrap().iter().sum();
    // The equation conserves both exactly, which leaves RK4's own error.
    assert!((energy - 29.0 / 9.0).abs() < 1e-8 && (enstrophy - 2701.0 / 162.0).abs() < 1e-7);
}

#[test]
fn the_start_has_its_energy_on_its_ring() {
    let flow = Qg {
        dt: 1e-12,
        ..free(grid(20, 24), 0.0, 1)
    };
    let frames = simulate_array(flow, run(2, 1)).unwrap();
    assert_ne!(frames.index_axis(Axis(0), 0), frames.index_axis(Axis(0), 1));
    let start = frames.slice(s![1, 0, .., ..]);
    let energy = ShellSpectra::new(flow.grid).kinetic_energy(start).unwrap();
    // Single-precision rounding.
    assert!((energy[3..=5].iter().sum::<f64>() - 0.01).abs() < 1e-8);
    assert!(
        start
            .sum_axis(Axis(1))
            .iter()
            .all(|zonal| zonal.abs() < 1e-5)
    );
}

#[test]
fn frames_are_filtered_and_restricted_and_a_solver_undoes_both() {
    let full = free(grid(40, 48), 2.5, 20);
    let flow = Qg {
        frame_shape: [16, 16],
        filtered: true,
        ..full
    };
    let [fine, frames] = [full, flow].map(|flow| simulate_array(flow, run(1, 1)).unwrap());
    let gain = |mode: Mode| (-(mode.norm() * TAU / 16.0).powi(2) / 6.0).exp();
    let smooth = Filter::new(full.grid, gain)
        .apply(fine.slice(s![0, 0, .., ..]))
        .unwrap();
    let mut restrict = Resampler::new(full.grid, grid(16, 16)).unwrap();
    let expected = restrict.apply(smooth.view()).unwrap();
    // Both comparisons are of a few single-precision transforms.
    assert!(relative_error(&frames.slice(s![0, 0, .., ..]).to_owned(), &expected) < 1e-6);
    let mut still = Solver::new(Qg { dt: 1e-12, ..flow }).unwrap();
    assert!(relative_error(&still.advance(expected.view()).unwrap(), &expected) < 2e-6);
}

#[test]
fn the_cases_keep_their_times_on_any_grid() {
    for case in QgCase::ALL {
        assert_eq!(case.to_string().parse::<QgCase>().unwrap(), case);
        let flow = case.flow_on(grid(100, 64));
        let first = flow.spin_up_steps as f64 * flow.dt + flow.frame_interval();
        assert!((first - 101.0 * 0.512).abs() < 1e-12);
    }
    assert!("eddy".parse::<QgCase>().is_err());
}

#[test]
fn bad_settings_and_a_blow_up_are_reported() {
    let good = free(grid(16, 20), 1.0, 4);
    for (bad, words) in [
        (
            Qg {
                beta: f64::NAN,
                ..good
            },
            "beta",
        ),
        (
            Qg {
                initial_energy: -1.0,
                ..good
            },
            "initial_energy",
        ),
        (
            Qg {
                frame_shape: [64, 64],
                ..good
            },
            "frames",
        ),
        (free(grid(1, 64), 0.0, 1), "at least 10"),
    ] {
        let message = simulate_array(bad, run(1, 1)).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    let result = simulate_array(
        Qg {
            initial_energy: 1e20,
            ..good
        },
        run(1, 1),
    );
    assert!(matches!(
        result,
        Err(PdeError::BlowUp { trajectory: 0, .. })
    ));
}

#[test]
fn a_file_names_its_flow() {
    let read = serde_json::from_str::<FlowConfig>;
    let expected = Qg {
        beta: 1.0,
        ..Qg::default()
    };
    assert_eq!(
        read(r#"{"flow": "qg", "beta": 1}"#).unwrap(),
        expected.into()
    );
    assert_eq!(
        read(r#"{"flow": "burgers"}"#).unwrap(),
        Burgers::default().into()
    );
    assert!(read(r#"{"flow": "burgers", "beta": 1}"#).is_err());
}
