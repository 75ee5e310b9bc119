use std::f64::consts::PI;

use ndarray::{Array2, Axis, s};
use whorls_pde::{
    Band, BandTransform, Burgers, Flow, PdeError, Run, Solver, Velocity, simulate_array,
};
use whorls_spectral::{Device, Filter, Grid, Resampler, ShellSpectra};

use crate::{grid, noise, relative_error, run, sample};

/// No drag and no restriction, with frames `interval` apart.
fn plain(grid: Grid, viscosity: f64, interval: f64, steps: usize) -> Burgers {
    Burgers {
        grid,
        frame_points: grid.nx(),
        viscosity,
        drag: 0.0,
        dt: interval / steps as f64,
        steps_per_frame: steps,
        spin_up_steps: 0,
        ..Burgers::default()
    }
}

fn advance(flow: Burgers, start: &Array2<f64>) -> Array2<f64> {
    Solver::new(flow).unwrap().advance(start.view()).unwrap()
}

fn slope(grid: Grid, u: &Array2<f64>) -> Array2<f64> {
    Filter::derivative(grid, [0, 1]).apply(u.view()).unwrap()
}

#[test]
fn advection_matches_its_definition() {
    for points in [2, 4, 6, 16, 50, 126] {
        let grid = grid(1, points).with_lengths(1.0, 7.0).unwrap();
        let u = noise(grid, &[1.0]).remove_axis(Axis(0));
        let mut transform = BandTransform::new(Band::new(grid));
        let state = transform.state(u.view()).unwrap();
        let mut found = state.clone();
        Velocity::new(grid, 0.0, 0.0)
            .unwrap()
            .nonlinear(&state, &mut found);
        let expected = transform.state((-slope(grid, &u) * &u).view()).unwrap();
        // Neither form aliases onto the band, so only rounding differs.
        assert!(
            found
                .iter()
                .zip(expected)
                .all(|(a, b)| (a - b).norm() < 1e-13),
            "{grid}"
        );
    }
}

#[test]
fn the_steepest_slope_is_basdevants() {
    // The domain [−1, 1] is shifted by its period, so x = 0 is the first point.
    let grid = grid(1, 4096).with_lengths(1.0, 2.0).unwrap();
    let start = sample(grid, |_, x| -(PI * x).sin());
    let end = advance(plain(grid, 0.01 / PI, 1.6037 / PI, 10_000), &start);
    let found = slope(grid, &end)[[0, 0]];
    // The published value has five decimals.
    assert!((found + 152.00516).abs() < 2e-5, "{found}");
}

#[test]
fn an_exact_solution_is_followed_at_fourth_order() {
    let (grid, viscosity) = (grid(1, 96), 0.3);
    let exact = |t: f64| {
        let decay = (-viscosity * t).exp();
        sample(grid, |_, x| {
            2.0 * viscosity * decay * x.sin() / (2.0 + decay * x.cos())
        })
    };
    let [coarse, fine] = [50, 100].map(|steps| {
        let end = advance(plain(grid, viscosity, 1.0, steps), &exact(0.0));
        relative_error(&end, &exact(1.0))
    });
    // The next term of the error shifts the estimate of the order by a few hundredths.
    assert!(
        fine < 1e-8 && ((coarse / fine).log2() - 4.0).abs() < 0.1,
        "{coarse} {fine}"
    );
}

#[test]
fn the_default_step_matches_one_ten_times_shorter() {
    let flow = Burgers {
        spin_up_steps: 4000,
        ..Burgers::default()
    };
    let short = Burgers {
        dt: 1e-4,
        steps_per_frame: 500,
        ..flow
    };
    let frames = simulate_array(flow, run(2, 1)).unwrap().mapv(f64::from);
    for start in frames.index_axis(Axis(1), 0).outer_iter() {
        let [found, expected] =
            [flow, short].map(|flow| Solver::new(flow).unwrap().rollout(start, 10).unwrap());
        let error = relative_error(&found[9], &expected[9]);
        // A tenth of the smallest error of any estimate of this flow.
        assert!(error < 1e-4, "{error}");
    }
}

#[test]
fn frames_are_restrictions_of_the_solution() {
    let full = plain(grid(1, 128), 0.05, 0.5, 50);
    let [fine, coarse] = [128, 32].map(|frame_points| {
        simulate_array(
            Burgers {
                frame_points,
                ..full
            },
            run(2, 3),
        )
        .unwrap()
    });
    assert_eq!(coarse.dim(), (2, 3, 1, 32));
    let mut restrict = Resampler::new(full.grid, grid(1, 32)).unwrap();
    let expected = restrict.apply(fine.slice(s![1, 2, .., ..])).unwrap();
    assert_eq!(coarse.slice(s![1, 2, .., ..]), expected);
}

#[test]
fn the_forcing_falls_off_as_one_over_the_wavenumber() {
    // A weak flow without damping only integrates its forcing, so differences of frames give it back.
    let flow = Burgers {
        forcing_amplitude: 1e-8,
        forced_modes: 5,
        correlation_time: 1e-6,
        ..plain(grid(1, 32), 0.0, 0.01, 1)
    };
    let frames = simulate_array(flow, run(1, 4001))
        .unwrap()
        .remove_axis(Axis(0));
    let forces = frames.mapv(f64::from).diff(1, Axis(0)) / (flow.dt * flow.forcing_amplitude);
    let mut spectra = ShellSpectra::new(flow.grid);
    let powers: Vec<_> = forces
        .outer_iter()
        .map(|f| spectra.power(f).unwrap())
        .collect();
    for k in 1..10 {
        let power = powers.iter().map(|power| power[k]).sum::<f64>() / 4000.0;
        // Half the mean square is 1/(2k²), and 4,000 draws give a standard error of 1.6%.
        assert!(
            (2.0 * power * (k * k) as f64 - f64::from(k <= 5)).abs() < 0.06,
            "{k}"
        );
    }
}

#[test]
fn a_long_step_is_divided_and_a_hopeless_one_is_named() {
    let flow = plain(grid(1, 128), 0.05, 1.0, 1);
    let start = sample(flow.grid, |_, x| 0.5 + x.sin());
    let expected = advance(plain(flow.grid, 0.05, 1.0, 1000), &start);
    // Substeps are as long as stability allows, so the fastest modes are only roughly right.
    assert!(relative_error(&advance(flow, &start), &expected) < 1e-2);

    let violent = Burgers {
        forcing_amplitude: 1e30,
        ..flow
    };
    let result = simulate_array(violent, run(1, 3));
    assert!(matches!(
        result,
        Err(PdeError::BlowUp { trajectory: 0, .. })
    ));
}

#[test]
fn bad_settings_and_the_gpu_are_refused() {
    let good = plain(grid(1, 64), 0.05, 0.1, 10);
    for (bad, words) in [
        (
            Burgers {
                grid: grid(2, 64),
                ..good
            },
            "one row",
        ),
        (
            Burgers {
                grid: grid(1, 65),
                ..good
            },
            "even",
        ),
        (
            Burgers {
                frame_points: 128,
                ..good
            },
            "frames",
        ),
        (
            Burgers {
                forced_modes: 0,
                ..good
            },
            "forced_modes",
        ),
        (
            Burgers {
                correlation_time: -1.0,
                ..good
            },
            "correlation_time",
        ),
    ] {
        let message = simulate_array(bad, run(1, 1)).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    let run = Run {
        device: Device::Cuda,
        ..run(1, 1)
    };
    assert!(matches!(simulate_array(good, run), Err(PdeError::CpuOnly)));
}
