//! The stochastic and SQG flows, against other solvers' frames and exact solutions.

use std::f64::consts::TAU;

use ndarray::{Array2, Array4, Axis, s, stack};
use whorls_core::Forecaster;
use whorls_pde::{
    Batch, FlowConfig, PdeError, Run, Solver, Sqg, Stochastic, simulate_array, simulate_channels,
};
use whorls_spectral::Device;

use crate::{grid, noise, relative_error, run, sample};

/// A state and its forecast, `[2, channel, n, n]`, from `benches/peers/public_flows.py --fixture`.
fn fixture(name: &str, channels: usize, n: usize) -> Array4<f32> {
    let path = format!(
        "{}/../../fixtures/flows/{name}.npy",
        env!("CARGO_MANIFEST_DIR")
    );
    let frames = whorls_io::read_fields(path).unwrap();
    frames.into_shape_with_order((2, channels, n, n)).unwrap()
}

#[test]
fn a_forecast_is_that_of_the_benchmarks_own_recipe() {
    // No step is divided, so only rounding differs.
    for (flow, frames) in [
        (
            FlowConfig::from(Stochastic::default()),
            fixture("stochastic", 1, 128),
        ),
        (Sqg::default().into(), fixture("sqg", 2, 64)),
    ] {
        let mut states = frames.select(Axis(0), &[0, 0, 0]);
        Forecaster::advance(&mut Solver::new(flow).unwrap(), &mut states, 0..1).unwrap();
        let error = relative_error(&states, &frames.select(Axis(0), &[1, 1, 1]));
        assert!(error < 1e-5, "{error} for {flow:?}");
    }
}

#[test]
fn the_wiener_forcing_feeds_its_four_waves_at_the_stated_rate() {
    // So weak that nothing is advected, and undamped, so that ω is the sum of the increments.
    let flow = Stochastic {
        grid: grid(27, 30),
        frame_shape: [27, 30],
        frame_unit: 1e-6,
        forcing_amplitude: 1e-6,
        viscosity: 0.0,
        drag: 0.0,
        steps_per_frame: 2,
        spin_up_steps: 0,
        ..Stochastic::default()
    };
    let frames = simulate_array(flow, run(1, 801)).unwrap().mapv(f64::from);
    let steps = &frames.slice(s![0, 1.., .., ..]) - &frames.slice(s![0, ..-1, .., ..]);
    let mut total = 0.0;
    for (ky, kx) in [(0.0, 6.0), (0.0, 7.0), (5.0, 5.0), (8.0, 8.0)] {
        for wave in [f64::sin, f64::cos] {
            let wave = sample(flow.grid, |y, x| wave(ky * y + kx * x));
            let increments = steps
                .outer_iter()
                .map(|step| 2.0 * (&step * &wave).mean().unwrap());
            let variance = increments.map(|dw| dw * dw).sum::<f64>() / 800.0;
            // The standard error is √(2/800) = 0.05.
            assert!(
                (variance / flow.frame_interval() - 1.0).abs() < 0.2,
                "{variance}"
            );
            total += variance / 2.0;
        }
    }
    assert!((steps.pow2().mean().unwrap() / total - 1.0).abs() < 1e-4);
}

/// No relaxation or diffusion to speak of, and the equation's own advection.
fn free(shape: [usize; 2]) -> Sqg {
    Sqg {
        relaxation_time: 1e30,
        diffusion_time: 1e30,
        advection: 1.0,
        ..Sqg::on(shape).unwrap()
    }
}

/// `[1, 2, y, x]` temperatures after `steps`.
fn advanced(flow: Sqg, [lower, upper]: [&Array2<f64>; 2], steps: usize) -> Array4<f64> {
    let start = stack![Axis(0), *lower, *upper].insert_axis(Axis(0));
    let mut batch = Batch::from_states(flow, start.view(), Device::Cpu).unwrap();
    batch.advance(steps).unwrap();
    batch.states().unwrap()
}

#[test]
fn the_surfaces_relax_to_a_jet_in_thermal_wind_balance() {
    let flow = Sqg::on([15, 20]).unwrap();
    let rest = Array2::zeros((15, 20));
    let found = advanced(flow, [&rest, &rest], 100);
    // A zonal field does not advect itself. With the same b on both surfaces, ψ at the lid is
    // (H/μ) tanh(μ/2) b, and its opposite at the ground. So this b gives winds of ±15 m/s.
    let (l, mu) = (TAU / 2e7, TAU / 20.0);
    let jet = 15.0 / l / (1e4 / mu * (mu / 2.0).tanh()) * (1e-4 * 300.0 / 9.8);
    let reached = -(-100.0 * flow.dt / flow.relaxation_time).exp_m1();
    let expected = sample(flow.grid, |y, _| -jet * reached * (l * y).cos());
    for surface in found.index_axis(Axis(0), 0).outer_iter() {
        // The diffusion takes (2/15)⁸ = 1e-7 a day.
        assert!(relative_error(&surface.to_owned(), &expected) < 1e-6);
    }
}

#[test]
fn advection_keeps_the_variance_of_each_surface() {
    let flow = Sqg {
        dt: 300.0,
        ..free([18, 25])
    };
    let fields = noise(flow.grid, &[10.0, 20.0]);
    let [lower, upper] = [0, 1].map(|surface| fields.index_axis(Axis(0), surface).to_owned());
    let found = advanced(flow, [&lower, &upper], 400);
    for (after, before) in found
        .index_axis(Axis(0), 0)
        .outer_iter()
        .zip([lower, upper])
    {
        assert!(relative_error(&after.to_owned(), &before) > 0.1);
        assert!((after.pow2().sum() / before.pow2().sum() - 1.0).abs() < 1e-7);
    }
}

#[test]
fn two_channels_go_only_where_they_fit() {
    let flow = Sqg {
        spin_up_steps: 2,
        ..free([8, 10])
    };
    let frames = std::sync::Mutex::new(Vec::new());
    simulate_channels(flow, run(1, 2), 0..1, |_, _, frame| {
        frames
            .lock()
            .unwrap()
            .push(frame.to_owned().insert_axis(Axis(0)));
        Ok::<_, PdeError>(())
    })
    .unwrap();
    let [mut first, second] = frames.into_inner().unwrap().try_into().unwrap();
    assert_eq!(first.dim(), (1, 2, 8, 10));
    assert_ne!(first.slice(s![0, 0, .., ..]), first.slice(s![0, 1, .., ..]));
    let mut solver = Solver::new(flow).unwrap();
    Forecaster::advance(&mut solver, &mut first, 0..1).unwrap();
    assert!(relative_error(&first, &second) < 1e-5);

    let is_refused = |error| {
        matches!(
            error,
            PdeError::Channels {
                found: 1,
                expected: 2
            }
        )
    };
    assert!(is_refused(simulate_array(flow, run(1, 1)).unwrap_err()));
    assert!(is_refused(
        solver.advance(first.slice(s![0, 0, .., ..])).unwrap_err()
    ));
    let on_gpu = Run {
        device: Device::Cuda,
        ..run(1, 1)
    };
    let refused = simulate_channels(flow, on_gpu, 0..1, |_, _, _| Ok(()));
    assert!(matches!(refused, Err(PdeError::CpuOnly)));
}
