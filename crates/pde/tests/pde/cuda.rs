//! The GPU against the CPU.

use ndarray::{Array3, s};
use whorls_pde::{Batch, Forcing, Kraichnan, PdeError, Precision, Qg, QgCase, Run, simulate_array};
use whorls_spectral::{Device, Real};

use crate::{flow, grid, noise, relative_error, run};

fn assert_devices_agree<T: Real>(
    flow: &Kraichnan,
    deviations: &[f64],
    steps: usize,
    tolerance: f64,
) {
    let start = noise(flow.grid, deviations).mapv(T::of);
    let [cpu, gpu] = [Device::Cpu, Device::Cuda].map(|device| {
        let mut batch = Batch::new(flow, start.view(), device).unwrap();
        batch.advance(1).unwrap();
        batch.advance(steps - 1).unwrap();
        batch.fields().unwrap()
    });
    for (gpu, cpu) in gpu.outer_iter().zip(cpu.outer_iter()) {
        let error = relative_error(&gpu.to_owned(), &cpu.to_owned());
        assert!(error < tolerance, "{}: {error}", flow.grid);
    }
}

/// Between them these have every radix, one to four passes, and blocks that are not full.
const SHAPES: [(usize, usize); 7] = [
    (1, 16),
    (6, 1),
    (45, 37),
    (20, 96),
    (256, 128),
    (512, 210),
    (14, 2048),
];

fn on_rectangle(ny: usize, nx: usize) -> Kraichnan {
    Kraichnan {
        grid: grid(ny, nx).with_lengths(5.0, 7.0).unwrap(),
        dt: 0.002,
        ..Kraichnan::default()
    }
}

// The devices do the same arithmetic in another order, so they differ by some tens of rounding errors.
#[test]
fn single_precision_steps_agree() {
    for (ny, nx) in SHAPES {
        assert_devices_agree::<f32>(&on_rectangle(ny, nx), &[1.0, 20.0, 5.0], 4, 1e-5);
    }
}

#[test]
fn double_precision_steps_agree() {
    for (ny, nx) in [(45, 37), (256, 128)] {
        assert_devices_agree::<f64>(&on_rectangle(ny, nx), &[1.0, 20.0], 4, 1e-13);
    }
}

#[test]
fn each_field_takes_its_own_substeps() {
    // One substep more or fewer would show as a truncation error, far above this tolerance.
    let flow = Kraichnan {
        dt: 0.2,
        ..flow(45, 37)
    };
    assert_devices_agree::<f64>(&flow, &[0.1, 40.0, 10.0], 3, 1e-10);
}

#[test]
fn forced_trajectories_agree() {
    // The spin-up spans two uploads of forcing, and the strong flow divides its steps unevenly.
    let gentle = Kraichnan {
        spin_up_steps: 300,
        ..flow(45, 37)
    };
    let forcing = Forcing {
        rms: 30.0,
        ..Forcing::default()
    };
    let strong = Kraichnan {
        forcing,
        dt: 0.1,
        spin_up_steps: 4,
        steps_per_frame: 2,
        precision: Precision::F64,
        ..gentle
    };
    for flow in [gentle, strong] {
        let on_gpu = |run| {
            simulate_array(
                flow,
                Run {
                    device: Device::Cuda,
                    ..run
                },
            )
            .unwrap()
        };
        let gpu = on_gpu(run(3, 2));
        // Rounding accumulates over the steps, which are too few for chaos to amplify it.
        let error = relative_error(&gpu, &simulate_array(flow, run(3, 2)).unwrap());
        assert!(error < 1e-5, "{error}");
        assert_eq!(on_gpu(run(1, 2)), gpu.slice(s![..1, .., .., ..]));
    }
}

#[test]
fn quasi_geostrophic_trajectories_agree() {
    // The second flow is fast enough for substeps, whose integrating factors differ.
    for (precision, initial_energy, dt) in
        [(Precision::F32, 0.01, 0.02), (Precision::F64, 2.0, 0.1)]
    {
        let flow = Qg {
            frame_shape: [16, 20],
            spin_up_steps: 5,
            steps_per_frame: 3,
            precision,
            initial_energy,
            dt,
            ..QgCase::Jet1e3.flow_on(grid(45, 64))
        };
        let [cpu, gpu] = [Device::Cpu, Device::Cuda].map(|device| {
            simulate_array(
                flow,
                Run {
                    device,
                    ..run(3, 2)
                },
            )
            .unwrap()
        });
        let error = relative_error(&gpu, &cpu);
        assert!(error < 1e-5, "{error}");
    }
}

#[test]
fn a_restarted_batch_is_like_a_new_one() {
    let flow = flow(45, 37);
    let [hopeless, start] = [[1.0, 1e9], [3.0, 1.0]].map(|sizes| noise(flow.grid, &sizes));
    let [mut used, mut new] =
        [&hopeless, &start].map(|fields| Batch::new(flow, fields.view(), Device::Cuda).unwrap());
    assert!(used.advance(2).is_err());
    used.restart(start.view()).unwrap();
    used.advance(3).unwrap();
    new.advance(3).unwrap();
    assert_eq!(used.fields().unwrap(), new.fields().unwrap());
}

#[test]
fn a_hopeless_field_is_named_and_stays_refused() {
    let flow = flow(45, 37);
    for deviation in [1e9, 5e37] {
        let fields = noise(flow.grid, &[1.0, deviation, 1.0]).mapv(|x| x as f32);
        let mut batch = Batch::new(flow, fields.view(), Device::Cuda).unwrap();
        for _ in 0..2 {
            assert!(matches!(
                batch.advance(2),
                Err(PdeError::BlowUp {
                    trajectory: 1,
                    time: 0.0
                })
            ));
        }
    }
}

#[test]
fn a_side_past_shared_memory_is_refused() {
    let fields = Array3::<f32>::zeros((1, 1, 1 << 16));
    let message = Batch::new(flow(1, 1 << 16), fields.view(), Device::Cuda)
        .unwrap_err()
        .to_string();
    assert!(message.contains("65536"), "{message}");
}

#[test]
fn white_forcing_drives_both_devices_alike() {
    let flow = whorls_pde::Stochastic {
        grid: grid(48, 48),
        frame_shape: [32, 32],
        spin_up_steps: 0,
        ..Default::default()
    };
    let [cpu, gpu] = [Device::Cpu, Device::Cuda].map(|device| {
        simulate_array(
            flow,
            Run {
                device,
                ..run(2, 2)
            },
        )
        .unwrap()
    });
    assert!(relative_error(&gpu, &cpu) < 1e-5);
}
